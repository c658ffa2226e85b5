"""A batch's cross-entropy and its gradient, by the hand-written backward pass or by autograd.

Both write the gradient into `into` and return the loss. `shift` is added to the logits.
"""

import torch
from torch import Tensor

from labconsole.learners.plus.network import EmbeddingNetwork, Weights


def written_gradient(
    network: EmbeddingNetwork,
    weights: Weights,
    x: Tensor,
    targets: Tensor,
    shift: Tensor,
    into: Weights,
) -> Tensor:
    logits, activations = network.forward(weights, x)
    logs = logits.add_(shift).log_softmax(dim=0)
    loss = (logs * targets).sum() / -x.shape[1]
    error = logs.exp_().sub_(targets).div_(x.shape[1])
    network.backward(weights, activations, error, into)
    return loss


@torch.enable_grad()
def autograd_gradient(
    network: EmbeddingNetwork,
    weights: Weights,
    x: Tensor,
    targets: Tensor,
    shift: Tensor,
    into: Weights,
) -> Tensor:
    flat = weights.flat.detach().requires_grad_()
    logits = network.differentiable(Weights(flat, weights.shapes), x)
    loss = ((logits + shift).log_softmax(dim=0) * targets).sum() / -x.shape[1]
    into.flat.copy_(torch.autograd.grad(loss, flat)[0])
    return loss.detach()
