"""What the boosters share: the stopping rule, and their models as arrays of bytes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Monitor, Rows


def stops_early(settings: Mapping[str, Any], validation: Rows) -> bool:
    return settings["patience"] > 0 and len(validation.y) > 0


def boost(
    add_round: Callable[[int], bool],
    validation_loss: Callable[[], float] | None,
    settings: Mapping[str, Any],
    monitor: Monitor,
) -> int:
    """Boosts until the rule says stop, or `add_round` returns False. Returns the rounds to keep."""
    best_loss, keep = math.inf, 0
    for index in range(settings["rounds"]):
        if not add_round(index):
            break
        loss = validation_loss() if validation_loss else None
        monitor.epoch(index, validation_loss=loss)
        if loss is None:
            keep = index + 1
        elif loss < best_loss:
            best_loss, keep = loss, index + 1
        elif index + 1 - keep >= settings["patience"]:
            break
    return keep


def library_seed(seed: int) -> int:
    """LightGBM takes a signed 32-bit seed."""
    return seed % 2**31


def as_array(model: bytes | bytearray) -> NDArray[np.uint8]:
    return np.frombuffer(model, dtype=np.uint8)
