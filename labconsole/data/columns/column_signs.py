"""Looks for signs that a column does not suit the way in which it is used."""

import re

import numpy as np

from labconsole.data import limits
from labconsole.data.columns.dates import is_date
from labconsole.data.table import Categories, Column, Numbers

MANY_LEVELS = 20
MOST_LEVELS_UNASKED = 1_000
_FEWEST_MEASURED_LEVELS = 5
_NUMBER_AND_UNIT = re.compile(r"[+-]?\d[\d.,]*+\s*+([^\d\s.,][^\d]{0,15})")
_ID_SHARE = 0.5
_LEVELS_TRIED_AS_DATES = 50

EMPTY = "empty"
HOLDS_DATES = "dates"


def reason_to_leave_out(column: Column, distinct_share: float = _ID_SHARE) -> str | None:
    """Returns why a column should be no feature, unless --categorical insists.

    Text is taken for an id if its distinct values are more than `distinct_share` of its rows.
    """
    if isinstance(column, Numbers):
        empty = np.isnan(column.values[0]) and np.isnan(column.values).all()
        return EMPTY if empty else None
    levels = len(column.levels)
    if not levels:
        return EMPTY
    if holds_dates(column):
        return HOLDS_DATES
    present = int(np.count_nonzero(column.codes >= 0))
    all_distinct = levels == present >= limits.MIN_ROWS
    if all_distinct or levels > min(
        MOST_LEVELS_UNASKED, max(MANY_LEVELS, present * distinct_share)
    ):
        return "id"
    return None


def holds_dates(column: Column) -> bool:
    if isinstance(column, Numbers):
        return False
    step = max(1, len(column.levels) // _LEVELS_TRIED_AS_DATES)
    return all(map(is_date, column.levels[::step]))


def is_row_number(column: Column) -> bool:
    if not isinstance(column, Numbers) or column.values[-1] - column.values[0] != len(column) - 1:
        return False
    return bool((np.diff(column.values) == 1).all())


def lone_class_at_an_end(labels: Categories) -> tuple[str, str] | None:
    """Returns the end and the class, if only the first or last row has a class to itself."""
    counts = np.bincount(labels.codes)
    ends = {"first": labels.codes[0], "last": labels.codes[-1]}
    lone = [(end, labels.levels[code]) for end, code in ends.items() if counts[code] == 1]
    return lone[0] if lone and len(lone) == np.count_nonzero(counts == 1) else None


def shared_unit(column: Categories) -> str | None:
    """Returns the unit, such as cm in 3.4 cm and 12 cm, if only that makes the column text."""
    levels = column.levels
    if len(levels) < _FEWEST_MEASURED_LEVELS or not all(map(_NUMBER_AND_UNIT.fullmatch, levels)):
        return None
    units = {match and match[1] for match in map(_NUMBER_AND_UNIT.fullmatch, column.levels)}
    return units.pop() if len(units) == 1 else None
