"""`RowIndex` finds which rows of the data a table holds: exactly, nearly, or rescaled."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from labconsole.experiment.leakage.tables import is_sound
from labconsole.learners.base import Features
from labconsole.tasks import Indices

Moments = tuple[Features, Features]  # each column's mean and spread
Scaling = tuple[Features, Features]  # each column's gain, and then its shift

NONE = -1
# A near copy is within this share of the rows' usual distance from their mean, and every other
# row is this many times further from it. A centre of several rows fails the second.
NEAR, CLEARLY = 0.05, 3.0
# In d columns, one point in k ** d passes that test by chance. So a few columns need a larger k.
_CHANCE = 1e-3
_SCATTERED = 0.1

_DIMENSIONS = 8  # a tree of more is no quicker than trying every row
_CANDIDATES = 4
_SLACK = 2.0  # a projection may stretch one distance by about this much
_ROUNDING = 1e-3
_CELLS_AT_ONCE = 2**22
_FEWEST_TO_ALIGN, _PROBES, _MOST_STEPS = 16, 128, 12
_LEAST_PROGRESS = 0.85
_CLEAR_PAIR = 0.75  # the distance to the nearest row, over that to the next
_TAIL = 0.05  # of a column at each end, which varies too much between samples to align by


class RowIndex:
    """This indexes the data's distinct rows. A search returns their numbers, or NONE."""

    def __init__(self, rows: Features, usual: Indices) -> None:
        """A rescaled table is taken to be a sample of the `usual` rows."""
        self._hashes, first, self.numbers = np.unique(
            _hashed(rows), return_index=True, return_inverse=True
        )
        self._rows, self._first, self._usual = rows, first, usual
        self.features = rows.shape[1]
        self._clearly = max(CLEARLY, _CHANCE ** (-1 / self.features))

    def __len__(self) -> int:
        return len(self._hashes)

    @property
    def distinct(self) -> Features:
        return self._rows[self._first]

    def recast(self, distinct: Features) -> "RowIndex":
        """Index the distinct rows in another form. The result's `numbers` follow this index."""
        return RowIndex(distinct, self.numbers[self._usual])

    def exactly(self, table: Features) -> Indices:
        hashes = _hashed(table)
        places = np.searchsorted(self._hashes, hashes).clip(max=len(self) - 1)
        return np.where(self._hashes[places] == hashes, places, NONE)

    def nearly(self, table: Features, vectors: Sequence[Features] = ()) -> Indices:
        """Match the table as it is, or rescaled if that finds more. `vectors` may be its scaler."""
        probes = np.random.default_rng(0).permutation(len(table))[:_PROBES]
        best, most = _unchanged(table), -1
        with np.errstate(all="ignore"):
            for gain, shift in self._scalings(table, probes, vectors):
                matches = np.unique(self._near(table[probes] * gain + shift))
                if (count := len(matches[matches != NONE])) > most:
                    best, most = (gain, shift), count
                if NONE not in matches:
                    break
            points = table * best[0] + best[1]
            matches = self._near(points)
            hits = np.flatnonzero(matches != NONE)
            if 0 < len(hits) < _SCATTERED * len(table):
                # Among many vectors a few pass by luck, so each must be beyond the luck of all.
                stricter = (_CHANCE / len(table)) ** (-1 / min(self.features, _DIMENSIONS))
                matches[hits] = self._near(points[hits], stricter)
        return matches

    def _scalings(
        self, table: Features, probes: Indices, vectors: Sequence[Features]
    ) -> Iterator[Scaling]:
        for gain, shift in (_unchanged(table), *_scalers_in(vectors)):
            yield gain / self._units, shift / self._units
        if min(len(table), len(self)) >= _FEWEST_TO_ALIGN:
            yield from self._aligned(table, table[probes])

    @cached_property
    def _units(self) -> Features:
        """Most columns are standardised already. One that drifted must not outweigh the rest."""
        return np.maximum(self._rows.std(axis=0, dtype=np.float64), 1).astype(np.float32)

    @cached_property
    def _points(self) -> Features:
        return self.distinct / self._units

    @cached_property
    def _usual_moments(self) -> Moments:
        return _central_moments(self._rows[self._usual] / self._units)

    @cached_property
    def _reach(self) -> float:
        return NEAR * float(np.linalg.norm(_moments(self._rows)[1] / self._units))

    @cached_property
    def _projection(self) -> Features:
        """Project onto a few random directions, which roughly preserves distances."""
        features = self.features
        if features <= _DIMENSIONS:
            return np.eye(features, dtype=np.float32)
        directions = np.linalg.qr(np.random.default_rng(0).normal(size=(features, _DIMENSIONS)))[0]
        return (directions * math.sqrt(features / _DIMENSIONS)).astype(np.float32)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._points @ self._projection, balanced_tree=False)

    def _near(self, points: Features, stricter: float = 0) -> Indices:
        """The tree is quick only within a short bound, so each point gets the least it needs."""
        matches, sound = np.full(len(points), NONE), np.flatnonzero(is_sound(points))
        clearly = max(self._clearly, stricter)
        projected = points @ self._projection
        bound = _SLACK * self._reach
        first = self._tree.query(projected[sound], distance_upper_bound=bound)[1]
        rows, first = sound[first < len(self)], first[first < len(self)]
        needs = np.linalg.norm(self._points[first] - points[rows], axis=1).clip(max=self._reach)
        step = max(1, _CELLS_AT_ONCE // (_CANDIDATES * max(points.shape[1], 512)))
        for part in np.split(np.argsort(needs), range(step, len(rows), step)) if len(rows) else ():
            at = rows[part]
            bound = _SLACK * clearly * (needs[part].max() + _ROUNDING * self._reach)
            candidates = self._tree.query(projected[at], _CANDIDATES, distance_upper_bound=bound)[1]
            gaps = self._points[candidates.clip(max=len(self) - 1)] - points[at, None]
            distances = np.where(candidates < len(self), np.linalg.norm(gaps, axis=2), np.inf)
            best = candidates[np.arange(len(at)), distances.argmin(axis=1)]
            nearest, second = np.sort(distances)[:, :2].T
            matches[at] = np.where(self._is_copy(nearest, second, clearly), best, NONE)
        return matches

    def _is_copy(self, nearest: Features, second: Features, clearly: float) -> NDArray[np.bool_]:
        return (nearest <= self._reach) & (clearly * nearest <= second)

    def _aligned(self, table: Features, probes: Features) -> Iterator[Scaling]:
        """Return the scaling that turns the table into rows, if the table alone reveals it.

        It starts from equal means and spreads. It then pairs the probes with their nearest rows,
        fits to the clearest pairs, and repeats while that helps (iterative closest point).
        """
        gain, shift = _between(_central_moments(table), self._usual_moments)
        before = math.inf
        for _ in range(_MOST_STEPS):
            points = probes * gain + shift
            best, nearest, second = self._two_nearest(points)
            if not (now := float(nearest.mean())) < _LEAST_PROGRESS * before:
                break
            ambiguity = nearest / np.maximum(second, np.finfo(np.float32).tiny)
            clear = ambiguity <= max(float(np.median(ambiguity)), _CLEAR_PAIR)
            more, further = _between(_moments(points[clear]), _moments(self._points[best[clear]]))
            gain, shift, before = gain * more, shift * more + further, now
        # Any table can be shrunk onto a few rows.
        if 2 * len(np.unique(best[self._is_copy(nearest, second, self._clearly)])) >= len(probes):
            yield gain, shift

    def _two_nearest(self, points: Features) -> tuple[Indices, Features, Features]:
        """Return each point's nearest row, and its distances to the nearest two rows."""
        halves = np.einsum("ij,ij->i", self._points, self._points) / 2
        pairs = []
        for part in np.array_split(points, math.ceil(len(points) * len(self) / _CELLS_AT_ONCE)):
            closeness = part @ self._points.T
            closeness -= halves
            best = closeness.argmax(axis=1)
            closeness[np.arange(len(part)), best] = -np.inf
            pairs.append(np.column_stack([best, closeness.argmax(axis=1)]))
        both = np.concatenate(pairs)
        nearest, second = np.linalg.norm(self._points[both] - points[:, None], axis=2).T
        return both[:, 0], nearest, second


def _hashed(rows: Features) -> NDArray[np.int64]:
    """Adding 0 turns a negative zero into the other."""
    return np.fromiter((hash(row.tobytes()) for row in rows + np.float32(0)), np.int64, len(rows))


def _unchanged(table: Features) -> Scaling:
    return np.ones_like(table[0]), np.zeros_like(table[0])


def _scalers_in(vectors: Sequence[Features]) -> Iterator[Scaling]:
    """Return the inverses of the usual scalers that two of these vectors could define."""
    for first, second in permutations(vectors, 2):
        if (first >= 0).all():
            yield first, second  # a spread and a centre
            yield np.sqrt(first), second  # a variance and a mean
        if (first > 0).all():
            yield np.reciprocal(first), -second / first  # a factor and an offset
        if (first >= second).all():
            yield first - second, second  # the greatest and the least


def _moments(rows: Features) -> Moments:
    mean, spread = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
    return mean.astype(np.float32), np.where(np.ptp(rows, axis=0), spread, 0).astype(np.float32)


def _central_moments(rows: Features) -> Moments:
    """Compute the moments with the tails clipped, in columns that still vary then."""
    low, high = np.quantile(rows, [_TAIL, 1 - _TAIL], axis=0).astype(np.float32)
    varies = high > low
    return _moments(rows.clip(np.where(varies, low, -np.inf), np.where(varies, high, np.inf)))


def _between(old: Moments, new: Moments) -> Scaling:
    """A column that lacks a spread is only shifted."""
    varies = (old[1] > 0) & (new[1] > 0)
    gain = np.divide(new[1], old[1], np.ones_like(new[1]), where=varies)
    return gain, new[0] - old[0] * gain
