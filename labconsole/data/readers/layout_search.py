"""Finds the table among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Iterable

from labconsole.data import limits
from labconsole.data.readers.header import (
    counts_up,
    doubt_about_data,
    is_header,
    is_new,
    names_numbers,
    numeric_columns,
)
from labconsole.data.readers.layout import Record, TableLayout
from labconsole.data.readers.spelling import is_value
from labconsole.data.table import distinct_names, unnamed
from labconsole.errors import LabError
from labconsole.text import plural

_MOST_TITLE_ROWS = 50
_ROWS_THAT_SET_THE_WIDTH = 3  # at the table's start, even if most later rows have another
_FEWEST_ROWS_UNDER_UNITS = 2
_FEWEST_COLUMNS_WITH_INDEX = 3  # the index, a feature and the target
_SPARSE_SHARE = 0.1  # an unnamed column that is filled in fewer rows is no part of the table
_TITLE_ROWS_LIKE_DATA = 3  # so many skipped rows of several numbers are warned of


def find_layout(
    sample: Iterable[Record], header: bool | None, *, titles: bool, unit: str = "line"
) -> TableLayout:
    """`titles` allows rows above the table; without it the table starts at the first record."""
    records = [Record(line, [cell.strip() for cell in cells]) for line, cells, _ in sample]
    records = [record for record in records if any(record.cells)]
    if len(records) < 2:
        raise LabError("It has no rows of data. Check the file, and --skip-rows if you gave it.")
    late = records[min(len(records) // 2, _MOST_TITLE_ROWS) :]
    fields = Counter(len(cells) for _, cells, _ in late).most_common(1)[0][0]
    limits.check_cells(1, fields)
    body = [record.cells for record in late if len(record.cells) == fields]
    start = _table_start(records, body, header) if titles else 0
    leading = [cells for _, cells, _ in records[start : start + _ROWS_THAT_SET_THE_WIDTH]]
    if _have_another_width(leading, fields):
        fields, body = len(leading[0]), leading[1:]
    top, below = records[start], [cells for _, cells, _ in records[start + 1 :]]
    below = [cells for cells in below if len(cells) == fields] or body

    names = _as_header(top.cells, below)
    doubts = _doubts_about_titles(records[:start], unit)
    if header is None:
        header = is_header(Record(top.line, names), below, unit)
        if not header and (doubt := doubt_about_data(top, below, unit)):
            doubts.append(doubt)
    first_row = records[min(start + header, len(records) - 1)]
    units = {}
    if header and len(below) > _FEWEST_ROWS_UNDER_UNITS and _is_units_row(first_row.cells, body):
        units = {", ".join(first_row.cells): None}
        first_row, below = records[start + 2], below[1:]
    if not header:
        names = [""] * fields
        below = [top.cells, *below] if len(top.cells) == fields else below
    used = [at for at in range(fields) if any(row[at] for row in below) or any(names[at : at + 1])]
    if header or unit == "row":  # a stray cell beside the table is an error, not a new target
        while len(used) > 1 and not any(names[used[-1] :]) and _is_sparse(below, used[-1]):
            used.pop()
    margin, end = used[0], used[-1] + 1
    if len(names) < end or any(names[end:]):
        raise LabError(
            f"The header on {unit} {top.line} has {plural(len(top.cells), 'name')} and the rows "
            f"have {plural(end, 'field')}. Correct it, or give --skip-rows or --delimiter."
        )
    index = (
        header
        and end - margin >= _FEWEST_COLUMNS_WITH_INDEX
        and _is_saved_index(names, below, margin)
    )
    names = names[margin + index : end]
    return TableLayout(
        distinct_names(names) if header else [unnamed(place) for place in range(len(names))],
        top if header else None,
        first_row.line,
        margin,
        index,
        unit,
        skipped_above=start,
        skipped_within=units,
        doubts=doubts,
    )


def _is_units_row(cells: list[str], body: list[list[str]]) -> bool:
    """Words over most numbers, or else a row with no value and no label."""
    fields, numeric = len(body[0]), numeric_columns(body)
    if names_numbers(cells, numeric, fields):
        return True
    return (
        len(cells) == fields and bool(numeric) and not cells[-1] and not any(map(is_value, cells))
    )


def _have_another_width(leading: list[list[str]], fields: int) -> bool:
    widths = set(map(len, leading))
    return len(leading) == _ROWS_THAT_SET_THE_WIDTH and len(widths) == 1 and widths != {fields}


def _doubts_about_titles(skipped: list[Record], unit: str) -> list[str]:
    like_data = [each for each in skipped if sum(map(is_value, each.cells)) > 1]
    if len(like_data) < _TITLE_ROWS_LIKE_DATA:
        return []
    return [
        f"Skipped {plural(len(skipped), unit)} above the table as a title, though {unit} "
        f"{like_data[0].line} and others hold numbers. If they are data, give --skip-rows 0."
    ]


def _table_start(records: list[Record], body: list[list[str]], header: bool | None) -> int:
    """The first record that is data, or that is a header with no better one under it."""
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


def _is_sparse(rows: list[list[str]], place: int) -> bool:
    return sum(bool(row[place]) for row in rows) < _SPARSE_SHARE * len(rows)


def _is_saved_index(names: list[str], below: list[list[str]], margin: int) -> bool:
    cells = [row[margin] for row in below]
    return (
        names[margin] in ("", "Unnamed: 0")
        and all(map(str.isdecimal, cells))
        and len(set(cells)) == len(cells)
    )
