"""IMLP as the study wrote it: the memory is copied, and projected, for every row of the batch."""

import torch
from torch import Tensor, nn

from labconsole.learners.nets.network import MLPNetwork


class LiteralIMLP(nn.Module):
    def __init__(self, network: MLPNetwork) -> None:
        """Copies the weights and the memory of `network`, and shares none of its code."""
        super().__init__()
        assert network.attention is not None
        self.memory = network.attention.memory.clone()
        self.temperature = network.attention.temperature
        self.query = _copy(network.attention.query)
        self.key = _copy(network.attention.key)
        first, *others = network.layers
        wide = torch.cat([first.weight, network.context_weight], dim=1)
        self.layers = nn.ModuleList([_copy(first, wide), *map(_copy, others)])
        self.head = _copy(network.head)

    def forward(self, x: Tensor) -> Tensor:
        if len(self.memory):
            keys = self.key(self.memory.repeat(len(x), 1, 1))
            scores = torch.bmm(keys, self.query(x).unsqueeze(2)).squeeze(2) / self.temperature
            context = torch.bmm(scores.softmax(dim=1).unsqueeze(1), keys).squeeze(1)
        else:
            context = x.new_zeros(len(x), self.key.out_features)
        h = torch.cat([x, context], dim=1)
        for layer in self.layers:
            h = torch.relu(layer(h))
        return self.head(h)

    def step(self, optimiser: torch.optim.Optimizer, x: Tensor, y: Tensor) -> Tensor:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(self(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        optimiser.step()
        return loss.detach()


def _copy(layer: nn.Linear, weight: Tensor | None = None) -> nn.Linear:
    weight = layer.weight if weight is None else weight
    copy = nn.Linear(weight.shape[1], weight.shape[0])
    copy.load_state_dict({"weight": weight, "bias": layer.bias})
    return copy
