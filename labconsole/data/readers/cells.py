"""Turns batches of text cells into typed columns, and holds as little of the text as it can."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.arrow_values import from_numpy, from_texts, nulled, to_numpy
from labconsole.data.columns.dates import MONTH_AND_YEAR
from labconsole.data.columns.targets import passes_for_classes
from labconsole.data.readers import spelling
from labconsole.data.readers.arrow import MANY_CELLS, distinct_texts, text_categories
from labconsole.data.table import Categories, Column, Numbers, Role, Table, numbers
from labconsole.errors import LabError
from labconsole.notices.reading import ClassesOfOneNumber
from labconsole.text import quoted

_PLAIN_NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)"
_CELLS_A_BATCH, _CELLS_A_CAST = 500_000, 20_000
_FEWEST_MEASUREMENTS, _FEWEST_MEASURED_TARGETS = 5, 21  # Fewer, such as 3G and 4G, are categories.
_MOST_LABELS_COMPARED = 2_000


class Batch(NamedTuple):
    columns: Sequence[pa.Array]  # of strings
    lines: NDArray[np.int64]  # on which each row starts
    share: float = 1.0  # of the file that has been read


def batched(rows: Iterable[tuple[int, Sequence[str | None]]]) -> Iterator[Batch]:
    """Gathers numbered rows of equal length."""
    lines: list[int] = []
    cells: list[str | None] = []
    for line, row in rows:
        if len(cells) >= _CELLS_A_BATCH:
            yield from_rows(pa.array(cells, pa.string()), np.array(lines))
            lines, cells = [], []
        lines.append(line)
        cells += row
    if lines:
        yield from_rows(pa.array(cells, pa.string()), np.array(lines))


def from_rows(cells: pa.Array, lines: NDArray[np.int64]) -> Batch:
    """Makes columns of cells that come row after row."""
    rows = len(lines)
    cells = cells.take(np.arange(len(cells), dtype=np.int32).reshape(rows, -1).T.ravel())
    return Batch([cells.slice(start, rows) for start in range(0, len(cells), rows)], lines)


class TextCellTable(Table):
    """A table whose cells are text. A column is numeric if its cells spell numbers."""

    decimals = spelling.Decimals(".")
    line_word = "Line"

    @abstractmethod
    def batches(self) -> Iterator[Batch]: ...

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        numeric = [at for at, role in roles.items() if role in (Role.FEATURE, Role.NUMBER)]
        floats, texts = self._gather(numeric, [*roles.keys() - set(numeric)])
        # Only a column that turns to text after the first batch makes a second pass necessary.
        if late := [at for at in texts if floats.pop(at, None)]:
            texts |= self._gather([], late)[1]
        columns: dict[int, Column] = {}
        for at, role in roles.items():
            if at in floats:
                values = np.concatenate([np.empty(0), *floats.pop(at)])
                columns[at] = numbers(values, self.decimals.mark or ".")
            else:
                columns[at] = self.typed(at, role, *distinct_texts(texts.pop(at)))
            if len(columns[at]) > 100_000:  # Arrow's allocator would keep the pieces.
                pa.default_memory_pool().release_unused()
        return columns

    def _gather(
        self, numeric: list[int], textual: list[int]
    ) -> tuple[dict[int, list[NDArray[np.float64]]], dict[int, list[pa.Array]]]:
        """Keeps a numeric column as floats for as long as its cells are plain numbers."""
        floats: dict[int, list[NDArray[np.float64]]] = {at: [] for at in numeric}
        texts: dict[int, list[pa.Array]] = {at: [] for at in textual}
        lines, rows = [np.empty(0, np.int64)], 0
        for columns, batch_lines, share in self.batches():
            lines.append(batch_lines)
            rows += len(batch_lines)
            # The estimate refuses a file that is far too large without reading it all.
            expected = max(rows, int(rows / share / 1.5))
            limits.check_cells(expected, len(floats | texts), bytes_a_cell=12 - int(8 * share))
            step = 1 + _CELLS_A_CAST // (1 + len(batch_lines))
            numeric = [at for at in numeric if at not in texts]
            groups = [numeric[start : start + step] for start in range(0, len(numeric), step)]
            for group in groups:
                values = self._plain_numbers(pa.concat_arrays([columns[at] for at in group]))
                if values is None and len(group) > 1:
                    groups += [[at] for at in group]
                    continue
                for place, at in enumerate(group):
                    piece = None if values is None else values.reshape(len(group), -1)[place]
                    # With no number in sight, "none" and "unknown" may be categories.
                    if piece is None or (not floats[at] and _only_words(piece, columns[at])):
                        texts[at] = []
                    else:
                        floats[at].append(piece)
            for at, pieces in texts.items():
                pieces.append(_encoded(columns[at], pieces))
        self._lines = np.concatenate(lines)
        return floats, texts

    def _plain_numbers(self, cells: pa.Array) -> NDArray[np.float64] | None:
        if not self.decimals.trust_points:
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            if self.decimals.mark == ",":
                cells = pc.replace_substring(cells, ",", ".")
        for emptied in (_without_empty_cells, _without_missing_numbers):
            with suppress(pa.ArrowInvalid):
                spelling.as_floats(emptied(cells[:100]))  # A failing cast is slow, so fail early.
                return spelling.as_floats(emptied(cells))
        return None

    def locate(self, at: int, codes: NDArray[np.int32], texts: pa.Array, bad: np.ndarray) -> str:
        """Names the first cell that holds one of the `bad` texts."""
        code = int(bad.argmax())
        line, cell = self._lines[(codes == code).argmax()], quoted(texts[code].as_py())
        return f"{self.line_word} {line:,} has {cell} in column {quoted(self.names[at])}"

    def typed(self, at: int, role: Role, codes: NDArray[np.int32], texts: pa.Array) -> Column:
        """Makes a column of the distinct `texts` and each row's place among them."""
        if role is Role.TIME and _all_match(texts, f"[0-9]*|{MONTH_AND_YEAR.pattern}"):
            return text_categories(codes, texts, role)  # Every digit counts.
        named = role in (Role.CATEGORY, Role.SEGMENT) or at < 0  # A saved row index is at -1.
        if named or (read := self._numbers(at, role, codes, texts)) is None:
            return _categories(codes, texts, role)
        if role is Role.LABEL and (merged := _merged_labels(read, texts)):
            apart = text_categories(codes, pc.if_else(np.isnan(read.values), None, texts), role)
            if passes_for_classes(apart):
                self.warnings.append(ClassesOfOneNumber(self.names[at], tuple(merged)))
                return apart
        if read.unit:
            self.notes.append(f"{quoted(self.names[at])} as numbers with a unit or a scale")
        return read.take(codes)

    def _numbers(
        self, at: int, role: Role, codes: NDArray[np.int32], texts: pa.Array
    ) -> Numbers | None:
        """Returns the value of each distinct text, or None for a column of words."""
        sample = texts.take(from_numpy(np.arange(0, len(texts), max(1, len(texts) // 200))))
        fewest = _FEWEST_MEASURED_TARGETS if role is Role.LABEL else _FEWEST_MEASUREMENTS
        measured = role is not Role.TIME and len(texts) >= fewest
        unit = spelling.find_unit(sample) if measured else ""
        if not unit and not any(map(spelling.marks_that_fit, sample.to_pylist())):
            return None
        decimals, counts = self.decimals, np.bincount(codes, minlength=len(texts))
        present = ~to_numpy(spelling.missing_numbers(texts))
        readings = {mark: spelling.read_numbers(texts, mark, unit) for mark in ".,"}
        strays = {mark: present & np.isnan(values) for mark, values in readings.items()}
        stray_rows = {mark: int(counts[stray].sum()) for mark, stray in strays.items()}
        best = min(".,", key=lambda mark: (stray_rows[mark], mark != decimals.mark))
        mark = decimals.mark if decimals.given and decimals.mark else best
        bad, fix = strays[mark], "Correct the cell, or name the column in --categorical or --drop."
        distinct = np.count_nonzero(present & ~bad)
        # A few words among many numbers are slips, unlike the 3+ of 0, 1, 2, 3+.
        slips = max(1, counts[present].sum() * (0.1 if distinct > 10 else 0.01))
        if not stray_rows[mark]:
            bad = present & (readings["."] != readings[","])
            doubtful = not decimals.trust_points or pc.any(pc.match_substring(texts, ",")).as_py()
            if decimals.mark or any(stray_rows.values()) or not (bad.any() and doubtful):
                return numbers(readings[mark], mark, unit)
            cause = "which may have decimals or thousands"
            fix = "Give the decimal mark: --decimal point or --decimal comma."
        elif not stray_rows[best]:
            cause = f"which is no number with --decimal {mark!r}"
            fix = "Give the other mark, or leave the option out."
        elif not (strays["."] & strays[","]).any():
            cause = "whose other numbers have another decimal mark"
        elif role is Role.FEATURE and distinct > 1 and stray_rows[mark] <= slips:
            cause = "which otherwise holds numbers"
        else:
            return None
        raise LabError(f"{self.locate(at, codes, texts, bad)}, {cause}. {fix}")


def _encoded(cells: pa.Array, before: list[pa.DictionaryArray]) -> pa.DictionaryArray:
    """Equal cells are joined to save memory, unless the batches just before had few of them."""
    if len(before) % 8 and len(before[-1].dictionary) > max(MANY_CELLS, len(before[-1]) / 2):
        return pa.DictionaryArray.from_arrays(
            from_numpy(np.arange(len(cells), dtype=np.int32)), cells
        )
    return cells.dictionary_encode()


def _only_words(values: NDArray[np.float64], cells: pa.Array) -> bool:
    empty = not len(values) or (math.isnan(values[0]) and np.isnan(values).all())
    return bool(empty) and len(pc.utf8_trim_whitespace(cells).unique()) > 1


def _without_empty_cells(cells: pa.Array) -> pa.Array:
    empty = to_numpy(pc.binary_length(cells)) == 0
    return nulled(cells, from_numpy(empty)) if empty.any() else cells


def _without_missing_numbers(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return nulled(cells, spelling.missing_numbers(cells))


def _merged_labels(read: Numbers, texts: pa.Array) -> list[str]:
    """Finds labels such as 1.1 and 1.10, or 01 and 001, which are one number but two spellings.

    1 and 1.0 are not among them, since programs write both for the same class.
    """
    if len(texts) > _MOST_LABELS_COMPARED:
        return []
    by_value: dict[float, dict[str, str]] = {}
    for value, text in zip(read.values.tolist(), texts.to_pylist(), strict=True):
        if re.fullmatch(_PLAIN_NUMBER, text):
            by_value.setdefault(value, {})[re.sub(r"^[+]|^-(?=0[.,0]*$)|[.,]0*$", "", text)] = text
    return next((sorted(alike.values()) for alike in by_value.values() if len(alike) > 1), [])


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py())


def _all_spell(texts: pa.Array, pattern: str) -> bool:
    """Tells whether the texts match, other than those that would be gaps among numbers."""
    for part in (texts[:MANY_CELLS], texts) if len(texts) > MANY_CELLS else (texts,):
        spelled = part.filter(pc.invert(spelling.missing_numbers(part)))
        if not _all_match(spelled, pattern):
            return False
    return True


def _categories(codes: NDArray[np.int32], texts: pa.Array, role: Role) -> Categories:
    """Gives numbers and Booleans one spelling each. --categorical keeps words such as NA."""
    numeric, insisted = _all_spell(texts, _PLAIN_NUMBER), role is Role.CATEGORY
    words = spelling.BLANK if insisted and not numeric else spelling.MISSING_WORDS
    if numeric and not insisted:
        gaps = spelling.missing_numbers(texts)
    else:
        gaps = pc.is_in(texts, from_texts(words))
    if numeric:
        texts = pc.replace_substring_regex(
            pc.replace_substring(texts, ",", "."), r"(\d)\.0*$", r"\1"
        )
    elif _all_spell(texts, "(?i:true|false)"):
        texts = pc.utf8_lower(texts)
    return text_categories(codes, nulled(texts, gaps), role)
