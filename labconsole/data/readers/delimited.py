"""CSV, TSV and other text with one row a line."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from labconsole.data.options import DELIMITER_NAMES, DataOptions
from labconsole.data.readers.cells import Batch, CellSource, batched, read_columns
from labconsole.data.readers.dialect import (
    DELIMITERS,
    SPACES,
    WIDE_GAPS,
    find_delimiter,
    split_records,
)
from labconsole.data.readers.layout import Layout, Record, find_layout
from labconsole.data.readers.sample import describe_decimals, sample_decimals, take_sample
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table

_BLOCK_CHARACTERS = 8 << 20
_SNIFFED_LINES = 120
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
        delimiter = delimiter or find_delimiter(lines)
        sample = take_sample(split_records(chain(lines, file), delimiter, skip))
    layout = find_layout(sample, options.header, titles=options.skip_rows is None)
    decimals = sample_decimals(sample, layout, options.decimal, semicolons=delimiter == ";")

    def locate(place: int, cell: str) -> str:
        with text.open() as file:
            before = layout.first_line - 1
            for line, cells, _ in split_records(islice(file, before, None), delimiter, before):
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

    between = f"{DELIMITERS.get(delimiter, repr(delimiter))} between cells"
    table = Table(
        layout.names, read, notes=[between, *describe_decimals(decimals), *layout.notes()]
    )
    return table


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
    for record in split_records(chain(lines, rest), delimiter, done):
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
