"""Writes tables as CSV, Markdown and HTML, in which no name can become a formula or markup."""

import re
from functools import lru_cache
from html import escape

import pandas as pd
from pandas.api.types import is_numeric_dtype

from labconsole import text
from labconsole.analysis.tables.table import ReportTable, sentences
from labconsole.results.table import Cell, TextTable

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]|$~#]")
_WORD = re.compile(r"[^ ]+")
_LONGEST_WORD = 16  # So many letters fit a phone's first column.
# On paper, the style sheet wraps each row of a table that has more columns of numbers than this.
_MOST_PRINTED_COLUMNS = 10


def to_csv(table: ReportTable) -> str:
    return frame_to_csv(table.frame)


def frame_to_csv(frame: pd.DataFrame) -> str:
    """Writes unrounded figures. An unknown figure is an empty cell."""
    guarded = frame.set_axis(text.spreadsheet_row(frame.columns), axis=1)
    for name, column in guarded.items():
        if not is_numeric_dtype(column):
            values = column.dropna().unique().tolist()
            if (safe := text.spreadsheet_row(values)) != values:
                guarded = guarded.assign(**{name: column.map(dict(zip(values, safe, strict=True)))})
    # With this line ending, a lone carriage return in a name is quoted too.
    return guarded.to_csv(index=False, lineterminator="\r\n")


def to_html(part: TextTable) -> str:
    cells = [list(map(_html_cell, row, part.numeric)) for row in part.rows]
    headings = [
        _WORD.sub(_whole_word, heading) if numeric else _html_cell(Cell(heading), numeric)
        for heading, numeric in zip(part.headings, part.numeric, strict=True)
    ]
    table = pd.DataFrame(cells, columns=headings, dtype=object).to_html(
        index=False,
        escape=False,
        border=0,
        classes="many-columns" if sum(part.numeric) > _MOST_PRINTED_COLUMNS else None,
    )
    return f'<div class="scroll" tabindex="0">{table}</div>'


def _html_cell(cell: Cell, numeric: bool) -> str:
    html = escape(cell.flagged) if numeric else _WORD.sub(_whole_word, cell.flagged)
    html = f"<b>{html}</b>" if cell.bold else html
    for detail in cell.details:
        html += f" <small>{escape(detail)}</small>"
    return html if numeric else f'<div class="text">{html}</div>'


def _whole_word(match: re.Match[str]) -> str:
    """A line breaks between a name's words, then after an =, and last within a long word."""
    word = match[0]
    html = escape(word).replace("=", "=<wbr/>")
    if max(map(len, word.split("="))) > _LONGEST_WORD:
        return f'<span class="long">{html}</span>'
    return f'<span class="word">{html}</span>' if "-" in word or "=" in word else html


def to_markdown(table: ReportTable) -> str:
    blocks = [f"## {_markdown(table.title)}", _markdown(sentences(table.note, table.energy_note))]
    for part in table.parts:
        if part.subtitle:
            blocks.append(f"### {_markdown(part.subtitle)}")
        rows = [
            map(_markdown, part.headings),
            ["---:" if numeric else ":---" for numeric in part.numeric],
            *(map(_markdown_cell, row) for row in part.rows),
        ]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks += map(_markdown, part.remarks)
    return "\n\n".join(blocks) + "\n"


@lru_cache(maxsize=4096)
def _markdown_cell(cell: Cell) -> str:
    return f"**{_markdown(str(cell))}**" if cell.bold else _markdown(str(cell))


def _markdown(words: str) -> str:
    return escape(_MARKDOWN_SIGNS.sub(r"\\\g<0>", text.printable(words)), quote=False)
