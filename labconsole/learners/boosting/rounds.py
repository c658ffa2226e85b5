"""What the boosters share: the stopping rule, and their models as arrays of bytes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Context, Monitor, Rows
from labconsole.tasks import ColumnKind

_CELLS_A_THREAD = 250_000


def fitting_threads(context: Context, rows: int) -> int:
    """Each split wakes every thread, which on few cells costs more than the work they share."""
    return max(1, min(context.threads, rows * context.features // _CELLS_A_THREAD))


def code_columns(context: Context) -> list[int]:
    return [column.start for column in context.column_types if column.kind is ColumnKind.CODE]


def row_weights(
    context: Context, settings: Mapping[str, Any], train: Rows, rows: Rows
) -> NDArray[np.float64] | None:
    """Weigh `rows` as `class_weight` says. Balanced gives each class of `train` the same total."""
    if context.regression or settings["class_weight"] == "none":
        return None
    counts = np.bincount(train.y, minlength=context.classes)
    return (len(train.y) / np.count_nonzero(counts) / np.maximum(counts, 1))[rows.y]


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
