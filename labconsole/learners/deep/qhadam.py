"""Quasi-hyperbolic Adam (Ma and Yarats 2019), for a second nu of 1."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class QHAdam(torch.optim.Optimizer):
    """This is Adam whose numerator is `nu` of the first moment and the rest the gradient itself.

    That numerator is a first moment with a lower beta, so torch's fused Adam can take the step.
    The moment is then moved to where the true beta would have left it.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        nu: float,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        defaults = {"lr": lr, "weight_decay": weight_decay, "nu": nu, "betas": betas, "step": 0}
        super().__init__(parameters, defaults)
        for group in self.param_groups:
            for moment in ("means", "squares"):
                group[moment] = [torch.zeros_like(weight) for weight in group["params"]]

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Take a step. Every parameter must have a gradient."""
        for group in self.param_groups:
            weights, nu, (beta_1, beta_2) = group["params"], group["nu"], group["betas"]
            gradients = [weight.grad for weight in weights]
            if group["weight_decay"]:
                torch._foreach_add_(gradients, weights, alpha=group["weight_decay"])
            group["step"] += 1
            mean_share = nu / (1 - beta_1 ** group["step"])
            total_share = mean_share + 1 - nu
            lower_beta = beta_1 * mean_share / total_share
            steps_before = weights[0].new_full((len(weights),), group["step"] - 1).float()
            adam(
                weights,
                gradients,
                group["means"],
                group["squares"],
                [],
                list(steps_before.unbind()),
                fused=True,
                amsgrad=False,
                beta1=lower_beta,
                beta2=beta_2,
                # The last factor undoes Adam's correction for the bias of the lower beta.
                lr=group["lr"] * total_share * (1 - lower_beta ** group["step"]),
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
            torch._foreach_lerp_(group["means"], gradients, 1 - beta_1 / lower_beta)
