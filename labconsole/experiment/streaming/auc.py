"""This module computes the exact macro one-against-rest AUC of rows that arrive in batches."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Labels, Probabilities
from labconsole.statistics.block_arrays import Floats, Integers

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

    def half_wins_of(self, values: Floats) -> Integers:
        return sum((_half_wins(values, run) for run in self._runs), np.zeros(len(values), np.int64))


def _half_wins(values: NDArray[Any], ordered: NDArray[Any]) -> Integers:
    """Give each value 2 for each of the ordered numbers that is below it, and 1 for each tie."""
    return ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")


class _OneAgainstRest:
    def __init__(self) -> None:
        self._positives, self._negatives = _SortedRuns(), _SortedRuns()
        self._half_wins = 0

    def add(self, scores: Floats, positive: NDArray[np.bool_], batches: Integers) -> Floats:
        """Return the area after each batch, or NaN while there is no pair."""
        count, order = int(batches[-1]) + 1, np.argsort(scores)
        scores, positive, batches = scores[order], positive[order], batches[order]
        positives, negatives = scores[positive], scores[~positive]
        of_positives, of_negatives = batches[positive], batches[~positive]
        ranks = scores.searchsorted(scores)
        high, low = (of_positives, ranks[positive]), (of_negatives, ranks[~positive])
        # A pair counts from the batch of its later row. That is the positive one if they share it.
        wins = self._negatives.half_wins_of(positives) + _among(high, low, count, or_same=True)
        losses = self._positives.half_wins_of(negatives) + _among(low, high, count, or_same=False)
        hits, misses = (np.bincount(of, minlength=count) for of in (of_positives, of_negatives))
        all_hits = self._positives.size + hits.cumsum()
        pairs = all_hits * (self._negatives.size + misses.cumsum())
        added = 2 * (all_hits - hits) * misses
        np.add.at(added, of_positives, wins)
        np.subtract.at(added, of_negatives, losses)
        half_wins = self._half_wins + added.cumsum()
        self._half_wins = int(half_wins[-1])
        self._positives.add(positives)
        self._negatives.add(negatives)
        return half_wins / np.where(pairs, 2 * pairs, np.nan)


def _among(
    rows: tuple[Integers, Integers], rivals: tuple[Integers, Integers], count: int, *, or_same: bool
) -> Integers:
    """Return each row's half wins over the rivals of earlier batches. Both are batches and ranks.

    As in a Fenwick tree, the batches before any one are a few spans whose lengths are powers of 2.
    """
    ends, wins = rows[0] + or_same, np.zeros(len(rows[0]), np.int64)
    width = len(wins) + len(rivals[0])
    for level in range(count.bit_length()):
        if (asking := np.flatnonzero(ends >> level & 1)).size:
            keys = np.sort((rivals[0] >> level) * width + rivals[1])
            floors = ((ends[asking] >> level) - 1) * width
            below = 2 * keys.searchsorted(floors)
            wins[asking] += _half_wins(floors + rows[1][asking], keys) - below
    return wins


class RunningAuc:
    def __init__(self, labels: Iterable[int]) -> None:
        self._curves = {label: _OneAgainstRest() for label in labels}

    def add(
        self, labels: Labels, probabilities: Probabilities, sizes: Sequence[int]
    ) -> list[float | None]:
        """Return, after each batch of these sizes, the mean over the classes that have rows.

        It is None while only one has any.
        """
        batches, (sums, known) = np.arange(len(sizes)).repeat(sizes), np.zeros((2, len(sizes)))
        for label, curve in self._curves.items():
            areas = curve.add(probabilities[:, label], labels == label, batches)
            sums += np.fmax(areas, 0)
            known += areas == areas
        return [s / n if n else None for s, n in zip(sums.tolist(), known.tolist(), strict=True)]
