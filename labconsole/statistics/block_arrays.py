"""Holds a classifier's block sums as arrays, the form in which they are read and scored.

A large report reads millions of counts, and an object for each would take most of its time.
"""

from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

CALIBRATION_BINS = 10
# In a confusion count, a class that was not kept.
OTHER = -1


class BlockArrays(NamedTuple):
    """Every array except `cells` has one row for each block, in order."""

    numbers: list[int]
    cells: Integers  # rows of a block's place, a true class, a chosen class and their count
    log_loss: Floats
    squared_error: Floats
    bins: Floats  # for each bin of the top probability: its rows, their sum, and those right


def read_arrays(stored: list[dict], classes: int) -> BlockArrays:
    """Reads the blocks of the stored JSON. Raises ValueError if their counts are inconsistent."""
    stored = sorted(stored, key=itemgetter("block"))
    numbers = [int(block["block"]) for block in stored]
    places, counts = _joined(stored, "confusion", 3)
    if stored and not (
        counts.dtype.kind == "i"
        and counts[:, :2].min() >= OTHER
        and counts[:, :2].max() < classes
        and counts[:, 2].min() > 0
    ):
        raise ValueError("a confusion count outside the classes")
    if len(set(places[counts[:, 0] != OTHER].tolist())) < len(stored):
        raise ValueError("a block without rows")
    if len(set(numbers)) < len(stored):
        raise ValueError("a block that is there twice")
    rows, filled = _joined(stored, "calibration", 4)
    filled = filled.astype(np.float64)
    bins = np.zeros((len(stored), 3, CALIBRATION_BINS))
    bins[rows, :, filled[:, 0].astype(np.intp)] = filled[:, 1:]
    log_loss, squared_error = (
        np.array([float(block[key]) for block in stored]) for key in ("log_loss", "squared_error")
    )
    cells = np.column_stack([places, counts]).astype(np.int64)
    return BlockArrays(numbers, cells, log_loss, squared_error, bins)


def _joined(stored: list[dict], key: str, width: int) -> tuple[Integers, np.ndarray]:
    """Returns all the blocks' rows under `key`, after the index of each row's block."""
    per_block = [block[key] for block in stored]
    rows = list(chain.from_iterable(per_block))
    if set(map(len, rows)) - {width}:
        raise ValueError(f"a row of {key} without its {width} figures")
    places = np.repeat(np.arange(len(stored)), np.fromiter(map(len, per_block), np.int64))
    return places, np.array(list(chain.from_iterable(rows))).reshape(len(rows), width)
