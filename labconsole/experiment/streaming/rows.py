"""Which rows a model is given at each segment. Runs and searches share it."""

from labconsole.data.splitting import validation_split
from labconsole.data.stream import Stream
from labconsole.learners.base import Learner, Rows


def split_rows(stream: Stream, segment: int, *, cumulative: bool) -> tuple[Rows, Rows]:
    rows = stream.rows_of(segment, cumulative=cumulative)
    x, y = stream.x[rows], stream.y[rows]
    train, validation = validation_split(y, segment)
    return Rows(x[train], y[train]), Rows(x[validation], y[validation])


def rows_for(kind: type[Learner], stream: Stream, segment: int) -> tuple[Rows, Rows]:
    """Training and validation rows, as copies, so that no model can change or look past them."""
    if kind.uses_validation:
        return split_rows(stream, segment, cumulative=not kind.incremental)
    rows = stream.rows_of(segment, cumulative=not kind.incremental)
    train = Rows(stream.x[rows].copy(), stream.y[rows].copy())
    return train, no_rows(train)


def no_rows(like: Rows) -> Rows:
    return Rows(like.x[:0], like.y[:0])
