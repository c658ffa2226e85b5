"""Batches of text cells to typed columns, holding as little of the text as it can."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labconsole.data.columns.dates import MONTH_AND_YEAR
from labconsole.data.columns.targets import passes_for_classes
from labconsole.data.readers import spelling
from labconsole.data.readers.spelling import Decimals
from labconsole.data.table import (
    Categories,
    Column,
    Numbers,
    Role,
    categories,
    listed,
    numbers,
    quoted,
)
from labconsole.errors import LabError

Batch = Sequence[pa.Array]  # a string array for each column
_CELLS_A_BATCH = 1_000_000
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)")
_LEVELS_TO_TRY = 200
_MOST_LABELS_COMPARED = 2_000
_LONG_COLUMN = 100_000


@dataclass(frozen=True)
class CellSource:
    names: Sequence[str]
    decimals: Decimals
    batches: Callable[[], Iterable[Batch]]  # may be called twice
    locate: Callable[[int, str], str]  # where a column first holds a text: "Line 12"
    warnings: list[str]  # gains what reading the cells finds


def batched(rows: Iterable[Sequence[str | None]]) -> Iterator[Batch]:
    """Rows of equal length as batches."""
    held: list[Sequence[str | None]] = []
    for row in rows:
        held.append(row)
        if len(held) * len(row) >= _CELLS_A_BATCH:
            yield _transposed(held)
            held = []
    if held:
        yield _transposed(held)


def _transposed(rows: list[Sequence[str | None]]) -> Batch:
    return [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]


def read_columns(source: CellSource, roles: Mapping[int, Role]) -> dict[int, Column]:
    gatherers = {
        place: Gatherer(source.decimals, as_text=role not in (Role.FEATURE, Role.NUMBER))
        for place, role in roles.items()
    }
    _gather(source, gatherers)
    # A column that began with plain numbers and went on otherwise is judged on all of its text.
    again = {
        place: Gatherer(source.decimals, as_text=True)
        for place, gatherer in gatherers.items()
        if gatherer.floats and gatherer.as_text
    }
    if again:
        gatherers |= again
        _gather(source, again)
    columns: dict[int, Column] = {}
    for place, role in roles.items():
        gatherer = gatherers.pop(place)
        if gatherer.as_text:
            columns[place] = _interpret(source, place, role, *gatherer.text())
        else:
            columns[place] = gatherer.numbers()
    return columns


def _gather(source: CellSource, gatherers: Mapping[int, "Gatherer"]) -> None:
    for batch in source.batches():
        for place, gatherer in gatherers.items():
            gatherer.add(batch[place])


class Gatherer:
    """Keeps a column as floats for as long as its cells are plain numbers, and then as text."""

    def __init__(self, decimals: Decimals, *, as_text: bool) -> None:
        self.as_text = as_text
        self.floats: list[NDArray[np.float64]] = []
        self._texts: list[pa.DictionaryArray] = []
        self._decimals = decimals
        self._needs_tidying = False

    def add(self, cells: pa.Array) -> None:
        if not self.as_text:
            values = self._plain_numbers(cells)
            if values is not None:
                self.floats.append(values)
                return
            self.as_text = True
        self._texts.append(pc.utf8_trim_whitespace(cells).dictionary_encode())

    def numbers(self) -> Column:
        values = np.concatenate([np.empty(0), *self.floats])
        self.floats.clear()
        if len(values) > _LONG_COLUMN:  # or Arrow's allocator would keep the pieces
            pa.default_memory_pool().release_unused()
        return numbers(values, "," if self._decimals.mark == "," else ".")

    def text(self) -> tuple[NDArray[np.int32], pa.Array]:
        """Codes, -1 for null, and the distinct texts that they point to."""
        kind = pa.dictionary(pa.int32(), pa.string())
        whole = pa.chunked_array(self._texts, kind).unify_dictionaries().combine_chunks()
        return whole.indices.fill_null(-1).to_numpy(), whole.dictionary

    def _plain_numbers(self, cells: pa.Array) -> NDArray[np.float64] | None:
        if not self._decimals.trust_points:
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            if self._decimals.mark == ",":
                cells = pc.replace_substring(cells, ",", ".")
        if not self._needs_tidying:
            try:
                return spelling.as_floats(cells)
            except pa.ArrowInvalid:
                self._needs_tidying = True
        cells = pc.utf8_trim_whitespace(cells)
        try:
            values = spelling.as_floats(pc.if_else(spelling.missing_numbers(cells), None, cells))
        except pa.ArrowInvalid:
            return None
        # With no number in sight, "none" and "unknown" may be the column's categories.
        if not self.floats and np.isnan(values).all() and pc.count_distinct(cells).as_py() > 1:
            return None
        return values


def _interpret(
    source: CellSource, place: int, role: Role, codes: NDArray[np.int32], texts: pa.Array
) -> Column:
    if role is Role.TIME and _all_match(texts, f"[0-9]*|{MONTH_AND_YEAR.pattern}"):
        return categories(codes, [text or None for text in texts.to_pylist()])  # every digit counts
    if role in (Role.FEATURE, Role.LABEL, Role.NUMBER, Role.TIME) and _might_be_numbers(texts):
        read = _numbers(source, place, role, np.bincount(codes, minlength=len(texts)), texts)
        if read is not None:
            if role is not Role.LABEL or not (merged := _merged_labels(read, texts)):
                return read.take(codes)
            apart = categories(codes, pc.if_else(np.isnan(read.values), None, texts).to_pylist())
            if not passes_for_classes(apart):
                return read.take(codes)
            source.warnings.append(
                f"Column {quoted(source.names[place])} has {listed(merged)}, which are one number "
                "but are kept as separate classes. If they are one class, spell them alike."
            )
            return apart
    return _categories(codes, texts.to_pylist(), keep_words=role is Role.CATEGORY)


def _merged_labels(read: Numbers, texts: pa.Array) -> list[str]:
    """Labels such as 1.1 and 1.10, or 01 and 001, which are one number but may be two classes.

    1 and 1.0 are not among them: programs write both for the same class.
    """
    if len(texts) > _MOST_LABELS_COMPARED:
        return []
    by_value: dict[float, dict[str, str]] = {}
    for value, text in zip(read.values.tolist(), texts.to_pylist(), strict=True):
        if _PLAIN_NUMBER.fullmatch(text):
            by_value.setdefault(value, {})[re.sub(r"^[+]|^-(?=0[.,0]*$)|[.,]0*$", "", text)] = text
    return next((sorted(each.values()) for each in by_value.values() if len(each) > 1), [])


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py())


def _might_be_numbers(texts: pa.Array) -> bool:
    sample = texts.take(np.arange(0, len(texts), max(1, len(texts) // _LEVELS_TO_TRY)))
    return any(map(spelling.marks_that_fit, sample.to_pylist()))


def _numbers(
    source: CellSource, place: int, role: Role, counts: NDArray[np.intp], texts: pa.Array
) -> Numbers | None:
    """The value of each distinct text, or None for a column of words."""
    decimals, name = source.decimals, quoted(source.names[place])
    present = ~spelling.missing_numbers(texts).to_numpy(zero_copy_only=False)
    readings = {mark: spelling.read_numbers(texts, mark) for mark in ".,"}
    strays = {mark: present & np.isnan(values) for mark, values in readings.items()}
    stray_rows = {mark: int(counts[stray].sum()) for mark, stray in strays.items()}

    def first(among: NDArray[np.bool_]) -> str:
        text = texts[int(among.argmax())].as_py()
        return f"{source.locate(place, text)} has {quoted(text)} in column {name}"

    best = min(".,", key=lambda mark: (stray_rows[mark], mark != decimals.mark))
    mark = decimals.mark if decimals.given and decimals.mark else best
    if not stray_rows[mark]:
        if decimals.mark is None and not any(stray_rows.values()):
            differs = present & (readings["."] != readings[","])
            has_commas = pc.any(pc.match_substring(texts, ",")).as_py()
            if differs.any() and (has_commas or not decimals.trust_points):
                raise LabError(
                    f"{first(differs)}, which may have decimals or thousands. "
                    "Give the decimal mark: --decimal point or --decimal comma."
                )
        return numbers(readings[mark], mark)
    if not stray_rows[best]:
        raise LabError(
            f"{first(strays[mark])}, which is no number with --decimal {mark!r}. "
            "Give the other mark, or leave the option out."
        )
    rows, distinct = counts[present].sum(), np.count_nonzero(present & ~strays[mark])
    if not (strays["."] & strays[","]).any():
        cause = "whose other numbers have another decimal mark"
    elif role is Role.FEATURE and _are_slips(stray_rows[mark], int(rows), int(distinct)):
        cause = "which otherwise holds numbers"
    else:
        return None
    raise LabError(
        f"{first(strays[mark])}, {cause}. "
        "Correct the cell, or name the column in --categorical or --drop."
    )


def _are_slips(stray_rows: int, rows: int, distinct_numbers: int) -> bool:
    """As opposed to a category such as the 3+ of 0, 1, 2, 3+."""
    if distinct_numbers > 10:
        return stray_rows <= 0.1 * rows
    return distinct_numbers > 1 and stray_rows <= max(1, 0.01 * rows)


def _categories(codes: NDArray[np.int32], texts: list[str], *, keep_words: bool) -> Categories:
    spelled = [text for text in texts if not spelling.is_missing_number(text)]
    levels: list[str | None]
    if spelled and all(map(_PLAIN_NUMBER.fullmatch, spelled)):
        gaps = spelling.MISSING_WORDS if keep_words else set(texts) - set(spelled)
        levels = [
            None if text in gaps else re.sub(r"(?<=\d)\.0*$", "", text.replace(",", "."))
            for text in texts
        ]
    else:
        missing = spelling.BLANK if keep_words else spelling.MISSING_WORDS
        booleans = all(text.lower() in ("true", "false") for text in spelled)
        levels = [
            None if text in missing else text.lower() if booleans and spelled else text
            for text in texts
        ]
    return categories(codes, levels)
