"""What is kept of earlier rows, and the synthetic rows that are drawn from it."""

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features, Labels, Monitor
from labconsole.learners.cluster_memory.clusters import Clusters, absorb
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS

Numbers = NDArray[np.floating]

_ROWS_AT_ONCE = 2000  # bounds the table of distances, however long a segment is
_MOST_CORRELATED_COLUMNS = 512
_SURPRISING_ERRORS = 5  # standard errors; a shuffled stream all but never strays so far


class ClusterMemory:
    def __init__(self, features: int, classes: int, most: int, *, correlated: bool) -> None:
        self._classes, self._most = classes, most
        self.clusters = Clusters.of_rows(np.zeros((0, features), np.float32), np.zeros(0, np.int64))
        # Of the rows' standardised distances from their clusters' means, pooled over all clusters.
        size = features if correlated and features <= _MOST_CORRELATED_COLUMNS else 0
        self.products = np.zeros((size, size))

    def class_rows(self) -> NDArray[np.float64]:
        counts = np.bincount(self.clusters.label, self.clusters.rows, minlength=self._classes)
        return counts.astype(np.float64)

    def has_shifted(self, x: Features, y: Labels) -> bool:
        """Tell whether a class's share, or its mean in some column, has clearly moved."""
        label, rows, mean, scatter = self.clusters
        if not len(rows):
            return False
        old, new = self.class_rows(), np.bincount(y, minlength=self._classes)
        shares = [(share, share * (1 - share)) for share in (old / old.sum(), new / new.sum())]
        if _differ(*shares[0], old.sum(), *shares[1], new.sum()):
            return True
        for class_code in np.flatnonzero(np.minimum(old, new) >= FEWEST_ROWS):
            mine, fresh = label == class_code, x[y == class_code]
            centre = rows[mine] @ mean[mine] / old[class_code]
            squares = scatter[mine].sum(axis=0) + rows[mine] @ (mean[mine] - centre) ** 2
            before = centre, squares / old[class_code], old[class_code]
            if _differ(*before, fresh.mean(axis=0), fresh.var(axis=0), new[class_code]):
                return True
        return False

    def add(self, x: Features, y: Labels, monitor: Monitor) -> None:
        parts = -(-len(y) // _ROWS_AT_ONCE)
        for rows, labels in zip(np.array_split(x, parts), np.array_split(y, parts), strict=True):
            self.clusters, assignments = self._absorb(rows, labels, monitor)
            self._correlate(rows[assignments >= 0], assignments[assignments >= 0])

    def draw(
        self, count: int, spread: float, random: np.random.Generator
    ) -> tuple[Features, Labels]:
        """Draw synthetic rows. Each cluster and class gives its share of the rows seen."""
        label, rows, mean, scatter = self.clusters
        ends = np.cumsum(rows)
        places = (np.arange(count) + random.random()) * (ends[-1] / count)
        chosen = random.permutation(np.searchsorted(ends[:-1], places, side="right"))
        noise = self._noise(count, random)
        noise *= spread * np.sqrt(scatter / (rows[:, None] - 1), dtype=np.float32)[chosen]
        noise += mean[chosen]
        return noise, label[chosen]

    def _absorb(
        self, x: Features, y: Labels, monitor: Monitor
    ) -> tuple[Clusters, NDArray[np.intp]]:
        return absorb(self.clusters, x, y, self._most, monitor)

    def _noise(self, count: int, random: np.random.Generator) -> Features:
        noise = random.standard_normal((count, self.clusters.mean.shape[1]), dtype=np.float32)
        return noise @ self._mixing() if self.products.size else noise

    def _correlate(self, x: Features, assignments: NDArray[np.intp]) -> None:
        if self.products.size and len(x) >= FEWEST_ROWS:
            _, rows, mean, scatter = self.clusters
            residuals = (x - mean[assignments]) / np.sqrt(
                scatter[assignments] / rows[assignments, None] + 1e-4
            )
            self.products += residuals.T @ residuals

    def _mixing(self) -> Features:
        """Gives independent noise the correlations that rows have inside their clusters."""
        sizes = np.sqrt(self.products.diagonal() + 1e-3)
        correlation = self.products / np.outer(sizes, sizes)
        np.fill_diagonal(correlation, 1 + 1e-4)
        return np.linalg.cholesky(correlation).T.astype(np.float32)


def _differ(
    old_mean: Numbers,
    old_variance: Numbers,
    old_rows: float,
    new_mean: Numbers,
    new_variance: Numbers,
    new_rows: float,
) -> bool:
    error = (np.maximum(old_variance, new_variance) + 1e-6) * (1 / old_rows + 1 / new_rows)
    return bool(((new_mean - old_mean) ** 2 > _SURPRISING_ERRORS**2 * error).any())
