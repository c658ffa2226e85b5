"""The memory: clusters of at least five rows of one class, merged by Ward's rule."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features, Labels, Monitor
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS

Indices = NDArray[np.intp]
_DROPPED = -1


class Clusters(NamedTuple):
    label: Labels
    rows: NDArray[np.int64]
    mean: Features
    scatter: Features  # summed squared deviations from the mean

    @classmethod
    def of_rows(cls, x: Features, y: Labels) -> "Clusters":
        return cls(y, np.ones(len(y), dtype=np.int64), x, np.zeros_like(x))

    def joined(self, other: "Clusters") -> "Clusters":
        return Clusters(
            np.concatenate([self.label, other.label]),
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.mean, other.mean]),
            np.concatenate([self.scatter, other.scatter]),
        )

    def take(self, which: NDArray[np.bool_]) -> "Clusters":
        return Clusters(self.label[which], self.rows[which], self.mean[which], self.scatter[which])


def absorb(
    old: Clusters, x: Features, y: Labels, most: int, monitor: Monitor
) -> tuple[Clusters, Indices]:
    """Return the clusters with the rows merged in, and each row's cluster.

    Rows of a class that cannot fill one cluster are dropped, and their cluster is -1.
    """
    clusters = old.joined(Clusters.of_rows(x, y))
    assignments = np.arange(len(old.rows), len(clusters.rows))
    while True:
        monitor.check()
        small = np.flatnonzero(clusters.rows < FEWEST_ROWS)
        everyone = np.arange(len(clusters.rows))
        if len(small):
            targets = _pair_up(clusters, small, len(small))
        elif len(everyone) > most:
            targets = _pair_up(clusters, everyone, len(everyone) - most)
        else:
            return clusters, assignments
        stays = targets == everyone
        if stays.all():  # one cluster a class, and more classes than places: the smallest goes
            targets[clusters.rows.argmin()] = _DROPPED
            stays = targets == everyone
        sources = np.flatnonzero(~stays & (targets != _DROPPED))
        _merge(clusters, sources, targets[sources])
        clusters = clusters.take(stays)
        places = np.where(targets == _DROPPED, _DROPPED, np.cumsum(stays)[targets] - 1)
        assignments = np.where(assignments == _DROPPED, _DROPPED, places[assignments])


def _pair_up(clusters: Clusters, candidates: Indices, most_pairs: int) -> Indices:
    """Pair clusters for one round of merging, cheapest first. No cluster is in two pairs."""
    partners, costs = _cheapest_partners(clusters, candidates)
    targets = np.arange(len(clusters.rows))
    alone = np.isinf(costs)
    targets[candidates[alone & (clusters.rows[candidates] < FEWEST_ROWS)]] = _DROPPED
    order = np.argsort(costs, kind="stable")[: np.count_nonzero(~alone)]
    taken: set[int] = set()
    waiting: dict[tuple[int, bytes], int] = {}
    for candidate, partner in zip(
        candidates[order].tolist(), partners[order].tolist(), strict=True
    ):
        if partner in taken:
            # Copies of a row all want one partner. Unless they pair off, each needs a round.
            place = clusters.label[candidate], clusters.mean[candidate].tobytes()
            partner = waiting.pop(place, candidate)
            if partner == candidate:
                waiting[place] = candidate
                continue
        if candidate not in taken and partner not in taken:
            targets[candidate] = partner
            taken.update((candidate, partner))
            if len(taken) == 2 * most_pairs:
                break
    return targets


def _cheapest_partners(
    clusters: Clusters, candidates: Indices
) -> tuple[Indices, NDArray[np.float32]]:
    """Find the cluster of each candidate's class that is cheapest to merge, and the cost."""
    points = clusters.mean
    halves = np.einsum("ij,ij->i", points, points) / 2
    inverse = (1 / clusters.rows).astype(np.float32)
    partners = np.zeros(len(candidates), dtype=np.intp)
    costs = np.zeros(len(candidates), dtype=np.float32)
    labels = clusters.label[candidates]
    for label in np.unique(labels):
        places = np.flatnonzero(labels == label)
        mine, theirs = candidates[places], np.flatnonzero(clusters.label == label)
        positions = np.arange(len(mine))
        cost = points[mine] @ -points[theirs].T
        cost += halves[theirs]
        cost += halves[mine, None]
        cost /= inverse[mine, None] + inverse[theirs]
        cost[positions, np.searchsorted(theirs, mine)] = np.inf
        best = cost.argmin(axis=1)
        partners[places], costs[places] = theirs[best], cost[positions, best]
    return partners, costs


def _merge(clusters: Clusters, sources: Indices, merged_into: Indices) -> None:
    _, rows, mean, scatter = clusters
    share = (rows[sources] / (rows[sources] + rows[merged_into]))[:, None]
    gap = mean[sources] - mean[merged_into]
    scatter[merged_into] += scatter[sources] + gap * gap * share * rows[merged_into, None]
    mean[merged_into] += gap * share
    rows[merged_into] += rows[sources]
