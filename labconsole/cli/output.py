"""These functions stream any number of rows to stdout, as a table, CSV or JSON."""

import csv
import json
import math
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING, Any, TextIO

from labconsole import logs, text
from labconsole.exits import say

if TYPE_CHECKING:
    from labconsole.results.table import TextTable

Row = Sequence[Any]

_ROWS_THAT_SET_WIDTHS = 5_000
_WIDEST_PARAGRAPH, _NARROWEST_COLUMN = 100, 16
_TO_COPY = re.compile(r"`[^`]*`|(?<!\w)'[^']*'(?!\w)|pip install .*?(?=[.,] |$)")


def terminal_width(file: TextIO | None) -> int:
    """Return 0 for a pipe or a file, whose lines may have any length."""
    return os.get_terminal_size(file.fileno()).columns if file and file.isatty() else 0


def wrapped(paragraph: str, file: TextIO | None) -> list[str]:
    """Break a paragraph for a terminal. A path or a `command` stays whole, to be copied."""
    paragraph, width = text.printable(paragraph), min(terminal_width(file), _WIDEST_PARAGRAPH)
    if not width or len(paragraph) <= width:
        return [paragraph]
    joined = _TO_COPY.sub(lambda whole: whole[0].replace(" ", "\0"), paragraph)
    for argument in sys.argv[1:]:  # A path that the user typed may hold spaces.
        joined = joined.replace(argument, argument.replace(" ", "\0"))
    # Later lines hang under a list's item, or beside a short label.
    hanging = re.match(r"  .{1,12}  +|[- ]*", paragraph)
    indent = " " * (hanging.end() if hanging else 0)
    lines = textwrap.wrap(
        joined, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]


def print_paragraphs(*paragraphs: str, file: TextIO | None = None) -> None:
    for paragraph in paragraphs:
        print(*wrapped(paragraph, file or sys.stdout), sep="\n", file=file)


def say_paragraphs(*paragraphs: str) -> None:
    for paragraph in paragraphs:
        for line in wrapped(paragraph, logs.users_stderr()):
            say(line)


def print_rows(columns: Sequence[str], rows: Iterable[Row], output_format: str = "table") -> None:
    {"table": print_table, "csv": _print_csv, "json": _print_json}[output_format](columns, rows)


def print_table(
    columns: Sequence[str],
    rows: Iterable[Row],
    *,
    right: Iterable[int] = (),
    fold: int | None = None,
    file: TextIO | None = None,
) -> None:
    """Numbers are aligned right, and so are the columns numbered in `right`.

    The column numbered `fold` goes on in further lines where a terminal is too narrow.
    """
    rest = iter(rows)
    first = list(islice(rest, _ROWS_THAT_SET_WIDTHS))
    numeric = {i for row in first[:50] for i, cell in enumerate(row) if _is_number(cell)}
    numeric.update(right)
    head = [[_cell(name) for name in columns], *([_cell(cell) for cell in row] for row in first)]
    widths = [max(_width(row[i]) for row in head) for i in range(len(columns))]
    if fold is not None and (available := terminal_width(file or sys.stdout)):
        room = available - (sum(widths) - widths[fold] + 2 * len(widths) - 2)
        if _NARROWEST_COLUMN <= room < widths[fold]:
            head = [line for row in head for line in _folded(row, fold, room)]
            widths[fold] = max(_width(row[fold]) for row in head)
    head.insert(1, ["-" * width for width in widths])
    for row in chain(head, ([_cell(cell) for cell in row] for row in rest)):
        cells = []
        for i, cell in enumerate(row):
            padding = " " * (widths[i] - _width(cell))
            cells.append(padding + cell if i in numeric else cell + padding)
        print("  ".join(cells).rstrip(), file=file)


def print_text_table(table: "TextTable", file: TextIO | None = None) -> None:
    """The widest column of text is the one that folds."""
    if table.subtitle:
        print_paragraphs(table.subtitle, file=file)
    right = [index for index, numeric in enumerate(table.numeric) if numeric]
    rows = [list(map(str, row)) for row in table.rows]
    texts = (index for index in range(len(table.headings)) if rows and index not in right)
    fold = max(texts, key=lambda index: max(len(row[index]) for row in rows), default=None)
    print_table(table.headings, rows, right=right, fold=fold, file=file)


def _folded(row: list[str], fold: int, width: int) -> Iterator[list[str]]:
    cell = row[fold]
    indent = " " * (2 + len(cell) - len(cell.lstrip("> ")))
    lines = textwrap.wrap(cell, width, subsequent_indent=indent, break_on_hyphens=False) or [""]
    parts = (lines if index == fold else [cell] for index, cell in enumerate(row))
    return map(list, zip_longest(*parts, fillvalue=""))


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
