"""A `RowReader` takes one row without calling on pandas or Arrow, which would cost far more."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from labconsole.data.encoding.encoder import SURPRISED_UP_TO
from labconsole.data.encoding.level_matching import GAPS_TO_PANDAS, value_of
from labconsole.data.encoding.raw_rows import GAP, RawColumn, RawRows, Schema, split_by_kind
from labconsole.data.readers.spelling import is_missing_number
from labconsole.data.table import LARGEST_FLOAT32

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_LOST_TO_PANDAS = GAPS_TO_PANDAS - {GAP}  # A NaN may have been one of these levels.
# `float` and `fromisoformat` take more than a table's reader does, such as bytes or 20240131.
_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})
_PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")


def gap_codes(replaced: Mapping[str, str | None]) -> list[float]:
    values = (value_of(old) for old, new in replaced.items() if new is None)
    return [value for value in values if not isinstance(value, str)]


def only_row(rows: Any) -> Mapping[str, Any] | None:
    """Return the cells of a dict, or of a DataFrame that has one row and distinct columns."""
    if isinstance(rows, Mapping):
        return rows
    if hasattr(rows, "iloc") and rows.ndim == 2 and len(rows) == 1 and rows.columns.is_unique:
        return dict(zip(rows.columns.tolist(), rows.to_numpy(object)[0], strict=True))
    return None


class RowReader:
    """It takes only cells that have one plain reading, and leaves the others to `NewRows`."""

    def __init__(
        self, schema: Schema, known: Mapping[str, Sequence[str]], replaced: Mapping[str, Any]
    ) -> None:
        self._gap_codes = {name: gap_codes(values) for name, values in replaced.items()}
        self._numeric, categorical = split_by_kind(schema)
        self._levels = {c.name: set(known.get(c.name, ())) for c in categorical}
        self._unused = {c.name for c in schema if not c.used}
        self._values: dict[str, set[float | str]] = {}
        self._codes, self._places = np.arange(len(categorical), dtype=np.int32)[None], np.arange(1)

    def read(self, row: Mapping[str, Any]) -> RawRows | None:
        try:
            numbers = [self._number(column, row) for column in self._numeric]
            levels = [(at, self._level(name, row)) for at, name in enumerate(self._levels)]
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        return RawRows(np.array([numbers], np.float64), self._codes, levels, self._places)

    def unknown(self, row: RawRows) -> dict[str, str]:
        """Return, by column, the new levels of a row that `read` gave, where few are known."""
        return {
            name: text
            for (name, known), (_, text) in zip(self._levels.items(), row.levels, strict=True)
            if text not in known and text != GAP and len(known) <= SURPRISED_UP_TO
        }

    def _number(self, column: RawColumn, row: Mapping[str, Any]) -> float:
        if not column.used or (cell := row[column.name]) is None:
            return math.nan
        if column.kind == "number":
            number = float(cell)
            if type(cell) not in _PLAIN_NUMBERS and not (
                isinstance(cell, str)
                and cell.isascii()
                and column.decimal == "."
                and "_" not in cell
                and math.isfinite(number)
            ):
                raise ValueError("its spelling may matter")
            is_gap = abs(number) > LARGEST_FLOAT32 or number in self._gap_codes.get(column.name, ())
            return math.nan if is_gap else number
        is_plain = isinstance(cell, datetime) or _PLAIN_DATE.fullmatch(cell)
        if not is_plain or column.clock or column.date_parts or column.date_format:
            raise ValueError("it has a form of its own")
        moment = cell if isinstance(cell, datetime) else datetime.fromisoformat(cell)
        return (moment.replace(tzinfo=None) - _EPOCH) // _MICROSECOND

    def _level(self, name: str, row: Mapping[str, Any]) -> str:
        if name in self._unused:
            return GAP
        cell, levels = row[name], self._levels[name]
        if isinstance(cell, float) and math.isnan(cell) and levels.isdisjoint(_LOST_TO_PANDAS):
            cell = None
        text = str(cell) if isinstance(cell, int) else GAP if cell is None else cell
        if text in levels:
            return text
        if name not in self._values:
            self._values[name] = set(map(value_of, levels))
        is_plain = isinstance(text, str) and text.isascii() and not is_missing_number(text)
        if not is_plain or value_of(text.strip()) in self._values[name]:
            raise ValueError("it may be a gap, or another spelling of a known level")
        return text
