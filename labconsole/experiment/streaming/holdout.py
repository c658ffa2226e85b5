"""The study's protocol: learn a segment, then predict the test set."""

from collections.abc import Sequence

from labconsole import metrics
from labconsole.experiment.running.job import Job, RunContext
from labconsole.experiment.streaming.checkpoints import Checkpoints
from labconsole.experiment.streaming.model import Phases, unmeasured
from labconsole.experiment.streaming.progress import FinishedSegment
from labconsole.experiment.streaming.run import SegmentResult, StreamRun
from labconsole.experiment.streaming.scoring import Retention, score
from labconsole.learners.base import Features, Monitor
from labconsole.session.enums import PhaseName
from labconsole.statistics.blocks import BlockSums


class HoldoutRun(StreamRun):
    def __init__(self, job: Job, running: RunContext, checkpoints: Checkpoints | None) -> None:
        super().__init__(job, running, checkpoints)
        self._retention = Retention(self.stream.test_segments, self.stream.segments)

    def step(self, segment: int, monitor: Monitor, phases: Phases) -> SegmentResult:
        stream, model = self.stream, self.model
        # The prequential prediction is billed only when the drift detector needs it.
        ahead = model.predict_segment(
            segment, phases if model.watches else unmeasured, PhaseName.WATCH
        )
        fit = model.update(segment, monitor, phases)
        prediction = model.predict(stream.x_test, segment, phases)

        sums = BlockSums.of(stream.y_test, prediction.chosen, prediction.probabilities)
        scores = score(stream.y_test, prediction, sums)
        labels = stream.y[stream.rows_of(segment)]
        scores[metrics.PREQUENTIAL.key] = float((ahead.chosen == labels).mean()) if ahead else None
        retention = self._retention.accuracies(prediction.chosen == stream.y_test)
        scores[metrics.TRANSFER.key], scores[metrics.FORGETTING.key] = self._retention.add(
            retention
        )
        return SegmentResult(
            fit=fit,
            scores=scores,
            sums=sums if segment == stream.segments - 1 else None,
            retention=retention,
            note=self.note_on(prediction, segment),
        )

    def predicted_rows(self) -> Features:
        return self.stream.x_test

    def restore(self, earlier: Sequence[FinishedSegment]) -> None:
        for each in earlier:
            self._retention.add(each.retention)
        self.restore_model(earlier)
