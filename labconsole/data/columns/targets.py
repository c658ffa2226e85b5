"""Decides whether the target is a set of classes or a number to predict, and says why."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.columns.column_signs import MANY_LEVELS, holds_dates, shared_unit
from labconsole.data.table import Categories, Column, Numbers, as_categories, level_numbers, numbers
from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.notices.data import TargetWithUnit, TargetWithWord
from labconsole.tasks import Classification, Regression, Targets, Task, task_of
from labconsole.text import quoted

_MANY_WHOLE_CLASSES = 100
_RARE_ROWS, _RARE_SHARE = 2, 0.05  # counts have many rare values, and classes have few
_SHARE_OF_SLIPS = 0.1


@dataclass(frozen=True)
class Choice:
    """Names the task that the target is read as, and the reason."""

    task: str
    reason: str  # follows "since"
    warning: Notice | None = None


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    values: Targets
    class_names: tuple[str, ...]  # none for a number
    reason: str
    decimal: str = "."  # the mark that a number was written with

    @classmethod
    def of(cls, name: str, column: Column, reason: str) -> "Target":
        """Builds it from a column that `typed` has returned."""
        if isinstance(column, Numbers):
            return cls(name, column.values, (), reason, column.decimal)
        return cls(name, column.codes.astype(np.int64), tuple(column.levels), reason)

    @property
    def task(self) -> Task:
        return task_of(len(self.class_names))


class _Values:
    """Holds the distinct values of a column without gaps."""

    def __init__(self, column: Column) -> None:
        self.numbers: NDArray[np.float64] | None
        if isinstance(column, Numbers):
            self.numbers, self.counts = np.unique(column.values, return_counts=True)
        else:
            spelled = level_numbers(column.levels)
            self.numbers = np.array(spelled) if spelled else None
            self.counts = np.bincount(column.codes)
        self.distinct, self.rows = len(self.counts), len(column)

    @property
    def whole(self) -> bool:
        return self.numbers is not None and not (self.numbers % 1).any()

    @property
    def mostly_distinct(self) -> bool:
        return self.distinct > max(MANY_LEVELS, self.rows / 2) or self.distinct == self.rows

    @property
    def many_rare(self) -> bool:
        return float(np.mean(self.counts <= _RARE_ROWS)) > _RARE_SHARE

    @property
    def continuous(self) -> bool:
        if self.numbers is None:
            return False
        if self.mostly_distinct:
            return True
        if self.whole:
            no_classes = self.many_rare or self.distinct > limits.MAX_CLASSES
            return self.distinct > _MANY_WHOLE_CLASSES and no_classes
        return self.distinct > min(MANY_LEVELS, self.rows / 2)

    def __str__(self) -> str:
        kind = "values" if self.numbers is None else "whole numbers" if self.whole else "numbers"
        return f"{self.distinct:,} different {kind} in {self.rows:,} rows"


def passes_for_classes(column: Categories) -> bool:
    values = _Values(column.take(np.flatnonzero(column.codes >= 0)))
    return not (values.continuous or values.mostly_distinct)


def choose(name: str, column: Column, given: Choice | None, *, insisted: bool) -> Choice:
    """Refuses a target that does not suit the task. `insisted` means named in --categorical."""
    values = _Values(column)
    choice = given or _by_values(name, column, values, insisted=insisted)
    if choice.task == Regression.name:
        _check_numbers(name, column, values)
    else:
        _check_classes(name, column, values, insisted=insisted)
    return choice


def typed(column: Column, choice: Choice) -> Column:
    """Converts the target to categories for classification, or to numbers for regression."""
    if choice.task == Classification.name:
        return as_categories(column)
    if isinstance(column, Numbers):
        return column
    return Numbers(np.array([float(level) for level in column.levels])[column.codes])


def _by_values(name: str, column: Column, values: _Values, *, insisted: bool) -> Choice:
    if insisted:
        return Choice(Classification.name, "the target is marked as categorical")
    if values.numbers is None:
        slip = _slip(name, column) if values.distinct > MANY_LEVELS else None
        return Choice(Classification.name, "the target is text", slip)
    if values.continuous:
        return Choice(Regression.name, f"the target has {values}")
    return Choice(Classification.name, f"the target has only {values}")


def _check_classes(name: str, column: Column, values: _Values, *, insisted: bool) -> None:
    fix = "Name the column to predict with --target"
    start = f"The target {quoted(name)} has {values.distinct:,} values in {values.rows:,} rows"
    if values.distinct < 2:
        raise LabError(f"The target {quoted(name)} has only one class. {fix}.")
    too_many = values.distinct > limits.MAX_CLASSES
    if not insisted:
        if not too_many:
            fix += ", or name this one in --categorical if its values are classes"
        # Only --task classification brings a continuous target here. Whole numbers that repeat
        # may well be classes, so it is believed for them.
        if values.continuous and (values.mostly_distinct or too_many or not values.whole):
            raise LabError(
                f"{start}: it is continuous, so --task classification does not suit it. "
                f"Leave that out to predict the number. {fix}."
            )
        if (values.mostly_distinct or too_many) and (slip := _slip(name, column)):
            raise LabError(slip)
        if values.mostly_distinct:
            what = "holds dates" if holds_dates(column) else "looks like an id or free text"
            raise LabError(f"{start}: it {what}. {fix}.")
    if too_many:
        raise LabError(
            f"{start}, over the limit of {limits.MAX_CLASSES:,} classes. "
            "Merge classes, or name another column with --target."
        )


def _check_numbers(name: str, column: Column, values: _Values) -> None:
    start, other = f"The target {quoted(name)}", "another column with --target"
    if values.numbers is None:
        if slip := _slip(name, column):
            raise LabError(slip)
        if holds_dates(column):
            raise LabError(
                f"{start} holds dates, and regression needs numbers. "
                f"Write them as a number, such as days since a start, or name {other}."
            )
        example = (_words(column) or as_categories(column).levels)[0]
        raise LabError(
            f"{start} holds text such as {quoted(example)}, and regression needs "
            f"numbers. Give --task classification, or name {other}."
        )
    if np.isnan(numbers(values.numbers).values).any():  # stored as text, so no reader dropped it
        raise LabError(f"{start} has numbers beyond 3.4e38, which models cannot hold. Scale it.")
    if values.numbers.min() == values.numbers.max():
        raise LabError(
            f"{start} is {values.numbers[0]:g} in every row, so there is nothing to predict. "
            f"Name {other}."
        )


def _slip(name: str, column: Column) -> Notice | None:
    """Names the few cells, or the unit, that keep a column from being numbers."""
    if isinstance(column, Numbers):
        return None
    if unit := shared_unit(column):
        return TargetWithUnit(name, unit)
    words = _words(column)
    if 0 < len(words) <= _SHARE_OF_SLIPS * len(column.levels):
        return TargetWithWord(name, words[0][:60])
    return None


def _words(column: Column) -> list[str]:
    """Returns the values that are not numbers with either decimal mark."""
    levels = as_categories(column).levels
    return [level for level in levels if not level_numbers([level.replace(",", ".")])]
