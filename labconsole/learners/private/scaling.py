"""A `NoisyScaler` finds each numeric column's centre and spread without being told its range."""

import math

import numpy as np

from labconsole.learners.base import Context, Features
from labconsole.tasks import ColumnKind

_ROUNDS = 8
_FIRST_SPREAD = 2.0
_USUAL_SIZE = 0.5  # A clipped value has this mean size once the spread is right.
_USEFUL_ERROR = 0.25  # A round with this much noise in its means moves the estimates half as far.
_GAIN, _LIMIT = 1.5, 3.0  # A scaled value is about a standard score, up to this limit.


class NoisyScaler:
    """Each round clips the values around the estimates, and corrects those by two noisy means."""

    def __init__(self, context: Context) -> None:
        self._numeric = np.ones(context.features, bool)
        for column in context.column_types:
            self._numeric[column.features] = column.kind is ColumnKind.NUMERIC
        self.centre = np.zeros(context.features)
        self.spread = np.where(self._numeric, _FIRST_SPREAD, _GAIN)

    @property
    def has_numbers(self) -> bool:
        return bool(self._numeric.any())

    def fit(self, x: Features, noise: float, random: np.random.Generator) -> None:
        """All rounds together cost as much as one Gaussian release with this multiplier."""
        numeric, x = self._numeric, x[:, self._numeric]
        # In each round and column, a row adds at most 1 to one sum and 0.5 to the other.
        error = noise * math.sqrt(_ROUNDS * x.shape[1] * (1 + _USUAL_SIZE**2)) / len(x)
        trust = 1 / (1 + (error / _USEFUL_ERROR) ** 2)
        for _ in range(_ROUNDS):
            values = ((x - self.centre[numeric]) / self.spread[numeric]).clip(-1, 1)
            means = np.nansum([values, abs(values) - _USUAL_SIZE], axis=1) / len(x)
            shift, excess = random.normal(means, error)
            self.centre[numeric] += trust * self.spread[numeric] * shift.clip(-1, 1)
            self.spread[numeric] *= (1 + excess / _USUAL_SIZE).clip(0.25, 2) ** trust

    def __call__(self, x: Features) -> Features:
        scaled = np.nan_to_num((x - self.centre) * (_GAIN / self.spread))
        return scaled.clip(-_LIMIT, _LIMIT).astype(np.float32)
