"""Looks in the targets for signs of a leak, of an order in time, and of uneven segments.

Classes and numbers each have their own test for these, and their own words.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.targets import Target
from labconsole.data.streams.splitting import SEED
from labconsole.data.table import Categories, Column, Numbers
from labconsole.notices.base import Notice
from labconsole.notices.data import ExtremeTargets, UnevenSegments
from labconsole.tasks import Indices, Targets

_SCREENING_ROWS, _CONFIRMING_ROWS = 400, 20_000
_PLACE_BITS, _CELLS_AT_ONCE = _CONFIRMING_ROWS.bit_length(), 30_000
_FEWEST_UNUSUAL_ROWS = 10
# Neighbours are alike this much more than by chance, as a share of what chance leaves.
_PERSISTENT = 0.1
_STANDARD_ERRORS = 6
_STRETCHES = 10
_SORTED_SHARE = 0.05  # with fewer of its steps against the others, it is sorted by the number
_VARIANCE_BETWEEN_SEGMENTS = 0.5
_FEWEST_ROWS_A_MEAN = 10
_EXTREME_SHARE, _VARIANCE_OF_EXTREMES, _FEWEST_ROWS_FOR_EXTREMES = 0.001, 0.9, 30


class Signs(ABC):
    noun: str  # what a leak gives away

    def __init__(self, target: Target) -> None:
        self._name, self._values = target.name, target.values

    @abstractmethod
    def is_sorted(self) -> bool:
        """Returns whether the rows are sorted by the target, perhaps in two parts."""

    @abstractmethod
    def uneven_segments(
        self, rows: Indices, sizes: tuple[int, ...], by: str | None
    ) -> Notice | None:
        """Warn if the segments that `rows` are cut into differ more than shuffled ones would."""

    @abstractmethod
    def _steps(self, ordered: Targets) -> NDArray[Any]:
        """Returns the steps between consecutive targets, along the last axis."""

    @abstractmethod
    def _by_chance(self, targets: Targets) -> tuple[float, int]:
        """Returns the mean step in a random order, and the least sum of the steps."""

    def oddities(self) -> list[Notice]:
        return []

    def leaking_columns(
        self, columns: Mapping[str, Column], unexplained: float = 0.02
    ) -> list[str]:
        """Finds columns that alone predict the target, but for an `unexplained` share."""
        rows = len(self._values)
        sample = np.random.default_rng(SEED).choice(rows, min(rows, _CONFIRMING_ROWS), False)
        suspects = list(columns)
        for some, tolerance in (
            (sample[:_SCREENING_ROWS], unexplained + 0.23),
            (sample, unexplained),
        ):
            if _chance_to_differ(self._values[some]) * len(some) < _FEWEST_UNUSUAL_ROWS:
                if len(some) == len(sample):
                    return []
                continue
            step, disagreements = 1 + _CELLS_AT_ONCE // len(some), list[float]()
            for start in range(0, len(suspects), step):
                group = [columns[name] for name in suspects[start : start + step]]
                disagreements += self._disagreements(group, some).tolist()
            suspects = list(compress(suspects, (share <= tolerance for share in disagreements)))
        return suspects

    @cached_property
    def _compared(self) -> Targets:
        return self._values

    def _disagreements(self, columns: list[Column], rows: Indices) -> NDArray[np.float64]:
        """Returns how much the targets differ between neighbours in each column. Chance is 1."""
        cells = [(c.values if isinstance(c, Numbers) else c.codes)[rows] for c in columns]
        order, tied = _stable_order(np.fmin(cells, np.inf))  # This makes missing values equal.
        targets = self._compared[rows]
        steps, (chance, least) = self._steps(targets[order]), self._by_chance(targets)
        ties = tied.sum(axis=1)
        overall = (steps.sum(axis=1) - least) / max(1, len(rows) - 1 - least)
        # Categories have no order, so those that seldom repeat need more rows.
        is_screening = len(rows) <= _SCREENING_ROWS < len(self._values)
        overall[[isinstance(c, Categories) for c in columns]] = 0 if is_screening else np.inf
        within_ties = (steps * tied).sum(axis=1) / np.maximum(ties, 1)
        return np.where(2 * ties >= len(rows), within_ties, overall) / chance

    def drifts(self) -> bool:
        """Returns whether neighbouring rows, or stretches of rows, are alike beyond chance."""
        rows = len(self._values)
        unusual = _chance_to_differ(self._values) * rows
        if unusual < _FEWEST_UNUSUAL_ROWS:
            return False
        steps, chance = self._steps(self._compared), self._by_chance(self._compared)[0]
        least = max(_PERSISTENT, _STANDARD_ERRORS / rows**0.5, _FEWEST_UNUSUAL_ROWS / unusual)
        if 1 - float(steps.mean()) / chance > least:
            return True
        # Each row is compared with a random one of its own stretch.
        stretch = np.arange(rows) * _STRETCHES // rows
        mixed = np.argsort(stretch + np.random.default_rng(SEED).random(rows))
        return 1 - float(self._steps(self._compared[mixed]).mean()) / chance > least


class _OfClasses(Signs):
    noun = "class"

    def is_sorted(self) -> bool:
        by_chance = _chance_to_differ(self._values) * len(self._values)
        in_two_parts = 2 * (self._values.max() + 1)
        return bool(np.count_nonzero(np.diff(self._values)) < min(in_two_parts, by_chance / 2))

    def uneven_segments(
        self, rows: Indices, sizes: tuple[int, ...], by: str | None
    ) -> Notice | None:
        """Counts those without a class that a shuffle would almost surely have given them."""
        labels = self._values[rows]
        shares = np.bincount(labels) / len(labels)
        lacking = 0
        for segment in np.split(labels, np.cumsum(sizes)[:-1]):
            absent = np.bincount(segment, minlength=len(shares)) == 0
            lacking += bool((shares[absent] * len(segment) >= 5).any())
        return UnevenSegments(len(sizes), lacking, by) if lacking else None

    def _steps(self, ordered: Targets) -> NDArray[Any]:
        return ordered[..., 1:] != ordered[..., :-1]

    def _by_chance(self, targets: Targets) -> tuple[float, int]:
        shares = np.bincount(targets) / len(targets)
        return 1 - float(np.square(shares).sum()), int(np.count_nonzero(shares)) - 1


class _OfNumbers(Signs):
    noun = "target"

    def is_sorted(self) -> bool:
        steps = np.diff(self._values)
        ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        return bool(min(ups, downs) <= _SORTED_SHARE * (ups + downs))

    def uneven_segments(
        self, rows: Indices, sizes: tuple[int, ...], by: str | None
    ) -> Notice | None:
        ranks = self._compared[rows]
        if len(rows) < _FEWEST_ROWS_A_MEAN * len(sizes):
            return None
        means = np.add.reduceat(ranks, np.cumsum((0, *sizes[:-1]))) / sizes
        if np.repeat(means, sizes).var() <= _VARIANCE_BETWEEN_SEGMENTS * ranks.var():
            return None
        return UnevenSegments(len(sizes), None, by)

    def oddities(self) -> list[Notice]:
        values = self._values
        if len(values) < _FEWEST_ROWS_FOR_EXTREMES:
            return []
        squares = np.square(values - np.median(values))
        farthest = np.argsort(squares)[::-1][: max(1, int(_EXTREME_SHARE * len(values)))]
        enough = np.cumsum(squares[farthest]) > _VARIANCE_OF_EXTREMES * squares.sum()
        if not enough.any():
            return []
        return [ExtremeTargets(self._name, float(values[farthest[0]]), int(enough.argmax()) + 1)]

    @cached_property
    def _compared(self) -> Targets:
        """Returns ranks from 0 to 1, so that a few extreme rows decide nothing."""
        _, places, counts = np.unique(self._values, return_inverse=True, return_counts=True)
        return ((np.cumsum(counts) - counts / 2) / len(places))[places]

    def _steps(self, ordered: Targets) -> NDArray[Any]:
        return np.square(np.diff(ordered))

    def _by_chance(self, targets: Targets) -> tuple[float, int]:
        return 2 * float(targets.var()), 0


def signs_of(target: Target) -> Signs:
    return _OfClasses(target) if target.class_names else _OfNumbers(target)


def _stable_order(values: NDArray[np.float64]) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Returns each row's order and which neighbours tie. NumPy's stable sort is much slower."""
    ordered, order = np.sort(values), np.argsort(values).astype(np.int32)
    tied = ordered[:, 1:] == ordered[:, :-1]
    order[:, 1:] += np.cumsum(~tied, axis=1, dtype=np.int32) << _PLACE_BITS
    return np.sort(order) & ((1 << _PLACE_BITS) - 1), tied


def _chance_to_differ(targets: Targets) -> float:
    counts = np.unique(targets, return_counts=True)[1]
    return 1 - float(np.square(counts / len(targets)).sum())
