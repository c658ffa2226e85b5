"""The test set, validation sets and segment sizes.

The splits draw the same rows as scikit-learn's `train_test_split`, which the tests check. They are
made here because one is needed at every segment, and that function's overhead would show.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labconsole.data.table import Indices

SEED = 42
HELD_OUT_SHARE = 0.15
SMALLEST_SEGMENT, LARGEST_SEGMENT = 500, 1000


def holdout_split(labels: ArrayLike) -> tuple[Indices, Indices]:
    """The stream's rows and the test rows, both shuffled."""
    return _split(np.asarray(labels), SEED)


def validation_split(labels: ArrayLike, segment: int) -> tuple[Indices, Indices]:
    """Training and validation rows among those that a model gets at `segment`.

    A lone row serves as both, so that neither is ever empty.
    """
    labels = np.asarray(labels)
    if len(labels) < 2:
        return np.arange(len(labels)), np.arange(len(labels))
    return _split(labels, SEED + segment)


def held_out_rows(rows: int) -> int:
    return math.ceil(HELD_OUT_SHARE * rows)


def default_segment_size(stream_rows: int) -> int:
    sizes = range(SMALLEST_SEGMENT, min(LARGEST_SEGMENT, stream_rows) + 1)
    return min(sizes, key=lambda size: stream_rows % size, default=stream_rows)


def segment_sizes(stream_rows: int, size: int | None = None) -> tuple[int, ...]:
    """Whole segments of `size` rows, with the remainder spread over them from the first on."""
    count = max(1, stream_rows // (size or default_segment_size(stream_rows)))
    rows, longer = divmod(stream_rows, count)
    return (rows + 1,) * longer + (rows,) * (count - longer)


def _split(labels: NDArray[np.generic], seed: int) -> tuple[Indices, Indices]:
    random = np.random.RandomState(seed)
    held = held_out_rows(len(labels))
    kept = len(labels) - held
    counts = np.unique(labels, return_counts=True)[1]
    if counts.min() < 2 or len(counts) > min(kept, held):
        shuffled = random.permutation(len(labels))
        return shuffled[held:], shuffled[:held]

    kept_counts = _apportion(counts, kept, random)
    _apportion(counts - kept_counts, held, random)  # all that remain, but it may draw numbers
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    parts = [
        np.split(rows[random.permutation(len(rows))], [count])
        for rows, count in zip(by_class, kept_counts, strict=True)
    ]
    first, second = (random.permutation(np.concatenate(side)) for side in zip(*parts, strict=True))
    return first, second


def _apportion(counts: Indices, seats: int, random: np.random.RandomState) -> Indices:
    """Shares by the largest remainder, drawing lots among equal remainders."""
    exact = counts / counts.sum() * seats
    shares = exact.astype(np.intp)
    remainders = exact - shares
    spare = seats - int(shares.sum())
    for remainder in np.unique(remainders)[::-1]:
        if spare <= 0:
            break
        tied = np.flatnonzero(remainders == remainder)
        winners = tied[random.permutation(len(tied))[:spare]]
        shares[winners] += 1
        spare -= len(winners)
    return shares
