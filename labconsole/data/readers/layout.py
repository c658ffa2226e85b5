"""Where the table is among the rows of a text file or a sheet, and whether it has a header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from labconsole.data import limits
from labconsole.data.dates import is_date
from labconsole.data.readers.cells import Batch
from labconsole.data.readers.spelling import is_missing_number, marks_that_fit
from labconsole.data.table import distinct_names, listed, quoted, unnamed
from labconsole.errors import LabError
from labconsole.text import plural

_MOST_TITLE_ROWS = 50
_ROWS_TO_TYPE, _COLUMNS_TO_TYPE = 30, 40
_TOTALS = ("total", "totals", "total:", "grand total", "sum", "summe", "gesamt")


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]
    lines: int = 1  # more if a quoted cell holds line breaks


@dataclass
class Layout:
    names: list[str]
    header: Record | None
    first_line: int  # of the data
    margin: int  # empty columns on the left
    index: bool  # the first column is a data frame's row names, saved with it
    unit: str  # what `Record.line` counts: "line" or "row"
    skipped_above: int
    skipped_within: dict[str, None] = field(default_factory=dict)  # first cells, in order

    @property
    def start(self) -> int:
        return self.margin + self.index

    @property
    def end(self) -> int:
        return self.start + len(self.names)

    def notes(self) -> list[str]:
        header = f"header on {self.unit} {self.header.line}" if self.header else "no header"
        above = f", {plural(self.skipped_above, self.unit)} above it skipped"
        return [header + (above if self.skipped_above else "")]

    def warnings(self) -> list[str]:
        found = []
        if self.index:
            found.append("Left out the unnamed first column: it is a saved row index.")
        if self.skipped_within:
            found.append(
                "Skipped units, notes, totals or repeated headers among the rows: "
                f"{listed(list(self.skipped_within), 3)}."
            )
        return found

    def rows(self, records: Iterable[Record]) -> Iterator[list[str]]:
        """The table's cells of each record. One that does not fit is an error, never lost."""
        margin, start, end = self.margin, self.start, self.end
        for line, cells, _ in records:
            if len(cells) >= end and not "".join(cells[:margin] + cells[end:]).strip():
                yield cells[start:end]
                continue
            filled = [cell.strip() for cell in cells if cell.strip()]
            if filled and not (filled[0].startswith("#") or _is_note(filled, end - start)):
                raise LabError(
                    f"{self.unit.capitalize()} {line:,} has {plural(len(cells), 'field')} where "
                    f"the table has {end:,}. Correct it, or quote cells that hold the delimiter. "
                    "If the table starts elsewhere, give --skip-rows or --delimiter."
                )
            if filled:
                self.skipped_within[filled[0]] = None

    def without_furniture(self, batch: Batch) -> Batch:
        """Takes out blank rows, repeated headers, lone notes and a closing total."""
        first = pc.utf8_trim_whitespace(batch[0])
        last = pc.utf8_trim_whitespace(batch[-1])
        suspect = pc.equal(last, "")
        if self.header:
            suspect = pc.or_(suspect, pc.equal(first, self.names[0]))
        suspects = np.flatnonzero(suspect.to_numpy(zero_copy_only=False))
        keep = np.ones(len(first), dtype=bool)
        if len(suspects):
            columns = (column.take(suspects).to_pylist() for column in batch)
            for row, cells in zip(suspects, zip(*columns, strict=True), strict=True):
                filled = [cell.strip() for cell in cells if cell.strip()]
                lone = bool(cells[0].strip()) and _is_note(filled, len(cells))
                keep[row] = bool(filled) and not lone and distinct_names(cells) != self.names
                if filled and not keep[row]:
                    self.skipped_within[filled[0]] = None
        if keep.any():
            row = np.flatnonzero(keep)[-1]
            word = first[row].as_py()
            if word.casefold() in _TOTALS and pc.sum(pc.equal(first, word)).as_py() == 1:
                keep[row] = False
                self.skipped_within[word] = None
        return batch if keep.all() else [column.filter(keep) for column in batch]


def _is_note(filled: Sequence[str], width: int) -> bool:
    return width > 2 and len(filled) == 1 and not _is_value(filled[0])


def find_layout(
    sample: Iterable[Record], header: bool | None, *, titles: bool, unit: str = "line"
) -> Layout:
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
    top, below = records[start], [cells for _, cells, _ in records[start + 1 :]]
    below = [cells for cells in below if len(cells) == fields] or body

    names = _as_header(top.cells, below)
    if header is None:
        header = _is_header(Record(top.line, names), below, unit)
    first_row = records[min(start + header, len(records) - 1)]
    units = {}
    if (
        header
        and len(below) > 2
        and _names_numbers(first_row.cells, _numeric_columns(body), fields)
    ):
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
    index = header and end - margin > 2 and _is_saved_index(names, below, margin)
    names = names[margin + index : end]
    return Layout(
        distinct_names(names) if header else [unnamed(place) for place in range(len(names))],
        top if header else None,
        first_row.line,
        margin,
        index,
        unit,
        skipped_above=start,
        skipped_within=units,
    )


def _table_start(records: list[Record], body: list[list[str]], header: bool | None) -> int:
    """The first record that is data, or that is a header with no better one under it."""
    fields = len(body[0])
    width = sum(any(row[at] for row in body) for at in range(fields))
    numeric = _numeric_columns(body)
    for place in range(min(len(records) - 2, _MOST_TITLE_ROWS)):
        this, following, third = records[place : place + 3]
        cells, filled = this.cells, sum(map(bool, this.cells))
        names = _as_header(following.cells, body)
        header_follows = _names_numbers(names, numeric, fields) if numeric else _is_new(names, body)
        if len(cells) == fields and any(_is_value(cells[at]) for at in numeric):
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
        if _counts_up([row[0] for row in below]):
            return ["", *cells]
    return cells


def _counts_up(cells: list[str]) -> bool:
    if not cells[0].isdecimal() or len(cells[0]) > 9:
        return False
    return all(cell == str(number) for number, cell in enumerate(cells, int(cells[0])))


def _is_sparse(rows: list[list[str]], place: int) -> bool:
    return sum(bool(row[place]) for row in rows) < len(rows) / 10


def _is_saved_index(names: list[str], below: list[list[str]], margin: int) -> bool:
    cells = [row[margin] for row in below]
    return (
        names[margin] in ("", "Unnamed: 0")
        and all(map(str.isdecimal, cells))
        and len(set(cells)) == len(cells)
    )


def _is_value(cell: str) -> bool:
    return bool(marks_that_fit(cell)) or is_date(cell)


def _typed_places(fields: int) -> list[int]:
    half = _COLUMNS_TO_TYPE // 2
    return sorted({*range(min(half, fields)), *range(max(0, fields - half), fields)})


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """Of the first and last few columns, those that hold numbers or dates."""
    numeric = []
    for place in _typed_places(len(rows[0])):
        cells = [row[place] for row in rows[:_ROWS_TO_TYPE] if not is_missing_number(row[place])]
        if cells and sum(map(_is_value, cells)) >= 0.8 * len(cells):
            numeric.append(place)
    return numeric


def _words_over_numbers(cells: list[str], numeric: list[int]) -> int:
    tops = [cells[place] for place in numeric if place < len(cells)]
    return sum(not is_missing_number(cell) and not _is_value(cell) for cell in tops)


def _names_numbers(cells: list[str], numeric: list[int], fields: int) -> bool:
    return len(cells) == fields and 2 * _words_over_numbers(cells, numeric) > len(numeric)


def _is_new(cells: list[str], rows: list[list[str]]) -> bool:
    """Whether no cell is ever seen in its column."""
    return len(cells) == len(rows[0]) and not any(any(map(str.__eq__, cells, row)) for row in rows)


def _is_header(top: Record, below: list[list[str]], unit: str) -> bool:
    """A header's cells are unlike those under them: words over numbers, or words seen only once."""
    cells, fields = top.cells, len(below[0])
    numeric = _numeric_columns(below)
    words = _words_over_numbers(cells, numeric)
    if 2 * words > len(numeric):
        return True
    if len(cells) != fields:
        return not any(map(_is_value, cells))
    counting = [cell for cell in cells[:-1] if cell]
    if len(counting) > 3 and counting[0] == "0" and _counts_up(counting):
        return True  # pandas' names for columns that have none

    unseen = recurring = 0
    for place in _typed_places(fields):
        column = Counter(row[place] for row in below)
        if is_missing_number(cells[place]) or (place in numeric and _is_value(cells[place])):
            continue
        if column[cells[place]]:
            recurring += 1
            words -= place in numeric
        elif place not in numeric and list(column.values()).count(1) < len(below) / 10:
            unseen += 1
    values = sum(_is_value(cells[place]) for place in numeric)
    if not words and recurring > 2 * unseen:
        return False
    if not words and not unseen and values:
        return False
    if not values and unseen > recurring:
        return True
    if words + unseen > 1 and not recurring and len(set(cells)) == fields:
        return True  # some names are numbers, such as years
    raise LabError(
        f"{unit.capitalize()} {top.line} ({quoted(', '.join(cells))}) could be names or data. "
        "Give --header or --no-header."
    )
