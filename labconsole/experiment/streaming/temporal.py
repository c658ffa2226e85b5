"""In time order a model predicts a segment, then learns from the labels that have arrived."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from labconsole.data.streams.stream import Stream
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.streaming.arrivals import check_scorable
from labconsole.experiment.streaming.checkpoints import Checkpoints, FinishedSegment
from labconsole.experiment.streaming.model import Phases
from labconsole.experiment.streaming.run import SegmentResult, StreamRun
from labconsole.experiment.streaming.scoring import (
    Prediction,
    Scorer,
    Scores,
    Total,
    summed_scores,
    sums_of,
)
from labconsole.learners.base import Features, Monitor
from labconsole.statistics.sums import Sums
from labconsole.tasks import Targets


class TemporalRun(StreamRun):
    def __init__(
        self, spec: RunSpec, stream: Stream, running: RunContext, checkpoints: Checkpoints | None
    ) -> None:
        super().__init__(spec, stream, running, checkpoints)
        check_scorable(stream, self.model.arrivals, spec.scored_from)
        self._unscored: dict[int, Prediction] = {}

    def step(self, segment: int, monitor: Monitor, phases: Phases) -> SegmentResult:
        result = SegmentResult()
        if prediction := self.model.predict_segment(segment, phases):
            self._unscored[segment] = prediction
            if segment >= self.spec.scored_from:
                labels = self.stream.y[self.stream.rows_of(segment)]
                result.note = self.note_on(prediction, labels, segment)
        result.fit = self.model.update(segment, monitor, phases)
        return result

    def complete(self, results: Mapping[int, SegmentResult]) -> None:
        predictions = {s: self._unscored.pop(s) for s in results if s in self._unscored}
        self._keep(predictions)
        totals: list[tuple[Scores, Total]] = []
        for segment, prediction in predictions.items():
            if sums := self._pool(segment, prediction):
                result, labels = results[segment], self.stream.y[self.stream.rows_of(segment)]
                alone = Scorer(prediction.classes, self.objective).add(labels, prediction, sums)
                result.sums, result.scores = sums, alone.scores_of_rows()
                pool, is_last = self.scorer, segment == self.stream.segments - 1
                result.pooled = pool.scores_of_rows() if is_last else pool.running_scores()
                assert alone.total and pool.total
                totals += [(result.scores, alone.total), (result.pooled, pool.total)]
        if totals:
            unfinished, sums_so_far = zip(*totals, strict=True)
            for scores, summed in zip(unfinished, summed_scores(sums_so_far), strict=True):
                scores |= summed

    def predicted_rows(self) -> Features:
        return self.stream.x[self.stream.rows_of(self.stream.segments - 1)]

    def lessons(self) -> list[tuple[Targets, int]]:
        stream, arrivals, lessons, known = self.stream, self.model.arrivals, [], 0
        for segment in range(max(arrivals.first_predicted, self.spec.scored_from), stream.segments):
            arrived = bisect_left(arrivals.steps, segment)
            labels = stream.y[arrivals.rows(known, arrived - 1)]
            lessons.append((labels, stream.summary.segment_sizes[segment]))
            known = arrived
        return lessons

    def restore(self, earlier: Sequence[FinishedSegment]) -> None:
        """The pooled scores need every earlier prediction. Those not on disk are made again."""
        predicted = range(self.model.arrivals.first_predicted, len(earlier))
        kept: dict[int, Prediction] = {}
        if self.checkpoints:
            sizes = [(segment, self.stream.summary.segment_sizes[segment]) for segment in predicted]
            saved = list(self.checkpoints.predictions(sizes, self.running.context.classes))
            kept = dict(zip(predicted, saved, strict=False))
        first_lost = min(predicted.start + len(kept), len(earlier))
        first_replayed = self.restore_model(earlier[:first_lost])
        for segment, finished in enumerate(earlier):
            if prediction := kept.get(segment):
                if segment >= first_replayed:
                    self.model.remember(segment, prediction)
            elif segment in predicted:
                with self.running.control.measuring():
                    prediction = self.model.predict_segment(segment, self.restoring)
                assert prediction
                self._keep({segment: prediction})
            if prediction:
                self._pool(segment, prediction)
            if segment >= first_replayed:
                self.replay_labels(segment, finished)

    def _pool(self, segment: int, prediction: Prediction) -> Sums | None:
        if segment < self.spec.scored_from:
            return None
        rows = self.stream.rows_of(segment)
        labels = self.stream.y[rows]
        sums = sums_of(labels, prediction, first_row=rows.start, total_rows=len(self.stream.y))
        self.scorer.add(labels, prediction, sums)
        return sums

    def _keep(self, predictions: Mapping[int, Prediction]) -> None:
        if self.checkpoints and predictions:
            with self.checkpointing():
                self.checkpoints.append(predictions)
