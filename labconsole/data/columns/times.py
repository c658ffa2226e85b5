"""Reads the column of --time into each row's instant, and its local calendar time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns import dates
from labconsole.data.table import Column, Numbers, level_numbers, number_name
from labconsole.errors import LabError
from labconsole.tasks import Indices
from labconsole.text import quoted

# Instants are microseconds since 1970.
SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR

_COMPACT_FORMS = {
    4: "%Y",
    6: "%Y%m",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
}
_COMPACT_YEARS = range(1800, 2101)
_UNIX_SECONDS = 1e8, 4.1e9  # from 1973 to 2099
_UNIX_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_SHORTEST_SEASON = 14 * DAY  # between two changes of one place's offset
_MOST_CLOCK_CHANGES_A_YEAR = 2


class TimeKind(Enum):
    DATES = auto()
    TIMES_OF_DAY = auto()
    NUMBERS = auto()


@dataclass(frozen=True, eq=False)
class Times:
    kind: TimeKind
    instants: NDArray[np.int64] | NDArray[np.float64]  # they order the rows; numbers as they are
    offsets: NDArray[np.int64] | None = None  # from UTC, of the clock that periods follow
    how: str = ""  # what was assumed, in words

    @property
    def local(self) -> NDArray[np.int64]:
        instants = self.instants.astype(np.int64)
        return instants if self.offsets is None else instants + self.offsets

    def take(self, rows: Indices | NDArray[np.int32]) -> "Times":
        offsets = None if self.offsets is None else self.offsets[rows]
        return Times(self.kind, self.instants[rows], offsets, self.how)

    def text(self, row: int) -> str:
        if self.kind is TimeKind.NUMBERS:
            value = self.instants[row].item()
            return str(value) if isinstance(value, int) else number_name(value) or ""
        local = self.take(np.array([row])).local[0].astype("datetime64[us]")
        day, clock = str(np.datetime_as_string(local, "s")).split("T")
        if self.kind is TimeKind.TIMES_OF_DAY:
            return clock
        return day if clock == "00:00:00" else f"{day} {clock.removesuffix(':00')}"


def read_times(name: str, column: Column, date_order: str | None, *, calendar: bool) -> Times:
    """The column has no gaps. With `calendar`, numbers must stand for dates."""
    if isinstance(column, Numbers):
        return _numbers(name, column.values, calendar=calendar)
    levels = column.levels
    if not all(map(dates.MONTH_AND_YEAR.fullmatch, levels)) and (values := level_numbers(levels)):
        try:  # nanoseconds have more digits than a float
            exact = np.array([int(level) for level in levels], dtype=np.int64)
        except (ValueError, OverflowError):
            return _numbers(name, np.array(values)[column.codes], calendar=calendar)
        return _numbers(name, exact[column.codes], calendar=calendar)
    if moments := dates.read_dates(name, levels, date_order, exact=calendar):
        return _dates(name, levels, moments).take(column.codes)
    if (clocks := dates.read_times_of_day(levels)) is not None:
        return Times(TimeKind.TIMES_OF_DAY, clocks[column.codes])
    example = next((cell for cell in levels if not level_numbers([cell])), levels[0])
    raise LabError(
        f"Column {quoted(name)} has {quoted(example)}, which is no date, time or number. "
        "Give its --date-format, name another with --time, or give --protocol temporal alone to "
        "keep the file's order."
    )


def _dates(name: str, texts: Sequence[str], moments: dates.Moments) -> Times:
    instants, zoned = moments.instants, ~np.isnan(moments.offsets)
    if not zoned.any():
        return Times(TimeKind.DATES, instants)
    if not zoned.all():
        raise LabError(
            f"Column {quoted(name)} has {quoted(texts[int(zoned.argmax())])} with a time zone "
            f"and {quoted(texts[int(zoned.argmin())])} without one. Write it on all or on none."
        )
    offsets = moments.offsets.astype(np.int64)
    if not offsets.any():
        return Times(TimeKind.DATES, instants, offsets, "in UTC")
    if _is_one_place(instants, offsets):
        return Times(TimeKind.DATES, instants, offsets, "in local time")
    return Times(TimeKind.DATES, instants, 0 * offsets, "in UTC, since its time zones differ")


def _is_one_place(instants: NDArray[np.int64], offsets: NDArray[np.int64]) -> bool:
    """Returns whether the offset changes only as summer time does: by an hour, and seldom."""
    order = np.argsort(instants, kind="stable")
    changes = instants[order][1:][np.diff(offsets[order]) != 0]
    return bool(np.ptp(offsets) <= HOUR and (np.diff(changes) >= _SHORTEST_SEASON).all())


def _numbers(
    name: str, values: NDArray[np.int64] | NDArray[np.float64], *, calendar: bool
) -> Times:
    if not calendar:
        return Times(TimeKind.NUMBERS, values)
    distinct, codes = np.unique(values, return_inverse=True)
    if compact := _compact_dates(distinct.tolist()):
        instants = np.array(compact, "datetime64[us]").astype(np.int64)
        return Times(TimeKind.DATES, instants[codes], how="read as year, month, day")
    earliest, latest = _UNIX_SECONDS
    for unit, per_second in _UNIX_UNITS.items():
        if earliest * per_second <= distinct[0] and distinct[-1] <= latest * per_second:
            seconds, rest = np.divmod(values, per_second)
            micro = seconds.astype(np.int64) * SECOND + np.round(rest * (SECOND / per_second))
            how = f"read as Unix {unit}, in UTC"
            return Times(TimeKind.DATES, micro.astype(np.int64), how=how)
    raise LabError(
        f"Column {quoted(name)} holds numbers such as {number_name(float(distinct[0]))}, which are "
        "neither Unix times nor dates like 20240131. Give --segment-size instead of --period."
    )


def _compact_dates(values: list[float]) -> list[datetime] | None:
    digits = len(str(int(values[0])))
    if digits not in _COMPACT_FORMS:
        return None
    moments = []
    for value in values:
        text = str(int(value))
        if value % 1 or len(text) != digits or int(text[:4]) not in _COMPACT_YEARS:
            return None
        try:
            moments.append(datetime.strptime(text, _COMPACT_FORMS[digits]))
        except ValueError:
            return None
    return moments


def clock_set_back(times: Times) -> int | None:
    """Returns the first row after an hour that came twice, if no zone tells the two apart."""
    if times.kind is not TimeKind.DATES or times.offsets is not None:
        return None
    steps = np.diff(times.instants)
    back = np.flatnonzero(steps < 0)
    years = int(np.ptp(times.instants)) // (365 * DAY) + 1
    if not 0 < len(back) <= _MOST_CLOCK_CHANGES_A_YEAR * years:
        return None
    at_night = times.local[back + 1] % DAY < 4 * HOUR
    by_an_hour = (steps[back] >= -HOUR) & (steps[back] <= -HOUR / 2)
    return int(back[0]) + 1 if (at_night & by_an_hour).all() else None
