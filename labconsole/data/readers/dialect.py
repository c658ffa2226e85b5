"""What divides a text file's lines into cells, and the dividing."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from labconsole.data.readers.layout import Record
from labconsole.data.readers.spelling import marks_that_fit
from labconsole.errors import LabError

SPACES = " "
WIDE_GAPS = "  "  # two or more spaces, between cells that may hold single ones
# Of two that fit equally well, the earlier is taken.
DELIMITERS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    SPACES: "spaces",
    WIDE_GAPS: "runs of spaces",
    ",": "commas",
}
_QUOTES = "\"'"
_WORD = {q: re.compile(rf"{q}((?:[^{q}]|{q}{q})*+){q}(?!\S)|(\S+)") for q in _QUOTES}
_QUOTED_CELL = {
    q: re.compile(rf"(?<![^\s,;|]){q}((?:[^{q}]|{q}{q})*+){q}(?![^\s,;|])") for q in _QUOTES
}
_OPENING_APOSTROPHE = re.compile(r"(?:^|[\t,;|]) *'")
_CLOSED_SHARE = 0.9  # of the cells that open with an apostrophe, for it to be the file's quote
_REGULAR_SHARE = 0.8  # of the rows, which have one width
_ANY_DELIMITER = re.compile(r"[\t;|,]")
_SNIFFED_ROWS, _SNIFFED_CELLS = 10, 50


class _Fit(NamedTuple):
    regular: bool  # most rows have one width
    unanimous: bool  # all have, the header too
    clean: float  # the share of the text in cells that hold no other delimiter
    alike: int  # how many have


class Dialect(NamedTuple):
    delimiter: str
    quote: str = '"'

    def notes(self) -> list[str]:
        between = f"{DELIMITERS.get(self.delimiter, repr(self.delimiter))} between cells"
        return [between] if self.quote == '"' else [between, "single quotes"]


def find_quote(lines: list[str]) -> str:
    """An apostrophe only if it closes what it opens, unlike in '90s or Excel's '007."""
    closed = sum(len(_QUOTED_CELL["'"].findall(line)) for line in lines)
    opened = sum(len(_OPENING_APOSTROPHE.findall(line)) for line in lines)
    outside = sum(len(_QUOTED_CELL['"'].findall(_QUOTED_CELL["'"].sub("", line))) for line in lines)
    return "'" if opened and not outside and closed >= _CLOSED_SHARE * opened else '"'


def find_delimiter(lines: list[str], quote: str) -> str:
    masked = _QUOTED_CELL[quote].sub("a", "".join(lines)).replace('"', "")
    title, _, rest = masked.partition("\n\n")
    if title.count("\n") < rest.count("\n") / 2 and "\n\n" not in rest.rstrip():
        masked = rest
    lines = [line for line in masked.split("\n") if line.strip()]
    fits = {each: fit for each in DELIMITERS if (fit := _fit(lines, each))}
    if not fits:
        if len(lines) < 2:
            return ","
        raise LabError(
            "No commas, semicolons, tabs, bars or spaces divide its lines into columns. "
            "Give --delimiter, or --skip-rows if the table starts far down."
        )
    regular = {each for each, fit in fits.items() if fit.regular}
    if SPACES in fits and fits[SPACES].unanimous:
        regular.discard("\t")  # tabs may be doubled to align the columns
    if regular - {SPACES, WIDE_GAPS, ","} or ("," in regular and _commas_divide(lines)):
        fits.pop(SPACES, None)
        fits.pop(WIDE_GAPS, None)
    return max(fits, key=fits.__getitem__)


def _commas_divide(lines: list[str]) -> bool:
    """Whether any comma near the end is not a number's own."""
    words = (word for line in lines[-_SNIFFED_ROWS:] for word in line.split())
    return any("," in word and not marks_that_fit(word) for word in words)


def _fit(lines: list[str], delimiter: str) -> _Fit | None:
    if not any(delimiter in line or (delimiter == SPACES and "\t" in line) for line in lines):
        return None
    rows = list(_split(lines, Dialect(delimiter)))
    body = rows[len(rows) // 3 :]
    width, count = Counter(map(len, body)).most_common(1)[0]
    if width < 2:
        return None
    cells = [cell.strip() for row in body[-_SNIFFED_ROWS:] for cell in row[:_SNIFFED_CELLS]]
    mixed = [cell for cell in cells if _ANY_DELIMITER.search(cell) and not marks_that_fit(cell)]
    clean = 1 - sum(map(len, mixed)) / max(1, sum(map(len, cells)))
    alike = sum(len(row) == width for row in rows)
    return _Fit(count >= _REGULAR_SHARE * len(body), alike == len(rows), clean, alike)


def _split(lines: Iterable[str], dialect: Dialect, *, strict: bool = False) -> Iterator[list[str]]:
    delimiter, quote = dialect
    if delimiter == WIDE_GAPS:
        return (re.split(r"\s{2,}|\t", line.strip()) for line in lines)
    if delimiter == SPACES:
        return (
            [word or inner.replace(2 * quote, quote) for inner, word in _WORD[quote].findall(line)]
            if quote in line
            else line.split()
            for line in lines
        )
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict
    )


def split_records(lines: Iterable[str], dialect: Dialect, before: int) -> Iterator[Record]:
    """Splits lines, which start after line `before`, taking no more of them than it has used."""
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    unclosed = "has a quote that is never closed. Close it, or double it if it is part of the cell."
    try:
        for cells in _split(taking(), dialect):
            if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
                # Leniency would let one stray quote swallow the rows after it.
                list(_split(taken, dialect, strict=True))
            record = Record(before + 1, cells, len(taken))
            before += len(taken)
            taken.clear()
            yield record
    except csv.Error:
        raise LabError(f"Line {before + 1:,} {unclosed}") from None
