"""A `Cycle` is a date's hour, weekday or month. It is a feature once the history repeats it."""

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.times import DAY, HOUR
from labconsole.data.encoding.scales import Values

CYCLE_LENGTHS = {"hour": 24, "weekday": 7, "month": 12}
WAVES = 4  # The matrix has a sine and a cosine for each of a cycle's first two harmonics.
_THURSDAY = 3  # 1 January 1970 was this many days after a Monday.
_QUARTER_TURNS = np.array([0, 1, 0, 1]) * np.pi / 2


class Cycle:
    def __init__(self, part: str) -> None:
        self._part, self._length = part, CYCLE_LENGTHS[part]
        # These are the first and the last turn of the cycle in which each of its steps was seen.
        self.turns = np.full((2, self._length), np.nan)

    def add(self, moments: Values) -> None:
        if self.repeats():
            return
        turn, step = np.divmod(self._steps(moments[~np.isnan(moments)]).astype(int), self._length)
        seen = np.unique(turn * self._length + step)
        np.fmin.at(self.turns[0], seen % self._length, seen // self._length)
        np.fmax.at(self.turns[1], seen % self._length, seen // self._length)

    def positions(self, moments: Values) -> Values:
        """Return each place in the cycle from 0. It is NaN until two steps have come again."""
        if not self.repeats():
            return np.full(len(moments), np.nan)
        return self._steps(moments) % self._length

    def waves(self, moments: Values) -> Values:
        angles = self.positions(moments)[:, None] * (np.array([2, 2, 4, 4]) * np.pi / self._length)
        return np.where(np.isnan(angles), 0.0, np.sin(angles + _QUARTER_TURNS))

    def repeats(self) -> bool:
        return int(np.count_nonzero(self.turns[1] > self.turns[0])) >= 2

    def _steps(self, moments: Values) -> NDArray[np.float64]:
        if self._part == "hour":
            return moments / HOUR
        if self._part == "weekday":
            return np.floor(moments / DAY) + _THURSDAY
        months = moments.astype("M8[us]").astype("M8[M]").astype(np.float64)
        return np.where(np.isnan(moments), np.nan, months)
