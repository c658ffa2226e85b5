"""Streams one dataset through one model, segment by segment."""

import math
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from labconsole.errors import LabError
from labconsole.experiment.running.job import Job, RunContext
from labconsole.experiment.streaming import scoring
from labconsole.experiment.streaming.checkpoints import Checkpoints
from labconsole.experiment.streaming.rows import rows_for
from labconsole.learners.base import Features, Labels, Learner, Monitor, Probabilities
from labconsole.learners.registry import full_settings, learner_class
from labconsole.learners.saving import save_model
from labconsole.session.events import EpochFinished, SegmentFinished


@dataclass(eq=False, kw_only=True)
class StreamJob(Job):
    checkpoints: Checkpoints | None = None
    # The `retention` of each segment that an earlier attempt finished.
    earlier: list[list[float | None]] = field(default_factory=list)

    def work(self, running: RunContext) -> None:
        with running.warmed_up():
            learner = _Streaming(self, running).to_the_end()
        if self.plan.save_models:
            self._save(learner, running)

    def model_file(self, folder: str | Path) -> Path:
        """Named so that no run of any session replaces another's."""
        run = self.run
        words = f"{self.stream.summary.name[:60]}_{run.variant[:80]}_seed{run.seed}_{run.uid[:8]}"
        name = re.sub(r"[^\w=.-]+", "-", words, flags=re.ASCII).strip(".-")
        return Path(folder).expanduser() / f"{name}.npz"

    def _save(self, learner: Learner, running: RunContext) -> None:
        path = self.model_file(self.plan.save_models or "")
        names = self.stream.summary.class_names
        try:
            if not save_model(path, self.run.model, learner, names, encoding=self.stream.encoding):
                raise LabError(f"{self.run.model} cannot be saved without pickle, so it was not.")
        except LabError as error:
            running.recorder.warn("not-saved", str(error), run_id=self.run.run_id)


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
            recorder, job = self._running.recorder, self._job
            figures = map(_finite, (train_loss, validation_loss, validation_score))
            place = (job.run.run_id, job.attempt, self._segment, int(epoch))
            recorder.emit(EpochFinished(recorder.now_us(), *place, *figures))
        self.check()


class _Streaming:
    def __init__(self, job: StreamJob, running: RunContext) -> None:
        self._job, self._running, self._stream = job, running, job.stream
        self._kind = learner_class(job.run.model)
        self._settings = full_settings(job.run.model, job.changed)
        self._checkpoints = job.checkpoints if self._kind.incremental else None
        self._retention = scoring.Retention(job.stream.test_segments, job.stream.segments)
        self._retention.replay(getattr(each, "retention", each) for each in job.earlier)
        self._learner: Learner | None = None

    def to_the_end(self) -> Learner:
        control = self._running.control
        if self._job.first_segment:
            self._restore(self._job.first_segment - 1)
        for segment in range(self._job.first_segment, self._stream.segments):
            with control.measuring(), self._running.others.watching():
                self._learn(segment)
        assert self._learner
        return self._learner

    def _learn(self, segment: int) -> None:
        job, running, stream = self._job, self._running, self._stream
        prequential = self._prequential(segment)
        train, validation = rows_for(self._kind, stream, segment)
        test_rows, log = stream.x_test.copy(), _EpochLog(running, job, segment)
        if not self._kind.incremental:
            self._learner = None  # freeing the old model is no part of training the new one
        with running.phase("train", segment):
            learner = self._learner = self._learner or self._new_learner()
            learner.fit(train, validation, log)
        with running.phase("infer", segment):
            answer = learner.predict_proba(test_rows)
        probabilities, chosen = self._decide(answer, test_rows, segment)
        accuracies = self._retention.accuracies(chosen == stream.y_test)
        transfer, forgetting = self._retention.add(accuracies)
        self._checkpoint(segment, learner)
        running.recorder.emit(
            SegmentFinished(
                **asdict(scoring.score(stream.y_test, chosen, probabilities)),
                state_bytes=learner.state_bytes(),
                t_us=running.recorder.now_us(),
                run_id=job.run.run_id,
                attempt=job.attempt,
                segment=segment,
                train_rows=len(train.y),
                validation_rows=len(validation.y),
                epochs=log.epochs,
                prequential_accuracy=prequential,
                backward_transfer=transfer,
                forgetting=forgetting,
                retention=accuracies,
            )
        )

    def _prequential(self, segment: int) -> float | None:
        if self._learner is None:
            return None
        rows = self._stream.rows_of(segment)
        x = self._stream.x[rows].copy()
        _, chosen = self._decide(self._learner.predict_proba(x), x, segment - 1)
        return float((chosen == self._stream.y[rows]).mean())

    def _decide(self, answer: object, x: Features, learned: int) -> tuple[Probabilities, Labels]:
        probabilities = scoring.checked(answer, len(x), self._running.context.classes)
        seen = self._stream.y[self._stream.rows_of(learned, cumulative=True)]
        return probabilities, scoring.decide(probabilities, seen, self._job.plan.decision)

    def _new_learner(self) -> Learner:
        return self._kind(self._running.context, self._settings)

    def _checkpoint(self, segment: int, learner: Learner) -> None:
        if self._checkpoints is None:
            return
        recorder, run_id = self._running.recorder, self._job.run.run_id
        stored = recorder.committed_segment.get(run_id, self._job.first_segment - 1)
        try:
            self._checkpoints.save(segment, learner, keep_from=stored)
        except LabError as error:
            self._checkpoints = None
            recorder.warn("no-checkpoint", f"A resume will have to refit. {error}", run_id=run_id)

    def _restore(self, segment: int) -> None:
        """The model as it was after that segment: from its checkpoint, or fitted again unbilled."""
        learner = self._learner = self._new_learner()
        if self._checkpoints and self._checkpoints.load(segment, learner):
            return
        for earlier in range(segment + 1) if self._kind.incremental else [segment]:
            with self._running.control.measuring(), self._running.phase("restore", billed=False):
                rows = rows_for(self._kind, self._stream, earlier)
                learner.fit(*rows, _EpochLog(self._running, self._job, None))


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
