"""Tables as CSV and Markdown, in which no name can become a formula or markup."""

import csv
import io
import re
from functools import lru_cache

import pandas as pd
from pandas.api.types import is_numeric_dtype

from labconsole import text
from labconsole.analysis.tables.table import Best, ReportTable, TablePart

_MARKUP = re.compile(r"[\\`*_\[\]|$~#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_csv(table: ReportTable) -> str:
    return frame_to_csv(table.frame)


def frame_to_csv(frame: pd.DataFrame) -> str:
    """Unrounded figures. An unknown one is an empty cell."""
    lines = io.StringIO()
    columns = (_cells(frame.iloc[:, place]) for place in range(frame.shape[1]))
    csv.writer(lines).writerows([text.spreadsheet_row(frame.columns), *zip(*columns, strict=True)])
    return lines.getvalue()


def _cells(column: pd.Series) -> list[object]:
    cells = column.to_numpy(object, copy=True)
    cells[column.isna().to_numpy()] = None
    if is_numeric_dtype(column):
        return cells.tolist()
    # A long column repeats a few names.
    names = list({cell for cell in cells if isinstance(cell, str)})
    guarded = dict(zip(names, text.spreadsheet_row(names), strict=True))
    return [guarded[cell] if isinstance(cell, str) else cell for cell in cells]


def to_markdown(table: ReportTable) -> str:
    parts = [f"## {_escape(table.title)}", _escape(f"{table.note} {table.energy_note}".strip())]
    for block in table.parts:
        if block.subtitle:
            parts.append(f"### {_escape(block.subtitle)}")
        parts += [_grid(block), *map(_escape, block.remarks)]
    return "\n\n".join(parts) + "\n"


def _grid(block: TablePart) -> str:
    rows = [
        [_escape(header) for header in block.header],
        ["---:" if numeric else ":---" for numeric in block.numeric],
        *([_cell(cell) for cell in row] for row in block.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: str) -> str:
    return f"**{_escape(cell)}**" if isinstance(cell, Best) else _escape(cell)


@lru_cache(maxsize=4096)
def _escape(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text.printable(words)).translate(_ENTITIES)
