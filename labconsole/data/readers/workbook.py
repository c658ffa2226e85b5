"""Excel workbooks. A formula counts as the value that was saved with it."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

from labconsole.data import limits
from labconsole.data.options import DataOptions
from labconsole.data.readers.cells import Batch, CellSource, batched, read_columns
from labconsole.data.readers.content import Content
from labconsole.data.readers.layout import Record
from labconsole.data.readers.layout_search import find_layout
from labconsole.data.readers.sample import describe_decimals, sample_decimals, take_sample
from labconsole.data.readers.spelling import Decimals
from labconsole.data.table import Column, Progress, Role, Table, listed, quoted
from labconsole.errors import LabError, suggest
from labconsole.text import size

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ParseError, EOFError, OSError),
    *(LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError),
)
_MOST_SHEET_ROWS = 1 << 20  # as in Excel
# A sheet's XML shrinks about tenfold, since every cell states its place.
_MOST_PART_SWELLING, _SMALL_PART_BYTES = 100, 10_000_000
# Styles and the like become Python objects, and Excel itself allows 65,490 cell formats.
_PARSED_WHOLE = re.compile(r"(xl/(styles|workbook)|docProps/\w+|\[Content_Types\])\.xml|.*\.rels")
_MOST_ELEMENTS = 500_000
_ROWS_TO_FIND_A_TABLE = 200
_ROWS_A_REPORT = 2_000


def open_workbook(content: Content, options: DataOptions, progress: Progress) -> Table:
    skip, packed = options.skip_rows or 0, content.packed_size
    with _opened(content) as book:
        sheet = _choose_sheet(book, options.sheet, packed)
        title, expected_rows = sheet.title, sheet.max_row
        sample = take_sample(_records(sheet, skip, ".", packed))
        typed = take_sample(_records(sheet, skip, None, packed))
    width = max((len(record.cells) for record in sample), default=0)
    sample = list(_padded(iter(sample), width))
    layout = find_layout(sample, options.header, titles=options.skip_rows is None, unit="row")
    # Numbers typed as text decide the mark, and true numbers are then written with it.
    found = sample_decimals(typed, layout, options.decimal, semicolons=False)
    mark = "," if found.mark == "," else "."
    decimals = Decimals(found.mark, found.given, trust_points=mark == ".")

    def records() -> Iterator[Record]:
        with _opened(content) as book:
            rows = _records(book[title], layout.first_line - 1, mark, packed)
            for record in _padded(rows, layout.end):
                if record.line % _ROWS_A_REPORT == 0:
                    limits.check_cells(record.line, len(layout.names))
                    share = min(1.0, record.line / expected_rows) if expected_rows else None
                    progress(f"Reading {content.path.name}", share)
                yield record

    def batches() -> Iterator[Batch]:
        return map(layout.data_rows, batched(layout.rows(records())))

    def locate(place: int, cell: str) -> str:
        lines = (each.line for each in records() if each.cells[layout.start + place] == cell)
        return f"Row {next(lines):,}"

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        columns = read_columns(
            CellSource(layout.names, decimals, batches, locate, table.warnings), roles
        )
        table.warnings += layout.warnings()
        return columns

    notes = [f"sheet {quoted(title)}", *describe_decimals(decimals), *layout.notes()]
    table = Table(layout.names, read, notes=notes)
    return table


@contextmanager
def _opened(content: Content) -> Iterator[Any]:
    import openpyxl

    try:
        with content.open_seekable() as file, warnings.catch_warnings():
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
    unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > limits.MAX_WORKBOOK_BYTES:
        raise LabError(
            f"The workbook unpacks to {size(unpacked)}, over the limit of "
            f"{size(limits.MAX_WORKBOOK_BYTES)}. Save the sheet as CSV."
        )
    for part in archive.infolist():
        cause = None
        swollen = part.file_size > max(_SMALL_PART_BYTES, _MOST_PART_SWELLING * part.compress_size)
        if swollen and part.filename.endswith((".xml", ".rels")):
            cause = f"unpacks to over the limit of {_MOST_PART_SWELLING} times its size"
        elif _PARSED_WHOLE.fullmatch(part.filename) and _elements(archive, part) > _MOST_ELEMENTS:
            cause = f"has XML elements over the limit of {_MOST_ELEMENTS:,}"
        if cause:
            raise LabError(
                f"The workbook's part {quoted(part.filename)} {cause}. Save the sheet as CSV."
            )


def _elements(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> int:
    with archive.open(part) as file:
        blocks = iter(lambda: file.read(1 << 20), b"")
        return sum(block.count(b"<") - block.count(b"</") for block in blocks)


def _choose_sheet(book: Any, wanted: str | None, packed: int) -> Any:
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
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tables = [sheet for sheet in visible if _holds_table(sheet, packed)]
    if len(tables) == 1:
        return tables[0]
    choices = [sheet.title for sheet in tables] or titles
    raise LabError(f"The data could be on any of the sheets {listed(choices)}. Give --sheet.")


def _holds_table(sheet: Any, packed: int) -> bool:
    first_rows = islice(_records(sheet, 0, ".", packed), _ROWS_TO_FIND_A_TABLE)
    rows = (row for row in first_rows if sum(map(bool, row.cells)) > 1)
    return len(list(islice(rows, limits.MIN_ROWS))) == limits.MIN_ROWS


def _records(sheet: Any, skip: int, mark: str | None, packed: int) -> Iterator[Record]:
    """Cells as text. With no `mark`, fractions become 0, so only typed marks remain."""
    sheet.reset_dimensions()  # some writers state them wrongly, which would lose rows
    characters = 0
    for line, row in enumerate(sheet.iter_rows(min_row=skip + 1, values_only=True), skip + 1):
        if line > _MOST_SHEET_ROWS:
            raise ValueError("no sheet has such a row")
        cells = [_text(value, mark) for value in row]
        # Any number of cells may point to one long text.
        characters += len(cells) + sum(map(len, cells))
        limits.check_unpacked(characters, packed)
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
