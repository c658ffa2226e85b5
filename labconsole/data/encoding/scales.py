"""`RunningScale` learns the mean and spread of columns from the rows so far."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# An incremental model's weights and cuts refer to the scale in use, so it is kept until the
# column's deviation or mean has moved by this factor.
_TOLERANCE = 3.0
_REACH = 10.0  # A value is clipped at this many deviations, or at the furthest value learnt.


class RunningScale:
    def __init__(self, columns: int) -> None:
        self.table = np.zeros((10, columns))  # This is the whole state.
        self.count, self.mean, self._squares, self._least, self._most = self.table[:5]
        self.origin, self._centre, self._gain, self._floor, self._ceiling = self.table[5:]
        self._least[:], self._most[:] = np.inf, -np.inf

    @property
    def deviation(self) -> Values:
        varies = self._most > self._least
        return np.sqrt(self._squares / np.maximum(self.count, 1)) * varies

    @property
    def has_origins(self) -> bool:
        return bool(self._gain.all())

    def add(self, values: Values) -> None:
        """Count the values that are not NaN. They take effect at the next `settle`."""
        gaps = np.isnan(values)
        count = len(values) - gaps.sum(axis=0)
        offsets = np.where(gaps, 0.0, values)
        mean = offsets.sum(axis=0) / np.maximum(count, 1)
        offsets -= mean
        offsets[gaps] = 0.0
        share, step = count / np.maximum(self.count + count, 1), mean - self.mean
        self._squares += np.einsum("ij,ij->j", offsets, offsets) + step**2 * share * self.count
        self.mean += share * step
        self.count += count
        np.fmin(self._least, np.fmin.reduce(values, axis=0, initial=np.inf), out=self._least)
        np.fmax(self._most, np.fmax.reduce(values, axis=0, initial=-np.inf), out=self._most)

    def settle(self) -> None:
        deviation = self.deviation
        varies, first = deviation > 0, self._gain == 0
        ratio, shift = deviation * self._gain, np.abs(self.mean - self._centre) * self._gain
        stale = varies & ((np.maximum(ratio, shift) > _TOLERANCE) | (ratio < 1 / _TOLERANCE))
        # Taking the origin off keeps the digits of large, close values in float32.
        np.copyto(self.origin, np.clip(0, self._least, self._most), where=varies & first)
        np.copyto(self._centre, self.mean, where=stale)
        np.divide(1, deviation, out=self._gain, where=stale)
        ends = (np.where(varies, [self._least, self._most], 0) - self._centre) * self._gain
        self._floor[:], self._ceiling[:] = np.minimum(ends[0], -_REACH), np.maximum(ends[1], _REACH)

    def standardised(self, values: Values) -> Values:
        """A gap becomes 0, as does any value of a column that has not varied yet."""
        scaled = values - self._centre
        scaled *= self._gain
        scaled[np.isnan(scaled)] = 0.0
        return np.minimum(np.maximum(scaled, self._floor, out=scaled), self._ceiling, out=scaled)
