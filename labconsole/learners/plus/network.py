"""The network: piecewise-linear column embeddings, then ReLU layers, with its backward pass.

Activations are laid out as units x rows. A constant unit in each layer stands in for its biases,
so that a layer is one matrix to the optimiser. Autograd would cost more than the arithmetic.
"""

import math
from itertools import pairwise
from typing import NamedTuple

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
    """Named views of one flat buffer."""

    def __init__(self, flat: Tensor, shapes: list[Shape]) -> None:
        self.flat, self.shapes = flat, shapes
        parts = flat.split([math.prod(shape) for shape in shapes])
        self.parts = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.gains, self.tables, *self.hidden, self.output = self.parts

    def copy(self) -> "Weights":
        return Weights(self.flat.clone(), self.shapes)

    def zeros(self) -> "Weights":
        return Weights(torch.zeros_like(self.flat), self.shapes)


class Activations(NamedTuple):
    """What the backward pass needs of the forward one."""

    ramps: Tensor
    inputs: list[Tensor]  # of each layer


def affordable_bins(features: int, bins: int) -> int:
    return min(bins, _MOST_RAMPS // features)


def initial_weights(
    features: int, outputs: int, bins: int, hidden: int, depth: int, generator: torch.Generator
) -> Weights:
    """On the CPU. A column's first embedding unit starts as its value, the others as noise."""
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

    def forward(self, weights: Weights, x: Tensor) -> tuple[Tensor, Activations]:
        features, rows = x.shape
        ramps = torch.addcmul(self._offsets, x[:, None], self._slopes).clamp_(-1, 1)
        embedded = x.new_empty(weights.hidden[0].shape[1], rows)
        embedded[0] = 1
        torch.bmm(weights.gains * weights.tables, ramps, out=embedded[1:].view(features, -1, rows))
        inputs = [embedded]
        for layer in weights.hidden:
            units = torch.mm(layer, inputs[-1]).relu_()
            units[0] = 1
            inputs.append(units)
        return torch.mm(weights.output, inputs[-1]), Activations(ramps, inputs)

    def backward(
        self, weights: Weights, activations: Activations, error: Tensor, into: Weights
    ) -> None:
        """Fills `into` with the weights' gradient, from that of the logits."""
        layers, gradients = weights.parts[2:], into.parts[2:]
        for index in reversed(range(len(layers))):
            torch.mm(error, activations.inputs[index].T, out=gradients[index])
            error = torch.mm(layers[index].T, error)
            if index:
                error = torch.ops.aten.threshold_backward(error, activations.inputs[index], 0)
                error[0] = 0
        error = error[1:].view(len(activations.ramps), -1, error.shape[1])
        of_product = torch.bmm(error, activations.ramps.mT)
        torch.mul(of_product, weights.gains, out=into.tables)
        torch.sum(of_product * weights.tables, dim=(1, 2), keepdim=True, out=into.gains)

    def differentiable(self, weights: Weights, x: Tensor) -> Tensor:
        """The logits of `forward`, with nothing done in place, so that autograd can follow."""
        ramps = torch.addcmul(self._offsets, x[:, None], self._slopes).clamp(-1, 1)
        constant = x.new_ones(1, x.shape[1])
        units = torch.bmm(weights.gains * weights.tables, ramps).flatten(0, 1)
        for layer in weights.hidden:
            units = (layer @ torch.cat([constant, units])).relu()[1:]
        return weights.output @ torch.cat([constant, units])

    def logits(self, weights: Weights, x: Tensor) -> Tensor:
        """For any number of rows, in blocks that fit the CPU's cache."""
        blocks = x.split(_PREDICTION_ROWS, dim=1)
        return torch.cat([self.forward(weights, block.contiguous())[0] for block in blocks], dim=1)
