"""Finds runs and sliding windows in arrays that have one row for each sample."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


def runs(values: NDArray[np.generic]) -> Iterator[tuple[int, int]]:
    """Returns the start and the end of each run of equal values."""
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return pairwise(edges)


def window_sums(values: NDArray[np.generic], width: int) -> Floats:
    totals = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals[width:] - totals[:-width]


def spread(windows: Mask, width: int) -> Mask:
    """Returns the samples that lie in any of the chosen windows of `width` samples."""
    padding = np.zeros((width - 1, *windows.shape[1:]), bool)
    return window_sums(np.concatenate([padding, windows, padding]), width) > 0


def mean_below(values: Floats, limit: float, width: int) -> Mask:
    """Returns the samples that lie in any window whose mean is under the limit."""
    if len(values) < width:
        return np.zeros(values.shape, bool)
    return spread(window_sums(values, width) < limit * width, width)
