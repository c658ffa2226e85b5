"""This module computes the exact macro one-against-rest AUC of rows that arrive in batches."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Labels, Probabilities

Floats = NDArray[np.float64]

_RUN_RATIO = 4


class _SortedRuns:
    """This keeps numbers in a few sorted arrays, so that adding some never sorts them all."""

    def __init__(self) -> None:
        self.size = 0
        self._runs: list[Floats] = []

    def add(self, ordered: Floats) -> None:
        if not len(ordered):
            return
        self.size += len(ordered)
        while self._runs and len(self._runs[-1]) < _RUN_RATIO * len(ordered):
            ordered = np.sort(np.concatenate([self._runs.pop(), ordered]))
        self._runs.append(ordered)

    def half_wins_of(self, values: Floats) -> int:
        """Sum over all pairs of a value and a kept number: 2 if it is larger, 1 for a tie."""
        return sum(
            int((run.searchsorted(values, "left") + run.searchsorted(values, "right")).sum())
            for run in self._runs
            if len(values)
        )


class _OneAgainstRest:
    def __init__(self) -> None:
        self._positives, self._negatives = _SortedRuns(), _SortedRuns()
        self._half_wins = 0

    def add(self, scores: Floats, positive: NDArray[np.bool_]) -> None:
        positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
        pairs = self._positives.size * len(negatives)
        self._half_wins += 2 * pairs - self._positives.half_wins_of(negatives)
        self._negatives.add(negatives)
        self._half_wins += self._negatives.half_wins_of(positives)
        self._positives.add(positives)

    def area(self) -> float | None:
        pairs = self._positives.size * self._negatives.size
        return self._half_wins / (2 * pairs) if pairs else None


class RunningAuc:
    def __init__(self, labels: Iterable[int]) -> None:
        self._curves = {label: _OneAgainstRest() for label in labels}

    def add(self, labels: Labels, probabilities: Probabilities) -> None:
        for label, curve in self._curves.items():
            curve.add(probabilities[:, label], labels == label)

    def value(self) -> float | None:
        """Return the mean over the classes that have rows, or None if only one has any."""
        areas = [area for curve in self._curves.values() if (area := curve.area()) is not None]
        return sum(areas) / len(areas) if areas else None
