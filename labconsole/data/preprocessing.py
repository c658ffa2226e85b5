"""Columns to the float32 matrix that every model gets.

The result equals a scikit-learn ColumnTransformer's (median and standard scaling; the constant
`missing` and one-hot encoding), which the tests check. Working a few columns at a time needs no
copies of the whole table.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.table import Categories, Column, Indices, Numbers, quoted
from labconsole.errors import LabError

MISSING_LEVEL = "missing"
_BLOCK_COLUMNS = 16  # one cache line of each row of the matrix
_LARGEST = 1e18  # its square still fits float32


@dataclass(frozen=True, eq=False)
class Encoded:
    matrix: NDArray[np.float32]
    empty_columns: list[str]  # numeric ones with no value to fit on, which are left out


def encode(columns: Mapping[str, Column], rows: Indices, fitted_rows: int) -> Encoded:
    """The matrix of `rows`, with everything learnt from the first `fitted_rows` of them."""
    fitted = rows[:fitted_rows]
    numeric = {name: each for name, each in columns.items() if isinstance(each, Numbers)}
    empty = [name for name, each in numeric.items() if _all_missing(each, fitted)]
    for name in empty:
        del numeric[name]
    slots = {
        name: (each, _one_hot_slots(each, fitted))
        for name, each in columns.items()
        if isinstance(each, Categories)
    }
    widths = {name: int(slot.max()) + 1 for name, (_, slot) in slots.items()}
    _check_size(len(rows), len(numeric), widths)

    # Models need a column even when nothing varies.
    matrix = np.zeros((len(rows), max(1, len(numeric) + sum(widths.values()))), dtype=np.float32)
    _fill_numeric(matrix, list(numeric.values()), rows, fitted_rows)
    start = len(numeric)
    for name, (column, slot) in slots.items():
        row_slots = slot[column.codes[rows]]
        hot = np.flatnonzero(row_slots >= 0)
        matrix[hot, start + row_slots[hot]] = 1
        start += widths[name]
    return Encoded(matrix, empty)


def _all_missing(column: Numbers, rows: Indices) -> bool:
    return bool(np.isnan(column.values[rows[0]]) and np.isnan(column.values[rows]).all())


def _one_hot_slots(column: Categories, fitted: Indices) -> Indices:
    """For each code, -1 included, its one-hot column: -1 for the first level and unseen ones."""
    names = [*column.levels, MISSING_LEVEL]
    seen = {names[code] for code in np.unique(column.codes[fitted]).tolist()}
    ordered = [level for level in column.levels if level in seen]
    if MISSING_LEVEL in seen and MISSING_LEVEL not in ordered:
        ordered.insert(sum(level < MISSING_LEVEL for level in ordered), MISSING_LEVEL)
    slot = {level: place for place, level in enumerate(ordered[1:])}
    return np.array([slot.get(name, -1) for name in names], dtype=np.intp)


def _check_size(rows: int, numeric: int, widths: Mapping[str, int]) -> None:
    one_hot = sum(widths.values())
    if not one_hot:
        return
    widest = max(widths, key=widths.__getitem__)
    way_out = f"Leave out the widest, {quoted(widest)} ({widths[widest]:,} columns), with --drop."
    if one_hot > limits.MAX_ONE_HOT_WIDTH:
        raise LabError(
            f"One-hot encoding would make {one_hot:,} columns, over the limit of "
            f"{limits.MAX_ONE_HOT_WIDTH:,}. {way_out}"
        )
    limits.check_cells(rows, numeric + one_hot, way_out, bytes_a_cell=4)


def _fill_numeric(
    matrix: NDArray[np.float32], columns: list[Numbers], rows: Indices, fitted_rows: int
) -> None:
    block = np.empty((min(_BLOCK_COLUMNS, len(columns)), len(rows)), dtype=np.float32)
    for start in range(0, len(columns), _BLOCK_COLUMNS):
        group = columns[start : start + _BLOCK_COLUMNS]
        for place, column in enumerate(group):
            block[place] = _standardised(column.values.take(rows), fitted_rows)
        matrix[:, start : start + len(group)] = block[: len(group)].T


def _standardised(values: NDArray[np.float64], fitted_rows: int) -> NDArray[np.float64]:
    """Works in place."""
    fitted = values[:fitted_rows]
    missing = np.isnan(values)
    if missing.any():
        values[missing] = np.median(fitted[~missing[:fitted_rows]])
    mean = fitted.mean()
    values -= mean
    deviation = np.sqrt(np.square(fitted).mean())
    rounding_error = fitted_rows * np.finfo(np.float64).eps * abs(mean)
    if deviation > rounding_error:
        values /= deviation
    return values.clip(-_LARGEST, _LARGEST, out=values)
