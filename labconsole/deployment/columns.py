"""A `ColumnWatch` names the columns that have gone missing, changed scale or turned unknown.

Each of a column's figures has a band, which is widened by all rows that raise no problem. So a
column may move slowly, and only a leap is reported.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from labconsole.data.encoding.new_rows import NewRows
from labconsole.data.encoding.raw_rows import GAP, split_by_kind
from labconsole.data.encoding.scales import Values
from labconsole.deployment.rows import Keys, level_keys
from labconsole.learners.saving.model import SavedModel
from labconsole.tasks import column_types
from labconsole.text import quoted

MISSING, RESCALED, UNKNOWN = "has gone missing", "has changed scale", "is full of unknown values"
_PROBLEMS = {"filled": MISSING, "size": RESCALED, "centre": RESCALED, "known": UNKNOWN}
_FEWEST_ROWS = 10
_STANDARD_ERRORS = 4.0
_FACTOR = 2.0  # A share may fall, and the size of numbers move, by this much.
_DEVIATIONS = 3.0


class _Figure(NamedTuple):
    column: str
    name: str
    value: float
    rows: int
    deviation: float = 0.0  # of one row; a share's follows from its band

    @property
    def is_share(self) -> bool:
        return self.name in ("filled", "known")


class ColumnWatch:
    def __init__(
        self, model: SavedModel, bands: dict[str, dict[str, list[float]]], levels: Keys
    ) -> None:
        self.bands, self.levels, self._model = bands, levels, model

    def problems(self, x: Any, read: NewRows) -> dict[str, str]:
        """Return each faulty column's problem. `x` has some of the rows that were `read`."""
        used = {column.name for column in self._model.context.schema if not column.used}
        needed = {step["name"] for step in self._model.steps()} - used
        problems = {name: MISSING for name in read.absent if name in needed}
        for name, rows in read.unknown_rows.items():
            if read.rows >= _FEWEST_ROWS and rows * _FACTOR > read.rows:
                problems.setdefault(name, UNKNOWN)
        for figure in self._figures(x):
            if band := self.bands.get(figure.column, {}).get(figure.name):
                low, high = band
                deviation = math.sqrt(low * (1 - low)) if figure.is_share else figure.deviation
                slack = _STANDARD_ERRORS * deviation / math.sqrt(figure.rows)
                # A column that was always filled or known cannot lose all its rows by chance.
                slack = min(slack, low / 2) if figure.is_share and low > 0.45 else slack
                if not low - slack <= figure.value <= high + slack:
                    problems.setdefault(figure.column, _PROBLEMS[figure.name])
        return problems

    def accept(self, x: Any, faulty: Any = ()) -> None:
        """Take these rows as usual, except in the `faulty` columns."""
        for figure in self._figures(x):
            margin = math.log(_FACTOR) if figure.name == "size" else _DEVIATIONS * figure.deviation
            if figure.column in faulty or not (figure.is_share or margin):
                continue
            low, high = figure.value - margin, figure.value + margin
            low, high = (figure.value / _FACTOR, 1.0) if figure.is_share else (low, high)
            band = self.bands.setdefault(figure.column, {}).setdefault(figure.name, [low, high])
            band[:] = min(band[0], low), max(band[1], high)
        categorical = split_by_kind(self._model.context.schema)[1]
        if sound := [at for at, c in enumerate(categorical) if c.used and c.name not in faulty]:
            self.levels = np.union1d(self.levels, level_keys(x.distinct_levels(sound)[0]))

    def _figures(self, x: Any) -> Iterator[_Figure]:
        if len(x) < _FEWEST_ROWS:
            return
        encoding = self._model.encoding
        for step, place in zip(encoding, column_types(encoding), strict=True):
            if "median" in step:  # The matrix has the median in place of a gap.
                scaled = x[:, place.start]
                values = scaled * np.float64(step["scale"]) + step["mean"]
                values[np.abs(values) < 1e-5 * step["scale"]] = 0
                values[scaled == np.float32((step["median"] - step["mean"]) / step["scale"])] = (
                    np.nan
                )
                yield from _of_numbers(place.name, values)
        numeric, categorical = split_by_kind(self._model.context.schema)
        for at, column in enumerate(numeric):
            if column.used:
                yield from _of_numbers(column.name, x.numbers[:, at], dates=column.kind == "date")
        for at, column in enumerate(categorical):
            if column.used:
                levels, cells = x.distinct_levels([at])
                filled = np.array([text != GAP for _, text in levels])[cells]
                yield _Figure(column.name, "filled", float(filled.mean()), len(x))
                if len(self.levels) and (rows := int(filled.sum())) >= _FEWEST_ROWS:
                    known = np.isin(level_keys(levels), self.levels)[cells[filled]]
                    yield _Figure(column.name, "known", float(known.mean()), rows)


def sentences(problems: dict[str, str]) -> list[str]:
    return [f"Column {quoted(name)} {problem}." for name, problem in problems.items()]


def _of_numbers(name: str, values: Values, *, dates: bool = False) -> Iterator[_Figure]:
    filled = values[~np.isnan(values)]
    yield _Figure(name, "filled", len(filled) / len(values), len(values))
    for figure, sample in (("centre", filled), ("size", np.log(np.abs(filled[filled != 0])))):
        if len(sample) >= _FEWEST_ROWS and not dates:
            ends = np.quantile(sample, [0.01, 0.99])  # A few wild cells are no change of scale.
            sample = sample.clip(*ends)
            deviation = float(sample.std()) if ends[0] < ends[1] else 0.0
            yield _Figure(name, figure, float(sample.mean()), len(sample), deviation)
