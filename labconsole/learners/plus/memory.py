"""What is kept of earlier rows, and the made-up rows that are drawn from it."""

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features, Labels, Monitor
from labconsole.learners.plus.clusters import Clusters, absorb
from labconsole.learners.plus.scaling import FEWEST_ROWS

_ROWS_AT_ONCE = 2000  # bounds the table of distances, however long a segment is
_MOST_CORRELATED_COLUMNS = 512
_RELEVANCE_DECAY = 0.7


class Memory:
    def __init__(self, features: int, classes: int, most: int, *, correlated: bool) -> None:
        self._classes, self._most = classes, most
        self.clusters = Clusters.of_rows(np.zeros((0, features), np.float32), np.zeros(0, np.int64))
        # Of the rows' standardised distances from their clusters' means, pooled over all clusters.
        size = features if correlated and features <= _MOST_CORRELATED_COLUMNS else 0
        self.products = np.zeros((size, size))
        self.influence = np.ones(features, dtype=np.float32) * 1e-6
        self.variance = np.zeros(features, dtype=np.float32)

    def class_rows(self) -> NDArray[np.float64]:
        counts = np.bincount(self.clusters.label, self.clusters.rows, minlength=self._classes)
        return counts.astype(np.float64)

    def weigh_columns(self, x: Features, influence: Features) -> None:
        """Columns that decide the class count for more in the distances between clusters."""
        if len(x) >= FEWEST_ROWS:
            self.influence[:] = _RELEVANCE_DECAY * self.influence + influence
            self.variance[:] = _RELEVANCE_DECAY * self.variance + x.var(axis=0)

    def add(self, x: Features, y: Labels, monitor: Monitor) -> None:
        weights = np.sqrt(self.influence / (self.variance + 0.02))
        weights /= max(weights.max(), 1e-30)
        parts = -(-len(y) // _ROWS_AT_ONCE)
        for rows, labels in zip(np.array_split(x, parts), np.array_split(y, parts), strict=True):
            self.clusters, homes = absorb(self.clusters, rows, labels, weights, self._most, monitor)
            self._correlate(rows[homes >= 0], homes[homes >= 0])

    def draw(self, count: int, random: np.random.Generator) -> tuple[Features, Labels]:
        """Made-up rows. Each cluster gives its share of the rows seen, so each class does too."""
        label, rows, mean, scatter = self.clusters
        ends = np.cumsum(rows)
        places = (np.arange(count) + random.random()) * (ends[-1] / count)
        chosen = random.permutation(np.searchsorted(ends[:-1], places, side="right"))
        noise = random.standard_normal((count, mean.shape[1]), dtype=np.float32)
        if self.products.size:
            noise = noise @ self._mixing()
        noise *= np.sqrt(scatter / (rows[:, None] - 1), dtype=np.float32)[chosen]
        noise += mean[chosen]
        return noise, label[chosen]

    def _correlate(self, x: Features, homes: NDArray[np.intp]) -> None:
        if self.products.size and len(x) >= FEWEST_ROWS:
            _, rows, mean, scatter = self.clusters
            residuals = (x - mean[homes]) / np.sqrt(scatter[homes] / rows[homes, None] + 1e-4)
            self.products += residuals.T @ residuals

    def _mixing(self) -> Features:
        """Gives independent noise the correlations that rows have inside their clusters."""
        sizes = np.sqrt(self.products.diagonal() + 1e-3)
        correlation = self.products / np.outer(sizes, sizes)
        np.fill_diagonal(correlation, 1 + 1e-4)
        return np.linalg.cholesky(correlation).T.astype(np.float32)
