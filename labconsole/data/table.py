"""What every reader gives: named columns of numbers or of categories."""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from labconsole.notices.base import Notice
from labconsole.tasks import Indices

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_TYPED_MARKS = str.maketrans("‘’“”‐–—", "''\"\"---")


class Role(Enum):
    """What a column is wanted for, which decides how its cells are read."""

    FEATURE = auto()
    CATEGORY = auto()  # named in --categorical
    LABEL = auto()  # the target, which may be classes
    NUMBER = auto()  # the target of a regression
    SEGMENT = auto()
    TIME = auto()


@dataclass(frozen=True, eq=False)
class Numbers:
    values: NDArray[np.float64]  # NaN where missing
    decimal: str = "."  # the mark that they were written with
    unit: str = ""  # the text after each number, such as cm

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[np.integer]) -> "Numbers":
        return Numbers(self.values[rows], self.decimal, self.unit)


@dataclass(frozen=True, eq=False)
class Categories:
    codes: NDArray[np.int32]  # places in `levels`; -1 where missing
    levels: Sequence[str]  # all in use, in the order of `sort_levels`

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Indices | slice) -> "Categories":
        codes, present = self.codes[rows], np.zeros(len(self.levels) + 1, bool)
        present[codes] = True  # The last place is that of a gap.
        if present[:-1].all():
            return Categories(codes, self.levels)
        used, recode = np.flatnonzero(present[:-1]), np.empty(len(present), np.int32)
        recode[used], recode[-1] = np.arange(len(used)), -1
        levels = [self.levels[code] for code in used.tolist()]
        # If only numbers are left, they are sorted in another way.
        return (categories if level_numbers(levels) else Categories)(recode[codes], levels)


Column = Numbers | Categories


@dataclass
class Table(ABC):
    """An opened source: the names of its columns, and what it declares about them."""

    names: list[str]
    target: str | None = None  # if the source names one
    task: str | None = None  # if it says what is to be done with that target
    title: str | None = None  # if it names itself
    ignored: frozenset[str] = frozenset()  # columns that it marks as no features
    categorical: frozenset[str] = frozenset()  # columns that it marks so, whatever they hold
    sparse: bool = False  # it lists no column that is all zeros
    labels: tuple[str, ...] = ()  # columns that it declares as labels, of which one is the target
    row_index: Column | None = None  # a data frame's, if it was saved; `read` fills it in
    notes: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)

    @abstractmethod
    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        """Reads the chosen columns, which are given by their place in `names`."""


def numbers(values: NDArray[np.generic], decimal: str = ".", unit: str = "") -> Numbers:
    """Numbers in which anything infinite, or too large for float32, is missing."""
    floats = np.asarray(values, dtype=np.float64)
    too_large = (floats > LARGEST_FLOAT32) | (floats < -LARGEST_FLOAT32)
    floats = np.where(too_large, np.nan, floats) if too_large.any() else floats
    return Numbers(floats, decimal, unit)


def categories(codes: NDArray[np.integer], levels: Sequence[str | None]) -> Categories:
    """The one form that all formats share: equal levels merged, unused ones gone, sorted."""
    levels = [level and unicodedata.normalize("NFC", level) for level in levels]
    used = np.flatnonzero(np.bincount(codes + 1, minlength=len(levels) + 1)[1:]).tolist()
    kept = sort_levels({level for place in used if (level := levels[place]) is not None})
    new_code: dict[str | None, int] = {level: code for code, level in enumerate(kept)}
    recode = np.array([*(new_code.get(level, -1) for level in levels), -1], dtype=np.int32)
    return Categories(recode[codes], kept)


def as_categories(column: Column) -> Categories:
    if isinstance(column, Categories):
        return column
    values, codes = np.unique(column.values, return_inverse=True)
    return categories(codes, [number_name(value) for value in values.tolist()])


def number_name(value: float) -> str | None:
    """A number as a category, so that 3 and 3.0 are one."""
    if not math.isfinite(value):
        return None
    return str(int(value)) if value.is_integer() else repr(value)


def level_numbers(levels: Iterable[str]) -> list[float] | None:
    """The levels' values, if every one is a number."""
    try:
        values = [float(level) for level in levels]
    except ValueError:
        return None
    return values if all(map(math.isfinite, values)) else None


def sort_levels(levels: Iterable[str]) -> list[str]:
    """Numbers by value, whether or not the format calls them text; anything else as text."""
    ordered = sorted(levels)
    return sorted(ordered, key=float) if level_numbers(ordered) else ordered


def unnamed(place: int) -> str:
    return f"column {place + 1}"


def distinct_names(cells: Iterable[str]) -> list[str]:
    """Header cells as names that an option can tell apart."""
    names = [" ".join(cell.split()) or unnamed(place) for place, cell in enumerate(cells)]
    taken = set(names)
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[place] = f"{name} ({seen[name]})"
            taken.add(names[place])
    return names


def folded(text: str) -> str:
    """The same for spellings that people take to be the same."""
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def plain_spelling(level: str) -> str:
    """Returns a category without its case, extra spaces, quotes, final stop and curly marks."""
    plain = folded(level) if level.isascii() else folded(level).translate(_TYPED_MARKS)
    return plain.rstrip(".").strip("'\" ").rstrip(". ") or level
