"""The forest for a number: each leaf has a steady value and a quick one."""

import numpy as np

from labconsole.learners.base import Monitor
from labconsole.learners.lean.compiled import ONE, Floats, Indices, kernel
from labconsole.learners.lean.forest import Forest, Growth, Routed
from labconsole.learners.lean.trees import LEAVES

STEADY, QUICK = range(2)

_FORGETTING = 0.05  # a quick value regains this share of its lost variance
_FORGETTING_ROWS = 500
_LEVEL_PACE = 0.02  # the most that one row moves the quick level, as a share of its error
_STEEPEST_SLOPE = 4.0
LARGEST_ERROR = 4.0  # in root mean squares of the segment's errors


class NumberForest(Forest):
    """The steady values suit a noisy stream, and the quick ones a stream that drifts.

    Variances are relative to the noise's, so neither the noise nor the scale need be known.
    """

    leaf_variance = (0.0015, 0.004)

    def __init__(self, features: int, most: int) -> None:
        super().__init__(features, 2, most)

    def rescale(self, gain: float, shift: float) -> None:
        if self.count:  # until then it answers the stream's mean
            self.values *= gain
            self.bias[:] = gain * self.bias + shift

    def adapt(self, routed: Routed, targets: Floats) -> None:
        """After a sudden change, free the leaves and refit the quick values' scale."""
        self.loosen()
        quick = routed.scores[:, QUICK]
        centred = quick - quick.mean()
        if squares := centred @ centred:
            slope = np.clip(centred @ (targets - targets.mean()) / squares, 0, _STEEPEST_SLOPE)
            self.values[:, QUICK] *= slope
            quick[:] = self.bias[QUICK] + slope * (quick - self.bias[QUICK])

    def learn(
        self,
        routed: Routed,
        targets: Floats,
        growth: Growth,
        passes: int,
        random: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        """The steady values' errors shape new trees, and then every leaf learns the rows."""
        rows, errors = len(targets), routed.scores - targets[:, None]
        shape = errors[:, [STEADY]] - errors[:, STEADY].mean()
        shape /= shape.std() or 1
        ones = np.ones_like(shape)
        leaves = self.grow(routed, shape, lambda z: (z, ones), growth, random, monitor)
        if not self.count:
            return
        self.bias[QUICK] -= min(1, _LEVEL_PACE * rows) * errors[:, QUICK].mean()
        quick = self.variances[: self.count * LEAVES, QUICK]
        quick += _FORGETTING * min(rows / _FORGETTING_ROWS, 1) * (self.leaf_variance[QUICK] - quick)
        limit = LARGEST_ERROR * np.sqrt(np.square(errors[:, STEADY]).mean())
        for _ in range(passes):
            order = random.permutation(rows).astype(np.uint32)
            _refine(leaves, order, targets, self.bias, limit, self.values, self.variances)


@kernel("void(u4[:, ::1], u4[::1], f4[::1], f4[::1], f4, f4[:, ::1], f4[:, ::1])")
def _refine(
    leaves: Indices,
    order: Indices,
    targets: Floats,
    bias: Floats,
    limit: float,
    values: Floats,
    variances: Floats,
) -> None:
    """Run a Kalman filter over independent leaves, which are rows x trees, row by row."""
    for row in order:
        for kind in range(2):
            error, spread = bias[kind] - targets[row], ONE
            for tree in range(leaves.shape[1]):
                error += values[leaves[row, tree], kind]
                spread += variances[leaves[row, tree], kind]
            error, inverse = min(max(error, -limit), limit), ONE / spread
            for tree in range(leaves.shape[1]):
                leaf = leaves[row, tree]
                share = variances[leaf, kind] * inverse
                values[leaf, kind] -= share * error
                variances[leaf, kind] *= ONE - share
