"""Cuts rows into segments by the calendar."""

from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.times import DAY, HOUR, SECOND, THURSDAY, TimeKind, Times
from labconsole.data.options import period_minutes
from labconsole.errors import LabError
from labconsole.tasks import Indices
from labconsole.text import quoted

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_STRAY_SHARE = 0.05


def stray_rows(times: Times) -> int:
    """Counts the few first rows that lie further from the others than those span.

    A clock that was never set writes such times, and they would be a first segment by themselves.
    """
    instants = times.instants.astype(np.float64)
    first = instants[: int(len(instants) * _STRAY_SHARE) + 1]
    apart = np.flatnonzero(np.diff(first) > np.maximum(instants[-1] - first[1:], 365 * DAY))
    return int(apart[-1]) + 1 if len(apart) else 0


def period_ranks(name: str, times: Times, period: str) -> tuple[Indices, tuple[str, ...]]:
    """Returns each row's segment, and the names of those with rows. `times` must be sorted."""
    minutes = period_minutes(period)
    if times.kind is TimeKind.TIMES_OF_DAY and minutes is None:
        raise LabError(
            f"Column {quoted(name)} holds times without dates, so --period {period} cannot cut it. "
            "Give a period in minutes or hours, such as --period 1h."
        )
    starts = keys = period_starts(times.local, period)
    if times.offsets is not None and counts_instants(period):
        keys = starts - times.offsets  # the hour that comes twice in autumn is two hours
    keys = np.maximum.accumulate(keys)  # a clock that is set back reopens no period
    _, first_rows, ranks = np.unique(keys, return_index=True, return_inverse=True)
    names = [name_of(start, period) for start in starts[first_rows].astype("datetime64[us]")]
    if times.kind is TimeKind.TIMES_OF_DAY:
        names = [each.partition(" ")[2] for each in names]
    return ranks, tuple(names)


def counts_instants(period: str) -> bool:
    """Periods of an hour or less pass evenly, while longer ones follow the local clock."""
    return 0 < (period_minutes(period) or 0) * 60 * SECOND <= HOUR


def period_starts(local: NDArray[np.int64], period: str, later: Any = 0) -> NDArray[np.int64]:
    """Returns the start of each time's period, or of the one that many periods `later`."""
    if period in _MONTHS_IN:
        months = local.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
        months += later * _MONTHS_IN[period] - months % _MONTHS_IN[period]
        return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)
    if period == "week":
        return local - (local + THURSDAY * DAY) % (7 * DAY) + later * 7 * DAY
    length = (period_minutes(period) or 0) * 60 * SECOND or DAY
    return local - local % length + later * length


def name_of(start: np.datetime64, period: str) -> str:
    moment = start.astype(datetime)
    if not isinstance(moment, datetime):  # beyond Python's years
        return str(start)
    if period == "week":
        year, week, _ = moment.isocalendar()
        return f"{year}-W{week:02d}"
    if period == "quarter":
        return f"{moment.year}-Q{(moment.month + 2) // 3}"
    example = {"year": "2024", "month": "2024-01", "day": "2024-01-31"}.get(period)
    return moment.isoformat(" ")[: len(example or "2024-01-31 12:00")]
