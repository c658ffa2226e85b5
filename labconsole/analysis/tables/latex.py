"""Writes tables and figures as LaTeX in plain ASCII. LaTeX wraps the cells and breaks the pages."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from pylatexenc.latexencode import unicode_to_latex

from labconsole import text
from labconsole.analysis.tables.table import ReportTable, sentences
from labconsole.results.table import Cell, TextTable

# So many columns fit an article's line. The others go in further tables.
_MOST_COLUMNS, _MOST_COLUMNS_WITH_INTERVALS = 6, 5
# A float cannot break across pages, and only a few can wait for one.
_MOST_ROWS_IN_A_FLOAT, _MOST_FLOATS = 15, 8
# A row cannot break either, so each cell is cut at its share of a page's characters.
_PAGE_CHARACTERS = 3000
_LONG_WORD = re.compile(r"([^\s-]{12,})")
# A long word may break after a sign, and else after eight letters.
_PIECE = re.compile(r".{1,7}?[=:/_,]|.{1,8}")
_SPACING = r"\tabcolsep=3pt \belowcaptionskip=6pt \LTcapwidth=\linewidth"

# pdflatex can set these with its default fonts, and stops at any other character.
_SETTABLE = re.compile(r"(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -\u017fΑ-ω–—‘’“”†•…€−]")
# pylatexenc leaves these to a font that has other signs in their places, or only bitmaps.
_SIGNS = {
    "|": r"\textbar{}",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "×": r"$\times$",
    "★": r"$\star$",
    "☆": r"$\circ$",
    # After a row's \\ these would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
}
_FLOAT = r"""\begin{{table}}[htbp]
\caption{{{caption}}}
\label{{{label}}}
\begin{{tabular}}{{{columns}}}
\toprule
{head} \\
\midrule
{rows} \\
\bottomrule
\end{{tabular}}
\end{{table}}
"""
_LONGTABLE = r"""\begin{{longtable}}{{{columns}}}
\caption{{{caption}}}\label{{{label}}} \\
\toprule
{head} \\
\midrule
\endfirsthead
\toprule
{head} \\
\midrule
\endhead
\bottomrule
\endfoot
{rows} \\
\end{{longtable}}
"""


def to_latex(table: ReportTable) -> str:
    pieces = []
    for part in table.parts:
        title = f"{table.title}: {part.subtitle}" if part.subtitle else table.title
        caption = sentences(f"{title}.", table.note, table.energy_note, *part.remarks)
        for columns in _column_groups(part):
            pieces.append((part.select(columns), escape(caption)))
            caption = sentences(f"{title} (continued).", table.energy_note)
    floats = len(pieces) <= _MOST_FLOATS and all(
        len(part.rows) <= _MOST_ROWS_IN_A_FLOAT and any(part.numeric) for part in table.parts
    )
    label = f"tab:{table.name.replace('_', '-')}"
    blocks = [
        _environment(piece, caption, f"{label}-{number}" if number > 1 else label, floats)
        for number, (piece, caption) in enumerate(pieces, start=1)
    ]
    return "\n".join([rf"\begingroup {_SPACING}", *blocks, "\\endgroup\n"])


def figure_to_latex(name: str, title: str, caption: str) -> str:
    """Returns a float that includes the PDF file of that name."""
    size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
    lines = [
        r"\begin{figure}[htbp]",
        r"\centering",
        rf"\includegraphics[{size}]{{{name}.pdf}}",
        rf"\caption{{{escape(f'{title}. {caption}')}}}",
        rf"\label{{fig:{name.replace('_', '-')}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def to_document(tables: Sequence[ReportTable]) -> str:
    """Returns a document that sets every table, from the files beside it."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage{array,booktabs,longtable}",
        r"\begin{document}",
        *(rf"\input{{{table.name}.tex}}\clearpage" for table in tables),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def escape(words: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text.printable(words))))
    # TeX would join -- into a dash and '' into a quotation mark.
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)


@cache
def _character(character: str) -> str:
    encoded = _SIGNS.get(character) or unicode_to_latex(character, unknown_char_warning=False)
    settable = character in _SIGNS or (_SETTABLE.match(character) and encoded.isascii())
    return encoded if settable else rf"{{[}}U+{ord(character):04X}{{]}}\allowbreak{{}}"


def _column_groups(part: TextTable) -> list[list[int]]:
    """Every group repeats the one or two columns that name the rows."""
    count = len(part.headings)
    intervals = any(cell.interval for row in part.rows for cell in row)
    most = _MOST_COLUMNS_WITH_INTERVALS if intervals else _MOST_COLUMNS
    if count <= most:
        return [list(range(count))]
    names = [0] if part.numeric[1] else [0, 1]
    others = range(len(names), count)
    groups = np.array_split(others, math.ceil(len(others) / (most - len(names))))
    return [[*names, *group] for group in groups]


def _environment(part: TextTable, caption: str, label: str, as_float: bool) -> str:
    width = rf"\dimexpr\linewidth/{len(part.headings)}-2\tabcolsep-0.1pt"
    columns = "".join(
        rf">{{\footnotesize\ragged{'left' if numeric else 'right'}\arraybackslash}}p{{{width}}}"
        for numeric in part.numeric
    )
    longest = _PAGE_CHARACTERS // len(part.headings)
    head = [_cell(Cell(heading), longest) for heading in part.headings]
    rows = [[_cell(cell, longest) for cell in row] for row in part.rows]
    body = " \\\\\n".join(map(" & ".join, rows))
    return (_FLOAT if as_float else _LONGTABLE).format(
        columns=columns, caption=caption, label=label, head=" & ".join(head), rows=body
    )


@lru_cache(maxsize=4096)
def _cell(cell: Cell, longest: int) -> str:
    words = cell.flagged
    if len(words) > longest:
        words = words[:longest] + "…"
    # A path or a class name can be wider than its column, with no space to break at.
    latex = "".join(
        r"\penalty50{}".join(map(escape, _PIECE.findall(chunk) if index % 2 else [chunk]))
        for index, chunk in enumerate(_LONG_WORD.split(unicodedata.normalize("NFC", words)))
    )
    if cell.bold:
        latex = rf"\textbf{{{latex}}}"
    return "".join([latex, *(rf"\par{{\scriptsize {escape(line)}}}" for line in cell.details)])
