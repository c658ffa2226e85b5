"""`mlp-c` and `imlp-c`: the two networks under the study's searched regularisation."""

import math
from collections import deque
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from labconsole.learners.base import Context, Monitor
from labconsole.learners.info import Setting
from labconsole.learners.nets.imlp import IMLP
from labconsole.learners.nets.loop import shuffled_batches
from labconsole.learners.nets.mlp import MLP
from labconsole.learners.nets.objectives import ValidationScore
from labconsole.learners.nets.regularised import RegularisedNetwork
from labconsole.learners.nets.tensors import TensorRows

_PLATEAU_EPOCHS = 5
_FIRST_WITH_BFLOAT16 = (8, 0)


def _half_type(device: torch.device) -> torch.dtype | None:
    """Choose the type for mixed precision. Older GPUs only emulate bfloat16, to no gain."""
    if device.type != "cuda":
        return None
    native = torch.cuda.get_device_capability(device) >= _FIRST_WITH_BFLOAT16
    return torch.bfloat16 if native else torch.float16


class TunedMLP(MLP):
    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.half_type = _half_type(self.device) if settings["use_amp"] else None
        self.max_grad_norm = self.settings["max_grad_norm"]
        self._scaler: torch.amp.GradScaler | None = None
        self._recent_weights: deque[Tensor] = deque()
        self._lowest_loss = math.inf
        self._plateau = 0

    def build(self) -> RegularisedNetwork:
        return RegularisedNetwork(*self.shape, self.settings)

    def make_optimiser(self) -> torch.optim.Optimizer:
        decay = self.settings["weight_decay"] if self.settings["use_weight_decay"] else 0.0
        rate = self.settings["learning_rate"]
        return torch.optim.AdamW(self.module.parameters(), rate, weight_decay=decay, fused=True)

    def update_weights(self) -> None:
        if self._scaler is None:
            super().update_weights()
            return
        self._scaler.unscale_(self.optimiser)
        self.clip_gradient()
        self._scaler.step(self.optimiser)  # This skips a step whose gradient overflowed.
        self._scaler.update()

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        with torch.autocast(self.device.type, self.half_type, enabled=self.half_type is not None):
            loss = self.loss(x, y)
        (loss if self._scaler is None else self._scaler.scale(loss)).backward()
        return loss.detach()

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        magnitude = self.settings["aug_magnitude"]
        if self.settings["augmentation"] != "MixUp" or magnitude == 0:
            return super().loss(x, y)
        # NumPy's sampler stays right for tiny magnitudes, where torch's underflows.
        generator = np.random.default_rng(int(torch.randint(2**62, ())))
        share = float(generator.beta(magnitude, magnitude))
        partners = torch.randperm(len(y)).to(self.device)
        logits = self.logits(share * x + (1 - share) * x[partners])
        loss = self.objective.loss
        return share * loss(logits, y) + (1 - share) * loss(logits, y[partners])

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        # bfloat16 has the range of float32, so only float16 needs its loss scaled.
        if self.half_type is torch.float16:
            self._scaler = torch.amp.GradScaler(self.device.type)
        self._recent_weights.clear()
        self._lowest_loss, self._plateau = math.inf, 0

    def after_epoch(self, epoch: int, score: ValidationScore | None) -> None:
        if score is not None:
            self._halve_rate_on_plateau(score.loss)
        if self.settings["use_swa"]:
            # The stopping rule decides how many epochs there are, so their last quarter slides.
            self._recent_weights.append(nn.utils.parameters_to_vector(self._weights()))
            if len(self._recent_weights) > math.ceil((epoch + 1) / 4):
                self._recent_weights.popleft()

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        if not self._recent_weights:
            return
        average = torch.stack(tuple(self._recent_weights)).mean(dim=0)
        self._recent_weights.clear()
        if not average.isfinite().all():
            return
        weights = list(self._weights())
        for weight, part in zip(weights, average.split([w.numel() for w in weights]), strict=True):
            weight.copy_(part.view_as(weight))
        self._refit_batch_norm(train, monitor)

    def _weights(self) -> Iterator[Tensor]:
        return (parameter.detach() for parameter in self.module.parameters())

    def _halve_rate_on_plateau(self, loss: float) -> None:
        self._plateau = 0 if loss < self._lowest_loss else self._plateau + 1
        self._lowest_loss = min(self._lowest_loss, loss)
        if self._plateau == _PLATEAU_EPOCHS:
            self.optimiser.param_groups[0]["lr"] /= 2
            self._plateau = 0

    @torch.no_grad()
    def _refit_batch_norm(self, train: TensorRows, monitor: Monitor) -> None:
        """The running statistics belong to one epoch's weights, and not to their average."""
        if not self.settings["use_batch_norm"]:
            return
        norms = [part for part in self.module.modules() if isinstance(part, nn.BatchNorm1d)]
        momentum, rows_so_far = norms[0].momentum, 0
        try:
            for batch in shuffled_batches(len(train.y), self.settings["batch_size"], self.device):
                monitor.check()
                rows_so_far += len(batch)
                for norm in norms:
                    norm.train().momentum = len(batch) / rows_so_far
                self.module(train.x[batch])
        finally:
            for norm in norms:
                norm.eval().momentum = momentum


class TunedIMLP(IMLP, TunedMLP):
    """IMLP's memory around the tuned MLP's training."""
