"""These functions choose the rows that a model gets at each segment, in runs and searches."""

import numpy as np

from labconsole.data.streams.splitting import validation_split
from labconsole.data.streams.stream import Stream
from labconsole.learners.base import Rows
from labconsole.tasks import Indices, Task


def training_rows(
    stream: Stream, rows: slice | Indices, batch: int, *, hold_out: bool = True
) -> tuple[Rows, Rows]:
    return split_rows(Rows(stream.x[rows], stream.y[rows]), batch, stream.task, hold_out=hold_out)


def split_rows(rows: Rows, batch: int, task: Task, *, hold_out: bool) -> tuple[Rows, Rows]:
    """Return copies of the training and validation rows, so no model can change the stream."""
    x, y = rows
    if not hold_out:
        whole = Rows(x.copy(), y.copy())
        return whole, no_rows(whole)
    train, validation = validation_split(y, batch, task=task)
    return Rows(x[train], y[train]), Rows(x[validation], y[validation])


def training_places(
    stream: Stream, rows: slice | Indices, batch: int, *, hold_out: bool = True
) -> Indices:
    """Return where in the stream the training rows of `training_rows` lie."""
    places = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
    if not hold_out:
        return places
    return places[validation_split(stream.y[rows], batch, task=stream.task)[0]]


def no_rows(like: Rows) -> Rows:
    return Rows(like.x[:0], like.y[:0])
