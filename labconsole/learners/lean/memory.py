"""imlp-plus's clusters, merged by compiled code and by the columns that matter."""

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features, Labels, Monitor
from labconsole.learners.cluster_memory.clusters import Clusters
from labconsole.learners.cluster_memory.memory import ClusterMemory
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS
from labconsole.learners.lean.compiled import Counts, Floats, kernel

_MOST_CORRELATED_COLUMNS = 256
_NOISE_ROWS = 256  # drawn once a segment; they recur around different clusters
_CANDIDATES_A_MERGE = 3


class WeightedMemory(ClusterMemory):
    def __init__(self, features: int, classes: int, most: int) -> None:
        super().__init__(features, classes, most, correlated=features <= _MOST_CORRELATED_COLUMNS)
        self.column_weights = np.ones(features, dtype=np.float32)  # in the distance between rows

    def restore(self, stored: Clusters) -> None:
        """Takes clusters from a file, once it is clear that compiled code can trust them."""
        count, features = len(stored.rows), len(self.column_weights)
        label, rows = (np.array(array, np.int64).reshape(count) for array in stored[:2])
        mean, scatter = (
            np.array(array, np.float32, order="C").reshape(count, features) for array in stored[2:]
        )
        sound = (label >= 0) & (label < self._classes) & (rows >= FEWEST_ROWS) & (rows < 2**40)
        if not (sound.all() and np.isfinite(mean).all()):
            raise ValueError("the clusters are damaged")
        self.clusters = Clusters(label, rows, mean, scatter)

    def add(self, x: Features, y: Labels, monitor: Monitor) -> None:
        super().add(_filled(x), y, monitor)

    def has_shifted(self, x: Features, y: Labels) -> bool:
        return super().has_shifted(_filled(x), y)

    def _absorb(
        self, x: Features, y: Labels, monitor: Monitor
    ) -> tuple[Clusters, NDArray[np.intp]]:
        old = self.clusters
        clusters = old.joined(Clusters.of_rows(np.ascontiguousarray(x), y))
        label, rows, mean, scatter = clusters
        everyone = np.arange(len(rows))
        targets = everyone.copy()
        wanted = np.bincount(label, np.minimum(rows / FEWEST_ROWS, 1))
        most = _largest_share(np.ceil(wanted), self._most)
        for class_code in np.unique(label):
            monitor.check()
            members = np.flatnonzero(label == class_code)
            points = np.ascontiguousarray((mean[members] * self.column_weights).T)
            partners = np.arange(len(members))
            _agglomerate(points, rows[members], most, partners)
            targets[members] = members[partners]
        _pool(targets, rows, mean, scatter)
        stays = (targets == everyone) & (rows >= FEWEST_ROWS)
        places = np.where(stays, np.cumsum(stays) - 1, -1)
        return clusters.take(stays), places[targets[len(old.rows) :]]

    def _noise(self, count: int, random: np.random.Generator) -> Features:
        noise = super()._noise(min(count, _NOISE_ROWS), random)
        return np.resize(noise, (count, noise.shape[1]))


def _filled(x: Features) -> Features:
    """Put a column's centre in place of its gaps."""
    return np.where(np.isnan(x), np.float32(0), x)


def _largest_share(wanted: NDArray[np.floating], places: int) -> int:
    """Return the most clusters a class may have, once the small classes have all they need."""
    ordered = np.sort(wanted)
    left = places - (np.cumsum(ordered) - ordered)
    return max(1, int((left / np.arange(len(ordered), 0, -1)).max()))


@kernel("Tuple((i8, f4))(f4[:, ::1], f4[::1], i8, f4[::1])")
def _cheapest(points: Floats, inverses: Floats, one: int, costs: Floats) -> tuple[int, np.float32]:
    """Return the partner whose merge with `one` adds least scatter (Ward's rule), and how much."""
    for other in range(len(costs)):
        costs[other] = 0
    for column in range(len(points)):
        value = points[column, one]
        for other in range(len(costs)):
            gap = points[column, other] - value
            costs[other] += gap * gap
    first_inverse = inverses[one]
    for other in range(len(costs)):
        costs[other] /= inverses[other] + first_inverse
    costs[one] = np.inf
    partner = 1 if one == 0 else 0
    least = costs[partner]
    for other in range(len(costs)):
        if costs[other] < least:
            partner, least = other, costs[other]
    return partner, least


@kernel("void(f4[:, ::1], i8[::1], i8, i8[::1])")
def _agglomerate(points: Floats, rows: Counts, most: int, partners: Counts) -> None:
    """Merges one class's clusters until each has enough rows and at most `most` are left.

    `points` is columns x clusters. It and `rows` are used up: the last cluster fills each gap.
    """
    left = len(rows)
    inverses, costs = np.empty(left, np.float32), np.empty(left, np.float32)
    origins, urgency = np.empty(left, np.int64), np.empty(left, np.float32)
    total = 0
    for one in range(left):
        inverses[one], origins[one] = 1 / rows[one], one
        total += rows[one]
    size = 0
    while left > 1 and (size < FEWEST_ROWS - 1 or left > most):
        size += 1
        filling = size < FEWEST_ROWS
        stride = 1 if filling else max(1, left // (_CANDIDATES_A_MERGE * (left - most)))
        first, candidates, excess = (total // 7) % stride, left, left - most
        if not filling:
            for one in range(first, candidates, stride):
                urgency[one] = _cheapest(points, inverses, one, costs[:left])[1]
        for one in range(candidates - 1, -1, -1):
            if filling:
                if rows[one] > size or left == 1:
                    continue
            else:
                if one % stride != first or left <= most:
                    continue
                cheaper = 0
                for other in range(first, candidates, stride):
                    cheaper += urgency[other] < urgency[one]
                if cheaper >= excess:
                    continue
            into = _cheapest(points, inverses, one, costs[:left])[0]
            rows[into] += rows[one]
            inverses[into], partners[origins[one]] = 1 / rows[into], origins[into]
            share = np.float32(rows[one]) * inverses[into]
            left -= 1
            for column in range(len(points)):
                points[column, into] += share * (points[column, one] - points[column, into])
                points[column, one] = points[column, left]
            rows[one], inverses[one], origins[one] = rows[left], inverses[left], origins[left]


@kernel("void(i8[::1], i8[::1], f4[:, ::1], f4[:, ::1])")
def _pool(targets: Counts, rows: Counts, mean: Floats, scatter: Floats) -> None:
    """Follows each chain of merges to its end, and adds the cluster to the one there."""
    for one in range(len(rows)):
        into = one
        while targets[into] != into:
            into = targets[into]
        targets[one] = into
        if into != one:
            share = np.float32(rows[one] / (rows[one] + rows[into]))
            weight = share * np.float32(rows[into])
            rows[into] += rows[one]
            for column in range(mean.shape[1]):
                gap = mean[one, column] - mean[into, column]
                scatter[into, column] += scatter[one, column] + gap * gap * weight
                mean[into, column] += gap * share
