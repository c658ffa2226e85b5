"""Tables as HTML. This is code and not a template, which is slow on a large report's cells."""

from collections.abc import Sequence
from html import escape

from labconsole import text
from labconsole.analysis.tables.fitting import cell_lines, fit
from labconsole.analysis.tables.table import Best, TablePart

# The width of A4 less margins, in the ems of `fitting`. It allows for a font as wide as Verdana.
_PAPER = 55
_WRAP_AFTER = 48


def to_html(part: TablePart) -> str:
    """One table that scrolls, and for paper its pieces if it is too wide."""
    pieces = fit(part, _PAPER)
    if len(pieces) == 1:
        return f'<div class="scroll" tabindex="0">{_table(part)}</div>'
    printed = "".join(_table(piece.part) for piece in pieces)
    return (
        f'<div class="scroll on-screen" tabindex="0">{_table(part)}</div>'
        f'<div class="on-paper">{printed}</div>'
    )


def _table(part: TablePart) -> str:
    header = "".join(
        f'<th scope="col"{_class(words, numeric)}>{escape(text.printable(words))}</th>'
        for words, numeric in zip(part.header, part.numeric, strict=True)
    )
    rows = "\n".join(_row(row, part.numeric) for row in part.rows)
    return f"<table><thead><tr>{header}</tr></thead><tbody>\n{rows}\n</tbody></table>"


def _row(cells: Sequence[str], numeric: Sequence[bool]) -> str:
    return f"<tr>{''.join(map(_cell, cells, numeric))}</tr>"


def _cell(cell: str, numeric: bool) -> str:
    first, *others = map(escape, cell_lines(cell) if numeric else [cell])
    if isinstance(cell, Best):
        first = f"<b>{first}</b>"
    small = "".join(f" <small>{line}</small>" for line in others)
    return f"<td{_class(cell, numeric)}>{first}{small}</td>"


def _class(cell: str, numeric: bool) -> str:
    return "" if numeric else ' class="t long"' if len(cell) > _WRAP_AFTER else ' class="t"'
