"""Clusters of rows whose last column is the target."""

import copy
import math

import numpy as np

from labconsole.learners.base import Features, Labels
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS
from labconsole.learners.lean.memory import WeightedMemory

_BANDS = 4
_TARGET_WEIGHT = 0.5  # in a distance, as a share of all the other columns'


class NumberMemory(WeightedMemory):
    """A cluster's label is the band of its targets, which narrows the search for a partner."""

    def __init__(self, features: int, most: int) -> None:
        super().__init__(features + 1, _BANDS, most)
        self.column_weights[-1] = _TARGET_WEIGHT * math.sqrt(features)

    def rescale(self, gain: float, shift: float) -> None:
        self.clusters.mean[:, -1] = gain * self.clusters.mean[:, -1] + shift
        self.clusters.scatter[:, -1] *= gain * gain

    def has_moved(self, points: Features) -> bool:
        """Tell whether the target's mean, or a column's, has clearly moved."""
        pooled = copy.copy(self)
        pooled.clusters = self.clusters._replace(label=np.zeros_like(self.clusters.label))
        return pooled.has_shifted(points, np.zeros(len(points), dtype=np.int64))


def bands_of(targets: Features) -> Labels:
    """Equal shares of a segment by rank, each large enough for a cluster."""
    ranks = np.argsort(np.argsort(targets, kind="stable"))
    return ranks * min(_BANDS, len(targets) // FEWEST_ROWS) // len(targets)
