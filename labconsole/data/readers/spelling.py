"""Reads numbers and missing values as people spell them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labconsole.data.arrow_values import from_texts, nulled, to_numpy
from labconsole.data.columns.dates import is_date
from labconsole.data.options import DECIMAL_MARKS

BLANK = frozenset({"", "?"})
# Missing wherever they stand, unless the column is named in --categorical.
MISSING_WORDS = BLANK | {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
# Missing among numbers, in any letter case. Among words, None or - may well be a value.
MISSING_NUMBERS = frozenset(word.lower() for word in MISSING_WORDS) | {
    *("none", "nil", "missing", "unknown", "n.a.", "n.a", "nd", "n.d.", "-", "--", "–", "—", "."),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv", "#wert!", "-nan"),
    *(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")),
}

_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = f"[{_SPACES}]*(?:[$€£¥₹%]|USD|EUR|GBP|CHF)[{_SPACES}]*"


def _number_pattern(mark: str, grouping: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{grouping}{_SPACES}'’][0-9]{{3}})+"
    lakhs = f"[1-9][0-9]?(?:[{grouping}][0-9]{{2}})+[{grouping}][0-9]{{3}}"
    whole = f"(?:[0-9]+|{grouped}|{lakhs})" if mark == "." else f"(?:[0-9]+|{grouped})"
    return f"^[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_COMPILED = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}
# Dashes for a minus, currency signs, and accountants' negatives: (5) and 5-.
_PLAINER = (("[−–]", "-"), (_CURRENCY, ""), (r"^\((.*)\)$", r"-\1"), ("^(.*[0-9])-$", r"-\1"))
_UNIT = r"[^\d\s.,+)@-][^\d@]{0,15}"
_MEASUREMENT = re.compile(rf"[+-]?\d+[.,]\d+\s*{_UNIT}")
SCALED = "K, M or B"  # the unit of a column such as 950, 66.71K, 1.2M
_SCALES = {"": 1, "K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9, "T": 1e12}
_DECORATED = re.compile(f"[−–(０-９]|-$|{_CURRENCY}")


@dataclass(frozen=True)
class Decimals:
    """Holds what is known of a file's decimal mark."""

    mark: str | None  # settles a column whose numbers could be read either way
    given: bool = False  # by --decimal, so that no other is tried
    trust_points: bool = True  # with no mark known, 1.234 is still less than 2


def find_decimals(rows: Iterable[list[str]], option: str | None, *, semicolons: bool) -> Decimals:
    if option is not None:
        given = DECIMAL_MARKS[option]
        return Decimals(given, given=True, trust_points=given == ".")
    cells = [c for c in dict.fromkeys(chain.from_iterable(rows)) if "." in c or "," in c]
    fits = {marks_that_fit(cell.strip()) for cell in cells[:: max(1, len(cells) // 3_000)]}
    certain = fits & {".", ","}
    mark = certain.pop() if len(certain) == 1 else None
    return Decimals(mark, trust_points=mark == "." or (mark is None and not semicolons))


def marks_that_fit(cell: str) -> str:
    """Returns the decimal marks with which the cell is a number: none, one or both."""
    if cell.isdecimal():
        return ".,"
    bare = cell
    if _DECORATED.search(cell):
        for plainer, replacement in _PLAINER:
            bare = re.sub(plainer, replacement, bare)
        bare = unicodedata.normalize("NFKC", bare)
    return "".join(mark for mark, pattern in _COMPILED.items() if pattern.match(bare))


def is_value(cell: str) -> bool:
    """Tells whether the cell is a number, with or without a unit, or a date."""
    return bool(marks_that_fit(cell) or _MEASUREMENT.fullmatch(cell)) or is_date(cell)


def is_missing_number(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBERS


def missing_numbers(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells), _missing_numbers())


@cache
def _missing_numbers() -> pa.Array:
    return from_texts(sorted(MISSING_NUMBERS))


def find_unit(cells: pa.Array) -> str:
    """Returns the unit that all the numbers end in, or SCALED, or nothing."""
    cells = cells.filter(pc.invert(missing_numbers(cells)))
    parts = pc.extract_regex(cells, rf"^[+−$€£-]*\d[\d.,]*[{_SPACES}]*(?P<unit>{_UNIT}|)$")
    units = set() if parts.null_count else set(parts.field("unit").unique().to_pylist())
    # Codes such as 12, 12B and 3M have neither thousands nor fractions.
    measured = units & {"K", "k"} or pc.any(pc.match_substring_regex(cells, "[.,]")).as_py()
    if measured and {""} < units | {""} <= set(_SCALES):
        return SCALED
    unit = units.pop() if len(units) == 1 else ""
    return "" if marks_that_fit(f"1{unit}") else unit


def read_numbers(cells: pa.Array, mark: str, unit: str = "") -> NDArray[np.float64]:
    """Returns each cell's value with this decimal mark and unit, or NaN."""
    if unit:
        values = np.full(len(cells), np.nan)
        for ending, scale in _SCALES.items() if unit == SCALED else [("", 1), (unit, 1)]:
            rows = pc.ends_with(cells, ending).to_numpy(zero_copy_only=False)
            bare = pc.utf8_slice_codeunits(cells.filter(rows), 0, -len(ending) or None)
            values[rows] = scale * read_numbers(pc.utf8_trim_whitespace(bare), mark)
        return values
    bare = cells
    for pattern, replacement in _PLAINER:
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    if pc.any(pc.match_substring_regex(bare, "[０-９]")).as_py():
        bare = pc.utf8_normalize(bare, "NFKC")
    bare = nulled(bare, pc.invert(pc.match_substring_regex(bare, _PATTERNS[mark])))
    bare = pc.replace_substring_regex(bare, f"[^0-9eE{mark}+-]", "")
    values = as_floats(pc.replace_substring(bare, ",", "."))
    percent = to_numpy(pc.ends_with(cells, "%"))
    return np.where(percent, values / 100, values)


def as_floats(cells: pa.Array) -> NDArray[np.float64]:
    """Raises ArrowInvalid unless each cell is null or a plain number."""
    return to_numpy(cells.cast(pa.float64()))
