"""Encodes columns as the float32 matrix that every model gets.

The result equals a scikit-learn ColumnTransformer's (median and standard scaling; the constant
`missing` and one-hot encoding), which the tests check. Working a few columns at a time needs no
copies of the whole table. One case differs: a numeric column of one value and blanks, as a ticked
box gives, stays a yes/no feature.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.table import Categories, Column, Numbers
from labconsole.errors import LabError
from labconsole.tasks import Indices
from labconsole.text import quoted

MISSING_LEVEL = "missing"
_BLOCK_COLUMNS = 16  # one cache line of each row of the matrix
_TICK_STEP = 1e-3  # of a large tick, which 1 less would leave as it is
LARGEST = 1e18  # its square still fits float32


@dataclass(frozen=True, eq=False)
class Encoded:
    matrix: NDArray[np.float32]
    steps: tuple[dict[str, Any], ...]  # see Stream.encoding
    empty_columns: list[str]  # numeric ones with no value to fit on, which are left out
    unknown: dict[str, int]  # by column, the rows with a level that the fitted rows lack


def encode(
    columns: Mapping[str, Column], rows: Indices, fitted_rows: int, *, temporal: bool = False
) -> Encoded:
    """Returns the matrix of `rows`. The encoding is fitted on the first `fitted_rows`.

    With `temporal`, not even the order of a column's levels depends on the other rows.
    """
    fitted = rows[:fitted_rows]
    numeric = {name: values for name, values in columns.items() if isinstance(values, Numbers)}
    empty = [name for name, values in numeric.items() if _all_missing(values, fitted)]
    for name in empty:
        del numeric[name]
    categorical = {
        name: values for name, values in columns.items() if isinstance(values, Categories)
    }
    seen = {
        name: _seen_levels(values.take(fitted), np.arange(fitted_rows))
        if temporal
        else _seen_levels(values, fitted)
        for name, values in categorical.items()
    }
    hot_levels = {name: levels[1:] for name, levels in seen.items()}
    widths = {name: len(levels) for name, levels in hot_levels.items()}
    _check_size(len(rows), len(numeric), widths)

    # Models need a column even when nothing varies.
    matrix = np.zeros((len(rows), max(1, len(numeric) + sum(widths.values()))), dtype=np.float32)
    steps = _fill_numeric(matrix, numeric, rows, fitted_rows)
    start, unknown = len(numeric), {}
    for name, column in categorical.items():
        place = {level: place for place, level in enumerate(hot_levels[name], start)}
        places = np.array([place.get(level, -1) for level in (*column.levels, MISSING_LEVEL)])
        row_places = places[column.codes[rows]]
        hot = np.flatnonzero(row_places >= 0)
        matrix[hot, row_places[hot]] = 1
        start += widths[name]
        steps.append({"name": name, "levels": hot_levels[name], "first": seen[name][0]})
        known = np.isin([*column.levels, MISSING_LEVEL], seen[name])
        if count := len(rows) - int(np.count_nonzero(known[column.codes[rows]])):
            unknown[name] = count
    return Encoded(matrix, tuple(steps), empty, unknown)


def _all_missing(column: Numbers, rows: Indices) -> bool:
    return bool(np.isnan(column.values[rows[0]]) and np.isnan(column.values[rows]).all())


def _seen_levels(column: Categories, fitted: Indices) -> list[str]:
    gaps, *counts = np.bincount(column.codes[fitted] + 1, minlength=len(column.levels) + 1)
    seen = [level for level, count in zip(column.levels, counts, strict=True) if count]
    if gaps and MISSING_LEVEL not in seen:
        seen.insert(sum(level < MISSING_LEVEL for level in seen), MISSING_LEVEL)
    return seen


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
    matrix: NDArray[np.float32], columns: Mapping[str, Numbers], rows: Indices, fitted_rows: int
) -> list[dict[str, Any]]:
    names, steps = list(columns), []
    block = np.empty((min(_BLOCK_COLUMNS, len(names)), len(rows)), dtype=np.float32)
    for start in range(0, len(names), _BLOCK_COLUMNS):
        group = names[start : start + _BLOCK_COLUMNS]
        for place, name in enumerate(group):
            values = columns[name].values.take(rows)
            steps.append({"name": name, **_standardise(values, fitted_rows)})
            if columns[name].decimal != ".":
                steps[-1]["decimal"] = columns[name].decimal
            if columns[name].unit:
                steps[-1]["unit"] = columns[name].unit
            block[place] = values
        matrix[:, start : start + len(group)] = block[: len(group)].T
    return steps


def _median(values: NDArray[np.float64]) -> float:
    """Reorders `values`. One partition is enough, where NumPy's median makes three."""
    middle = len(values) // 2
    values.partition(middle)
    lower = values[middle] if len(values) % 2 else values[:middle].max()
    return float(lower + values[middle]) / 2


def _standardise(values: NDArray[np.float64], fitted_rows: int) -> dict[str, float]:
    """Works in place, and returns what it learnt."""
    fitted = values[:fitted_rows]
    missing = np.isnan(values)
    present = fitted[~missing[:fitted_rows]]
    median = _median(present)
    is_tick = len(present) < fitted_rows and present.min() == present.max()
    if is_tick:  # filling the blanks with the one value would erase the column
        median -= max(1.0, abs(median) * _TICK_STEP)
    values[missing] = median
    mean = float(fitted.mean())
    values -= mean
    deviation = float(np.sqrt(np.square(fitted).mean()))
    rounding_error = fitted_rows * np.finfo(np.float64).eps * abs(mean)
    scale = deviation if deviation > rounding_error else 1.0
    values /= scale
    values.clip(-LARGEST, LARGEST, out=values)
    return {"median": median, "mean": mean, "scale": scale} | ({"tick": True} if is_tick else {})
