"""Splits a table that is too wide for paper into pieces that each repeat the rows' names.

Widths are in ems, and are a little more than Computer Modern's at 8 points.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from labconsole.analysis.tables.table import Best, TablePart

GAP = 1.0  # between two columns
_NARROWEST_PROSE, _WIDEST_PROSE = 10.0, 26.0
_BOLD = 1.16
_WIDTHS = {
    **dict.fromkeys("il.,:;'|![]", 0.31),
    **dict.fromkeys(" fj-", 0.36),
    **dict.fromkeys("rst()", 0.43),
    **dict.fromkeys("0123456789/aceogz_", 0.535),
    **dict.fromkeys("bdhknpquvxy", 0.6),
    **dict.fromkeys("MW…", 1.1),
}
_OTHER_WIDTH = 0.89
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_INTERVAL = re.compile(r"(.+?) (\(.+ to .+\))(.*)")
_MARK = re.compile(r"(.+) (\[.+\])")


@dataclass(frozen=True)
class Piece:
    part: TablePart
    widths: Sequence[float]  # what is wider than its column must wrap


def cell_lines(cell: str) -> Sequence[str]:
    """A figure, its interval and its mark. On lines of their own they keep a column narrow."""
    marks = []
    if marked := _MARK.fullmatch(cell):
        cell, marks = marked[1], [marked[2]]
    found = _INTERVAL.fullmatch(cell)
    return [found[1] + found[3], found[2], *marks] if found else [cell, *marks]


def width_of(words: str, bold: bool = False) -> float:
    # All digits are as wide, so a table's many figures come down to a few shapes.
    return _width_of(words.encode(errors="replace").translate(_ZEROS)) * (_BOLD if bold else 1)


@lru_cache(maxsize=4096)
def _width_of(shape: bytes) -> float:
    # LaTeX writes a letter that it lacks as its code.
    known = (c if c < "\u0100" or c in "−…" else "[U+DDDD]" for c in shape.decode())
    return sum(_WIDTHS.get(letter, _OTHER_WIDTH) for letter in "".join(known))


def fit(part: TablePart, room: float, most_figures: int = 100) -> list[Piece]:
    """Text wraps before a table is split. No piece has more than `most_figures` columns of them."""
    columns = range(len(part.header))
    least, wanted = zip(*(_widths(part, column) for column in columns), strict=True)
    names = list(columns[: _naming_columns(part)])
    rest = list(columns[len(names) :])
    # The names leave room for the widest of the other columns.
    spare = room - max((least[c] for c in rest), default=0) - GAP * len(names)
    squeeze = min(1.0, max(spare, room / 4) / sum(least[c] for c in names))
    least = tuple(width * (squeeze if c in names else 1) for c, width in enumerate(least))

    def taken(group: Sequence[int]) -> float:
        return sum(least[c] + GAP for c in (*names, *group)) - GAP

    def grouped(most: int) -> list[list[int]]:
        groups: list[list[int]] = [[]]
        for column in rest:
            if groups[-1] and (len(groups[-1]) == most or taken([*groups[-1], column]) > room):
                groups.append([])
            groups[-1].append(column)
        return groups

    fullest = grouped(most_figures + sum(not part.numeric[c] for c in rest))
    even = grouped(math.ceil(len(rest) / len(fullest)))
    pieces = []
    for group in even if len(even) == len(fullest) else fullest:
        kept = [*names, *group]
        lacking = sum(wanted[c] - least[c] for c in kept)
        share = min(1.0, max(0.0, room - taken(group)) / lacking) if lacking else 0.0
        widths = [least[c] + share * (wanted[c] - least[c]) for c in kept]
        pieces.append(Piece(_only(part, kept), widths))
    return pieces


def _widths(part: TablePart, column: int) -> tuple[float, float]:
    """The least that a column can do with, and what it would take."""
    cells, header = (
        {(row[column], isinstance(row[column], Best)) for row in part.rows},
        part.header[column],
    )
    if part.numeric[column]:
        lines = (
            (line, bold and not i) for c, bold in cells for i, line in enumerate(cell_lines(c))
        )
        own = max((width_of(*line) for line in lines), default=0.0)
    else:
        own = max((width_of(*cell) for cell in cells), default=0.0)
    longest_word = max(map(width_of, re.split(r"(?<=[ -])", header)))
    least = max(
        min(longest_word, _NARROWEST_PROSE),
        1.0,
        own if part.numeric[column] else min(own, _NARROWEST_PROSE),
    )
    return least, max(least, min(own, _WIDEST_PROSE), min(width_of(header), _NARROWEST_PROSE))


def _naming_columns(part: TablePart) -> int:
    """The first few columns of text, as many as it takes to tell the rows apart."""
    count = 1
    while (
        count < len(part.header)
        and not part.numeric[count]
        and len({tuple(row[:count]) for row in part.rows}) < len(part.rows)
    ):
        count += 1
    return count


def _only(part: TablePart, kept: Sequence[int]) -> TablePart:
    if len(kept) == len(part.header):
        return part
    return replace(
        part,
        header=[part.header[c] for c in kept],
        numeric=[part.numeric[c] for c in kept],
        rows=[[row[c] for c in kept] for row in part.rows],
    )
