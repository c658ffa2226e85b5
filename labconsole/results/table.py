"""The columns and cells of every table of results: the report's, the console's and the CLI's.

A `Column` says how to read a row and how to write what it reads. `tabulate` applies columns to
rows, and each front end only draws the cells that come out.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from labconsole import text
from labconsole.metrics import Metric
from labconsole.power.identity import format_joules, kind_of
from labconsole.results.ranking import Place
from labconsole.results.wording import interval_keys
from labconsole.statistics.intervals import Interval

Row = TypeVar("Row")

FLAGS = {Place.BEST: "★", Place.TIE: "★", Place.UNTESTED: "☆"}
_MEANINGS = {
    "★": "flags the best, and any that tie with it",
    "☆": "flags a lead that is not sure",
}


class Cell(NamedTuple):
    value: str = ""
    interval: str = ""  # such as "0.80 to 0.84"
    place: Place | None = None
    note: str = ""  # such as "1 of 3 failed"
    bold: bool = False

    @property
    def flagged(self) -> str:
        """The flag stands before the value, so that the digits of a column stay aligned.

        A number has one flag at most, so joules that are in doubt get no star for their place.
        """
        if not self.place or self.value.endswith("*"):
            return self.value
        return f"{FLAGS[self.place]} {self.value}"

    @property
    def details(self) -> list[str]:
        """The interval and the note follow the value, or go under it where there is no room."""
        interval = [f"({self.interval})"] if self.interval else []
        return [*interval, f"[{self.note}]"] if self.note else interval

    def __str__(self) -> str:
        return " ".join([self.flagged, *self.details])


@dataclass(frozen=True)
class Column(Generic[Row]):
    """One column. It holds text, aligned left, unless `show` makes it a column of numbers.

    `source` is a key of the row, several keys whose values `show` takes together, or a function
    of the row. A value of None leaves the cell blank, NaN is written as unknown, and an `Interval`
    is written with its ends.
    """

    heading: str
    source: str | tuple[str, ...] | Callable[[Row], Any]
    show: Callable[..., str] | None = None
    optional: bool = False  # the column is left out if every value is unknown
    place: Callable[[Row], Place | None] | None = None
    note: Callable[[Row], str] | None = None  # it replaces the value if the row has none
    show_in_row: Callable[[Row, float], str] | None = None  # it can add the row's unit and flags

    @property
    def numeric(self) -> bool:
        return self.show is not None

    def read(self, row: Any) -> Any:
        if isinstance(self.source, str):
            return row[self.source]
        if isinstance(self.source, tuple):
            return tuple(row[key] for key in self.source)
        return self.source(row)

    def cell(self, row: Row) -> Cell:
        value, interval = self.read(row), ""
        note = self.note(row) if self.note else ""
        unknown = isinstance(value, float) and math.isnan(value)
        if value is None or (unknown and (note or not self.show)):
            return Cell(note)
        if not self.show:
            return Cell(text.printable(str(value)))
        if isinstance(value, Interval):
            interval = _ends(value, self.show)
            value = math.nan if value.mean is None else value.mean
        if self.show_in_row:
            written = self.show_in_row(row, value)
        else:
            written = self.show(*value) if isinstance(value, tuple) else self.show(value)
        place = self.place(row) if self.place and written != text.UNKNOWN else None
        return Cell(written, interval, place, note, bold=place is not None)


@dataclass(frozen=True)
class TextTable:
    """Finished cells under their headings."""

    headings: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[Sequence[Cell]]
    subtitle: str = ""
    remarks: Sequence[str] = ()  # paragraphs that go under the table

    def column(self, heading: str) -> list[Cell]:
        index = self.headings.index(heading)
        return [row[index] for row in self.rows]

    def select(self, indices: Sequence[int]) -> "TextTable":
        """Returns the table with only these columns."""
        return TextTable(
            [self.headings[index] for index in indices],
            [self.numeric[index] for index in indices],
            [[row[index] for index in indices] for row in self.rows],
            self.subtitle,
            self.remarks,
        )


def tabulate(
    rows: Sequence[Row],
    columns: Iterable[Column[Row]],
    subtitle: str = "",
    remarks: Sequence[str] = (),
) -> TextTable:
    """Writes every cell, and leaves out the columns that would be blank."""
    headings, numeric, written = [], [], []
    for column in columns:
        cells = [column.cell(row) for row in rows]
        empty = ("", text.UNKNOWN) if column.optional else ("",)
        if not rows or any(cell.value not in empty for cell in cells):
            headings.append(text.printable(column.heading))
            numeric.append(column.numeric)
            written.append(cells)
    return TextTable(headings, numeric, list(zip(*written, strict=True)), subtitle, remarks)


def interval_at(key: str) -> Callable[[Mapping[str, Any]], Interval]:
    """Returns a column's source that reads a mean and its ends from a row's three keys."""
    mean, low, high = interval_keys(key)
    return lambda row: Interval(row[mean], row[low], row[high])


def interval_text(interval: Interval, show: Callable[[float], str]) -> str:
    """Writes a value for a sentence as a cell would, such as "12.0 (11.2 to 13.5)"."""
    return str(Column[None]("", lambda _: interval, show).cell(None))


def metric_column(
    metric: Metric,
    value: Callable[[Row], Interval | float | None],
    meter: Callable[[Row], tuple[str | None, str | None]],
    place: Callable[[Row], Place | None] | None = None,
    rows: Iterable[Row] = (),
) -> Column[Row]:
    """Returns a terminal's column for a metric. It has a short heading, and units in its cells.

    `meter` gives a row's energy source and the flags on its energy. A label such as "emulated", or
    a flag, that all of `rows` share stands in the heading and not in the cells.
    """
    if not metric.uses_energy:
        return Column(
            metric.short, value, text.duration if metric.unit == "s" else metric.show, place=place
        )
    meters = [meter(row) for row in rows]
    labels = {kind_of(source).label for source, _ in meters}
    label = labels.pop() if len(labels) == 1 else None
    all_flagged = bool(meters) and all(note for _, note in meters)

    def with_meter(row: Row, figure: float) -> str:
        source, note = meter(row)
        joules = format_joules(figure, None if label else source, None if all_flagged else note)
        return joules if metric.unit == "J" else joules.replace(" J", "")

    heading = f"{label.word} {metric.short}" if label else metric.short
    heading += "*" if all_flagged else ""
    return Column(heading, value, metric.show, place=place, show_in_row=with_meter)


def legend(tables: Iterable[TextTable]) -> str:
    """Returns a sentence that explains the flags in these tables, or "" if they have none."""
    cells = (cell for table in tables for row in table.rows for cell in row)
    used = {cell.flagged[0] for cell in cells if cell.place}
    clauses = [f"{flag} {meaning}" for flag, meaning in _MEANINGS.items() if flag in used]
    return f"{'; '.join(clauses)}." if clauses else ""


def _ends(interval: Interval, show: Callable[[float], str]) -> str:
    """An interval is left out if it is unknown, or if its ends would read the same."""
    if interval.low is None or interval.high is None:
        return ""
    low, high = show(interval.low), show(interval.high)
    return "" if low == high else f"{low} to {high}"
