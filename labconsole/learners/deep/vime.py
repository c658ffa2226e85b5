"""VIME: value imputation and mask estimation, then consistency training (Yoon et al. 2020)."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from labconsole.learners.base import Monitor
from labconsole.learners.deep.optimisers import adamw
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.loop import shuffled_batches
from labconsole.learners.nets.tensors import TensorRows

_PRETRAINING_RATE = 1e-3


def corrupt(x: Tensor, copies: int, chance: float, random: np.random.Generator) -> Tensor:
    """Copies of `x` in which each cell may be swapped for its place in a shuffle of its column."""
    rows, columns = x.shape
    unmoved = np.broadcast_to(np.arange(rows), (copies, columns, rows))
    swapped = random.random(unmoved.shape, dtype=np.float32) < chance
    sources = unmoved + (random.permuted(unmoved, axis=2) - unmoved) * swapped
    index = torch.from_numpy(sources).to(x.device).transpose(1, 2)
    return x.expand(copies, -1, -1).gather(1, index)


class EncodedPredictor(nn.Module):
    def __init__(self, features: int, classes: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.encoder = nn.Linear(features, features).requires_grad_(False)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([features, *[hidden] * depth]):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
        self.predictor = nn.Sequential(*layers, nn.Linear(hidden, classes))

    def forward(self, x: Tensor) -> Tensor:
        # As in TabZilla, the predictor reads the encoder before its ReLU.
        return self.predictor(self.encoder(x))


class VIME(NetworkLearner):
    module: EncodedPredictor
    pretraining_losses: list[float]  # one for each epoch

    def build(self) -> EncodedPredictor:
        shape = self.settings["hidden"], self.settings["depth"]
        return EncodedPredictor(self.context.features, self.context.classes, *shape)

    def make_optimiser(self) -> torch.optim.Optimizer:
        return adamw(self.module.predictor.parameters(), self.settings)

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self._random = np.random.default_rng(int(torch.randint(2**62, ())))
        self.module.encoder.requires_grad_(True)
        try:
            self._pretrain(torch.cat([train.x, validation.x]), monitor)
        finally:
            self.module.encoder.requires_grad_(False)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        copies = corrupt(x, self.settings["k"], self.settings["p_m"], self._random)
        logits = self.module(torch.cat([x, copies.flatten(0, 1)]))
        clean, noisy = logits[: len(x)], logits[len(x) :].unflatten(0, copies.shape[:2])
        # For two classes TabZilla takes the logit's variance, which can hold it at chance.
        outputs = noisy.softmax(2)
        variance = (outputs - outputs.mean(0)).square().mean() * len(copies) / (len(copies) - 1)
        return nn.functional.cross_entropy(clean, y) + self.settings["beta"] * variance

    def _pretrain(self, x: Tensor, monitor: Monitor) -> None:
        """Teaches the encoder to tell which cells were swapped, and what they held before."""
        corrupted = corrupt(x, 1, self.settings["p_m"], self._random)[0]
        encoder = self.module.encoder
        heads = nn.Linear(x.shape[1], 2 * x.shape[1]).to(self.device)
        optimiser = torch.optim.RMSprop(
            [*encoder.parameters(), *heads.parameters()], _PRETRAINING_RATE, foreach=True
        )
        self.pretraining_losses = []
        for _ in range(self.settings["pretrain_epochs"]):
            losses = []
            for batch in shuffled_batches(len(x), self.settings["batch_size"], self.device):
                monitor.check()
                seen, original = corrupted.index_select(0, batch), x.index_select(0, batch)
                # No sigmoid on the rebuilt row: standardised features lie outside [0, 1].
                mask_logits, rebuilt = heads(encoder(seen).relu_()).chunk(2, dim=1)
                loss = nn.functional.binary_cross_entropy_with_logits(
                    mask_logits, (seen != original).float()
                ) + self.settings["alpha"] * nn.functional.mse_loss(rebuilt, original)
                loss.backward()
                optimiser.step()
                optimiser.zero_grad()
                losses.append(loss.detach())
            self.pretraining_losses.append(torch.stack(losses).mean().item())
