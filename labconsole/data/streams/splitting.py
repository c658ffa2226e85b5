"""Splits off the test set and the validation sets, and works out the sizes of segments."""

import numpy as np
from numpy.typing import ArrayLike

from labconsole.tasks import Classification, Indices, Task

SEED = 42
HELD_OUT_SHARE = 0.15
SMALLEST_SEGMENT, LARGEST_SEGMENT = 500, 1000
# Validation sets use the seeds from SEED up, one a segment, and no test set may share one.
_SEEDS_BETWEEN_SPLITS = 1_000_003


def holdout_split(
    targets: ArrayLike,
    split: int = 0,
    share: float = HELD_OUT_SHARE,
    task: Task | type[Task] = Classification,
    twins: Indices | None = None,
) -> tuple[Indices, Indices]:
    """Returns the stream's rows and the test rows, both shuffled. Split 0 is the study's.

    Rows with one number in `twins` stay on one side.
    """
    seed = (SEED + split * _SEEDS_BETWEEN_SPLITS) % 2**32
    if twins is None:
        return task.split(targets, share, seed)
    groups, firsts = np.unique(twins, return_index=True)
    held = groups[task.split(np.asarray(targets)[firsts], share, seed)[1]]
    rows = np.random.RandomState(seed).permutation(len(twins))
    tested = np.isin(twins[rows], held)
    return rows[~tested], rows[tested]


def validation_split(
    targets: ArrayLike, segment: int, task: Task | type[Task] = Classification
) -> tuple[Indices, Indices]:
    """Splits the rows that a model gets at `segment` into training and validation rows.

    A lone row serves as both, so that neither is ever empty.
    """
    targets = np.asarray(targets)
    if len(targets) < 2:
        return np.arange(len(targets)), np.arange(len(targets))
    return task.split(targets, HELD_OUT_SHARE, SEED + segment)


def default_segment_size(stream_rows: int) -> int:
    sizes = range(SMALLEST_SEGMENT, min(LARGEST_SEGMENT, stream_rows) + 1)
    return min(sizes, key=lambda size: stream_rows % size, default=stream_rows)


def segment_sizes(stream_rows: int, size: int | None = None) -> tuple[int, ...]:
    """Makes whole segments of `size` rows, and spreads the remainder from the first on."""
    count = max(1, stream_rows // (size or default_segment_size(stream_rows)))
    rows, longer = divmod(stream_rows, count)
    return (rows + 1,) * longer + (rows,) * (count - longer)
