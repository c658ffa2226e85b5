"""Judges by the rows below it whether a row holds the columns' names."""

from collections import Counter
from typing import NamedTuple

from labconsole.data.readers.spelling import is_missing_number, is_value
from labconsole.errors import LabError
from labconsole.text import quoted

_ROWS_TO_TYPE, _COLUMNS_TO_TYPE = 30, 40
_NUMERIC_SHARE = 0.8  # of a column's cells, for it to count as numbers
_RARE_SHARE = 0.1  # with fewer rows whose value is unique, a column's values count as recurring
_SURE_COUNT = 4  # so many cells that count up from 0 are no row of data
_LONGEST_COUNTER = 9


class Record(NamedTuple):
    line: int  # on which it starts, from 1
    cells: list[str]


def counts_up(cells: list[str]) -> bool:
    if not cells[0].isdecimal() or len(cells[0]) > _LONGEST_COUNTER:
        return False
    return all(cell == str(number) for number, cell in enumerate(cells, int(cells[0])))


def _typed_places(fields: int) -> list[int]:
    half = _COLUMNS_TO_TYPE // 2
    return sorted({*range(min(half, fields)), *range(max(0, fields - half), fields)})


def numeric_columns(rows: list[list[str]]) -> list[int]:
    """Returns those of the first and last few columns that hold numbers or dates."""
    numeric = []
    for place in _typed_places(len(rows[0])):
        cells = [row[place] for row in rows[:_ROWS_TO_TYPE] if not is_missing_number(row[place])]
        if cells and sum(map(is_value, cells)) >= _NUMERIC_SHARE * len(cells):
            numeric.append(place)
    return numeric


def words_over_numbers(cells: list[str], numeric: list[int]) -> int:
    tops = [cells[place] for place in numeric if place < len(cells)]
    return sum(not is_missing_number(cell) and not is_value(cell) for cell in tops)


def names_numbers(cells: list[str], numeric: list[int], fields: int) -> bool:
    return len(cells) == fields and 2 * words_over_numbers(cells, numeric) > len(numeric)


def is_new(cells: list[str], rows: list[list[str]]) -> bool:
    """Tells whether no cell is ever seen in its column."""
    return len(cells) == len(rows[0]) and not any(any(map(str.__eq__, cells, row)) for row in rows)


def _values_recur(column: Counter[str]) -> bool:
    return list(column.values()).count(1) < _RARE_SHARE * column.total()


def _is_unlike(cell: str, column: list[str]) -> bool:
    """Tells whether the column has no whole numbers, or few values and not this one."""
    counts = Counter(column)
    return not any(map(str.isdecimal, counts)) or (cell not in counts and _values_recur(counts))


def _numbers_the_columns(cells: list[str], below: list[list[str]]) -> bool:
    """pandas names columns 0, 1, 2 if they have no names. A target may follow, or an index lead."""
    places = [at for at in range(len(cells)) if cells[at]]
    counting = [cells[at] for at in places[:-1]]
    if not counting or counting[0] not in ("0", "1") or not counts_up(counting):
        return False
    if len(counting) >= _SURE_COUNT and counting[0] == "0":
        return True
    last = cells[places[-1]]
    if last.isdecimal() and not counts_up([*counting, last]) and last != "0":
        return False
    unlike = [_is_unlike(cells[at], [row[at] for row in below]) for at in places]
    if last.isdecimal():
        # A last 0 is the name of a Series that was joined on, but as likely a class.
        return all(unlike[:-1]) and len(counting) > 1 if last == "0" else any(unlike)
    return all(last != row[places[-1]] for row in below) and any(unlike[:-1])


def may_be_header(cells: list[str], below: list[list[str]]) -> bool:
    """Tells whether a first row that was taken for data might be names after all."""
    last = Counter(row[-1] for row in below)
    counting = counts_up(cells) and (cells[0] == "0" or len(cells) > 2)  # as years do
    return counting or (cells[-1] not in last and _values_recur(last))


def is_header(top: Record, below: list[list[str]], line_word: str) -> bool:
    """A header's cells are unlike those under them: words over numbers, or words seen only once."""
    cells, fields = top.cells, len(below[0])
    numeric = numeric_columns(below)
    words = words_over_numbers(cells, numeric)
    if 2 * words > len(numeric):
        return True
    if len(cells) != fields:
        return not any(map(is_value, cells))
    if _numbers_the_columns(cells, below):
        return True

    unseen = recurring = 0
    for place in _typed_places(fields):
        column = Counter(row[place] for row in below)
        if is_missing_number(cells[place]) or (place in numeric and is_value(cells[place])):
            continue
        if column[cells[place]]:
            recurring += 1
            words -= place in numeric
        elif place not in numeric and _values_recur(column):
            unseen += 1
    values = sum(is_value(cells[place]) for place in numeric)
    if not words and recurring > 2 * unseen:
        return False
    if not words and not unseen and values:
        return False
    if not values and unseen > recurring:
        return True
    if words + unseen > 1 and not recurring and len(set(cells)) == fields:
        return True  # some names are numbers, such as years
    raise LabError(
        f"{line_word} {top.line} ({quoted(', '.join(cells))}) could be names or data. "
        "Give --header or --no-header."
    )
