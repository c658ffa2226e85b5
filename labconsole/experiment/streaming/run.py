"""What both protocols do with each segment: measure it, record it, and keep a checkpoint."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from labconsole import metrics
from labconsole.errors import LabError
from labconsole.experiment.jobs.job import Job, RunContext
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.resume.progress import FinishedSegment
from labconsole.experiment.streaming.checkpoints import Checkpoints
from labconsole.experiment.streaming.model import Fit, Phases, StreamModel
from labconsole.experiment.streaming.scoring import Prediction, Scores
from labconsole.learners.base import Features, Learner, Monitor
from labconsole.learners.registry import imported_info
from labconsole.learners.runtime import implementation_of
from labconsole.session.enums import PhaseName
from labconsole.session.events import BlocksSummed, EpochFinished, SegmentFinished
from labconsole.statistics.sums import Sums
from labconsole.tasks import Targets

CONSTANT = "constant prediction"

# Checkpoints are skipped while they have taken more than this, as with many tiny segments.
_CHECKPOINT_SECONDS, _CHECKPOINT_SHARE = 0.5, 0.02


@dataclass
class SegmentResult:
    fit: Fit | None = None
    scores: Scores = field(default_factory=dict)
    pooled: Scores = field(default_factory=dict)
    sums: Sums | None = None
    retention: list[float | None] = field(default_factory=list)
    note: str | None = None


class StreamRun(ABC):
    """One attempt at a run. A subclass is a protocol."""

    delay = 0  # at segment t, the labels of segment t - delay arrive

    def __init__(self, job: Job, running: RunContext, checkpoints: Checkpoints | None) -> None:
        self.job, self.running, self.stream = job, running, job.stream
        self.checkpoints = checkpoints
        self.model = StreamModel(
            job.run.model,
            job.changed,
            running.context,
            job.stream,
            Policy.from_conditions(job.conditions),
            job.plan.decision,
        )
        self._info = imported_info(job.run.model)
        self._state_bytes: int | None = None
        self._warned_of_constant = self._described = False
        self._began, self._checkpoint_seconds = time.monotonic(), 0.0

    @abstractmethod
    def step(self, segment: int, monitor: Monitor, phases: Phases) -> SegmentResult: ...

    @abstractmethod
    def restore(self, earlier: Sequence[FinishedSegment]) -> None:
        """Brings the model and the scores to where they were after these segments, unbilled."""

    @abstractmethod
    def predicted_rows(self) -> Features:
        """The rows that the last segment's `infer` was given."""

    def to_the_end(self, earlier: Sequence[FinishedSegment]) -> Learner:
        # The class may have been edited since the run was queued, or differ on a worker.
        self._set_condition("code", self._info.code)
        if earlier:
            self.restore(earlier)
            self._restore_detector(len(earlier) - self.delay)
            self._after_fit()
        elif self.checkpoints:
            self.checkpoints.clear()
        for segment in range(len(earlier), self.stream.segments):
            with self.running.control.measuring(), self.running.others.watching():
                self._run_segment(segment)
        assert self.model.learner
        return self.model.learner

    def restore_model(self, earlier: Sequence[FinishedSegment]) -> None:
        """From a checkpoint where there is one, and by fitting again for the rest."""
        fits = [segment - self.delay for segment, each in enumerate(earlier) if each.retrained]
        if not self.model.incremental:
            fits = fits[-1:]
        elif self.checkpoints and (found := self.checkpoints.latest(max(fits, default=-1))):
            self.model.load(*found)
            fits = [segment for segment in fits if segment > found[0]]
        for segment in fits:
            self.refit(segment)

    def refit(self, segment: int) -> None:
        with self.running.control.measuring():
            self.model.fit(segment, _EpochLog(self.running, self.job, None), self.restoring)

    def restoring(self, name: PhaseName) -> AbstractContextManager[object]:
        return self.running.phase(PhaseName.RESTORE, billed=False)

    def note_on(self, prediction: Prediction, targets: Targets, segment: int) -> str | None:
        """Marks an answer that owes nothing to the features, and warns of the first."""
        answer, chosen = prediction
        if self._info.trivial or (chosen != chosen[0]).any():
            return None
        learnt = self.model.learnt_labels
        one_target = learnt.min() == learnt.max()
        # A tree may rightly put all of a quiet night's rows in one leaf.
        explained = len(chosen) == 1 or (chosen == targets).all()
        if not one_target and (explained or (answer != answer[0]).any()):
            return None
        if not self._warned_of_constant:
            self._warned_of_constant = True
            target = "class" if prediction.classes else "value"
            cause = f"had learnt only one {target}" if one_target else "answered every row alike"
            self.running.recorder.warn(
                "constant",
                f"At segment {segment + 1} of {self.stream.segments} the model {cause}: a constant "
                "prediction, whose scores say little of the model. The view `segments`, which "
                "counts from 0, has a `note` on each such segment.",
                run_id=self.job.run.run_id,
            )
        return CONSTANT

    @contextmanager
    def checkpointing(self) -> Iterator[None]:
        """A checkpoint that cannot be written costs only a slower resume."""
        try:
            yield
        except LabError as error:
            self.checkpoints = None
            self.running.recorder.warn(
                "no-checkpoint", f"A resume will have to refit. {error}", run_id=self.job.run.run_id
            )

    def _run_segment(self, segment: int) -> None:
        job, recorder = self.job, self.running.recorder
        log = _EpochLog(self.running, job, segment)
        result = self.step(segment, log, lambda name: self.running.phase(name, segment))
        if result.fit:
            self._after_fit()
            self._checkpoint()
        place = {"run_id": job.run.run_id, "attempt": job.attempt, "segment": segment}
        if result.sums:
            recorder.emit(BlocksSummed(t_us=recorder.now_us(), sums=result.sums.to_json(), **place))
        fit = result.fit or Fit(0, 0)
        recorder.emit(
            SegmentFinished(
                t_us=recorder.now_us(),
                run_id=job.run.run_id,
                attempt=job.attempt,
                segment=segment,
                train_rows=fit.train_rows,
                validation_rows=fit.validation_rows,
                epochs=log.epochs,
                retention=result.retention,
                retrained=result.fit is not None,
                note=result.note,
                scores=result.scores | {metrics.STATE.key: self._state_bytes},
                pooled=result.pooled,
            )
        )

    def _after_fit(self) -> None:
        if learner := self.model.learner:
            self._state_bytes = learner.state_bytes()
            if not self._described:
                self._set_condition("implementation", implementation_of(learner))
                self._described = True

    def _set_condition(self, name: str, value: str | None) -> None:
        if value and value != self.job.conditions.get(name):
            self.running.set_condition(name, value)

    def _restore_detector(self, labelled_segments: int) -> None:
        if self.model.watches and self.model.last_fit is not None:
            for segment in range(self.model.last_fit + 1, labelled_segments):
                with self.running.control.measuring():
                    self.model.watch(segment, self.restoring)

    def _checkpoint(self) -> None:
        model, began = self.model, time.monotonic()
        allowed = _CHECKPOINT_SECONDS + _CHECKPOINT_SHARE * (began - self._began)
        if not (self.checkpoints and model.incremental) or self._checkpoint_seconds > allowed:
            return
        assert model.learner and model.last_fit is not None
        if (state := model.learner.state()) is not None:
            committed = self.running.recorder.committed_segment
            stored = committed.get(self.job.run.run_id, self.job.first_segment - 1)
            with self.checkpointing():
                self.checkpoints.save(model.last_fit, state, stored=stored - self.delay)
        self._checkpoint_seconds += time.monotonic() - began


class _EpochLog(Monitor):
    def __init__(self, running: RunContext, job: Job, segment: int | None) -> None:
        """Without a segment it only watches for a cancel."""
        self.epochs: int | None = None
        self._running, self._job, self._segment = running, job, segment

    def check(self) -> None:
        self._running.control.check()

    def epoch(
        self,
        epoch: int,
        train_loss: float | None = None,
        validation_loss: float | None = None,
        validation_score: float | None = None,
    ) -> None:
        self.epochs = (self.epochs or 0) + 1
        if self._segment is not None:
            recorder = self._running.recorder
            recorder.emit(
                EpochFinished(
                    t_us=recorder.now_us(),
                    run_id=self._job.run.run_id,
                    attempt=self._job.attempt,
                    segment=self._segment,
                    epoch=int(epoch),
                    train_loss=_finite(train_loss),
                    validation_loss=_finite(validation_loss),
                    validation_score=_finite(validation_score),
                )
            )
        self.check()


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
