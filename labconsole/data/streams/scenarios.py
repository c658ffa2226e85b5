"""A scenario makes each segment a task: new classes, a new order of the features, or a domain."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.streams.segments import Arrangement
from labconsole.errors import LabError
from labconsole.tasks import ColumnKind, ColumnType, Indices, Targets
from labconsole.text import plural


def class_tasks(labels: Targets, new_classes: int, split: int) -> Indices:
    """Returns each row's task. Only split 0 takes the classes in their listed order."""
    classes = int(labels.max()) + 1
    if new_classes >= classes:
        raise LabError(
            f"--scenario class:{new_classes} makes one task of its {classes} classes. "
            f"Give class:{classes - 1} or fewer."
        )
    places = np.random.RandomState(split).permutation(classes) if split else np.arange(classes)
    return (places // new_classes)[labels]


def equal_tasks(arranged: Arrangement, tasks: int) -> Arrangement:
    """Cuts the stream and the test set into so many parts, so that no row is in two tasks."""
    rows, tested = len(arranged.stream_rows), len(arranged.test_rows)
    if tasks > (most := min(rows // 2, tested, limits.MAX_SEGMENTS)):
        raise LabError(f"It has rows for at most {plural(most, 'task')}. Give --scenario fewer.")
    sizes = tuple(np.bincount(np.arange(rows) * tasks // rows).tolist())
    return replace(arranged, sizes=sizes, test_segments=np.arange(tested) * tasks // tested)


def permute(
    x: NDArray[np.float32], columns: tuple[ColumnType, ...], arranged: Arrangement, split: int
) -> None:
    """Gives each task after the first its own order of the features, in place.

    Numbers change places with numbers, and a category's levels with each other, so that the matrix
    still has the types of `columns`.
    """
    blocks = np.zeros(x.shape[1])
    for column in columns:
        if column.kind is ColumnKind.CATEGORICAL:
            blocks[column.features] = column.start + 1
    if len(np.unique(blocks)) == len(blocks):
        raise LabError("It has no two features that can change places. Give another --scenario.")
    count, random = len(arranged.sizes), np.random.RandomState(split)
    tasks = np.concatenate([np.repeat(np.arange(count), arranged.sizes), arranged.test_segments])
    for task in range(1, count):
        rows = tasks == task
        x[rows] = x[rows][:, np.lexsort((random.random(len(blocks)), blocks))]
