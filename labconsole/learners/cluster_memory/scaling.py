"""Each column's robust scale and bin edges, fixed by the first segment in which it varies."""

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features

FEWEST_ROWS = 5  # no kept statistic describes fewer
_STEEPNESS = 1.5
_EVEN_BINS_REACH = 2.0
LIMIT = 12.0  # of a scaled value: some 50,000 interquartile ranges from the centre


class ColumnScaler:
    """Centres and scales each column, then compresses its tails with asinh.

    A quantile is one row's value, so means of runs of sorted values stand in for quantiles.
    """

    def __init__(self, features: int, bins: int) -> None:
        self.centre = np.zeros(features)
        self.spread = np.zeros(features)  # 0 until the column has varied
        self.centred = np.zeros((), dtype=np.bool_)
        self.edges = np.zeros((features, bins + 1), dtype=np.float32)

    def update(self, x: Features) -> None:
        if len(x) < 3 * FEWEST_ROWS or self.spread.all():
            return
        ordered = np.sort(x, axis=0).astype(np.float64)
        if not self.centred:
            self.centre[:] = _mean_around(ordered, 0.5)
            self.centred[...] = True
        # Until it varies a column scales to 0 whatever its spread, so a late spread moves nothing.
        fresh = self.spread == 0
        self.spread[fresh] = _spread(ordered[:, fresh] - self.centre[fresh])
        fresh &= self.spread > 0
        places = np.linspace(0, 1, self.edges.shape[1])
        if len(x) < FEWEST_ROWS * len(places):  # runs that overlap would give rows away
            self.edges[fresh] = _EVEN_BINS_REACH * (2 * places - 1)
        elif fresh.any():
            scaled = self(ordered)[:, fresh]
            self.edges[fresh] = np.transpose([_mean_around(scaled, place) for place in places])

    def __call__(self, x: NDArray[np.floating]) -> Features:
        spread = np.where(self.spread > 0, self.spread, 1.0)
        bound = np.sinh(LIMIT)
        standard = ((x - self.centre) * (_STEEPNESS / spread)).clip(-bound, bound)
        return np.arcsinh(standard.astype(np.float32))


def _mean_around(ordered: NDArray[np.floating], place: float) -> NDArray[np.float64]:
    start = round(place * (len(ordered) - FEWEST_ROWS))
    return ordered[start : start + FEWEST_ROWS].mean(axis=0, dtype=np.float64)


def _spread(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the interquartile range or, if a column is mostly constant, its other values' size."""
    middle = _mean_around(ordered, 0.75) - _mean_around(ordered, 0.25)
    others = np.maximum(np.count_nonzero(ordered, axis=0), FEWEST_ROWS)
    return np.where(middle > 0, middle, np.abs(ordered).sum(axis=0) / others)
