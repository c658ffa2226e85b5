"""The study's MLP with batch norm, dropout and a skip connection, each by a switch."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.nets.network import MLPNetwork

_MOST_DROPOUT = 0.9


def dropout_rates(shape: str, rate: float, layers: int) -> list[float]:
    """Return the rate at the input, and then after each hidden layer."""
    factors = {
        "funnel": [(i + 1) / layers for i in range(layers)],
        "long_funnel": [1.0] * (layers - 1) + [0.5],
        "diamond": [min(i + 1, layers - i) / (layers // 2) for i in range(layers)],
        "triangle": [(layers - i) / layers for i in range(layers)],
    }[shape]
    return [min(rate * factor, _MOST_DROPOUT) for factor in factors]


class RegularisedNetwork(MLPNetwork):
    def __init__(
        self,
        features: int,
        outputs: int,
        hidden: int,
        depth: int,
        temperature: float | None,
        settings: Mapping[str, Any],
    ) -> None:
        super().__init__(features, outputs, hidden, depth, temperature)
        norm = nn.BatchNorm1d if settings["use_batch_norm"] else nn.Identity
        self.norms = nn.ModuleList(norm(layer.out_features) for layer in self.layers)
        rate = settings["dropout_rate"] if settings["use_dropout"] else 0.0
        self.dropout_rates = dropout_rates(settings["dropout_shape"], rate, depth + 1)
        self.skip = nn.Linear(features, hidden) if settings["use_skip"] else None
        chances = {"Standard": 0.0, "ShakeShake": 1.0, "ShakeDrop": settings["shakedrop_prob"]}
        self.shake_chance: float = chances[settings["skip_type"]]

    def features(self, x: Tensor) -> Tensor:
        h = x = self._drop(x, 0)
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            sums = layer(h) if index else self.first_layer(h)
            h = self._drop(norm(sums).relu(), index + 1)
        return h if self.skip is None else self._join(h, self.skip(x))

    def _drop(self, values: Tensor, place: int) -> Tensor:
        rate = self.dropout_rates[place]
        if not (self.training and rate):
            return values
        # On the CPU this is nearly twice as fast as torch's dropout, which draws with bernoulli_.
        return values * torch.rand_like(values, dtype=torch.float32).ge_(rate).div_(1 - rate)

    def _join(self, h: Tensor, projection: Tensor) -> Tensor:
        if not self.training:
            # The mean of what training does: halves when it shakes, the sum when it does not.
            return (h + projection) * (1 - self.shake_chance / 2)
        chance, share = torch.rand(2).tolist()
        if chance >= self.shake_chance:
            return h + projection
        return share * h + (1 - share) * projection
