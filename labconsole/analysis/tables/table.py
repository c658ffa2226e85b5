"""A table, apart from the format it is written in."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from labconsole import text
from labconsole.results.wording import datasets_named
from labconsole.results.wording import typeset as typeset


class Best(str):
    """A cell that is set in bold."""


@dataclass(frozen=True)
class Column:
    header: str
    keys: str | tuple[str, ...]
    show: Callable[..., str] | None = None  # of a number, from the values of `keys`; None for text
    optional: bool = False  # left out when it would be empty


@dataclass(frozen=True)
class TablePart:
    """Rows of finished text under one header."""

    subtitle: str
    header: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()  # paragraphs under it


@dataclass(frozen=True, eq=False)
class ReportTable:
    name: str  # of its files, and its key from Python
    section: str
    title: str
    note: str
    frame: pd.DataFrame  # unrounded, for CSV and Python
    parts: Sequence[TablePart]  # for Markdown, LaTeX and the page
    energy_note: str = ""
    folded: bool = False  # the page shows only its title until asked


def lay_out(frame: pd.DataFrame, columns: Sequence[Column], subtitle: str = "") -> TablePart:
    columns = [c for c in columns if not c.optional or frame[_keys(c)[0]].dropna().ne("").any()]
    cells = [_cells(frame, column) for column in columns]
    return TablePart(
        subtitle,
        [column.header for column in columns],
        [column.show is not None for column in columns],
        list(zip(*cells, strict=True)),
    )


def name_generated(table: ReportTable, generated: Collection[str]) -> ReportTable:
    """Says which datasets are generated, in the finished text. The frame keeps plain names."""
    if not generated:
        return table
    names = {
        text.printable(name): text.printable(datasets_named({name: True})) for name in generated
    }

    def renamed(part: TablePart) -> TablePart:
        rows = [
            [
                names.get(cell, cell) if header == "Dataset" else cell
                for header, cell in zip(part.header, row, strict=True)
            ]
            for row in (
                part.rows if "Dataset" in part.header and "Origin" not in part.header else ()
            )
        ]
        subtitle = names.get(text.printable(part.subtitle), part.subtitle)
        return replace(part, subtitle=subtitle, rows=rows or part.rows)

    return replace(table, parts=list(map(renamed, table.parts)))


def _keys(column: Column) -> list[str]:
    return [column.keys] if isinstance(column.keys, str) else list(column.keys)


def _cells(frame: pd.DataFrame, column: Column) -> list[str]:
    keys = _keys(column)
    if column.show is None:
        return ["" if pd.isna(value) else text.printable(str(value)) for value in frame[keys[0]]]
    values = zip(*(frame[key].astype("float64").tolist() for key in keys), strict=True)
    return [typeset(column.show(*row)) for row in values]
