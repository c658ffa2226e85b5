"""Reads CSV, TSV and other text with one row a line."""

import copy
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, tee
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from labconsole.data.options import DELIMITER_NAMES, DataOptions
from labconsole.data.readers import orange
from labconsole.data.readers.cells import Batch, batched, from_rows
from labconsole.data.readers.header import Record
from labconsole.data.readers.layout import LaidOutTable, take_sample
from labconsole.data.readers.spelling import find_decimals, marks_that_fit
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role
from labconsole.errors import LabError

_SPACES, _WIDE_GAPS = " ", "  "  # Wide gaps divide cells that may hold single spaces.
_WIDE = 2_000  # columns
# Of two that fit equally well, the earlier is taken.
_DELIMITERS = {
    **{"\t": "tabs", ";": "semicolons", "|": "bars"},
    **{_SPACES: "spaces", _WIDE_GAPS: "runs of spaces", ",": "commas"},
}
_QUOTED_CELL = {
    q: re.compile(rf"(?<![^\s,;|]){q}(?:[^{q}]|{q}{q})*+{q}(?![^\s,;|])") for q in "\"'"
}


class DelimitedTable(LaidOutTable):
    def __init__(self, text: TextFile, options: DataOptions) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), 16 << 20))
        self._text, skip = text, options.skip_rows or 0
        given = options.delimiter
        delimiter = given and DELIMITER_NAMES.get(given.lower(), given)
        if hint := re.match(r'"?sep=(.)"?\n', text.start):  # Excel states it so.
            delimiter, skip = delimiter or hint[1], max(1, skip)
        lines = text.lines(skip)
        first = list(islice(lines, 6))
        first += islice(lines, min(114, 6_000_000 // (1 + sum(map(len, first)))))
        self._quote = '"' if delimiter == "'" else _find_quote("".join(first))
        self._delimiter = delimiter or _find_delimiter("".join(first), self._quote)
        sample = take_sample(self._records(chain(first, lines), skip))
        declared = orange.split_header(sample) if options.header is not False else None
        if declared:
            super().__init__(sample := declared[0], header=True, titles=False)
            orange.apply_header(self, declared[1][self.start :])
        else:
            super().__init__(sample, header=options.header, titles=options.skip_rows is None)
        rows = (cells for line, cells in sample if line >= self.layout.first_line)
        self.decimals = find_decimals(rows, options.decimal, semicolons=self._delimiter == ";")
        between = f"{_DELIMITERS.get(self._delimiter, repr(self._delimiter))} between cells"
        self.notes[:0] = [between] if self._quote == '"' else [between, "single quotes"]

    def for_another(self, text: TextFile) -> "DelimitedTable | None":
        """Read a file that has the same header without working out its layout again."""
        count = self.layout.first_line - 1
        heads = [file.start.split("\n", count)[:count] for file in (self._text, text)]
        if not count or heads[0] != heads[1]:
            return None
        table = copy.copy(self)
        table._text, table._skipped, table._skipped_lines = text, set(), 0
        return table

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        columns = super().read(roles)
        self.notes.insert(0, self._text.encoding or "utf-8")
        self.warnings[:0] = self._text.warnings()
        return columns

    def batches(self) -> Iterator[Batch]:
        blocks = self._text.blocks(self.layout.first_line - 1, min(16, 2 + self.end // 500))
        for before, block in blocks:
            regular = parse_block(block, before, self.end, self._delimiter, self._quote)
            if regular and not self.layout.margin:
                batches: Iterable[Batch] = [regular]
            else:
                batches = batched(self.fitting(self._block_records(block, before, blocks)))
            for batch in batches:
                yield self.data_rows(batch)._replace(share=self._text.content.share_read())

    def _block_records(
        self, block: str, before: int, blocks: Iterator[tuple[int, str]]
    ) -> Iterator[Record]:
        """Takes in the next block too if a quoted cell runs on into it."""
        lines = deque(io.StringIO(block))

        def next_line() -> str:
            lines.extend(() if lines else io.StringIO(next(blocks, (0, ""))[1]))
            return lines.popleft() if lines else ""

        for record in self._records(iter(next_line, ""), before):
            yield record
            if not lines:
                return

    def _records(self, lines: Iterable[str], before: int) -> Iterator[Record]:
        lines, copies = tee(lines)
        reader, done = _split(lines, self._delimiter, self._quote), 0
        try:
            for cells in reader:
                taken = list(islice(copies, reader.line_num - done))
                if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
                    # A lenient reader lets one stray quote swallow the rows after it.
                    list(_split(taken, self._delimiter, self._quote, strict=True))
                yield Record(before + done + 1, cells)
                done = reader.line_num
        except csv.Error:
            raise LabError(
                f"Line {before + done + 1:,} has a quote that is never closed. "
                "Close it, or double it if it is part of the cell."
            ) from None


def parse_block(block: str, before: int, width: int, delimiter: str, quote: str) -> Batch | None:
    """Parses with Arrow, which is many times faster than csv, if every line is one whole row."""
    if delimiter in (_SPACES, _WIDE_GAPS) or not delimiter.isascii():
        return None
    if quote in block:
        unclosed = block.count(quote, block.rfind("\n", 0, -1) + 1) % 2
        padded = f" {quote}" in block and re.search(
            rf"(?m)(^|[{re.escape(delimiter)}]) +{quote}", block
        )
        if unclosed or padded:
            return None
    content = block.encode()
    if width > _WIDE and quote not in block and (cells := _all_cells(content, width, delimiter)):
        return from_rows(cells, before + 1 + np.arange(len(cells) // width))
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quote in block and table.num_rows != block.count("\n"):
        return None
    columns = table.combine_chunks().to_batches()[0].columns
    return Batch(columns, before + 1 + np.arange(table.num_rows))


def _all_cells(content: bytes, width: int, delimiter: str) -> pa.Array | None:
    """Cuts unquoted rows into one array, since Arrow is slow to fill many short columns."""
    marks = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero((marks == ord(delimiter)) | (marks == ord("\n"))).astype(np.int32)
    if (np.diff(np.flatnonzero(marks[ends] == ord("\n")), prepend=-1) != width).any():
        return None
    offsets = np.append(np.int32(0), ends - np.arange(len(ends), dtype=np.int32))
    text = content.translate(None, f"{delimiter}\n".encode())
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(text))


def _split(lines: Iterable[str], delimiter: str, quote: str, *, strict: bool = False) -> Any:
    if delimiter == _WIDE_GAPS:
        lines, delimiter = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines), "\t"
    elif delimiter == _SPACES:
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict
    )


def _find_quote(text: str) -> str:
    """Takes an apostrophe only if it closes what it opens, unlike in '90s or Excel's '007."""
    if not (opened := "'" in text and len(re.findall(r"(?m)(?:^|[\t,;|]) *'", text))):
        return '"'
    rests, closed = zip(*(_QUOTED_CELL["'"].subn("", row) for row in text.split("\n")), strict=True)
    double = any(map(_QUOTED_CELL['"'].search, rests))
    return "'" if not double and sum(closed) >= 0.9 * opened else '"'


class _DelimiterScore(NamedTuple):
    regular: bool  # most rows have one width
    unanimous: bool  # all have, the header too
    clean: float  # the share of the text in cells that hold no other delimiter
    alike: int  # the rows that have that width


def _find_delimiter(text: str, quote: str) -> str:
    """Tries each delimiter on the rows under any title, which misleads `csv.Sniffer`."""
    text = (_QUOTED_CELL[quote].sub("a", text) if quote in text else text).replace('"', "")
    title, _, rest = text.partition("\n\n")
    if title.count("\n") < rest.count("\n") / 2 and "\n\n" not in rest.rstrip():
        text = rest
    lines = [line for line in text.split("\n") if line.strip()]
    tried = [mark for mark in _DELIMITERS if mark in text or (mark == _SPACES and "\t" in text)]
    fits = {mark: fit for mark in tried if lines and (fit := _fit(lines, mark))}
    if not fits and len(lines) > 1:
        raise LabError(
            "No commas, semicolons, tabs, bars or spaces divide its lines into columns. "
            "Give --delimiter, or --skip-rows if the table starts far down."
        )
    regular = {mark for mark, fit in fits.items() if fit.regular}
    if _SPACES in fits and fits[_SPACES].unanimous:
        regular.discard("\t")  # Tabs may be doubled to align the columns.
    if not any("," in word and not marks_that_fit(word) for word in " ".join(lines[-10:]).split()):
        regular.discard(",")  # Every comma belongs to a number.
    if regular - {_SPACES, _WIDE_GAPS}:
        fits = {mark: fit for mark, fit in fits.items() if mark not in (_SPACES, _WIDE_GAPS)}
    return max(fits, key=fits.__getitem__, default=",")


def _fit(lines: list[str], delimiter: str) -> _DelimiterScore | None:
    try:
        rows = list(_split(lines, delimiter, '"'))
    except csv.Error:  # A cell is too long.
        return None
    body = rows[len(rows) // 3 :]
    width, count = Counter(map(len, body)).most_common(1)[0]
    cells = [cell.strip() for row in body[-10:] for cell in row[:50]]
    mixed = [cell for cell in cells if re.search(r"[\t;|,]", cell) and not marks_that_fit(cell)]
    clean = 1 - sum(map(len, mixed)) / max(1, sum(map(len, cells)))
    alike = sum(len(row) == width for row in rows)
    return (
        _DelimiterScore(count >= 0.8 * len(body), alike == len(rows), clean, alike)
        if width > 1
        else None
    )
