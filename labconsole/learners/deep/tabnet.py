"""TabNet (Arik and Pfister 2021), laid out and initialised as in the pytorch-tabnet package."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.deep.joined import JoinedLearner
from labconsole.learners.deep.layers import BatchNorm
from labconsole.learners.deep.sparse import sparsemax

_INPUT_MOMENTUM = 0.01
_HALF_VARIANCE = math.sqrt(0.5)


class FeatureTransformer(nn.Module):
    """Gated layers: first those with shared weights, then its own. Every batch norm is its own."""

    def __init__(
        self, width: int, shared: int, independent: int, norm: Callable[[int], BatchNorm]
    ) -> None:
        super().__init__()
        self.own = nn.ParameterList(_gated_weight(width, width) for _ in range(independent))
        self.norms = nn.ModuleList(norm(2 * width) for _ in range(shared + independent))

    def forward(self, x: Tensor, shared: list[Tensor]) -> Tensor:
        for index, (weight, norm) in enumerate(zip([*shared, *self.own], self.norms, strict=True)):
            gated = nn.functional.glu(norm(nn.functional.linear(x, weight)))
            x = (x + gated).mul_(_HALF_VARIANCE) if index else gated
        return x


class TabNetwork(nn.Module):
    def __init__(self, features: int, classes: int, settings: Mapping[str, Any]) -> None:
        super().__init__()
        deciding, attending = self.parts = settings["n_d"], settings["n_a"]
        width, steps, shared = deciding + attending, settings["n_steps"], settings["n_shared"]
        norm = partial(
            BatchNorm, momentum=settings["momentum"], ghost_rows=settings["virtual_batch_size"]
        )
        self.gamma = settings["gamma"]
        self.input_norm = BatchNorm(features, _INPUT_MOMENTUM)
        self.shared = nn.ParameterList(
            _gated_weight(width if index else features, width) for index in range(shared)
        )
        self.transformers = nn.ModuleList(
            FeatureTransformer(width, shared, settings["n_independent"], norm)
            for _ in range(1 + steps)
        )
        self.attention = nn.ModuleList(
            nn.Sequential(_plain_layer(attending, features), norm(features)) for _ in range(steps)
        )
        self.head = _plain_layer(deciding, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.decide(x)[0]

    def decide(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and each step's mask over the features."""
        x = self.input_norm(x)
        shared = list(self.shared)
        first, *transformers = self.transformers
        _, attending = first(x, shared).split(self.parts, dim=1)
        prior = torch.ones_like(x)
        masks, decisions = [], []
        for attention, transformer in zip(self.attention, transformers, strict=True):
            mask = sparsemax(attention(attending) * prior)
            prior = prior * (self.gamma - mask)
            deciding, attending = transformer(mask * x, shared).split(self.parts, dim=1)
            masks.append(mask)
            decisions.append(deciding)
        return self.head(torch.stack(decisions).relu_().sum(0)), masks


class TabNet(JoinedLearner):
    max_grad_norm = 1.0
    module: TabNetwork

    def build(self) -> TabNetwork:
        return TabNetwork(self.context.features, self.context.classes, self.settings)

    def optimiser_of(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        return torch.optim.Adam(weights, rate, weight_decay=decay, fused=True)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        logits, steps = self.module.decide(x)
        masks = torch.stack(steps)
        entropy = -(masks * (masks + 1e-15).log()).sum(2).mean()
        return nn.functional.cross_entropy(logits, y) + self.settings["lambda_sparse"] * entropy


def _gated_weight(inputs: int, outputs: int) -> nn.Parameter:
    weight = torch.empty(2 * outputs, inputs)
    gain = math.sqrt((inputs + 2 * outputs) / math.sqrt(inputs))
    return nn.Parameter(nn.init.xavier_normal_(weight, gain))


def _plain_layer(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.xavier_normal_(layer.weight, math.sqrt((inputs + outputs) / math.sqrt(4 * inputs)))
    return layer
