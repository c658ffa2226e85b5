"""In the study's protocol a model learns a segment, and then predicts the test set."""

import math
from collections.abc import Sequence

import numpy as np

from labconsole import metrics
from labconsole.data.streams.stream import Stream
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.streaming.checkpoints import Checkpoints, FinishedSegment
from labconsole.experiment.streaming.model import Phases, unmeasured
from labconsole.experiment.streaming.run import SegmentResult, StreamRun
from labconsole.experiment.streaming.scoring import Prediction, Retention, Scorer, sums_of
from labconsole.learners.base import Features, Monitor
from labconsole.session.enums import PhaseName
from labconsole.session.events import finite
from labconsole.tasks import Targets

# Retention has a figure for each pair of segments. Beyond so many, only some segments store theirs.
_MOST_RETENTION = 1_000_000


class HoldoutRun(StreamRun):
    def __init__(
        self, spec: RunSpec, stream: Stream, running: RunContext, checkpoints: Checkpoints | None
    ) -> None:
        super().__init__(spec, stream, running, checkpoints)
        self._retention = Retention(self.stream.test_segments, self.stream.segments)
        # The continual scores count right answers, which regression does not have.
        self._continual = metrics.FORGETTING in self.stream.task.metrics
        self._retention_step = math.ceil(stream.segments**2 / _MOST_RETENTION)

    def step(self, segment: int, monitor: Monitor, phases: Phases) -> SegmentResult:
        stream, model = self.stream, self.model
        ahead = None
        if self._continual or model.watches:
            # The prequential prediction is billed only when the drift policy needs it.
            billing = phases if model.watches else unmeasured
            ahead = model.predict_segment(segment, billing, PhaseName.WATCH)
        fit = model.update(segment, monitor, phases)
        prediction = model.predict(stream.x_test, segment, phases)

        sums = sums_of(stream.y_test, prediction)
        self.scorer = Scorer(prediction.classes, self.objective)
        result = SegmentResult(
            fit=fit,
            scores=self.scorer.add(stream.y_test, prediction, sums).scores(),
            sums=sums if segment == stream.segments - 1 else None,
            note=self.note_on(prediction, stream.y_test, segment),
        )
        if self._continual:
            self._add_continual(result, segment, ahead, prediction)
        return result

    def predicted_rows(self) -> Features:
        return self.stream.x_test

    def lessons(self) -> list[tuple[Targets, int]]:
        return [(self.stream.y, len(self.stream.y_test))]

    def restore(self, earlier: Sequence[FinishedSegment]) -> None:
        if self._continual and not all(finished.retention for finished in earlier):
            self._predict_again(earlier)
            return
        for finished in earlier if self._continual else ():
            self._retention.add(np.array(finished.retention, float))
        for step in range(self.restore_model(earlier), len(earlier)):
            self.replay_labels(step, earlier[step])

    def _predict_again(self, earlier: Sequence[FinishedSegment]) -> None:
        """Forgetting needs every earlier segment's retention, of which only some was stored."""
        for step, finished in enumerate(earlier):
            self.replay_labels(step, finished)
            with self.running.control.measuring():
                chosen = self.model.predict(self.stream.x_test, step, self.restoring).chosen
            self._retention.add(self._retention.accuracies(chosen == self.stream.y_test))

    def _add_continual(
        self, result: SegmentResult, segment: int, ahead: Prediction | None, prediction: Prediction
    ) -> None:
        stream, scores = self.stream, result.scores
        labels = stream.y[stream.rows_of(segment)]
        scores[metrics.PREQUENTIAL.key] = float((ahead.chosen == labels).mean()) if ahead else None
        correct = prediction.chosen == stream.y_test
        now = self._retention.accuracies(correct)
        scores[metrics.TRANSFER.key], scores[metrics.FORGETTING.key] = self._retention.add(now)
        if segment % self._retention_step == 0 or segment == stream.segments - 1:
            result.retention = list(map(finite, now.tolist()))
        if stream.summary.scenario:
            seen = correct[stream.test_segments <= segment]
            scores[metrics.SEEN.key] = float(seen.mean()) if len(seen) else None
            scores[metrics.FORWARD.key] = self._retention.forward_transfer(1 / prediction.classes)
