"""A `Timetable` holds when each segment begins and each label exists."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.dates import without_words
from labconsole.data.columns.times import DAY, TimeKind, Times, gaps_in, read_times
from labconsole.data.streams.periods import counts_instants, period_starts
from labconsole.data.table import Categories, Column
from labconsole.errors import LabError
from labconsole.text import quoted

NEVER = np.iinfo(np.int64).max
_MOST_PERIODS, _MOST_MINUTES = 200_000, 10**9  # More would overflow the clock.


@dataclass(frozen=True, eq=False)
class Timetable:
    """Labels and deadlines are on one clock, which is the local one if days are counted on it."""

    labelled: NDArray[Any]  # This is when each row's label exists, never before the row does.
    # After step t, the labels from before `deadlines[t]` are known. The next segment begins then.
    deadlines: NDArray[Any]
    period: str | None
    times: Times  # These are the rows' own.
    undated: str = ""  # This says why the times cannot take a delay such as 14d.

    @classmethod
    def of(
        cls, times: Times, sizes: tuple[int, ...], period: str | None, labelled: Times | None = None
    ) -> "Timetable":
        """`times` are sorted. In `labelled`, a label that never comes has the instant `NEVER`."""
        local = period is not None and not counts_instants(period)
        clock = np.maximum.accumulate(times.local if local else times.instants)
        firsts = np.cumsum(sizes[:-1])
        if period is None:
            last = clock[-1] + 1 if clock.dtype.kind == "i" else np.nextafter(clock[-1], np.inf)
            deadlines = np.append(clock[firsts], last)
        else:
            rows = np.append(firsts, len(clock) - 1)
            ahead = times.take(rows).local - clock[rows] if not local else 0
            steps = np.append(np.zeros_like(firsts), 1)
            deadlines = period_starts(clock[rows] + ahead, period, steps) - ahead
        if labelled is not None:
            clock = np.maximum(clock, _on_the_clock_of(times, labelled, local=local))
        return cls(clock, deadlines, period, times)

    def before_periods(self, count: int) -> NDArray[np.int64]:
        """Return the deadlines, each moved back by that many periods."""
        assert self.period
        count = min(count, _MOST_MINUTES if counts_instants(self.period) else _MOST_PERIODS)
        moved = period_starts(self.deadlines, self.period, -count)
        return moved + (self.deadlines - period_starts(self.deadlines, self.period))


def label_times(name: str, column: Column, times: Times, date_order: str | None) -> Times:
    """Read the column of --labelled-at, which must be of the same kind as the rows' `times`."""
    if isinstance(column, Categories):
        column = without_words(column)
    known = np.flatnonzero(~gaps_in(column))
    if not len(known):
        raise LabError(f"Column {quoted(name)} holds no times, so no label would ever arrive.")
    calendar = times.kind is TimeKind.DATES
    try:
        read = read_times(name, column.take(known), date_order, calendar=calendar)
    except LabError:  # Plain numbers are refused below, and anything else here.
        read = read_times(name, column.take(known), date_order, calendar=False)
        if read.kind is not TimeKind.NUMBERS:
            raise
    if read.kind is not times.kind or (read.zoned and not times.zoned):
        raise LabError(
            f"Column {quoted(name)} cannot be set against --time. Write both as dates, with a "
            "time zone or without one, or both as numbers."
        )
    values = read.instants
    if calendar and not (read.local % DAY).any():
        values = values + DAY - 1  # A date without a time may mean any time of that day.
    instants: NDArray[Any] = np.full(len(column), NEVER, values.dtype)
    instants[known] = values
    return Times(read.kind, instants, zoned=read.zoned)


def _on_the_clock_of(times: Times, labelled: Times, *, local: bool) -> NDArray[Any]:
    moments = labelled.instants
    if times.offsets is None or labelled.zoned != local:
        return moments
    clock = times.instants if labelled.zoned else np.maximum.accumulate(times.local)
    offsets = times.offsets[np.maximum(np.searchsorted(clock, moments, "right") - 1, 0)]
    return np.where(moments == NEVER, NEVER, moments + (offsets if local else -offsets))
