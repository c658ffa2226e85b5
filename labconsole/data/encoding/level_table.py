"""A `LevelTable` keeps what has been learnt of each level or word, under its text."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.encoding.raw_rows import Level
from labconsole.data.encoding.scales import Values
from labconsole.tasks import Indices

MOST_LEVELS = 2**18  # Beyond this many in all columns, the rarer half is forgotten.
_PRIOR_ROWS = 30  # A level's mean is shrunk as if it also had this many average rows.
_KEYS = 2**24 - 1  # A float32 holds any key exactly.
_COLUMN, _CODE, _KEY, _ROWS, _SUMS = range(5)


class LevelTable:
    """Each level has an entry, numbered from 1. Entry 0 stands for every unknown level."""

    def __init__(self, outputs: int) -> None:
        self._entries: dict[Level, int] = {}
        self._table = np.zeros((_SUMS + outputs, 1))

    @property
    def levels(self) -> list[Level]:
        return list(self._entries)

    @property
    def codes(self) -> Values:
        """Each entry has a code from 1 within its column, or 0 if it has none."""
        return self._table[_CODE]

    @property
    def keys(self) -> Values:
        """Each entry that `give_keys` has met has a hash of its text, from 1."""
        return self._table[_KEY]

    @property
    def rows(self) -> Values:
        return self._table[_ROWS]

    @property
    def nbytes(self) -> int:
        """This counts a level's text as 16 bytes, which spares a pass over them all."""
        return len(self._entries) * (self._table[:, 0].nbytes + 16)

    def find(self, levels: Sequence[Level]) -> Indices:
        entry_of = self._entries.get
        return np.array([entry_of(level, 0) for level in levels], np.intp)

    def enter(self, levels: Sequence[Level]) -> Indices:
        """Find the levels, and give the new ones an entry."""
        entries = self._entries
        numbers = np.array([entries.setdefault(key, len(entries) + 1) for key in levels], np.intp)
        if len(entries) >= (room := self._table.shape[1]):
            self._table = np.pad(self._table, ((0, 0), (0, max(room, len(entries) + 1 - room))))
        self._table[_COLUMN, numbers] = [column for column, _ in levels]
        return numbers

    def add(self, entries: Indices, residuals: Values) -> None:
        """Count rows. Each has a row of `entries`, and a residual for each output."""
        cells, width = entries.ravel(), entries.shape[1]
        np.add.at(self.rows, cells, 1.0)
        for sums, values in zip(self._table[_SUMS:], residuals.T, strict=True):
            np.add.at(sums, cells, values.repeat(width))
        self._table[:, 0] = 0

    def means(self, entries: Indices) -> Values:
        """Return the shrunken mean residuals, with one more axis for the outputs."""
        means = self._table[_SUMS:].take(entries, axis=1) / (self.rows[entries] + _PRIOR_ROWS)
        return means.transpose(1, 2, 0)

    def give_codes(self, entries: Indices, given: Indices, most: Indices, fewest_rows: int) -> None:
        """Give a column's next codes to its commonest entries. `given` counts them by column."""
        waiting = entries[(self.codes[entries] == 0) & (self.rows[entries] >= fewest_rows)]
        columns = self._table[_COLUMN, waiting].astype(np.intp)
        for column in np.unique(columns[given[columns] < most[columns]]).tolist():
            rivals = waiting[columns == column]
            chosen = rivals[np.argsort(-self.rows[rivals], kind="stable")]
            chosen = chosen[: most[column] - given[column]]
            self.codes[chosen] = given[column] + 1 + np.arange(len(chosen))
            given[column] += len(chosen)

    def give_keys(self, entries: Indices, texts: Sequence[str]) -> None:
        hashes = [zlib.crc32(text.encode(errors="replace")) for text in texts]
        self.keys[entries] = 1 + np.array(hashes, np.int64) % _KEYS

    def typical(self, column: int, count: int) -> Indices:
        """Return entries of the column, each about as often as its share of the rows says."""
        entries = np.flatnonzero((self._table[_COLUMN] == column) & (self.rows > 0))
        ends = self.rows[entries].cumsum()
        return entries[np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])]

    def forget_rarest(self) -> None:
        if len(self._entries) > MOST_LEVELS:
            worth = np.where(self.codes > 0, np.inf, self.rows)[1 : len(self._entries) + 1]
            kept = np.sort(np.argsort(worth, kind="stable")[-MOST_LEVELS // 2 :])
            levels = self.levels
            self._entries = {levels[old]: new for new, old in enumerate(kept.tolist(), 1)}
            self._table = self._table.take(np.append(0, kept + 1), axis=1)

    def state(self) -> tuple[NDArray[np.uint8], Values]:
        texts = json.dumps([text for _, text in self._entries]).encode()
        return np.frombuffer(texts, np.uint8), self._table[:, : len(self._entries) + 1].copy()

    def load_state(self, texts: NDArray[Any], table: NDArray[Any], most_codes: Indices) -> None:
        """Raise `ValueError` or `IndexError` unless the arrays could have come from `state`."""
        self._table = table.astype(np.float64).reshape(len(self._table), -1)
        if not np.isfinite(self._table).all() or self._table[:_SUMS].min() < 0:
            raise ValueError("the levels' statistics are damaged")
        columns = self._table[_COLUMN, 1:].astype(np.intp)
        levels = zip(columns.tolist(), map(str, json.loads(texts.tobytes())), strict=True)
        self._entries = {level: entry for entry, level in enumerate(levels, 1)}
        if len(self._entries) != len(columns) or (self.codes[1:] > most_codes[columns]).any():
            raise ValueError("the levels' codes are damaged")
