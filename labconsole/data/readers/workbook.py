"""Reads Excel workbooks. A formula counts as the value that was saved with it."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, time
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

from labconsole.data import limits
from labconsole.data.options import DataOptions
from labconsole.data.readers.cells import Batch, batched
from labconsole.data.readers.content import Content
from labconsole.data.readers.header import Record
from labconsole.data.readers.layout import LaidOutTable, take_sample
from labconsole.data.readers.spelling import find_decimals
from labconsole.data.table import folded
from labconsole.errors import LabError, suggest
from labconsole.progress import Progress
from labconsole.text import quoted, quoted_list, size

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


class SheetTable(LaidOutTable):
    line_word = "Row"

    def __init__(self, content: Content, options: DataOptions, progress: Progress) -> None:
        self._content, self._progress, self._mark = content, progress, "."
        self._typed: list[list[str]] = []  # the cells of the first rows that are stored as text
        with _opened(content) as book:
            sheet = self._choose_sheet(book.worksheets, options.sheet)
            self._title, self._height = sheet.title, sheet.max_row
            self._typed.clear()
            sample = take_sample(self._records(sheet, options.skip_rows or 0))
        width = max((len(cells) for _, cells in sample), default=0)
        sample = [*_padded(sample, width)]
        super().__init__(sample, header=options.header, titles=options.skip_rows is None)
        self.notes.insert(0, f"sheet {quoted(self._title)}")
        # Numbers stored as text decide the mark, and true numbers are then written with it.
        typed = self._typed[self.layout.first_line - 1 - (options.skip_rows or 0) :]
        decimals = find_decimals(typed, options.decimal, semicolons=False)
        self._mark = decimals.mark or "."
        self.decimals = replace(decimals, trust_points=self._mark == ".")

    def batches(self) -> Iterator[Batch]:
        with _opened(self._content) as book:
            records = self._records(book[self._title], self.layout.first_line - 1)
            yield from map(self.data_rows, batched(self.fitting(_padded(records, self.end))))

    def _records(self, sheet: Any, skip: int) -> Iterator[Record]:
        sheet.reset_dimensions()  # Some writers state them wrongly, which would lose rows.
        characters = 0
        for line, row in enumerate(sheet.iter_rows(min_row=skip + 1, values_only=True), skip + 1):
            if line > _MOST_SHEET_ROWS:
                raise ValueError("no sheet has such a row")
            if len(self._typed) < 2_000:
                self._typed.append([value for value in row if isinstance(value, str)])
            elif line % 2_000 == 0:
                share = min(1.0, line / self._height) if self._height else None
                self._progress(f"Reading {self._content.path.name}", share)
            cells = [_text(value, self._mark) for value in row]
            characters += len(cells) + sum(map(len, cells))  # Many cells may share one long text.
            limits.check_unpacked(characters, self._content.size)
            while cells and not cells[-1]:
                cells.pop()
            yield Record(line, cells)

    def _choose_sheet(self, sheets: list[Any], wanted: str | None) -> Any:
        titles = [sheet.title for sheet in sheets]
        if wanted is not None:
            numbered = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
            if sheet := (numbered | {folded(s.title): s for s in sheets}).get(folded(wanted)):
                return sheet
            fix = suggest(wanted, titles)
            raise LabError(f"There is no sheet {quoted(wanted)} for --sheet. {fix}")
        if len(sheets) > 1:
            sheets = [s for s in sheets if s.sheet_state == "visible" and self._holds_table(s)]
        if len(sheets) == 1:
            return sheets[0]
        choices = quoted_list([sheet.title for sheet in sheets] or titles)
        raise LabError(f"The data could be on any of the sheets {choices}. Give --sheet.")

    def _holds_table(self, sheet: Any) -> bool:
        self._typed.clear()
        rows = islice(self._records(sheet, 0), 200)
        return sum(sum(map(bool, cells)) > 1 for _, cells in rows) >= limits.MIN_ROWS


@contextmanager
def _opened(content: Content) -> Iterator[Any]:
    import openpyxl

    try:
        with content.open(seekable=True) as file, warnings.catch_warnings():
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


def _padded(records: Iterable[Record], width: int) -> Iterator[Record]:
    return (Record(line, cells + [""] * (width - len(cells))) for line, cells in records)


def _text(value: object, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", mark)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip()
