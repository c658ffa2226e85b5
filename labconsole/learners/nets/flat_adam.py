"""Gradient clipping and Adam as one pass over one buffer."""

import logging
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor, nn

# Each parameter starts on a cache line, as it would alone: BLAS rounds by alignment.
_ALIGNMENT = 16
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8

_log = logging.getLogger(__name__)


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
        self._decoupled = decoupled
        self.weights = flatten([parameter.detach() for parameter in parameters])
        self.gradient = torch.zeros_like(self.weights)
        self._mean = torch.zeros_like(self.weights)
        self._mean_square = torch.zeros_like(self.weights)
        self._steps = self.weights.new_zeros(())
        self._fused = _fused_kernel(self.weights.device, decoupled)
        # What torch's gradient scaler needs of an optimiser.
        self.weights.grad = self.gradient
        self.param_groups = [{"params": [self.weights]}]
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
        divisor = self._clipping_divisor()
        if self._fused is None:
            self._plain_step(divisor)
            return
        tensors = self.weights, self.gradient, self._mean, self._mean_square, self._steps
        _call(self._fused, tensors, self.learning_rate, self.weight_decay, divisor)

    def _plain_step(self, divisor: Tensor | None) -> None:
        """The same update from public operations, in several passes."""
        weights, gradient = self.weights, self.gradient
        if divisor is not None:
            gradient.div_(divisor)
        if self._decoupled:
            weights.mul_(1 - self.learning_rate * self.weight_decay)
        else:
            gradient = gradient.add(weights, alpha=self.weight_decay)
        self._mean.lerp_(gradient, 1 - _BETA_1)
        self._mean_square.mul_(_BETA_2).addcmul_(gradient, gradient, value=1 - _BETA_2)
        steps = self._steps.double()
        root = (self._mean_square / (1 - _BETA_2**steps)).sqrt_().add_(_EPSILON)
        weights.addcdiv_(self._mean, root.mul_(1 - _BETA_1**steps), value=-self.learning_rate)

    def _clipping_divisor(self) -> Tensor | None:
        square = self.gradient.dot(self.gradient)
        # Most steps need no clipping. Finding out is free on the CPU, but would stall a GPU.
        if square.is_cpu and square.item() ** 0.5 + 1e-6 <= self.max_grad_norm:
            return None
        return ((square.sqrt() + 1e-6) / self.max_grad_norm).clamp_(min=1)


@cache
def _fused_kernel(device: torch.device, decoupled: bool) -> Callable[..., None] | None:
    """torch's one-pass Adam. It is private, so it is tried first, and None if it has changed."""
    try:
        kernel = getattr(torch, "_fused_adamw_" if decoupled else "_fused_adam_")
        weight, gradient, mean, square = (
            torch.full((1,), v, device=device) for v in (1.0, 1.0, 0.0, 0.0)
        )
        one = torch.ones((), device=device)
        _call(kernel, (weight, gradient, mean, square, one), 0.5, 0.0, one.clone())
        return kernel if abs(weight.item() - 0.5) < 1e-3 else None
    except Exception:
        _log.debug("torch's fused Adam cannot be used", exc_info=True)
        return None


def _call(
    kernel: Callable[..., None],
    tensors: Sequence[Tensor],
    learning_rate: float,
    weight_decay: float,
    divisor: Tensor | None,
) -> None:
    weights, gradient, mean, mean_square, steps = tensors
    kernel(
        [weights],
        [gradient],
        [mean],
        [mean_square],
        [],
        [steps],
        lr=learning_rate,
        beta1=_BETA_1,
        beta2=_BETA_2,
        weight_decay=weight_decay,
        eps=_EPSILON,
        amsgrad=False,
        maximize=False,
        grad_scale=divisor,
    )


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """A copy of the tensors, laid out as `FlatAdam` lays out parameters of the same shapes."""
    sizes = [_padded(tensor.numel()) for tensor in tensors]
    flat = tensors[0].new_zeros(sum(sizes))
    for tensor, place in zip(tensors, flat.split(sizes), strict=True):
        place[: tensor.numel()] = tensor.flatten()
    return flat


def _padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
