"""Gradient clipping and Adam as one pass over one buffer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

# Each parameter starts on a cache line, as it would alone: BLAS rounds by alignment.
_ALIGNMENT = 16


class FlatAdam:
    """Moves the parameters into `weights`, and makes their `grad`s views of `gradient`.

    A step equals `clip_grad_norm_` followed by `torch.optim.Adam`, or with `decoupled` `AdamW`.
    """

    def __init__(
        self,
        parameters: Sequence[nn.Parameter],
        *,
        learning_rate: float,
        weight_decay: float,
        max_grad_norm: float,
        decoupled: bool = False,
    ) -> None:
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_grad_norm = max_grad_norm
        self._update = torch._fused_adamw_ if decoupled else torch._fused_adam_
        self.weights = flatten([parameter.detach() for parameter in parameters])
        self.gradient = torch.zeros_like(self.weights)
        self._mean = torch.zeros_like(self.weights)
        self._mean_square = torch.zeros_like(self.weights)
        self._steps = self.weights.new_zeros(())
        start = 0
        for parameter in parameters:
            place = slice(start, start + parameter.numel())
            parameter.data = self.weights[place].view_as(parameter)
            parameter.grad = self.gradient[place].view_as(parameter)
            start += _padded(parameter.numel())

    def zero_grad(self) -> None:
        self.gradient.zero_()

    def step(self) -> None:
        self._steps.add_(1)
        self._update(
            [self.weights],
            [self.gradient],
            [self._mean],
            [self._mean_square],
            [],
            [self._steps],
            lr=self.learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            grad_scale=self._clipping_divisor(),
        )

    def _clipping_divisor(self) -> Tensor | None:
        square = self.gradient.dot(self.gradient)
        # Most steps need no clipping. Finding out is free on the CPU, but would stall a GPU.
        if square.is_cpu and square.item() ** 0.5 + 1e-6 <= self.max_grad_norm:
            return None
        return ((square.sqrt() + 1e-6) / self.max_grad_norm).clamp_(min=1)


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """A copy of the tensors, laid out as `FlatAdam` lays out parameters of the same shapes."""
    sizes = [_padded(tensor.numel()) for tensor in tensors]
    flat = tensors[0].new_zeros(sum(sizes))
    for tensor, place in zip(tensors, flat.split(sizes), strict=True):
        place[: tensor.numel()] = tensor.flatten()
    return flat


def _padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
