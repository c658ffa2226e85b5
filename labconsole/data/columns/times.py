"""Reads the column of --time into each row's instant, and its local calendar time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns import dates
from labconsole.data.table import Column, Numbers, as_categories, level_numbers, number_name
from labconsole.errors import LabError
from labconsole.tasks import Indices
from labconsole.text import quoted, words_of

# Instants are microseconds since 1970.
SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
THURSDAY = 3  # 1 January 1970, in days since Monday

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
# A spreadsheet's cell that has lost its format shows the days since 1900. Many other things have
# such numbers too, so the column must be named as a date.
_SHEET_DAYS, _SHEET_DAYS_TO_1970 = (30_000, 60_000), 25_569  # from 1982 to 2064
_DATE_NAME = re.compile(r"(.* )?(date(time)?|datum|fecha)( .*)?|.* at|.*ed on")
_SHORTEST_SEASON = 14 * DAY  # between two changes of one place's offset
_MOST_CLOCK_CHANGES_A_YEAR = 2
_STEPS_AGAINST_THE_ORDER = 0.15  # A file of several shops, each newest first, has a few.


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
    zoned: bool = False  # The cells state their time zone.

    @property
    def local(self) -> NDArray[np.int64]:
        instants = self.instants.astype(np.int64)
        return instants if self.offsets is None else instants + self.offsets

    def take(self, rows: Indices | NDArray[np.int32]) -> "Times":
        offsets = None if self.offsets is None else self.offsets[rows]
        return replace(self, instants=self.instants[rows], offsets=offsets)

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
        return Times(TimeKind.DATES, instants, offsets, "in UTC", zoned=True)
    if _is_one_place(instants, offsets):
        return Times(TimeKind.DATES, instants, offsets, "in local time", zoned=True)
    how = "in UTC, since its time zones differ"
    return Times(TimeKind.DATES, instants, 0 * offsets, how, zoned=True)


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
    earliest, latest = _SHEET_DAYS
    if earliest <= distinct[0] <= distinct[-1] <= latest and _DATE_NAME.fullmatch(words_of(name)):
        seconds = np.round((values - _SHEET_DAYS_TO_1970) * (DAY / SECOND)).astype(np.int64)
        return Times(TimeKind.DATES, seconds * SECOND, how="read as a spreadsheet's day numbers")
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


def with_repeated_hours(times: Times) -> Times:
    """Tells apart the two hours of a night on which the clock was set back, by the file's order.

    The file may run oldest first or newest first.
    """
    if times.kind is not TimeKind.DATES or times.zoned:
        return times
    forward = 1 if times.instants[0] <= times.instants[-1] else -1
    local = times.local[::forward]
    back = np.flatnonzero(np.diff(local) < 0)
    if not 0 < len(back) <= _MOST_CLOCK_CHANGES_A_YEAR * (int(np.ptp(local)) // (365 * DAY) + 1):
        return times
    before, after = local[back], local[back + 1]
    on_sunday = (after // DAY + THURSDAY) % 7 == 6
    # Rows that come at odd moments may step back by much less than the hour.
    repeats = (before - after >= HOUR / 2) | (on_sunday & (before // HOUR == after // HOUR))
    if not (repeats & (before - after <= HOUR) & (after % DAY < 4 * HOUR)).all():
        return times
    offsets = -HOUR * np.searchsorted(back, np.arange(len(local)))[::forward]
    how = "has an hour twice, as when summer time ends, and the file's order tells them apart"
    return Times(times.kind, times.local - offsets, offsets, how)


def oldest_first(instants: NDArray[np.int64] | NDArray[np.float64]) -> Indices:
    """Rows of one time keep their order, unless the rows run newest first and so are reversed."""
    steps = np.diff(instants)
    if np.count_nonzero(steps < 0) * _STEPS_AGAINST_THE_ORDER > np.count_nonzero(steps > 0):
        return len(instants) - 1 - np.argsort(instants[::-1], kind="stable")
    return np.argsort(instants, kind="stable")


def read_clock(name: str, column: Column) -> NDArray[np.float64]:
    """Returns the microseconds since midnight, or NaN. Numbers are hours, or written as 1430."""
    column = as_categories(column)
    texts = [re.sub(r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3", text) for text in column.levels]
    if values := level_numbers(texts):
        hours, minutes = np.divmod(values, 100) if max(values) > 24 else (np.array(values), 0)
        fits = min(values) >= 0 and np.max(hours) <= 24 and np.max(minutes) < 60
        clocks = hours * HOUR + minutes * 60 * SECOND if fits else None
    else:
        clocks = dates.read_times_of_day(texts) if texts else np.empty(0)
    if clocks is None:
        raise LabError(
            f"Column {quoted(name)} should hold times of day, such as 14:30. "
            "Give --time DATE,TIME with the date's column first."
        )
    return np.append(clocks, np.nan)[column.codes]


def gaps_in(column: Column) -> NDArray[np.bool_]:
    return np.isnan(column.values) if isinstance(column, Numbers) else column.codes < 0
