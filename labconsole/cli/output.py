"""These functions stream any number of rows to stdout, as a table, CSV or JSON."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TextIO

from labconsole import text

if TYPE_CHECKING:
    from labconsole.results.table import TextTable

Row = Sequence[Any]

_ROWS_THAT_SET_WIDTHS = 5_000


def print_rows(columns: Sequence[str], rows: Iterable[Row], output_format: str = "table") -> None:
    {"table": print_table, "csv": _print_csv, "json": _print_json}[output_format](columns, rows)


def print_table(
    columns: Sequence[str],
    rows: Iterable[Row],
    *,
    right: Iterable[int] = (),
    file: TextIO | None = None,
) -> None:
    """Numbers are aligned right, and so are the columns numbered in `right`."""
    rest = iter(rows)
    first = list(islice(rest, _ROWS_THAT_SET_WIDTHS))
    numeric = {i for row in first[:50] for i, cell in enumerate(row) if _is_number(cell)}
    numeric.update(right)
    head = [[_cell(name) for name in columns], *([_cell(cell) for cell in row] for row in first)]
    widths = [max(_width(row[i]) for row in head) for i in range(len(columns))]
    head.insert(1, ["-" * width for width in widths])
    for row in chain(head, ([_cell(cell) for cell in row] for row in rest)):
        cells = []
        for i, cell in enumerate(row):
            padding = " " * (widths[i] - _width(cell))
            cells.append(padding + cell if i in numeric else cell + padding)
        print("  ".join(cells).rstrip(), file=file)


def print_text_table(table: "TextTable", file: TextIO | None = None) -> None:
    if table.subtitle:
        print(text.printable(table.subtitle), file=file)
    right = [index for index, numeric in enumerate(table.numeric) if numeric]
    rows = [list(map(str, row)) for row in table.rows]
    print_table(table.headings, rows, right=right, file=file)


def _print_csv(columns: Sequence[str], rows: Iterable[Row]) -> None:
    # With the standard line ending, the writer also quotes a lone carriage return.
    writer = csv.writer(_UnixLines(sys.stdout))
    writer.writerows(map(text.spreadsheet_row, chain([columns], rows)))


def _print_json(columns: Sequence[str], rows: Iterable[Row]) -> None:
    keys = list(_distinct(columns))
    opening = "["
    for row in rows:
        record = dict(zip(keys, map(_plain, row), strict=True))
        sys.stdout.write(f"{opening}\n  {json.dumps(record, default=str)}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


class _UnixLines:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, line: str) -> int:
        return self._file.write(line.removesuffix("\r\n") + "\n")


def _distinct(names: Sequence[str]) -> Iterator[str]:
    for index, name in enumerate(names):
        earlier = names[:index].count(name)
        yield f"{name}_{earlier}" if earlier else name


def _plain(value: Any) -> Any:
    """Convert a value for JSON, which has no NaN, no infinity and no decimals."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _cell(value: Any) -> str:
    if value is None:
        return text.UNKNOWN
    return f"{value:.9g}" if isinstance(value, float) else text.printable(str(value))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)
