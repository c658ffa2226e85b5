"""Quasi-hyperbolic Adam (Ma and Yarats 2019), for a second nu of 1."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class QHAdam(torch.optim.Optimizer):
    """Adam whose numerator is `nu` of the first moment and the rest the gradient itself."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        nu: float,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        defaults = {"betas": betas, "eps": 1e-8}
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "nu": nu, **defaults})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group)

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        """Works in the gradient's memory, and on one tensor at a time, while it is in the cache."""
        state = self.state[weight]
        if not state:
            state.update(step=0, mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
        state["step"] += 1
        beta_1, beta_2 = group["betas"]
        if group["weight_decay"]:
            gradient.add_(weight, alpha=group["weight_decay"])
        mean = state["mean"].lerp_(gradient, 1 - beta_1)
        square = state["square"].mul_(beta_2).addcmul_(gradient, gradient, value=1 - beta_2)
        # Both bias corrections are folded into scalars.
        mean_share = group["nu"] / (1 - beta_1 ** state["step"])
        total_share = mean_share + 1 - group["nu"]
        root_correction = math.sqrt(1 - beta_2 ** state["step"])
        weight.addcdiv_(
            gradient.lerp_(mean, mean_share / total_share),
            square.sqrt().add_(group["eps"] * root_correction),
            value=-group["lr"] * total_share * root_correction,
        )
