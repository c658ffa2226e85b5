"""CSV, TSV and other text with one row a line."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from labconsole.data.options import DELIMITER_NAMES, DataOptions
from labconsole.data.readers.cells import Batch, CellSource, batched, read_columns
from labconsole.data.readers.layout import Layout, Record, find_layout
from labconsole.data.readers.sample import describe_decimals, sample_decimals, take_sample
from labconsole.data.readers.spelling import marks_that_fit
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table
from labconsole.errors import LabError

SPACES = " "
WIDE_GAPS = "  "  # two or more spaces, between cells that may hold single ones
_CANDIDATES = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    SPACES: "spaces",
    WIDE_GAPS: "runs of spaces",
}
_WORD = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+)')
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"((?:[^"]|"")*+)"(?![^\s,;|])')
_BLOCK_CHARACTERS = 8 << 20
_SNIFFED_LINES, _SNIFFED_CELLS = 120, 12
_LONGEST_CELL = 16 << 20


def open_delimited(text: TextFile, options: DataOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    skip = options.skip_rows or 0
    delimiter = options.delimiter and DELIMITER_NAMES.get(
        options.delimiter.lower(), options.delimiter
    )
    if hint := re.match(r'"?sep=(.)"?[\r\n]', text.start):  # Excel's way to state it
        delimiter, skip = delimiter or hint[1], max(1, skip)
    with text.open() as file:
        lines = list(islice(file, skip, skip + _SNIFFED_LINES))
        delimiter = delimiter or _find_delimiter(lines)
        sample = take_sample(_records(chain(lines, file), delimiter, skip))
    layout = find_layout(sample, options.header, titles=options.skip_rows is None)
    decimals = sample_decimals(sample, layout, options.decimal, semicolons=delimiter == ";")

    def locate(place: int, cell: str) -> str:
        with text.open() as file:
            before = layout.first_line - 1
            for line, cells, _ in _records(islice(file, before, None), delimiter, before):
                if "".join(cells[layout.start + place :][:1]).strip() == cell:
                    return f"Line {line:,}"
        return "A line"

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        text.survey(len(roles))
        source = CellSource(
            layout.names, decimals, lambda: _batches(text, delimiter, layout), locate
        )
        columns = read_columns(source, roles)
        table.notes.insert(0, text.encoding)
        table.warnings += text.warnings + layout.warnings()
        return columns

    between = f"{_CANDIDATES.get(delimiter, repr(delimiter))} between cells"
    table = Table(
        layout.names, read, notes=[between, *describe_decimals(decimals), *layout.notes()]
    )
    return table


def _find_delimiter(lines: list[str]) -> str:
    """The one that gives rows of one width, and among those the most numbers."""
    unquoted = _QUOTED_CELL.sub(lambda cell: "0" if marks_that_fit(cell[1]) else "a", "".join(lines))
    lines = [line for line in unquoted.split("\n") if line.strip()]
    scores = {each: score for each in _CANDIDATES if (score := _score(lines, each))}
    if not scores:
        if len(lines) < 2:
            return ","
        raise LabError(
            "No commas, semicolons, tabs, bars or spaces divide its lines into columns. "
            "Give --delimiter, or --skip-rows if the table starts far down."
        )
    regular = [each for each, score in scores.items() if score[0]]
    if set(regular) - {SPACES, WIDE_GAPS, ","} or ("," in regular and _commas_divide(lines)):
        scores.pop(SPACES, None)
        scores.pop(WIDE_GAPS, None)
    return max(scores, key=scores.__getitem__)


def _commas_divide(lines: list[str]) -> bool:
    """Whether any comma near the end is not a number's own."""
    words = (word for line in lines[-10:] for word in line.split())
    return any("," in word and not marks_that_fit(word) for word in words)


def _score(lines: list[str], delimiter: str) -> tuple[bool, float, float] | None:
    if not any(delimiter in line or (delimiter == SPACES and "\t" in line) for line in lines):
        return None
    rows = list(_split((line.replace('"', "") for line in lines), delimiter))
    body = rows[len(rows) // 3 :]
    width, count = Counter(map(len, body)).most_common(1)[0]
    if width < 2:
        return None
    cells = [cell.strip() for row in body[-10:] for cell in row[:_SNIFFED_CELLS]]
    numeric = sum(bool(marks_that_fit(cell)) for cell in cells) / max(1, len(cells))
    regular = count >= 0.8 * len(body)
    alike = sum(len(row) == width for row in rows)
    if delimiter in (SPACES, WIDE_GAPS):  # a header that fits says more than split-off digits
        return regular, numeric if alike == len(rows) else numeric * 0.99, alike
    return regular, numeric, alike


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == WIDE_GAPS:
        return (re.split(r"\s{2,}|\t", line.strip()) for line in lines)
    if delimiter == SPACES:
        return (
            [word or inner.replace('""', '"') for inner, word in _WORD.findall(line)]
            if '"' in line
            else line.split()
            for line in lines
        )
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _records(lines: Iterable[str], delimiter: str, before: int) -> Iterator[Record]:
    """Splits lines, which start after line `before`, taking no more of them than it has used."""
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    unclosed = "has a quote that is never closed. Close it, or double it if it is part of the cell."
    try:
        for cells in _split(taking(), delimiter):
            if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
                # Leniency would let one stray quote swallow the rows after it.
                list(csv.reader(taken, delimiter=delimiter, skipinitialspace=True, strict=True))
            record = Record(before + 1, cells, len(taken))
            before += len(taken)
            taken.clear()
            yield record
    except csv.Error:
        raise LabError(f"Line {before + 1:,} {unclosed}") from None


def _batches(text: TextFile, delimiter: str, layout: Layout) -> Iterator[Batch]:
    with text.open() as file:
        done = sum(1 for _ in islice(file, layout.first_line - 1))
        while block := file.read(_BLOCK_CHARACTERS):
            block += file.readline()
            lines = block.count("\n") + (not block.endswith("\n"))
            batches: Iterable[Batch]
            if quick := _parse_regular(block, lines, delimiter, layout):
                batches, done = [quick], done + lines
            else:
                records = list(_block_records(block, file, delimiter, done))
                done = records[-1].line + records[-1].lines - 1
                batches = batched(layout.rows(records))
            yield from map(layout.without_furniture, batches)
            text.report_progress()


def _block_records(block: str, rest: TextIO, delimiter: str, done: int) -> Iterator[Record]:
    """The block's records, the last of which may run on into the rest of the file."""
    lines = [f"{line}\n" for line in block.removesuffix("\n").split("\n")]
    for record in _records(chain(lines, rest), delimiter, done):
        yield record
        if record.line + record.lines > done + len(lines):
            return


def _parse_regular(block: str, lines: int, delimiter: str, layout: Layout) -> Batch | None:
    """Arrow's parser, many times faster, for a block whose every line is a whole row."""
    if delimiter in (SPACES, WIDE_GAPS) or not delimiter.isascii() or layout.margin:
        return None
    if '"' in block:
        last_line = block[block.rfind("\n", 0, -1) + 1 :]
        space_before_quote = any(f'{each} "' in block for each in (delimiter, " ", "\n"))
        if last_line.count('"') % 2 or space_before_quote or block.startswith(' "'):
            return None
    names = [str(place) for place in range(layout.end)]
    content = block.encode()
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if parsed.num_rows != lines:
        return None
    return [column.combine_chunks() for column in parsed.columns[layout.start :]]
