"""Finds the table among the first rows of a text file or a sheet."""

from collections import Counter
from typing import NamedTuple

from labconsole.data.readers.header import (
    Record,
    counts_up,
    is_header,
    is_new,
    may_be_header,
    names_numbers,
    numeric_columns,
    words_over_numbers,
)
from labconsole.data.readers.spelling import is_value
from labconsole.data.table import distinct_names
from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.notices.reading import DataLikeHeader, TitleLikeData
from labconsole.text import plural

_MOST_TITLE_ROWS = 50


class TableLayout(NamedTuple):
    names: list[str]
    first_line: int  # of the data
    margin: int  # empty columns on the left
    indexed: bool  # the first column is a data frame's saved row index
    units: list[int]  # the lines between the header and the data
    note: str
    warnings: list[Notice]


class NoRows(LabError):
    """The file has a header at most."""


def find_layout(
    sample: list[Record], header: bool | None, line_word: str, *, titles: bool
) -> TableLayout:
    """`titles` allows rows above the table. Without it the table starts at the first record."""
    records = [Record(line, list(map(str.strip, cells))) for line, cells in sample]
    if len(records) < 2:
        raise NoRows("It has no rows of data. Check the file, and --skip-rows if you gave it.")
    late, word = records[min(len(records) // 2, _MOST_TITLE_ROWS) :], line_word.lower()
    fields = Counter(len(cells) for _, cells in late).most_common(1)[0][0]
    body = [cells for _, cells in late if len(cells) == fields]
    start = _table_start(records, body, header) if titles else 0
    leading = [cells for _, cells in records[start : start + 3]]
    if len(leading) == 3 and len(set(map(len, leading))) == 1 and len(leading[0]) != fields:
        fields, body = len(leading[0]), leading[1:]  # The first rows set the width, not the most.
    top = records[start]
    below = [cells for _, cells in records[start + 1 :] if len(cells) == fields] or body
    names, warnings = _as_header(top.cells, below), list[Notice]()
    if len(like_data := [row for row in records[:start] if sum(map(is_value, row.cells)) > 1]) > 2:
        warnings.append(TitleLikeData(f"{line_word} {like_data[0].line}"))
    if header is None:
        header = is_header(Record(top.line, names), below, line_word)
        if not header and may_be_header(top.cells, below):
            warnings.append(DataLikeHeader(f"{line_word} {top.line}"))
    first, units = min(start + header, len(records) - 1), list[int]()
    while header and len(below) > 2 and _is_units_row(records[first].cells, body, len(units)):
        units.append(records[first].line)
        first, below = first + 1, below[1:]
    if not header:
        names = [""] * fields
        below = [top.cells, *below] if len(top.cells) == fields else below
    used = [at for at in range(fields) if any(names[at : at + 1]) or any(row[at] for row in below)]
    # A stray cell beside the table is an error, not a new target.
    while (header or word == "row") and len(used) > 1 and not any(names[used[-1] :]):
        if sum(bool(row[used[-1]]) for row in below) >= 0.1 * len(below):
            break
        used.pop()
    margin, end = used[0], used[-1] + 1
    if len(names) < end or any(names[end:]):
        raise LabError(
            f"The header on {word} {top.line} has {plural(len(top.cells), 'name')} and the rows "
            f"have {plural(end, 'field')}. Correct it, or give --skip-rows or --delimiter."
        )
    ids = {row[margin] for row in below if row[margin].isdecimal()}
    unnamed = header and end - margin > 2 and names[margin] in ("", "Unnamed: 0")
    index = unnamed and len(ids) == len(below)
    note = f"header on {word} {top.line}" if header else "no header"
    note += f", {plural(start, word)} above it skipped" if start else ""
    names = distinct_names(names[margin + index : end])
    return TableLayout(names, records[first].line, margin, index, units, note, warnings)


def _is_units_row(cells: list[str], body: list[list[str]], units_above: int) -> bool:
    """Looks for words over numbers. Data loggers write up to three such rows."""
    numeric = numeric_columns(body)
    if len(cells) != len(body[0]) or not numeric or units_above == 3:
        return False
    if units_above:
        return words_over_numbers(cells, numeric) > 0 and not any(map(is_value, cells))
    unlabelled = not cells[-1] and not any(map(is_value, cells))
    return unlabelled or names_numbers(cells, numeric, len(cells))


def _table_start(records: list[Record], body: list[list[str]], header: bool | None) -> int:
    """Finds the first record that is data, or that is a header with no better one under it."""
    fields = len(body[0])
    width = sum(any(row[at] for row in body) for at in range(fields))
    numeric = numeric_columns(body)
    for place in range(min(len(records) - 2, _MOST_TITLE_ROWS)):
        this, following, third = records[place : place + 3]
        cells, filled = this.cells, sum(map(bool, this.cells))
        names = _as_header(following.cells, body)
        header_follows = names_numbers(names, numeric, fields) if numeric else is_new(names, body)
        if len(cells) == fields and any(is_value(cells[at]) for at in numeric):
            if not header_follows or header is False:
                return place
        elif filled > max(1, width // 2) or width == 1:
            fits = len(_as_header(cells, body)) == fields
            comment = cells[0].startswith(("#", "%", "//"))
            set_apart = following.line - this.line > third.line - following.line
            doubtful = comment or set_apart
            if header_follows:
                is_title = doubtful or not fits or filled < sum(map(bool, following.cells))
            else:
                is_title = doubtful and not fits
            if not is_title:
                return place
    return 0


def _as_header(cells: list[str], below: list[list[str]]) -> list[str]:
    """NumPy writes # before the names, and R writes none for its column of row names."""
    fields = len(below[0])
    if cells[0] == "#" and len(cells) == fields + 1:
        return cells[1:]
    if cells[0].startswith("# "):
        return [cells[0][2:], *cells[1:]]
    if len(cells) == fields - 1:
        if not any(row[-1] for row in below):
            return [*cells, ""]
        if counts_up([row[0] for row in below]):
            return ["", *cells]
    return cells
