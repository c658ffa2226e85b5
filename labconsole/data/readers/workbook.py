"""Excel workbooks. A formula counts as the value that was saved with it."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from labconsole.data import limits
from labconsole.data.options import DataOptions
from labconsole.data.readers.cells import Batch, CellSource, batched, read_columns
from labconsole.data.readers.layout import Record, find_layout
from labconsole.data.readers.sample import describe_decimals, sample_decimals, take_sample
from labconsole.data.readers.spelling import Decimals
from labconsole.data.table import Column, Progress, Role, Table, listed, quoted
from labconsole.errors import LabError, suggest
from labconsole.text import size

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, KeyError, ValueError, EOFError, OSError)
_ROWS_A_REPORT = 2_000


def open_workbook(path: Path, options: DataOptions, progress: Progress) -> Table:
    skip = options.skip_rows or 0
    with _opened(path) as book:
        sheet = _choose_sheet(book, options.sheet)
        title, expected_rows = sheet.title, sheet.max_row
        sample = take_sample(_records(sheet, skip, "."))
        typed = take_sample(_records(sheet, skip, None))
    width = max((len(record.cells) for record in sample), default=0)
    sample = list(_padded(iter(sample), width))
    layout = find_layout(sample, options.header, titles=options.skip_rows is None, unit="row")
    # Numbers typed as text decide the mark, and true numbers are then written with it.
    found = sample_decimals(typed, layout, options.decimal, semicolons=False)
    mark = "," if found.mark == "," else "."
    decimals = Decimals(found.mark, found.given, trust_points=mark == ".")

    def records() -> Iterator[Record]:
        with _opened(path) as book:
            for record in _padded(_records(book[title], layout.first_line - 1, mark), layout.end):
                if record.line % _ROWS_A_REPORT == 0:
                    limits.check_cells(record.line, len(layout.names))
                    share = min(1.0, record.line / expected_rows) if expected_rows else None
                    progress(f"Reading {path.name}", share)
                yield record

    def batches() -> Iterator[Batch]:
        return map(layout.without_furniture, batched(layout.rows(records())))

    def locate(place: int, cell: str) -> str:
        lines = (each.line for each in records() if each.cells[layout.start + place] == cell)
        return f"Row {next(lines):,}"

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        columns = read_columns(CellSource(layout.names, decimals, batches, locate), roles)
        table.warnings += layout.warnings()
        return columns

    notes = [f"sheet {quoted(title)}", *describe_decimals(decimals), *layout.notes()]
    table = Table(layout.names, read, notes=notes)
    return table


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            _check_archive(zipfile.ZipFile(file))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            try:
                yield book
            finally:
                book.close()
    except _DAMAGE as error:
        raise LabError("The workbook is cut off or damaged. Copy or save it again.") from error


def _check_archive(archive: zipfile.ZipFile) -> None:
    if not any(name.startswith("xl/workbook.xml") for name in archive.namelist()):
        raise LabError(
            "It is a zip archive, but no xlsx workbook. Unpack it, or save the table as CSV."
        )
    unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > limits.MAX_WORKBOOK_BYTES:
        raise LabError(
            f"The workbook unpacks to {size(unpacked)}, over the limit of "
            f"{size(limits.MAX_WORKBOOK_BYTES)}. Save the sheet as CSV."
        )


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    sheets = book.worksheets
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == wanted.strip().casefold():
                return sheet
        if wanted in map(str, range(1, len(sheets) + 1)):
            return sheets[int(wanted) - 1]
        raise LabError(f"There is no sheet {quoted(wanted)} for --sheet. {suggest(wanted, titles)}")
    if len(sheets) == 1:
        return sheets[0]
    tables = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _holds_table(sheet)]
    if len(tables) == 1:
        return tables[0]
    choices = [sheet.title for sheet in tables] or titles
    raise LabError(f"The data could be on any of the sheets {listed(choices)}. Give --sheet.")


def _holds_table(sheet: Any) -> bool:
    rows = (row for row in islice(_records(sheet, 0, "."), 200) if sum(map(bool, row.cells)) > 1)
    return len(list(islice(rows, limits.MIN_ROWS))) == limits.MIN_ROWS


def _records(sheet: Any, skip: int, mark: str | None) -> Iterator[Record]:
    """Cells as text. With no `mark`, fractions become 0, so only typed marks remain."""
    sheet.reset_dimensions()  # some writers state them wrongly, which would lose rows
    for line, row in enumerate(sheet.iter_rows(min_row=skip + 1, values_only=True), skip + 1):
        cells = [_text(value, mark) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        yield Record(line, cells)


def _padded(records: Iterator[Record], width: int) -> Iterator[Record]:
    return (Record(each.line, each.cells + [""] * (width - len(each.cells))) for each in records)


def _text(value: object, mark: str | None) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", mark) if mark else "0"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip()
