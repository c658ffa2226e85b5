"""The scale of a regression target, learnt from the rows that a model has seen."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labconsole.learners.base import State

Numbers = NDArray[np.float64]

_KEY = "targets"


class Rescaling(NamedTuple):
    """What was `z` on the scale before an update is `gain * z + shift` on the scale after it."""

    gain: float = 1.0
    shift: float = 0.0


class TargetScaler:
    """Standardises targets by the mean and standard deviation of all those given to `update`.

    While they are all equal the deviation is 0, and `unscale` answers their value whatever it is
    given. Nothing is squared in the target's own units, so 1e200 and 1e-200 scale as well as 1.
    """

    def __init__(self) -> None:
        self.rows = 0
        self.mean = 0.0
        self.deviation = 0.0

    def update(self, *targets: ArrayLike) -> Rescaling:
        """Adds the targets. Apply the result to whatever was learnt or kept on the old scale."""
        new = np.concatenate([np.asarray(part, dtype=np.float64) for part in targets])
        if not len(new):
            return Rescaling()
        old_rows, old_mean, old_deviation = self.rows, self.mean, self.deviation
        mean, deviation = _moments(new)
        self.rows += len(new)
        share, gap = len(new) / self.rows, mean - old_mean
        self.mean += share * gap
        self.deviation = math.hypot(
            math.sqrt(1 - share) * old_deviation,
            math.sqrt(share) * deviation,
            math.sqrt(share * (1 - share)) * gap,
        )
        if not (old_rows and self.deviation):
            return Rescaling()
        return Rescaling(old_deviation / self.deviation, (old_mean - self.mean) / self.deviation)

    def scale(self, targets: ArrayLike) -> Numbers:
        return (np.asarray(targets, dtype=np.float64) - self.mean) / (self.deviation or 1.0)

    def unscale(self, scaled: ArrayLike) -> Numbers:
        """Back in the target's own units. What overflows becomes the largest finite number."""
        with np.errstate(over="ignore"):
            values = np.asarray(scaled, dtype=np.float64) * self.deviation + self.mean
        largest = np.finfo(np.float64).max
        return values.clip(-largest, largest)

    def state(self) -> State:
        return {_KEY: np.array([self.rows, self.mean, self.deviation], dtype=np.float64)}

    def load_state(self, state: State) -> None:
        stored = state[_KEY].astype(np.float64).reshape(3)
        if not np.isfinite(stored).all() or stored[[0, 2]].min() < 0:
            raise ValueError("the targets' scale is damaged")
        rows, self.mean, self.deviation = stored.tolist()
        self.rows = int(rows)


def _moments(values: Numbers) -> tuple[float, float]:
    """Return the mean and the standard deviation, which is exactly 0 for equal values."""
    offsets = values - values[0]
    reach = float(np.abs(offsets).max())
    if not reach:
        return float(values[0]), 0.0
    offsets /= reach
    return float(values[0] + reach * offsets.mean()), reach * float(offsets.std())
