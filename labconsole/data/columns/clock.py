"""Finds the column of times of day that belongs to the dates of --time."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from labconsole.data.columns.roles import Roles
from labconsole.data.columns.times import DAY, TimeKind, gaps_in, read_clock, read_times
from labconsole.data.options import DataOptions, period_minutes
from labconsole.data.table import Categories, Column, Role, folded
from labconsole.errors import LabError
from labconsole.text import quoted, quoted_list

_DATE_WORDS = "date|datum|day|fecha|data|jour"
_CLOCK_WORDS = "timeofday|time|clock|hour|uhrzeit|zeit|heure|hora|tijd|ora"
_CLOCK_CELL = re.compile(r"\d\d?(:\d\d|\.\d\d\.\d\d$)")


def clock_beside(
    names: Sequence[str], columns: Mapping[int, Column], roles: Roles, options: DataOptions
) -> int | None:
    """Return the place of a column such as Time beside Date, or order_time beside order_date.

    A period under a day needs one, so then a lone column of times is taken whatever its name.
    """
    assert roles.time is not None
    name, dates = names[roles.time], columns[roles.time]
    clocks = [
        at
        for at, column in columns.items()
        if roles.by_place[at] is Role.FEATURE and _holds_clocks(names[at], column)
    ]
    if not clocks or not _holds_days(name, dates, options.date_order):
        return None
    stem = _without(f"{_DATE_WORDS}|year", name)
    paired = [at for at in clocks if _without(_CLOCK_WORDS, names[at]) == stem]
    paired = paired or [at for at in clocks if not _without(_CLOCK_WORDS, names[at])]
    needed = bool(options.period and period_minutes(options.period))
    if len(choices := paired or (clocks if needed else [])) > 1 and needed:
        raise LabError(
            f"Column {quoted(name)} holds dates alone, and their time of day could be in "
            f"{quoted_list([names[at] for at in choices])}. Give --time DATE,TIME to say which."
        )
    return choices[0] if len(choices) == 1 else None


def _holds_clocks(name: str, column: Column) -> bool:
    if isinstance(column, Categories) and column.levels and _CLOCK_CELL.match(column.levels[0]):
        with suppress(LabError):
            return not (read_clock(name, column) > DAY).any()
    return False


def _holds_days(name: str, column: Column, date_order: str | None) -> bool:
    if len(known := (~gaps_in(column)).nonzero()[0]):
        with suppress(LabError):
            times = read_times(name, column.take(known), date_order, calendar=False)
            if times.kind is TimeKind.NUMBERS:
                times = read_times(name, column.take(known), date_order, calendar=True)
            return times.kind is TimeKind.DATES and not (times.local % DAY).any()
    return False


def _without(words: str, name: str) -> str:
    return re.sub(words, "", re.sub(r"[\W_]|utc|gmt|local", "", folded(name)))
