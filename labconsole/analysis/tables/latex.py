"""Tables as LaTeX in plain ASCII, needing only booktabs and graphicx."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from labconsole import text
from labconsole.analysis.tables.table import Best, ReportTable, TablePart

# A float cannot break across pages, so a larger block becomes several.
_MOST_LINES = 40
_MOST_COLUMNS = 8
_WRAP_AFTER = 48
_HEADER_WIDTH = 13
_LONGEST_CELL = 900
_LONG_WORD = re.compile(r"\S{24}(?=\S)")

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
    parts = [part for block in table.parts for part in _split(block)]
    return "\n".join(_float(table, part, number) for number, part in enumerate(parts, 1))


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


def _split(block: TablePart) -> Iterator[TablePart]:
    names = block.numeric.index(True) if True in block.numeric else len(block.header)
    figures = range(names, len(block.header))
    pieces = max(1, math.ceil(len(figures) / _MOST_COLUMNS))
    step = max(1, math.ceil(len(figures) / pieces))
    for piece in range(pieces):
        kept = [*range(names), *figures[piece * step : (piece + 1) * step]]
        header, numeric = [block.header[i] for i in kept], [block.numeric[i] for i in kept]
        for rows in _pages([[row[i] for i in kept] for row in block.rows]):
            yield TablePart(block.subtitle, header, numeric, rows, block.remarks)


def _pages(rows: list[list[str]]) -> Iterator[list[list[str]]]:
    page: list[list[str]] = []
    lines = 0
    for row in rows:
        height = 1 + min(max(map(len, row)), _LONGEST_CELL) // _WRAP_AFTER
        if page and lines + height > _MOST_LINES:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += height
    yield page


def _float(table: ReportTable, block: TablePart, number: int) -> str:
    title = f"{table.title}: {block.subtitle}" if block.subtitle else table.title
    caption = " ".join(filter(None, [f"{title}.", table.note, table.energy_note, *block.remarks]))
    label = table.name.replace("_", "-") + (f"-{number}" if number > 1 else "")
    alignment = "".join("r" if numeric else "l" for numeric in block.numeric)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_header, block.header, block.numeric)) + r" \\",
        r"\midrule",
        *map(_row, block.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _header(words: str, numeric: bool) -> str:
    """Over several lines if it is much wider than the figures under it."""
    lines = textwrap.wrap(words, _HEADER_WIDTH, break_long_words=False, break_on_hyphens=False)
    if not numeric or len(lines) < 2:
        return _cell(words)
    stacked = r"\\".join(map(escape, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(cell: str) -> str:
    if len(cell) <= _WRAP_AFTER:
        return rf"\textbf{{{escape(cell)}}}" if isinstance(cell, Best) else escape(cell)
    kept = cell if len(cell) <= _LONGEST_CELL else cell[:_LONGEST_CELL] + "…"
    # A path or a class name may be wider than the column, with no space to break at.
    pieces = _LONG_WORD.sub("\\g<0>\0", text.printable(kept)).split("\0")
    words = r"\allowbreak{}".join(map(escape, pieces))
    return rf"\parbox[t]{{24em}}{{\raggedright {words}\strut}}"
