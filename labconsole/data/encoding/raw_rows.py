"""`RawRows` holds rows whose columns still have their types: numbers, dates and categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from labconsole.data.table import Categories, Column, Numbers, categories
from labconsole.tasks import Indices

# A level is its column's place among the categorical columns, and its text.
Level = tuple[int, str]
GAP = ""  # This text stands for a missing category.


@dataclass(frozen=True)
class RawColumn:
    """This describes a column and holds none of its cells. A date is microseconds since 1970."""

    name: str
    kind: Literal["number", "date", "category"]
    used: bool = True  # Only a user's pipeline gets a column that is not used.
    is_time: bool = False
    derived: tuple[str, ...] = ()  # Each is hour, weekday, month, days, age or words.
    flags_gaps: bool = False  # The matrix has a feature that is 1 where this column has a gap.
    one_hot: int = 0  # The matrix has this many features for the column's levels.
    # These say how a saved model reads new cells.
    decimal: str = "."
    unit: str = ""
    date_order: str | None = None
    date_format: str | None = None
    clock: str | None = None  # This column has the time of day of these dates.
    date_parts: str | None = None  # These columns make the dates, as in year,month,day.

    @property
    def parts(self) -> list[str]:
        return self.date_parts.split(",") if self.date_parts else []

    def derived_name(self, part: str) -> str:
        return f"{self.name}.{part}"


Schema = tuple[RawColumn, ...]


@dataclass(frozen=True, eq=False)
class RawRows:
    """Rows are selected as an array's are. Codes mean nothing beyond this object's `levels`."""

    numbers: NDArray[np.float64]  # These are the numbers and dates, with NaN for a gap.
    codes: NDArray[np.int32]  # These are the categories, as places in `levels`.
    levels: Sequence[Level]
    places: Indices  # These restore the stream's order after a shuffle.

    @classmethod
    def from_columns(
        cls, schema: Schema, columns: Mapping[str, Column], order: Indices | None = None
    ) -> "RawRows":
        """Join the columns, with their rows in any `order`. One that is absent becomes gaps."""
        rows = len(next(iter(columns.values())) if order is None else order)
        taken = slice(None) if order is None else order
        numeric, categorical = split_by_kind(schema)
        numbers = np.empty((rows, len(numeric)), order="F" if order is None else "C")
        for values, described in zip(numbers.T, numeric, strict=True):
            column = columns.get(described.name)
            values[:] = column.values[taken] if isinstance(column, Numbers) else np.nan
        codes = np.empty((rows, len(categorical)), np.int32)
        levels: list[Level] = []
        for place, described in enumerate(categorical):
            codes[:, place] = len(levels)
            levels.append((place, GAP))
            if isinstance(column := columns.get(described.name), Categories):
                codes[:, place] += column.codes[taken] + 1
                levels += [(place, text) for text in column.levels]
        return cls(numbers, codes, levels, np.arange(rows))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Any) -> "RawRows":
        return RawRows(self.numbers[rows], self.codes[rows], self.levels, self.places[rows])

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.codes.nbytes

    def copy(self) -> "RawRows":
        """Share the arrays, since models get only what an encoder makes of them."""
        return replace(self)

    def distinct_levels(self, columns: Any = slice(None)) -> tuple[list[Level], NDArray[Any]]:
        """Return the levels that these rows have, and each cell's place among them."""
        codes = self.codes[:, columns]
        if len(self) == 1:
            used, cells = codes[0], np.arange(codes.size)[None]
        elif 8 * codes.size < len(self.levels):
            used, cells = np.unique(codes, return_inverse=True)
        else:
            present = np.zeros(len(self.levels), bool)
            present[codes] = True
            used, cells = np.flatnonzero(present), (present.cumsum() - 1)[codes]
        return [self.levels[code] for code in used.tolist()], cells.reshape(codes.shape)

    def to_pandas(self, schema: Schema) -> Any:
        import pandas as pd

        levels, cells = self.distinct_levels()
        texts = np.array([text or np.nan for _, text in levels], dtype=object)
        numbers, coded = iter(self.numbers.T), iter(cells.T)
        columns = {}
        for column in schema:
            values = texts[next(coded)] if column.kind == "category" else next(numbers)
            columns[column.name] = values.astype("M8[us]") if column.kind == "date" else values
        return pd.DataFrame(columns)


def split_by_kind(schema: Schema) -> tuple[list[RawColumn], list[RawColumn]]:
    """Return the columns of `RawRows.numbers`, and those of `RawRows.codes`."""
    categorical = [column for column in schema if column.kind == "category"]
    return [column for column in schema if column.kind != "category"], categorical


def synthetic_rows(schema: Schema, rows: int) -> RawRows:
    """Make rows with which to try a model out."""
    random = np.random.default_rng(0)
    columns = {
        column.name: Categories(random.integers(3, size=rows, dtype=np.int32), ["a", "b", "c d"])
        if column.kind == "category"
        else Numbers(random.random(rows) * (1e14 if column.kind == "date" else 1))
        for column in schema
    }
    return RawRows.from_columns(schema, columns)


def stacked(parts: Sequence[Any]) -> Any:
    """Concatenate matrices, or raw rows that were selected from the same rows."""
    if not isinstance(parts[0], RawRows):
        return np.concatenate(parts)
    numbers, codes, places = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("numbers", "codes", "places")
    )
    return RawRows(numbers, codes, parts[0].levels, places)


def joined(schema: Schema, parts: Sequence[RawRows]) -> RawRows:
    """Concatenate rows from several files, with the levels that one file of them all would have."""
    numeric, categorical = split_by_kind(schema)
    numbers = np.concatenate([part.numbers for part in parts])
    columns: dict[str, Column] = {c.name: Numbers(numbers[:, at]) for at, c in enumerate(numeric)}
    for at, column in enumerate(categorical):
        texts: list[str | None] = []
        codes = []
        for levels, cells in (part.distinct_levels([at]) for part in parts):
            codes.append(cells[:, 0] + len(texts))
            texts += [text or None for _, text in levels]
        columns[column.name] = categories(np.concatenate(codes), texts)
    return RawRows.from_columns(schema, columns)
