"""A `CachingModule` keeps what every prediction would otherwise compute again."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

import torch
from torch import nn

_Result = TypeVar("_Result")


class CachingModule(nn.Module):
    """Predictions share the work that does not depend on their rows.

    A pass with gradients drops that work, as does a call of `train`, `eval` or `load_state_dict`,
    since the weights may then change.
    """

    _cache: Any = None

    def cached(self, compute: Callable[[], _Result]) -> _Result:
        if self.training or torch.is_grad_enabled():
            self._cache = None
            return compute()
        if self._cache is None:
            self._cache = compute()
        return self._cache

    def train(self, mode: bool = True) -> Self:
        self._cache = None
        return super().train(mode)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        self._cache = None
        super()._load_from_state_dict(*arguments, **options)
