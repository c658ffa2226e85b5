"""Each column's knots, and a value's position among them: 3.5 is halfway from knot 3 to knot 4."""

import numpy as np

from labconsole.learners.cluster_memory.scaling import LIMIT
from labconsole.learners.lean.compiled import ONE, ZERO, Counts, Floats, kernel

BINS = 24  # cut at quantiles
KNOTS = 32  # room for the bins' edges, the outer knots, and one past the last
_OUTER = np.array([0.5, 1.5, LIMIT], dtype=np.float32)  # beyond the first segment's range
_NARROWEST_PIECE = np.float32(0.01)


class BinGrid:
    """Tied edges count once, so a one-hot column has few pieces and costs little."""

    def __init__(self, edges: Floats, *, gaps: bool = False) -> None:
        every = np.hstack([edges[:, :1] - _OUTER[::-1], edges, edges[:, -1:] + _OUTER])
        distinct = np.diff(every, prepend=np.float32(-np.inf)) > _NARROWEST_PIECE
        order = np.argsort(~distinct, axis=1, kind="stable")
        self.knots = np.zeros((len(edges), KNOTS), dtype=np.float32)
        self.knots[:, : every.shape[1]] = np.take_along_axis(every, order, axis=1)
        self.pieces: Counts = distinct.sum(axis=1) - 1
        self._slopes = 1 / np.maximum(np.diff(self.knots), _NARROWEST_PIECE)
        self._starts = self.knots.copy()
        if gaps:  # Only a gap reaches the first knot, which the network must not see as extreme.
            self.knots[:, 0] = self.knots[:, 1] - 1

    def positions(self, scaled: Floats) -> Floats:
        """Place rows x columns on the grid, and return them as columns x rows."""
        if scaled.shape[1] != len(self.knots):
            raise ValueError(f"the rows have {scaled.shape[1]} columns, not {len(self.knots)}")
        values = np.ascontiguousarray(scaled.T)
        positions = np.zeros(values.shape, dtype=np.float32)
        _locate(values, self._starts, self._slopes, self.pieces, positions)
        return positions


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], f4[:, ::1])")
def _locate(values: Floats, knots: Floats, slopes: Floats, pieces: Counts, out: Floats) -> None:
    """Sums a ramp for each piece, which vectorises as a binary search would not."""
    for column in range(len(values)):
        for piece in range(pieces[column]):
            start, slope = knots[column, piece], slopes[column, piece]
            for row in range(values.shape[1]):
                ramp = (values[column, row] - start) * slope
                ramp = ramp if ramp > ZERO else ZERO  # also for NaN, as a position is an index
                out[column, row] += ramp if ramp < ONE else ONE
