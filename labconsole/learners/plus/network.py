"""The network: piecewise-linear column embeddings, then ReLU layers.

Activations are laid out as units x rows. A constant unit in each layer stands in for its biases,
so that a layer is one matrix to the optimiser.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor

from labconsole.learners.cluster_memory.scaling import LIMIT

Shape = tuple[int, ...]

_EMBEDDING_UNITS = 160  # shared out among the columns
_MOST_UNITS_A_COLUMN = 16
_WIDE_COLUMNS = 256
_MOST_RAMPS = 4096
_NARROWEST_BIN = 0.05
_INITIAL_RAMP_SIZE = 4.0
_PREDICTION_ROWS = 256


class Weights:
    """The weights share one flat buffer, so that their moving average is one operation."""

    def __init__(self, flat: Tensor, shapes: list[Shape]) -> None:
        self.flat, self.shapes = flat, shapes
        parts = flat.split([math.prod(shape) for shape in shapes])
        self.parts = [part.view(shape).detach() for part, shape in zip(parts, shapes, strict=True)]
        self.gains, self.tables, *self.hidden, self.output = self.parts

    def copy(self) -> "Weights":
        return Weights(self.flat.clone(), self.shapes)

    def zeros(self) -> "Weights":
        return Weights(torch.zeros_like(self.flat), self.shapes)


def affordable_bins(features: int, bins: int) -> int:
    return min(bins, _MOST_RAMPS // features)


def initial_weights(
    features: int, outputs: int, bins: int, hidden: int, depth: int, generator: torch.Generator
) -> Weights:
    """Draw them on the CPU. A column's first unit starts as its value, the others as noise."""
    units = min(max(round(_EMBEDDING_UNITS / features), 2), _MOST_UNITS_A_COLUMN)
    if features > _WIDE_COLUMNS or not bins:
        units = 1
    widths = [features * units + 1, *[hidden] * depth, outputs]
    shapes: list[Shape] = [(features, 1, 1), (features, units, bins + 1)]
    shapes += [(after, before) for before, after in pairwise(widths)]
    size = sum(map(math.prod, shapes))
    weights = Weights(torch.zeros(size, dtype=torch.float32, device="cpu"), shapes)
    weights.gains.fill_(1)
    weights.tables[:, 0, 0] = LIMIT
    weights.tables[:, 1:, 1:].normal_(0, _INITIAL_RAMP_SIZE / max(bins, 1), generator=generator)
    for layer in (*weights.hidden, weights.output):
        bound = layer.shape[1] ** -0.5
        layer.uniform_(-bound, bound, generator=generator)
    return weights


class EmbeddingNetwork:
    """Runs any set of weights on rows given as columns x rows."""

    def __init__(self, edges: Tensor) -> None:
        # One ramp from -1 to 1 across each bin, after one that spans every possible value.
        starts, ends = edges[:, :-1, None], edges[:, 1:, None]
        slopes = 2 / (ends - starts).clamp(min=_NARROWEST_BIN) * (ends > starts)
        whole = edges.new_full((len(edges), 1, 1), 1 / LIMIT)
        self._slopes = torch.cat([whole, slopes], dim=1)
        self._offsets = torch.cat([whole * 0, -(starts + ends) / 2 * slopes], dim=1)
        self._constant_unit = torch.zeros(1, dtype=torch.int64, device=edges.device)

    def forward(self, weights: Weights, x: Tensor) -> Tensor:
        ramps = torch.addcmul(self._offsets, x[:, None], self._slopes).clamp_(-1, 1)
        embedded = torch.bmm(weights.gains * weights.tables, ramps).flatten(0, 1)
        units = torch.cat([x.new_ones(1, x.shape[1]), embedded])
        for layer in weights.hidden:
            units = torch.mm(layer, units).index_fill_(0, self._constant_unit, 1).relu_()
        return torch.mm(weights.output, units)

    def logits(self, weights: Weights, x: Tensor) -> Tensor:
        """Run any number of rows, in blocks that fit the CPU's cache."""
        if x.shape[1] <= _PREDICTION_ROWS:
            return self.forward(weights, x.contiguous())
        blocks = x.split(_PREDICTION_ROWS, dim=1)
        return torch.cat([self.forward(weights, block.contiguous()) for block in blocks], dim=1)
