"""A `Pool` scores the segments of a temporal stream, each alone and with all that came before."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from labconsole import metrics
from labconsole.experiment.streaming.auc import RunningAuc
from labconsole.experiment.streaming.objective import Objective
from labconsole.experiment.streaming.scoring import Prediction, Scorer, Scores, summed_scores
from labconsole.session.events import finite
from labconsole.statistics.blocks import BlockSums, Totals, totals_by_segment
from labconsole.statistics.error_sums import Block, ErrorSums
from labconsole.statistics.sums import Sums
from labconsole.tasks import Targets


class ScoredSegments(NamedTuple):
    sums: Sums  # These are of all the segments together.
    scores: list[Scores]
    pooled: list[Scores]


class Pool(Scorer):
    """It takes many segments at once, since a call of NumPy's costs more than a short one's rows.

    No score depends on how the segments are grouped.
    """

    def __init__(self, classes: int, objective: Objective, total_rows: int) -> None:
        super().__init__(classes, objective)
        self._total_rows, self._segments = total_rows, 0
        self._auc = RunningAuc(self._curves)
        self._errors: Block | None = None  # This joins all of a regression's blocks.

    def add_segments(
        self, targets: Targets, prediction: Prediction, sizes: Sequence[int], first_row: int
    ) -> ScoredSegments:
        """Score consecutive segments of these sizes, which start at that row of the stream."""
        summed = self._add_classes if prediction.classes else self._add_errors
        scored = summed(targets, prediction, sizes, first_row)
        rows = (targets, *prediction)
        self._parts.append(rows)
        alone = Scorer(prediction.classes, self._objective)
        of_one_row = None if self._objective.function else alone.scores_of([r[:1] for r in rows])
        places = pairwise(np.cumsum([0, *sizes]).tolist())
        for (start, stop), scores, pooled in zip(places, *scored[1:], strict=True):
            if stop - start == 1 and of_one_row is not None:
                scores |= of_one_row
            else:
                scores |= alone.scores_of([part[start:stop] for part in rows])
            self._segments += 1
            # Average precision and a user's function need every row, so they come only when the
            # number of segments has doubled, and at the end.
            if self._segments.bit_count() == 1 or first_row + stop == self._total_rows:
                pooled |= self.scores_of([p[: stop - len(targets) or None] for p in self.rows()])
        return scored

    def _add_classes(
        self, targets: Targets, prediction: Prediction, sizes: Sequence[int], first_row: int
    ) -> ScoredSegments:
        rows = (targets, prediction.chosen, prediction.answer)
        sums = BlockSums.of(*rows, first_row=first_row, total_rows=self._total_rows)
        totals = sums.whole
        if len(sizes) > 1:
            totals = totals_by_segment(*rows, sizes, first_row, self._total_rows)
        running = totals.accumulated(cast(Totals | None, self.total))
        self.total = running.last
        both = summed_scores(totals.followed_by(running))
        alone, pooled = both[: len(sizes)], both[len(sizes) :]
        areas = self._auc.add(targets, prediction.answer, sizes)
        for scores, area in zip(pooled, areas, strict=True):
            scores[metrics.AUC.key] = area
        return ScoredSegments(sums, alone, pooled)

    def _add_errors(
        self, targets: Targets, prediction: Prediction, sizes: Sequence[int], first_row: int
    ) -> ScoredSegments:
        parts = ErrorSums.by_segment(targets, prediction.answer, sizes, first_row, self._total_rows)
        self.total = ErrorSums.total([cast(ErrorSums, self.total or ErrorSums({})), *parts])
        pooled = []
        for part in parts:
            for block in part.blocks.values():
                self._errors = self._errors.joined(block) if self._errors else block
            assert self._errors
            pooled.append({key: finite(value) for key, value in self._errors.scores().items()})
        if first_row + len(targets) == self._total_rows:  # A run's scores are its blocks' scores.
            pooled[-1:] = summed_scores(self.total)
        return ScoredSegments(ErrorSums.total(parts), [summed_scores(p)[0] for p in parts], pooled)
