"""These metrics equal scikit-learn's, at a fraction of the cost."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labconsole import metrics
from labconsole.errors import LabError
from labconsole.experiment.streaming.objective import Objective
from labconsole.learners.base import Labels
from labconsole.session.events import finite
from labconsole.statistics.block_arrays import Integers
from labconsole.statistics.blocks import SCORES, BlockSums, Totals, block_numbers
from labconsole.statistics.error_sums import ErrorSums
from labconsole.statistics.influence import Influence, jackknife, rank_scores
from labconsole.statistics.sums import Sums
from labconsole.tasks import Answer, Targets

Scores = dict[str, float | None]  # by a metric's key
Total = Totals | ErrorSums

_OF_RANKS = (metrics.AUC.key, metrics.AVERAGE_PRECISION.key)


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
    """This scores all the rows that it has been given."""

    def __init__(self, classes: int, objective: Objective | None = None) -> None:
        self._objective = objective or Objective()
        positive = self._objective.positive_label
        # Average precision is a mean over these classes. Two classes have the same AUC.
        every = [1] if classes == 2 else list(range(classes))
        self._sought = every if positive is None else [positive]
        self._curves = [1] if classes == 2 else self._sought
        self.problem: str | None = None  # why the user's function last failed
        self.total: Total | None = None
        self._parts: list[tuple[Targets, Answer, Targets]] = []

    def add(self, targets: Targets, prediction: Prediction, sums: Sums | None = None) -> "Scorer":
        """`sums` are those of the same rows, if the caller has them already."""
        self._parts.append((targets, *prediction))
        sums = sums or sums_of(targets, prediction)
        if isinstance(sums, ErrorSums):
            self.total = ErrorSums.total([cast(ErrorSums, self.total or ErrorSums({})), sums])
        else:
            self.total = sums.whole.accumulated(cast(Totals | None, self.total))
        return self

    def rows(self) -> tuple[Targets, Answer, Targets]:
        """Return the truth, the answer and the choice of every row so far."""
        targets, answer, chosen = map(np.concatenate, zip(*self._parts, strict=True))
        return targets, answer, chosen

    def scores(self) -> Scores:
        return summed_scores(self.total)[0] | self.scores_of(self.rows()) if self.total else {}

    def scores_of(self, rows: Sequence[NDArray[Any]]) -> Scores:
        """Return the scores that do not follow from sums. The rows are as `rows` gives them."""
        scores = Scores()
        if self._curves:
            ranks = self._ranks(rows[0], rows[1], None)
            scores |= {key: ranks[key].value if ranks else None for key in _OF_RANKS}
        if self._objective.function:
            scores[metrics.CUSTOM.key] = finite(self._try_function(*rows))
        return scores

    def influences(self, total_rows: int) -> dict[str, Influence]:
        """Return each block's influence, given that the rows are the last of `total_rows`."""
        targets, answer, chosen = rows = self.rows()
        blocks = block_numbers(len(targets), total_rows - len(targets), total_rows)
        blocks -= blocks[0]
        influences = self._ranks(targets, answer, blocks) if self._curves else {}
        if self._objective.function and blocks[-1]:
            influences[metrics.CUSTOM.key] = jackknife(
                self._try_function(*rows),
                lambda kept: self._try_function(targets[kept], answer[kept], chosen[kept]),
                blocks,
            )
        return influences

    def _try_function(self, targets: Targets, answer: Answer, chosen: Targets) -> float:
        """A part of the rows may lack a class, which leaves many a function undefined."""
        try:
            return self._objective.call(targets, answer, chosen)
        except LabError as error:
            self.problem = str(error)
            return math.nan

    def _ranks(
        self, targets: Targets, answer: Answer, blocks: Integers | None
    ) -> dict[str, Influence]:
        """Return means over the classes that have rows, or nothing if only one has any."""
        if len(targets) < 2:
            return {}
        by_class = {
            label: rank_scores(answer[:, label], targets == label, blocks)
            for label in {*self._curves, *self._sought}
        }
        return {
            key: _mean_influence(known)
            for key, labels in zip(_OF_RANKS, (self._curves, self._sought), strict=True)
            if (known := [by_class[label][key] for label in labels if by_class[label]])
        }


def _mean_influence(parts: Sequence[Influence]) -> Influence:
    if len(parts) == 1:
        return parts[0]
    values, by_block = zip(*parts, strict=True)
    return Influence(float(np.mean(values)), np.mean(by_block, axis=0))


def summed_scores(total: Total) -> list[Scores]:
    """Return the scores of a regression's sums, or of each row of a classifier's totals."""
    if isinstance(total, ErrorSums):
        return [{key: finite(value) for key, value in total.scores().items()}]
    # Plain accuracy stands as the prequential one, which it is for rows not yet learnt.
    keys = [metrics.PREQUENTIAL.key if key == "accuracy" else key for key in SCORES]
    table = np.array([total.score_rows(key) for key in SCORES])
    return [dict(zip(keys, row, strict=True)) for row in table.T.tolist()]


def score(
    targets: Targets,
    prediction: Prediction,
    sums: Sums | None = None,
    objective: Objective | None = None,
) -> Scores:
    return Scorer(prediction.classes, objective).add(targets, prediction, sums).scores()


class Retention:
    """This follows the accuracy on each segment's test rows, for transfer and forgetting."""

    def __init__(self, test_segments: Labels, segments: int) -> None:
        self._test_segments = test_segments
        counts = np.bincount(test_segments, minlength=segments)
        self._counts = np.where(counts, counts, np.nan)
        self._when_learned = np.full(segments, np.nan)
        self._best = np.full(segments, np.nan)
        self._ahead = np.full(segments, np.nan)  # each one's accuracy just before it was learnt
        self._segment = 0

    def accuracies(self, correct: NDArray[np.bool_]) -> NDArray[np.float64]:
        """A segment without test rows has NaN."""
        return np.bincount(self._test_segments, correct, len(self._counts)) / self._counts

    def add(self, accuracies: ArrayLike) -> tuple[float | None, float | None]:
        """Take the next segment's accuracies. Gives its backward transfer and forgetting."""
        now, segment = np.asarray(accuracies, dtype=np.float64), self._segment
        transfer, forgetting = _mean(now - self._when_learned), _mean(self._best - now)
        self._when_learned[segment] = now[segment]
        self._best[: segment + 1] = np.fmax(self._best, now)[: segment + 1]
        self._segment += 1
        self._ahead[segment + 1 : segment + 2] = now[segment + 1 : segment + 2]
        return transfer, forgetting

    def forward_transfer(self, chance: float) -> float | None:
        """Return how far above chance the segments so far were, each before it was learnt."""
        return _mean(self._ahead[: self._segment] - chance)


def _mean(values: NDArray[np.float64]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
