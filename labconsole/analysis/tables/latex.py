"""Tables and figures as LaTeX in plain ASCII, needing only booktabs and graphicx.

Nothing is scaled. A table is set at 8 points, and split if it would not fit an article's page.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from labconsole import text
from labconsole.analysis.tables.fitting import GAP, Piece, cell_lines, fit, width_of
from labconsole.analysis.tables.table import Best, ReportTable

# An article's text is 345 by 550 points. These are in ems and lines of 8-point type.
_LINE_WIDTH = 43
_PAGE_LINES = 50
_CAPTION_LETTERS = 55  # take the height of one line of a table
# A float cannot break across pages, so a larger block becomes several.
_MOST_ROWS = 40
_MOST_FIGURES = 8
_MOST_WAITING = 12  # floats; LaTeX stops if many more wait for a page
_LONGEST_CELL = 900
_LINE_FILL = 0.8  # of a column, when ragged text wraps in it

_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%#_{}"},
    "$": r"$\$$",  # the text font's own is a bitmap in a basic installation
    # After a row's \\ these would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "²": "$^2$",
    "µ": r"$\mu$",
    "°": r"$^\circ$",
    "…": r"\ldots{}",
    "–": r"\textendash{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True),
)


def to_latex(table: ReportTable) -> str:
    floats: list[str] = []
    for block in table.parts:
        title = f"{table.title}: {block.subtitle}" if block.subtitle else table.title
        caption = _joined(f"{title}.", table.note, table.energy_note, *block.remarks)
        lines = max(_PAGE_LINES - len(caption) // _CAPTION_LETTERS, 5)
        for piece in fit(block, _LINE_WIDTH, _MOST_FIGURES):
            for page in _pages(_on_one_line(piece), lines):
                label = table.name + f"-{len(floats) + 1}" * bool(floats)
                floats.append(_float(page, caption, label))
                caption = _joined(f"{title} (continued).", table.energy_note)
    for place in range(_MOST_WAITING, len(floats), _MOST_WAITING):
        floats[place] = "\\clearpage\n" + floats[place]
    return "\n".join(floats)


def figure_to_latex(name: str, title: str, caption: str) -> str:
    """A float for the PDF file of that name, beside it."""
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
    """A document that sets every table, from the files beside it."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        *(rf"\input{{{table.name}.tex}}\clearpage" for table in tables),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


@lru_cache(maxsize=4096)
def escape(words: str) -> str:
    composed = unicodedata.normalize("NFC", text.printable(words))
    escaped = "".join(map(_character, composed))
    # TeX would join -- into a dash and '' into a quotation mark.
    for sign in "--''":
        escaped = escaped.replace(sign * 2, f"{sign}{{}}{sign}")
    return escaped


@cache
def _character(character: str) -> str:
    if character in _SIGNS or character.isascii():
        return _SIGNS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    # pdflatex stops at a letter that its fonts lack.
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _on_one_line(piece: Piece) -> Piece:
    """Widens the columns so that intervals stand beside their figures, if there is room."""
    widths = [
        max([width, *(_width(row[column]) for row in piece.part.rows if numeric)])
        for column, (width, numeric) in enumerate(
            zip(piece.widths, piece.part.numeric, strict=True)
        )
    ]
    fits = sum(widths) + GAP * (len(widths) - 1) <= _LINE_WIDTH
    return replace(piece, widths=widths) if fits else piece


def _pages(piece: Piece, most_lines: int) -> Iterator[Piece]:
    part, page, lines = piece.part, list[Sequence[str]](), 0
    most_lines -= max(map(_height, part.header, piece.widths, [False] * len(part.header)))
    widths = _cell_widths(piece)
    for row in part.rows:
        height = max(map(_height, row, widths, part.numeric))
        if page and (lines + height > most_lines or len(page) == _MOST_ROWS):
            yield replace(piece, part=replace(part, rows=page))
            page, lines = [], 0
        page.append(row)
        lines += height
    yield replace(piece, part=replace(part, rows=page))


def _cell_widths(piece: Piece) -> list[float]:
    """0 for a column of figures in which any needs two lines, so that all of them get two."""
    return [
        0
        if numeric and any(_width(row[column]) > width + 1e-9 for row in piece.part.rows)
        else width
        for column, (width, numeric) in enumerate(
            zip(piece.widths, piece.part.numeric, strict=True)
        )
    ]


def _width(cell: str) -> float:
    return width_of(cell[:_LONGEST_CELL], isinstance(cell, Best))


def _height(cell: str, width: float, numeric: bool) -> int:
    if _width(cell) <= width + 1e-9:
        return 1
    return len(cell_lines(cell)) if numeric else math.ceil(_width(cell) / width / _LINE_FILL)


def _float(piece: Piece, caption: str, label: str) -> str:
    part, widths = piece.part, _cell_widths(piece)
    alignment = "".join("r" if numeric else "l" for numeric in part.numeric)
    lines = [
        r"\begin{table}[htbp]",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{tab:{label.replace('_', '-')}}}",
        r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        " & ".join(map(_header, part.header, piece.widths, part.numeric)) + r" \\",
        r"\midrule",
        *(" & ".join(map(_cell, row, widths, part.numeric)) + r" \\" for row in part.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _header(words: str, width: float, numeric: bool) -> str:
    if _width(words) <= width + 1e-9:
        return escape(words)
    return _paragraph(words, width, "b", "raggedleft" if numeric else "raggedright")


def _cell(cell: str, width: float, numeric: bool) -> str:
    bold = r"\textbf{{{}}}" if isinstance(cell, Best) else "{}"
    if _height(cell, width, numeric) == 1:
        return bold.format(escape(cell))
    if not numeric:
        return bold.format(_paragraph(cell, width, "t", "raggedright"))
    first, *others = map(escape, cell_lines(cell))
    stacked = r"\\".join([bold.format(first), *others])
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _paragraph(words: str, width: float, anchor: str, ragged: str) -> str:
    kept = words if len(words) <= _LONGEST_CELL else words[:_LONGEST_CELL] + "…"
    # A path or a class name may be wider than the column, with no space to break at.
    broken = "".join(
        escape(word) if width_of(word) <= width else r"\allowbreak{}".join(map(escape, word))
        for word in re.split(
            r"( |(?<=[^-]-)(?=[^-]))", unicodedata.normalize("NFC", text.printable(kept))
        )
    )
    return rf"\parbox[{anchor}]{{{8 * width:.0f}pt}}{{\{ragged}\strut {broken}\strut}}"
