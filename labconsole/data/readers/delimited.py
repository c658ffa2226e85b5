"""CSV, TSV and other text with one row a line."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from labconsole.data.options import DELIMITER_NAMES, DataOptions
from labconsole.data.readers import orange
from labconsole.data.readers.cells import Batch, CellSource, batched, read_columns
from labconsole.data.readers.dialect import (
    SPACES,
    WIDE_GAPS,
    Dialect,
    find_delimiter,
    find_quote,
    split_records,
)
from labconsole.data.readers.layout import Record, TableLayout
from labconsole.data.readers.layout_search import find_layout
from labconsole.data.readers.sample import describe_decimals, sample_decimals, take_sample
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table, distinct_names

_BLOCK_CHARACTERS = 8 << 20
_SNIFFED_LINES, _FEWEST_SNIFFED_LINES, _SNIFFED_CHARACTERS = 120, 6, 4 << 20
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
        lines = _first_lines(islice(file, skip, None))
        quote = '"' if delimiter == "'" else find_quote(lines)
        dialect = Dialect(delimiter or find_delimiter(lines, quote), quote)
        sample = take_sample(split_records(chain(lines, file), dialect, skip))
    header, titles, orange_columns = options.header, options.skip_rows is None, None
    if header is not False and (found := orange.split_header(sample)):
        (sample, orange_columns), header, titles = found, True, False
    layout = find_layout(sample, header, titles=titles)
    decimals = sample_decimals(sample, layout, options.decimal, semicolons=dialect.delimiter == ";")

    def locate(place: int, cell: str) -> str:
        with text.open() as file:
            before = layout.first_line - 1
            for line, cells, _ in split_records(islice(file, before, None), dialect, before):
                if "".join(cells[layout.start + place :][:1]).strip() == cell:
                    return f"Line {line:,}"
        return "A line"

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        text.survey(len(roles))
        source = CellSource(
            layout.names, decimals, lambda: _batches(text, dialect, layout), locate, table.warnings
        )
        columns = read_columns(source, roles)
        table.notes.insert(0, text.encoding)
        table.warnings += text.warnings + layout.warnings()
        return columns

    def read_index() -> Column:
        whole = replace(layout, index=False, names=distinct_names(["", *layout.names]))
        source = CellSource(
            whole.names, decimals, lambda: _batches(text, dialect, whole), locate, []
        )
        return read_columns(source, {0: Role.CATEGORY})[0]

    notes = [*dialect.notes(), *describe_decimals(decimals), *layout.notes()]
    table = Table(layout.names, read, read_index=read_index if layout.index else None, notes=notes)
    if orange_columns:
        orange.apply_header(table, orange_columns[layout.start :])
    return table


def _first_lines(file: Iterable[str]) -> list[str]:
    lines, characters = [], 0
    for line in islice(file, _SNIFFED_LINES):
        lines.append(line)
        characters += len(line)
        if characters > _SNIFFED_CHARACTERS and len(lines) >= _FEWEST_SNIFFED_LINES:
            break
    return lines


def _batches(text: TextFile, dialect: Dialect, layout: TableLayout) -> Iterator[Batch]:
    with text.open() as file:
        done = sum(1 for _ in islice(file, layout.first_line - 1))
        while block := file.read(_BLOCK_CHARACTERS):
            block += file.readline()
            lines = block.count("\n") + (not block.endswith("\n"))
            batches: Iterable[Batch]
            if quick := _parse_regular(block, lines, dialect, layout):
                batches, done = [quick], done + lines
            else:
                records = list(_block_records(block, file, dialect, done))
                done = records[-1].line + records[-1].lines - 1
                batches = batched(layout.rows(records))
            yield from map(layout.data_rows, batches)
            text.report_progress()


def _block_records(block: str, rest: TextIO, dialect: Dialect, done: int) -> Iterator[Record]:
    """The block's records, the last of which may run on into the rest of the file."""
    lines = [f"{line}\n" for line in block.removesuffix("\n").split("\n")]
    for record in split_records(chain(lines, rest), dialect, done):
        yield record
        if record.line + record.lines > done + len(lines):
            return


def _parse_regular(block: str, lines: int, dialect: Dialect, layout: TableLayout) -> Batch | None:
    """Arrow's parser, many times faster, for a block whose every line is a whole row."""
    delimiter, quote = dialect
    if delimiter in (SPACES, WIDE_GAPS) or not delimiter.isascii() or layout.margin:
        return None
    if quote in block:
        last_line = block[block.rfind("\n", 0, -1) + 1 :]
        space_before_quote = any(f"{each} {quote}" in block for each in (delimiter, " ", "\n"))
        if last_line.count(quote) % 2 or space_before_quote or block.startswith(f" {quote}"):
            return None
    names = [str(place) for place in range(layout.end)]
    content = block.encode()
    try:
        parsed = pyarrow.csv.read_csv(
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
    if parsed.num_rows != lines:
        return None
    return [column.combine_chunks() for column in parsed.columns[layout.start :]]
