"""Declares what a user can choose about how a dataset is read and streamed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from labconsole.data.scenario import Scenario
from labconsole.option_kinds import Columns, Invalid, OneOf, Share, Switch, Text, Whole
from labconsole.options import Group, check_fields, option

TASKS = {
    "auto": "a number if its values are quantities",
    "classification": "one of a few classes",
    "regression": "a number",
}
ORDERS = {"shuffled": "at random, so that segments are alike", "original": "as the source has them"}
PREPROCESSING = {
    "running": "past rows, by each model as it learns",
    "stream": "all training rows, which looks ahead",
    "first-segment": "the first rows, for good",
}
PROTOCOLS = {
    "holdout": "on the same test rows after each segment",
    "temporal": "on each segment, before learning it",
}
PERIODS = ("15min", "6h", "day", "week", "month", "quarter", "year")
READING_OPTIONS = ("delimiter", "decimal", "encoding", "header", "skip_rows", "sheet")
# A resume takes these, in case a newer version reads the session's file differently.
REREADING_OPTIONS = (*READING_OPTIONS, "date_order", "date_format", "categorical", "drop")
DATE_ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
DECIMAL_MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}
DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}
# Plans, sessions and saved models of 0.1.0 may hold these.
_FORMER_NAMES = {"dot": "point", "spaces": "space", "whitespace": "space"}


_MINUTES_A_DAY = 24 * 60


def period_minutes(period: str) -> int | None:
    """The length of a period such as 15min or 6h. None for the others."""
    found = re.fullmatch(r"([1-9][0-9]{0,3})(min|h)", "1h" if period == "hour" else period)
    return int(found[1]) * (60 if found[2] == "h" else 1) if found else None


class _Period(OneOf):
    """One of the choices, or any other number of minutes or hours that divides a day."""

    def checked(self, value: Any) -> str:
        minutes = period_minutes(self.load(value))
        if value not in self.choices and (minutes is None or _MINUTES_A_DAY % minutes):
            raise Invalid(
                "Give day, week, month, quarter or year, "
                "or minutes or hours that divide a day, such as 15min or 6h."
            )
        return value


class _Separator(Text):
    """Accepts a former name from anything stored, but not from the command line."""

    def load(self, stored: Any) -> str:
        return _FORMER_NAMES.get(super().load(stored).lower(), stored)

    def from_words(self, words: Sequence[str]) -> str:
        if words[-1].lower() in _FORMER_NAMES:
            raise Invalid(f"Give {self.load(words[-1])}.")
        return super().from_words(words)


class TimeRules(IntEnum):
    """A stored session goes on under the rules that ordered its rows and cut its segments."""

    FIRST = 1  # In 0.1.0, a segment could end among the rows of one time.
    WHOLE_TIMES = 2
    # These also join a date's parts, reverse a newest-first file whole, cut small files finer, and
    # ask about dates that the newest rows lack.
    CURRENT = 3


def _check_delimiter(typed: str) -> None:
    delimiter = DELIMITER_NAMES.get(typed.lower(), typed)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise Invalid("Give one character, or comma, semicolon, tab, pipe or space.")


def _check_decimal(typed: str) -> None:
    if typed not in DECIMAL_MARKS:
        raise Invalid("Give point or comma.")


def _check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise Invalid("Give an encoding such as utf-8, utf-16, cp1252 or shift-jis.") from None


@dataclass(frozen=True)
class DataOptions:
    """None leaves a choice to the source."""

    target: str | None = option(
        None,
        Text(),
        Group.DATA,
        "Target",
        "The column to predict.",
        unset="one named class, label or target, else the last",
        metavar="COLUMN",
    )
    order: str | None = option(
        None,
        OneOf(ORDERS),
        Group.COMPARISON,
        "Row order",
        "The order in which rows are streamed.",
        unset="kept for drift and most files, else shuffled",
    )
    preprocess: str | None = option(
        None,
        OneOf(PREPROCESSING),
        Group.COMPARISON,
        "Preprocess",
        "The rows that set scales and categories.",
        unset="running for files, else stream",
    )
    segment_size: int | None = option(
        None,
        Whole(1),
        Group.DATA,
        "Segment size",
        "The rows that a model is given at a time.",
        unset="500 to 1,000",
        metavar="ROWS",
    )
    segment_by: str | None = option(
        None,
        Text(),
        Group.DATA,
        "Segment by",
        "A column, such as a month, whose values are the segments.",
        metavar="COLUMN",
    )
    drop: tuple[str, ...] = option(
        (), Columns(), Group.DATA, "Drop", "Given or derived columns to leave out."
    )
    categorical: tuple[str, ...] = option(
        (),
        Columns(),
        Group.DATA,
        "Categorical",
        "Columns to treat as categories, even if they hold numbers.",
        unset="those of text",
    )
    delimiter: str | None = option(
        None,
        _Separator(_check_delimiter),
        Group.READING,
        "Delimiter",
        "The character between the fields of a text file.",
        unset="detected",
        metavar="CHAR",
    )
    decimal: str | None = option(
        None,
        _Separator(_check_decimal),
        Group.READING,
        "Decimal mark",
        "Whether numbers are written with a point or a comma.",
        unset="detected",
        metavar="point|comma",
    )
    encoding: str | None = option(
        None,
        Text(_check_encoding),
        Group.READING,
        "Encoding",
        "A text file's character set, such as utf-8 or latin-1.",
        unset="detected",
        metavar="NAME",
    )
    header: bool | None = option(
        None,
        Switch(),
        Group.READING,
        "Header",
        "Whether the first row names the columns.",
        unset="detected",
    )
    skip_rows: int | None = option(
        None,
        Whole(0),
        Group.READING,
        "Skip rows",
        "The lines to pass over above the table.",
        unset="detected",
    )
    sheet: str | None = option(
        None,
        Text(),
        Group.READING,
        "Sheet",
        "The sheet of a workbook, or the file in an archive.",
        unset="the only one with a table",
        metavar="NAME",
    )
    date_order: str | None = option(
        None,
        OneOf(DATE_ORDERS),
        Group.READING,
        "Date order",
        "How to read a date such as 01/02/03.",
        unset="detected",
    )
    labels: str | None = option(
        None,
        Text(),
        Group.READING,
        "Labels file",
        "A file of its own that holds one label for each row.",
        metavar="FILE",
    )
    time: str | None = option(
        None,
        Text(),
        Group.TIME,
        "Time column",
        "Sort by this column, DATE,TIME or YEAR,MONTH,DAY, and test on what comes next.",
        metavar="COLUMN",
    )
    protocol: str | None = option(
        None,
        OneOf(PROTOCOLS),
        Group.TIME,
        "Protocol",
        "How a model is tested.",
        unset="temporal for rows with a time, else holdout",
    )
    period: str | None = option(
        None,
        _Period(PERIODS),
        Group.TIME,
        "Period",
        "Cut the segments by the calendar; 5min, 1h and the like work too.",
        unset="by size",
    )
    test_size: float | None = option(
        None,
        Share(),
        Group.CERTAINTY,
        "Test size",
        "The share of the rows that is kept for testing.",
        unset="15%",
    )
    task: str = option(
        "auto",
        OneOf(TASKS),
        Group.DATA,
        "Task",
        "What the target is.",
    )
    date_format: str | None = option(
        None,
        Text(),
        Group.READING,
        "Date format",
        "How dates that are not recognised are spelled, such as %d_%m_%Y %Hh%M.",
        unset="detected",
        metavar="FORMAT",
    )
    keep: tuple[str, ...] = option(
        (),
        Columns(),
        Group.DATA,
        "Keep",
        "Columns to use as they are, though they look like an id, a leak or a gap code.",
    )
    ignore_case: tuple[str, ...] = option(
        (), Columns(), Group.DATA, "Ignore case", "Columns in which codes such as a and A are one."
    )
    missing_label: tuple[str, ...] = option(
        (),
        Columns(),
        Group.DATA,
        "Missing label",
        "Values of the target, such as 777 or pending, that stand for a gap.",
        metavar="VALUE",
    )
    study: bool = option(
        False,
        Switch(),
        Group.DATA,
        "As in the study",
        "Decide nothing from a file: use the study's holdout, matrix and last column.",
    )

    labelled_at: str | None = option(
        None,
        Text(),
        Group.TIME,
        "Labelled at",
        "The column that says when each row's label became known.",
        metavar="COLUMN",
    )
    scenario: str | None = option(
        None,
        Text(Scenario.parse),
        Group.COMPARISON,
        "Scenario",
        "Stream tasks: class:2 (new classes each), permuted:5 or domain:COLUMN.",
        metavar="KIND:VALUE",
    )
    time_rules: TimeRules = TimeRules.CURRENT

    def __post_init__(self) -> None:
        check_fields(self)
        for name in ("delimiter", "decimal"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _Separator().load(value))

    @property
    def temporal(self) -> bool:
        return self.time is not None or self.protocol == "temporal"

    @property
    def parsed_scenario(self) -> Scenario:
        return Scenario() if self.scenario is None else Scenario.parse(self.scenario)

    @property
    def segment_column(self) -> str | None:
        return self.parsed_scenario.column or self.segment_by

    @property
    def segment_flag(self) -> str:
        return "--scenario" if self.scenario else "--segment-by"
