"""In time order a model predicts a segment, then learns from the labels that have arrived."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from labconsole.data.streams.stream import Stream
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.streaming.arrivals import check_scorable
from labconsole.experiment.streaming.checkpoints import Checkpoints, FinishedSegment
from labconsole.experiment.streaming.model import Phases
from labconsole.experiment.streaming.pool import Pool, ScoredSegments
from labconsole.experiment.streaming.run import MOST_IN_A_BURST, SegmentResult, StreamRun
from labconsole.experiment.streaming.scoring import Prediction
from labconsole.learners.base import Features, Monitor
from labconsole.tasks import Targets


class TemporalRun(StreamRun):
    def __init__(
        self, spec: RunSpec, stream: Stream, running: RunContext, checkpoints: Checkpoints | None
    ) -> None:
        super().__init__(spec, stream, running, checkpoints)
        check_scorable(stream, self.model.arrivals, spec.scored_from)
        self.scorer: Pool = Pool(running.context.classes, self.objective, len(stream.y))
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
        segments = [segment for segment in predictions if segment >= self.spec.scored_from]
        if segments:
            sums, *scores = self._pool(segments[0], [predictions[s] for s in segments])
            results[segments[-1]].sums = sums
            for segment, alone, pooled in zip(segments, *scores, strict=True):
                results[segment].scores, results[segment].pooled = alone, pooled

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
                kept[segment] = prediction
            if segment >= first_replayed:
                self.replay_labels(segment, finished)
        scored = range(max(predicted.start, self.spec.scored_from), len(earlier))
        for start in range(0, len(scored), MOST_IN_A_BURST):
            self._pool(scored[start], [kept.pop(s) for s in scored[start:][:MOST_IN_A_BURST]])

    def _pool(self, first: int, predictions: Sequence[Prediction]) -> ScoredSegments:
        """Score consecutive segments."""
        start, sizes = self.stream.rows_of(first).start, [len(p.chosen) for p in predictions]
        labels = self.stream.y[start : start + sum(sizes)]
        return self.scorer.add_segments(labels, _joined(predictions), sizes, start)

    def _keep(self, predictions: Mapping[int, Prediction]) -> None:
        if self.checkpoints and predictions:
            rows = [(segment, len(chosen)) for segment, (_, chosen) in predictions.items()]
            with self.checkpointing():
                self.checkpoints.append(rows, _joined(list(predictions.values())))


def _joined(predictions: Sequence[Prediction]) -> Prediction:
    return Prediction(*map(np.concatenate, zip(*predictions, strict=True)))
