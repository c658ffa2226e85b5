"""Signs that a column is not what it is being used as."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.dates import is_date
from labconsole.data.splitting import SEED
from labconsole.data.table import (
    Categories,
    Column,
    Numbers,
    folded,
    level_numbers,
    quoted,
)
from labconsole.errors import LabError
from labconsole.tasks import Indices

MANY_LEVELS = 20
MOST_LEVELS_UNASKED = 1_000
_FEWEST_MEASURED_LEVELS = 5
_NUMBER_AND_UNIT = re.compile(r"[+-]?\d[\d.,]*+\s*+([^\d\s.,][^\d]{0,15})")
_ID_SHARE = 0.5
_LEVELS_TRIED_AS_DATES = 50
_MANY_WHOLE_CLASSES = 100
_SCREENING_ROWS, _CONFIRMING_ROWS = 400, 20_000

EMPTY = "is empty"
HOLDS_DATES = "holds dates"


def reason_to_leave_out(column: Column, distinct_share: float = _ID_SHARE) -> str | None:
    """Why a column makes no feature, unless --categorical insists.

    Text is taken for an id if its distinct values are more than `distinct_share` of its rows.
    """
    if isinstance(column, Numbers):
        empty = np.isnan(column.values[0]) and np.isnan(column.values).all()
        return EMPTY if empty else None
    levels = len(column.levels)
    if not levels:
        return EMPTY
    if all(map(is_date, column.levels[:: max(1, levels // _LEVELS_TRIED_AS_DATES)])):
        return HOLDS_DATES
    present = int(np.count_nonzero(column.codes >= 0))
    all_distinct = levels == present >= limits.MIN_ROWS
    if all_distinct or levels > min(
        MOST_LEVELS_UNASKED, max(MANY_LEVELS, present * distinct_share)
    ):
        example = quoted(column.levels[levels // 2], 30)
        return f"looks like an id or free text, with {levels:,} values such as {example}"
    return None


def is_row_number(column: Column) -> bool:
    if not isinstance(column, Numbers) or column.values[-1] - column.values[0] != len(column) - 1:
        return False
    return bool((np.diff(column.values) == 1).all())


def check_target(name: str, column: Column, *, insisted: bool, likelier: str | None) -> None:
    """Refuses a target that is no set of classes. `insisted` means named in --categorical."""
    values: NDArray[np.float64] | None
    if isinstance(column, Numbers):
        values, counts = np.unique(column.values, return_counts=True)
    else:
        as_numbers = level_numbers(column.levels)
        values, counts = np.array(as_numbers) if as_numbers else None, np.bincount(column.codes)
    classes, rows = len(counts), len(column)
    fix = "Name the column of classes with --target"
    if likelier is not None:
        fix += f" ({quoted(likelier)}, perhaps)"
    start = f"The target {quoted(name)} has {classes:,} values in {rows:,} rows"
    if classes < 2:
        raise LabError(f"The target {quoted(name)} has only one class. {fix}.")
    if not insisted:
        mostly_distinct = classes > max(MANY_LEVELS, rows / 2) or classes == rows
        if classes <= limits.MAX_CLASSES:
            fix += ", or name this one in --categorical if its values are classes"
        if values is not None:
            if (values % 1).any():
                continuous = classes > min(MANY_LEVELS, rows / 2)
            else:
                continuous = classes > _MANY_WHOLE_CLASSES and float(np.mean(counts <= 2)) > 0.05
            if continuous or mostly_distinct:
                raise LabError(f"{start}: it is continuous, and labconsole classifies. {fix}.")
        elif mostly_distinct:
            raise LabError(f"{start}: it looks like an id or free text. {fix}.")
    if classes > limits.MAX_CLASSES:
        raise LabError(
            f"{start}, over the limit of {limits.MAX_CLASSES:,} classes. "
            "Merge classes, or name another column with --target."
        )


def near_duplicate_levels(column: Categories) -> list[str]:
    """Levels that differ only in letter case, letter width, spacing or a final full stop."""
    groups: dict[str, list[str]] = {}
    for level in column.levels:
        if len(level) > 1:  # a and A are different letters to a recogniser of letters
            groups.setdefault(folded(level).rstrip("."), []).append(level)
    return next((group for group in groups.values() if len(group) > 1), [])


def shared_unit(column: Categories) -> str | None:
    """The cm of a column such as 3.4 cm, 12 cm, which is text only because of it."""
    if len(column.levels) < _FEWEST_MEASURED_LEVELS:
        return None
    units = {found and found[1] for found in map(_NUMBER_AND_UNIT.fullmatch, column.levels)}
    return units.pop() if len(units) == 1 else None


def leaking_columns(columns: Mapping[str, Column], labels: NDArray[np.int64]) -> list[str]:
    """Columns that alone tell the class of nearly every row."""
    random = np.random.default_rng(SEED)
    sample = random.choice(len(labels), min(len(labels), _CONFIRMING_ROWS), replace=False)
    suspects = list(columns)
    for rows, tolerance in ((sample[:_SCREENING_ROWS], 0.25), (sample, 0.02)):
        sampled = labels[rows]
        counts = np.bincount(sampled)
        chance = 1 - float(np.square(counts / len(rows)).sum())
        if chance * len(rows) < 10:  # too few rows outside the largest class to tell
            if len(rows) == len(sample):
                return []
            continue
        classes = int(np.count_nonzero(counts))
        suspects = [
            name
            for name in suspects
            if _disagreement(columns[name], rows, sampled, classes) <= tolerance * chance
        ]
    return suspects


def _disagreement(column: Column, rows: Indices, labels: NDArray[np.int64], classes: int) -> float:
    """How often rows that are next to each other by this column's value differ in class."""
    if isinstance(column, Numbers):
        values = np.fmin(column.values[rows], np.inf)  # makes missing values equal
    else:
        values = column.codes[rows].astype(np.float64)
    order = np.argsort(values, kind="stable")
    values, labels = values[order], labels[order]
    differs, tied = labels[1:] != labels[:-1], values[1:] == values[:-1]
    ties = int(np.count_nonzero(tied))
    if 2 * ties >= len(rows):
        return int(np.count_nonzero(differs & tied)) / ties
    if isinstance(column, Categories):
        return 0.0 if len(rows) <= _SCREENING_ROWS < len(column) else 1.0  # needs more rows
    return (int(np.count_nonzero(differs)) - (classes - 1)) / max(1, len(rows) - classes)


def segments_lacking_classes(labels: NDArray[np.int64], sizes: tuple[int, ...]) -> int:
    """Segments without a class that a shuffle would almost surely have given them."""
    shares = np.bincount(labels) / len(labels)
    lacking = 0
    for segment in np.split(labels, np.cumsum(sizes)[:-1]):
        absent = np.bincount(segment, minlength=len(shares)) == 0
        lacking += bool((shares[absent] * len(segment) >= 5).any())
    return lacking
