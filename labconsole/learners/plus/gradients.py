"""A batch's loss and its gradient, by the hand-written backward pass or by autograd.

Both write the gradient into `into` and return the loss.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from labconsole.learners.plus.network import EmbeddingNetwork, Weights

# Given the logits, the loss and its derivative by them.
Loss = Callable[[Tensor], tuple[Tensor, Tensor]]


def written_gradient(
    network: EmbeddingNetwork, weights: Weights, x: Tensor, loss_of: Loss, into: Weights
) -> Tensor:
    logits, activations = network.forward(weights, x)
    loss, error = loss_of(logits)
    network.backward(weights, activations, error, into)
    return loss


@torch.enable_grad()
def autograd_gradient(
    network: EmbeddingNetwork, weights: Weights, x: Tensor, loss_of: Loss, into: Weights
) -> Tensor:
    flat = weights.flat.detach().requires_grad_()
    loss, _ = loss_of(network.differentiable(Weights(flat, weights.shapes), x))
    into.flat.copy_(torch.autograd.grad(loss, flat)[0])
    return loss.detach()
