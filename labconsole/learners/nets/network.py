"""The study's MLP, with or without IMLP's attention over a memory of earlier segments."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from labconsole.learners.nets.caching import CachingModule


class MemoryAttention(CachingModule):
    """A row's query against a window of feature vectors, whose keys are also their values."""

    memory: Tensor

    def __init__(self, features: int, width: int, temperature: float) -> None:
        super().__init__()
        self.query = nn.Linear(features, width)
        self.key = nn.Linear(width, width)
        self.temperature = temperature
        self.register_buffer("memory", torch.zeros(0, width), persistent=False)

    def forward(self, x: Tensor, context_weight: Tensor) -> Tensor:
        """Multiply the context by `context_weight`, folded so that no row needs a wide product."""
        weight, bias, values = self.cached(lambda: self._folded(context_weight))
        return (nn.functional.linear(x, weight, bias) / self.temperature).softmax(dim=1) @ values

    def _folded(self, context_weight: Tensor) -> tuple[Tensor, ...]:
        keys = self.key(self.memory)
        return keys @ self.query.weight, keys @ self.query.bias, keys @ context_weight.T


class MLPNetwork(nn.Module):
    """`depth` ReLU layers, the last `hidden` wide and the others twice that, then the outputs.

    The first layer of IMLP reads [row, context]. Its columns for the context are kept apart, in
    `context_weight`, and the whole is drawn as one layer of that width would be.
    """

    def __init__(
        self, features: int, outputs: int, hidden: int, depth: int, temperature: float | None = None
    ) -> None:
        """Without a `temperature` there is no attention."""
        super().__init__()
        widths = [features, *[2 * hidden] * (depth - 1), hidden]
        self.layers = [nn.Linear(*pair) for pair in pairwise(widths)]
        self.hidden_layers = nn.ModuleList(self.layers)
        self.head = nn.Linear(hidden, outputs)
        self.attention: MemoryAttention | None = None
        if temperature is not None:
            self.attention = MemoryAttention(features, hidden, temperature)
            self.context_weight = nn.Parameter(torch.empty(widths[1], hidden))
            bound = (features + hidden) ** -0.5
            for tensor in (self.layers[0].weight, self.layers[0].bias, self.context_weight):
                nn.init.uniform_(tensor, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))

    def features(self, x: Tensor) -> Tensor:
        h = self.first_layer(x).relu_()
        for layer in self.layers[1:]:
            h = layer(h).relu_()
        return h

    def first_layer(self, x: Tensor) -> Tensor:
        sums = self.layers[0](x)
        if self.attention is None or not len(self.attention.memory):
            return sums
        return sums + self.attention(x, self.context_weight)
