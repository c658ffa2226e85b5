"""These metrics equal scikit-learn's, at a fraction of the cost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole import metrics
from labconsole.experiment.streaming.auc import RunningAuc
from labconsole.learners.base import Labels
from labconsole.session.events import finite
from labconsole.statistics.blocks import SCORES, BlockSums, Totals
from labconsole.statistics.error_sums import ErrorSums
from labconsole.statistics.sums import Sums
from labconsole.tasks import Answer, Targets

Scores = dict[str, float | None]  # by a metric's key


class Prediction(NamedTuple):
    answer: Answer  # probabilities by class, or one number a row
    chosen: Targets

    @property
    def classes(self) -> int:
        """Return the number of classes, which is 0 for regression."""
        return self.answer.shape[1] if self.answer.ndim > 1 else 0


def sums_of(
    targets: Targets, prediction: Prediction, *, first_row: int = 0, total_rows: int | None = None
) -> Sums:
    """Return the sums of a test set, or of the rows from `first_row` on among `total_rows`."""
    answer, chosen = prediction
    if prediction.classes:
        return BlockSums.of(targets, chosen, answer, first_row=first_row, total_rows=total_rows)
    return ErrorSums.of(targets, answer, first_row=first_row, total_rows=total_rows)


class Scorer:
    """Scores all the rows that it has been given, at a cost that follows the newest ones."""

    def __init__(self, classes: int) -> None:
        self._auc = RunningAuc(classes)
        self._totals: Totals | None = None
        self._errors = ErrorSums({})

    def add(self, targets: Targets, prediction: Prediction, sums: Sums | None = None) -> "Scorer":
        """`sums` are those of the same rows, if the caller has them already."""
        sums = sums or sums_of(targets, prediction)
        if isinstance(sums, ErrorSums):
            self._errors = ErrorSums.total([self._errors, sums])
            return self
        added = sums.totals.weighted(np.ones((1, len(sums.blocks))))
        if self._totals is not None:
            pairs = zip(vars(self._totals).values(), vars(added).values(), strict=True)
            added = Totals(*(old + new for old, new in pairs))
        self._totals = added
        self._auc.add(targets, prediction.answer)
        return self

    def scores(self) -> Scores:
        """Plain accuracy stands as the prequential one, which it is for rows not yet learnt."""
        if self._errors.blocks:
            return {key: finite(value) for key, value in self._errors.scores().items()}
        if (totals := self._totals) is None:
            return {}
        scores: Scores = {key: float(totals.score(key)[0]) for key in SCORES}
        scores[metrics.PREQUENTIAL.key] = scores["accuracy"]
        scores[metrics.AUC.key] = self._auc.value()
        return {key: value for key, value in scores.items() if key in metrics.BY_KEY}


def score(targets: Targets, prediction: Prediction, sums: Sums | None = None) -> Scores:
    return Scorer(prediction.classes).add(targets, prediction, sums).scores()


class Retention:
    """This follows the accuracy on each segment's test rows, for transfer and forgetting."""

    def __init__(self, test_segments: Labels, segments: int) -> None:
        self._test_segments = test_segments
        self._counts = np.bincount(test_segments, minlength=segments)
        self._when_learned = np.full(segments, np.nan)
        self._best = np.full(segments, np.nan)
        self._segment = 0

    def accuracies(self, correct: NDArray[np.bool_]) -> list[float | None]:
        hits = np.bincount(self._test_segments[correct], minlength=len(self._counts))
        pairs = zip(hits.tolist(), self._counts.tolist(), strict=True)
        return [hit / count if count else None for hit, count in pairs]

    def add(self, accuracies: Sequence[float | None]) -> tuple[float | None, float | None]:
        """Take the next segment's accuracies. Gives its backward transfer and forgetting."""
        now, segment = np.array(accuracies, dtype=np.float64), self._segment
        transfer, forgetting = _mean(now - self._when_learned), _mean(self._best - now)
        self._when_learned[segment] = now[segment]
        self._best[: segment + 1] = np.fmax(self._best, now)[: segment + 1]
        self._segment += 1
        return transfer, forgetting


def _mean(values: NDArray[np.float64]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
