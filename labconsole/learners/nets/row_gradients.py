"""Each row's own gradient of the plain MLP, kept as the two factors of an outer product."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from labconsole.learners.nets.network import Network
from labconsole.learners.nets.objectives import Objective


class LayerFactors(NamedTuple):
    """Row i's gradient is `errors[i]` for the bias, and times `inputs[i]` for the weights."""

    layer: nn.Linear
    inputs: Tensor
    errors: Tensor


@torch.no_grad()
def row_gradients(
    network: Network, objective: Objective, x: Tensor, y: Tensor
) -> list[LayerFactors]:
    """One forward and one backward pass. The output layer comes first."""
    layers = [*network.layers, network.head]
    inputs = [x.clone()]
    for layer in network.layers:
        inputs.append(layer(inputs[-1]).relu_())
    errors = objective.row_gradients(network.head(inputs[-1]), y)
    factors = []
    for layer, layer_input in zip(reversed(layers), reversed(inputs), strict=True):
        factors.append(LayerFactors(layer, layer_input, errors))
        if layer is not layers[0]:
            errors = (errors @ layer.weight) * (layer_input > 0)
    return factors
