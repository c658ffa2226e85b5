"""In time order a model predicts a segment, then learns the one whose labels have arrived."""

from collections.abc import Sequence

from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.streaming.checkpoints import Checkpoints, FinishedSegment
from labconsole.experiment.streaming.model import Phases
from labconsole.experiment.streaming.run import SegmentResult, StreamRun
from labconsole.experiment.streaming.scoring import Prediction, score, sums_of
from labconsole.learners.base import Features, Monitor
from labconsole.statistics.sums import Sums
from labconsole.tasks import Targets
from labconsole.text import plural


def check_scorable(stream: Stream, delay: int, scored_from: int = 0) -> None:
    """Refuses a temporal run in which no segment would be scored."""
    first = max(delay + 1, scored_from)
    if stream.temporal and first >= stream.segments:
        other = "--score-from" if scored_from > delay + 1 else "--delay"
        raise LabError(
            f"{stream.summary.name} has {plural(stream.segments, 'segment')}, and the first that "
            f"could be scored is number {first + 1}. Cut more with a smaller --segment-size or "
            f"--period{f', or lower {other}' if first > 1 else ''}."
        )


class TemporalRun(StreamRun):
    def __init__(
        self, spec: RunSpec, stream: Stream, running: RunContext, checkpoints: Checkpoints | None
    ) -> None:
        super().__init__(spec, stream, running, checkpoints)
        check_scorable(stream, spec.delay, spec.scored_from)

    def step(self, segment: int, monitor: Monitor, phases: Phases) -> SegmentResult:
        result = SegmentResult()
        if prediction := self.model.predict_segment(segment, phases):
            self._keep(segment, prediction)
            if sums := self._pool(segment, prediction):
                labels = self.stream.y[self.stream.rows_of(segment)]
                result.scores = score(labels, prediction, sums, self.objective)
                is_last = segment == self.stream.segments - 1
                result.pooled = self.scorer.scores() if is_last else self.scorer.so_far()
                result.sums, result.note = sums, self.note_on(prediction, labels, segment)
        if segment >= self.delay:
            result.fit = self.model.update(segment - self.delay, monitor, phases)
        return result

    def predicted_rows(self) -> Features:
        return self.stream.x[self.stream.rows_of(self.stream.segments - 1)]

    def lessons(self) -> list[tuple[Targets, int]]:
        stream, lessons, known = self.stream, [], 0
        for segment in range(max(self.delay + 1, self.spec.scored_from), stream.segments):
            arrived = stream.rows_of(segment - self.delay).start
            lessons.append((stream.y[known:arrived], stream.summary.segment_sizes[segment]))
            known = arrived
        return lessons

    def restore(self, earlier: Sequence[FinishedSegment]) -> None:
        """The pooled scores need every earlier prediction. Those not on disk are made again."""
        predicted = range(self.delay + 1, len(earlier))
        kept: dict[int, Prediction] = {}
        if self.checkpoints:
            sizes = [(segment, self.stream.summary.segment_sizes[segment]) for segment in predicted]
            saved = list(self.checkpoints.predictions(sizes, self.running.context.classes))
            kept = dict(zip(predicted, saved, strict=False))
        first_lost = min(predicted.start + len(kept), len(earlier))
        self.restore_model(earlier[:first_lost])
        for segment, prediction in kept.items():
            self._pool(segment, prediction)
            if segment - self.delay > (self.model.last_fit or 0):
                self.model.remember(segment, prediction)
        for segment in range(first_lost, len(earlier)):
            with self.running.control.measuring():
                again = self.model.predict_segment(segment, self.restoring)
            assert again
            self._keep(segment, again)
            self._pool(segment, again)
            if earlier[segment].retrained:
                self.refit(segment - self.delay)

    def _pool(self, segment: int, prediction: Prediction) -> Sums | None:
        if segment < self.spec.scored_from:
            return None
        rows = self.stream.rows_of(segment)
        labels = self.stream.y[rows]
        sums = sums_of(labels, prediction, first_row=rows.start, total_rows=len(self.stream.y))
        self.scorer.add(labels, prediction, sums)
        return sums

    def _keep(self, segment: int, prediction: Prediction) -> None:
        if self.checkpoints:
            with self.checkpointing():
                self.checkpoints.append(segment, prediction)
