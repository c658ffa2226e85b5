"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each hidden layer's gradients."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from labconsole.learners.plus.network import Weights

_BETA1, _BETA2 = 0.9, 0.95
_WARM_UP_STEPS = 8
_COVARIANCE_EVERY = 4
_COVARIANCE_DECAY = 0.9
_EARLY_REFRESHES = (9, 21)
_REFRESH_EVERY = 40
_LONGEST_ROTATED_SIDE = 600  # beyond it the eigenvectors cost more than they gain


class _Rotation:
    """The rotation of one side of a layer. It takes matrices whose columns are that side."""

    def __init__(self, size: int, like: Tensor) -> None:
        self.covariance = like.new_zeros(size, size)
        self.basis = torch.eye(size, dtype=like.dtype, device=like.device)

    def observe(self, gradient: Tensor) -> None:
        self.covariance.addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)

    def refresh(self, mean: Tensor, mean_square: Tensor) -> None:
        """Find the eigenvectors again, and carry Adam's moments over to them."""
        scaled = self.covariance / (self.covariance.amax() + 1e-30)
        scaled.diagonal().add_(1e-6)
        try:
            basis = torch.linalg.eigh(scaled).eigenvectors
        except torch.linalg.LinAlgError:  # LAPACK can fail on ties, and any basis is valid
            return
        change = self.basis.T @ basis
        mean.copy_(mean @ change)
        mean_square.copy_(mean_square @ change.square_())
        self.basis.copy_(basis)


class Soap(torch.optim.Optimizer):
    """Each part of `weights` has its own rate. Without `rotate` this is Adam with a warm-up."""

    def __init__(self, weights: Weights, rates: Sequence[float], *, rotate: bool) -> None:
        pairs = zip(weights.parts, rates, strict=True)
        super().__init__([{"params": [part.requires_grad_()], "lr": lr} for part, lr in pairs], {})
        self._gradient, self._mean, self._mean_square = (weights.zeros() for _ in range(3))
        self.steps = 0

        def sides(axis: int) -> dict[int, _Rotation]:
            sizes = {2 + index: layer.shape[axis] for index, layer in enumerate(weights.hidden)}
            return {
                part: _Rotation(size, weights.flat)
                for part, size in sizes.items()
                if rotate and size <= _LONGEST_ROTATED_SIDE
            }

        self._outputs, self._inputs = sides(0), sides(1)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        self.steps += 1
        for group, copy in zip(self.param_groups, self._gradient.parts, strict=True):
            copy.copy_(group["params"][0].grad)
        self._track_bases()
        gradient, mean, mean_square = self._gradient, self._mean, self._mean_square
        for part in self._outputs.keys() | self._inputs.keys():
            gradient.parts[part].copy_(self._rotated(part, gradient.parts[part], back=False))
        mean.flat.lerp_(gradient.flat, 1 - _BETA1)
        mean_square.flat.mul_(_BETA2).addcmul_(gradient.flat, gradient.flat, value=1 - _BETA2)
        direction = gradient  # its buffer is free again
        torch.add(mean_square.flat, 1e-18, out=direction.flat).rsqrt_().mul_(mean.flat)
        unbiased = (1 - _BETA2**self.steps) ** 0.5 / (1 - _BETA1**self.steps)
        size = unbiased * min(1, self.steps / _WARM_UP_STEPS)
        for part, group in enumerate(self.param_groups):
            change = self._rotated(part, direction.parts[part], back=True)
            group["params"][0].sub_(change, alpha=group["lr"] * size)

    def __getstate__(self) -> dict[str, Any]:
        """A copy needs the moments and the bases, which the base class would leave out."""
        return vars(self)

    def tensors(self) -> dict[str, Tensor]:
        """Return what must be kept between steps, besides `steps` and the weights."""
        kept = {"mean": self._mean.flat, "mean_square": self._mean_square.flat}
        for name, sides in (("outputs", self._outputs), ("inputs", self._inputs)):
            for part, side in sides.items():
                kept[f"{name}.{part}.covariance"] = side.covariance
                kept[f"{name}.{part}.basis"] = side.basis
        return kept

    def _track_bases(self) -> None:
        observe = self.steps % _COVARIANCE_EVERY == 1
        refresh = self.steps % _REFRESH_EVERY == 1 or self.steps in _EARLY_REFRESHES
        if not (observe or refresh):
            return
        for sides in (self._outputs, self._inputs):
            for part, side in sides.items():
                views = [
                    buffer.parts[part] for buffer in (self._gradient, self._mean, self._mean_square)
                ]
                gradient, *moments = (
                    views if sides is self._inputs else [buffer.T for buffer in views]
                )
                if observe:
                    side.observe(gradient)
                if refresh:
                    side.refresh(*moments)

    def _rotated(self, part: int, matrix: Tensor, *, back: bool) -> Tensor:
        if side := self._inputs.get(part):
            matrix = matrix @ (side.basis.T if back else side.basis)
        if side := self._outputs.get(part):
            matrix = (side.basis if back else side.basis.T) @ matrix
        return matrix
