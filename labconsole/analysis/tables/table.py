"""A table of the report, apart from the format that it is written in."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.metrics import METRICS, Metric
from labconsole.results.table import Cell, Column, TextTable, interval_at, tabulate
from labconsole.results.wording import datasets_named, record, typeset

DATASET: Column = Column("Dataset", "dataset")
MODEL: Column = Column("Model", "model")
REMARK: Column = Column("Remark", "remark")
RECORD: Column = Column("Wins / ties / losses", ("wins", "ties", "losses"), record)


@dataclass(frozen=True, eq=False)
class ReportTable:
    name: str  # of its files, and its key from Python
    section: str
    title: str
    note: str
    frame: pd.DataFrame  # unrounded, for CSV and Python
    parts: Sequence[TextTable]  # for Markdown, LaTeX and the page; without any it is only a CSV
    energy_note: str = ""
    folded: bool = False  # the page shows only its title until the reader opens it
    on_request: bool = False  # a report has it only if `--tables` names it

    def with_energy(self, comparison: Comparison, used: bool = True) -> "ReportTable":
        """Says where the energy came from, in the caption and in a column of the CSV file."""
        if not used:
            return self
        frame = with_source(self.frame, comparison)
        return replace(self, frame=frame, energy_note=comparison.energy_note)


def with_source(frame: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Adds the column `energy_source`, which a CSV file needs because it has no caption."""
    sources = pd.Series(",".join(comparison.energy_sources) or None, frame.index, "str")
    if "measure" in frame:
        sources = sources.where(frame["measure"].isin([m.key for m in METRICS if m.uses_energy]))
    return frame.assign(energy_source=sources).reset_index(drop=True)


def lay_out(
    rows: pd.DataFrame | Sequence[Any],
    columns: Iterable[Column],
    subtitle: str = "",
    remarks: Iterable[str] = (),
) -> TextTable:
    """Does what `tabulate` does, but also takes a data frame, and sets true minus signs."""
    if isinstance(rows, pd.DataFrame):
        names, cells = list(rows.columns), rows.to_numpy(object, copy=True)
        cells[rows.isna().to_numpy(bool)] = math.nan
        rows = [dict(zip(names, row, strict=True)) for row in cells.tolist()]
    return tabulate(rows, map(_with_true_minus, columns), subtitle, list(filter(None, remarks)))


def by_dataset(frame: pd.DataFrame, columns: Sequence[Column]) -> list[TextTable]:
    """Lays out one part for each dataset."""
    groups = frame.groupby("dataset", sort=False)
    return [lay_out(rows, columns, str(dataset)) for dataset, rows in groups]


def text_columns(*keys: str) -> list[Column]:
    """Returns columns of text whose headings are their keys."""
    return [Column(key.replace("_", " ").capitalize(), key) for key in keys]


def mean_column(metric: Metric, heading: str = "") -> Column:
    return Column(heading or metric.title, interval_at(metric.key), metric.show)


def measure_heading(comparison: Comparison, metric: Metric) -> str:
    """Returns a subtitle such as "Estimated energy (J), 7 datasets"."""
    return f"{comparison.title_of(metric)}, {comparison.named(comparison.complete(metric).index)}"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def name_generated(table: ReportTable, generated: Collection[str]) -> ReportTable:
    """Adds "(generated)" to those datasets' names in the cells. The frame keeps plain names."""
    names = {text.printable(n): text.printable(datasets_named({n: True})) for n in generated}

    def renamed(part: TextTable) -> TextTable:
        part = replace(part, subtitle=names.get(text.printable(part.subtitle), part.subtitle))
        if DATASET.heading not in part.headings or "Origin" in part.headings:
            return part
        at = part.headings.index(DATASET.heading)
        rows = [
            [*row[:at], Cell(names[row[at].value]), *row[at + 1 :]]
            if row[at].value in names
            else row
            for row in part.rows
        ]
        return replace(part, rows=rows)

    return replace(table, parts=list(map(renamed, table.parts))) if names else table


def _with_true_minus(column: Column) -> Column:
    show = column.show
    return replace(column, show=lambda *values: typeset(show(*values))) if show else column
