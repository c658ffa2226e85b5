"""The AdamW that most of the deep networks train with."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch


def adamw(parameters: Iterable[Any], settings: Mapping[str, Any]) -> torch.optim.Optimizer:
    rate, decay = settings["learning_rate"], settings["weight_decay"]
    return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
