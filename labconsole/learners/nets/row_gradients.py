"""Each row's own gradient of the plain MLP, kept as the two factors of an outer product."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from labconsole.learners.nets.network import MLPNetwork
from labconsole.learners.nets.objectives import TrainingObjective


class LayerFactors(NamedTuple):
    """Row i's gradient is `errors[i]` for the bias, and times `inputs[i]` for the weights."""

    layer: nn.Linear
    inputs: Tensor
    errors: Tensor


@torch.enable_grad()
def row_gradients(
    network: MLPNetwork, objective: TrainingObjective, x: Tensor, y: Tensor
) -> list[LayerFactors]:
    """Find the factors in one forward and one backward pass."""
    layers = [*network.layers, network.head]
    inputs, sums = [x.clone()], []
    for layer in network.layers:
        sums.append(layer(inputs[-1]))
        inputs.append(sums[-1].relu())
    sums.append(network.head(inputs[-1]))
    errors = torch.autograd.grad(objective.loss(sums[-1], y) * len(y), sums)
    return list(map(LayerFactors, layers, map(Tensor.detach, inputs), errors))
