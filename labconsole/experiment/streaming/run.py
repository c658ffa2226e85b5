"""Both protocols measure each segment, record it and keep a checkpoint in the same way."""

import time
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial

from labconsole import metrics
from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.streaming.baselines import score_baselines
from labconsole.experiment.streaming.checkpoints import Checkpoints, FinishedSegment
from labconsole.experiment.streaming.drift import RULE, LossWatch
from labconsole.experiment.streaming.model import Fit, Phases, StreamModel
from labconsole.experiment.streaming.objective import Objective
from labconsole.experiment.streaming.scoring import Prediction, Scorer, Scores
from labconsole.learners.base import Features, Learner, Monitor
from labconsole.learners.registry import imported_info
from labconsole.learners.runtime import implementation_of
from labconsole.notices.runs import ConstantPrediction, MetricFailed, NoCheckpoint
from labconsole.session.enums import PhaseName
from labconsole.session.events import BlocksSummed, EpochFinished, SegmentFinished, Stored, finite
from labconsole.statistics.sums import Sums, write_sums
from labconsole.tasks import Targets

CONSTANT = "constant prediction"

# Checkpoints are skipped while they have taken more than this, as with many tiny segments.
_CHECKPOINT_SECONDS, _CHECKPOINT_SHARE = 0.5, 0.02
# If a stream has so many segments, those that take so little CPU time are measured in bursts.
_MANY_SEGMENTS, _SHORT_SECONDS, _BURST_SECONDS = 200, 0.01, 0.1
MOST_IN_A_BURST, _MOST_ROWS_IN_A_BURST = 1024, 10_000


@dataclass(slots=True)
class SegmentResult:
    fit: Fit | None = None
    scores: Scores = field(default_factory=dict)
    pooled: Scores = field(default_factory=dict)
    sums: Sums | None = None  # In a burst, the last scored segment has those of them all.
    retention: list[float | None] = field(default_factory=list)
    note: str | None = None
    epochs: int | None = None
    figures: Scores = field(default_factory=dict)  # These are of the model, not of its answers.


class StreamRun(ABC):
    """This is one attempt at a run. Each subclass is a protocol."""

    def __init__(
        self, spec: RunSpec, stream: Stream, running: RunContext, checkpoints: Checkpoints | None
    ) -> None:
        self.spec, self.stream, self.running = spec, stream, running
        self.checkpoints = checkpoints
        self.model = StreamModel(
            spec.model,
            spec.changed,
            running.context,
            stream,
            spec.policy or Policy(),
            spec.decision,
            spec.delay,
        )
        self.objective = Objective.on(stream.summary, spec.metric, spec.positive)
        # At the end, this holds the rows that the run's scores are of.
        self.scorer = Scorer(running.context.classes, self.objective)
        self._run = running.run
        self._info = imported_info(spec.model)
        self._first_segment = 0
        self._state_bytes: int | None = None
        self._fits: list[int] = []  # the newest batch of each fit, in any attempt
        self._warned_of_constant = self._described = False
        self._began, self._checkpoint_seconds = time.monotonic(), 0.0

    @abstractmethod
    def step(self, segment: int, monitor: Monitor, phases: Phases) -> SegmentResult: ...

    def complete(self, results: Mapping[int, SegmentResult]) -> None:  # noqa: B027 - optional
        """Add the scores that could wait until the model's work on these segments was done."""

    @abstractmethod
    def restore(self, earlier: Sequence[FinishedSegment]) -> None:
        """Brings the model and the scores to where they were after these segments, unbilled."""

    @abstractmethod
    def predicted_rows(self) -> Features:
        """Return the rows that the last segment's `infer` was given."""

    @abstractmethod
    def lessons(self) -> list[tuple[Targets, int]]:
        """Return, for each batch of scored rows, the labels that newly precede it and its size."""

    def to_the_end(self, earlier: Sequence[FinishedSegment]) -> Learner:
        # The class may have been edited since the run was queued, or differ on a worker.
        if self._info.code != self.spec.code:
            self._run.set_conditions({"code": self._info.code})
        if self.model.watches and self.spec.drift_rule != RULE:
            self._run.set_conditions({"drift_rule": RULE})
        self._first_segment, self._fits = len(earlier), self._fits_of(earlier)
        if earlier:
            self.restore(earlier)
            self._after_fit()
        elif self.checkpoints:
            self.checkpoints.clear()
        may_burst = self.stream.segments >= _MANY_SEGMENTS and self._run.device == "cpu"
        segment, are_short = len(earlier), False
        while segment < self.stream.segments:
            began = time.process_time()
            with self.running.measuring():
                count = self._run_segments(segment, burst=may_burst and are_short)
            are_short = time.process_time() - began < _SHORT_SECONDS * count
            segment += count
        assert self.model.learner
        return self.model.learner

    def restore_model(self, earlier: Sequence[FinishedSegment]) -> int:
        """Go back to a fit, by a checkpoint if there is one. Return the first step to replay."""
        model, steps = self.model, self.model.arrivals.steps
        fits = self._fits_of(earlier)
        batch = max(fits, default=-1)
        if model.incremental or model.watches:
            if not (self.checkpoints and (saved := self.checkpoints.latest(batch))):
                return 0
            batch, state = saved
            if model.incremental:
                model.load(batch, state)
                return steps[batch] + 1
            model.loss_watch = LossWatch.from_state(state)
        if not fits:
            return 0
        self._refit(batch)
        return steps[batch] + 1

    def _fits_of(self, earlier: Sequence[FinishedSegment]) -> list[int]:
        steps = enumerate(self.model.arrivals.steps)
        return [batch for batch, step in steps if step < len(earlier) and earlier[step].retrained]

    def replay_labels(self, step: int, finished: FinishedSegment) -> None:
        """Take that step's labels again, as the earlier attempt did."""
        if (batch := self.model.arrivals.batch_at(step)) is None:
            return
        if self.model.watches:
            with self.running.control.measuring():
                self.model.watch(batch, self.restoring)
        if finished.retrained:
            self._refit(batch)

    def _refit(self, batch: int) -> None:
        with self.running.control.measuring():
            self.model.fit(batch, _EpochLog(self.running, None), self.restoring)

    def restoring(self, name: PhaseName) -> AbstractContextManager[object]:
        return self._run.phase(PhaseName.RESTORE, billed=False)

    def note_on(self, prediction: Prediction, targets: Targets, segment: int) -> str | None:
        """Return a note for an answer that ignores the features, and warn of the first one."""
        answer, chosen = prediction
        if self._info.trivial or (len(chosen) > 1 and (chosen != chosen[0]).any()):
            return None
        one_target = self.model.knows_one_target
        # A tree may rightly put all of a quiet night's rows in one leaf.
        if not one_target and (
            len(chosen) == 1 or (chosen == targets).all() or (answer != answer[0]).any()
        ):
            return None
        intended = one_target and self.stream.summary.scenario == "class:1"
        if not (self._warned_of_constant or intended):
            self._warned_of_constant = True
            target = "class" if prediction.classes else "value"
            notice = ConstantPrediction(
                segment, self.stream.segments, target if one_target else None
            )
            self._run.recorder.warn(notice, run_id=self._run.run_id)
        return CONSTANT

    @contextmanager
    def checkpointing(self) -> Iterator[None]:
        """A checkpoint that cannot be written costs only a slower resume."""
        try:
            yield
        except LabError as error:
            self.checkpoints = None
            self._run.recorder.warn(NoCheckpoint(str(error)), run_id=self._run.run_id)

    def _run_segments(self, first: int, *, burst: bool) -> int:
        """Run one segment, or a burst of short ones with no other work between. Return how many."""
        run, results = self._run, dict[int, SegmentResult]()
        try:
            if not burst:
                results[first] = self._work(first, partial(run.phase, segment=first))
            else:
                most = 1 + _MOST_ROWS_IN_A_BURST * self.stream.segments // len(self.stream.y)
                segments = range(first, self.stream.segments)[: min(most, MOST_IN_A_BURST)]
                if self.stream.temporal:
                    self.model.convert_ahead(segments)
                run.recorder.commit_before(2 * _BURST_SECONDS)
                ahead = bool(self.model.converted)
                with run.short_phases() as laps:
                    until = time.monotonic() + _BURST_SECONDS
                    for segment in segments:
                        results[segment] = self._work(segment, partial(laps.phase, segment=segment))
                        if time.monotonic() > until or (ahead and not self.model.converted):
                            break
            # The watch's state is stored as it is just after a fit.
            fitted = any(result.fit for result in results.values())
            if results[max(results)].fit or (fitted and self.model.incremental):
                self._checkpoint()
        finally:  # The segments before a cancel or a failure are finished.
            self.complete(results)
            # A burst's last segment has the sums of them all, so they share a commit.
            run.recorder.emit_together([e for item in results.items() for e in self._events(*item)])
        return len(results)

    def _work(self, segment: int, phases: Phases) -> SegmentResult:
        log = _EpochLog(self.running, segment)
        result = self.step(segment, log, phases)
        if result.fit:
            self._after_fit()
            if self._info.private and not self.model.incremental:  # It knows only its own fit.
                self._fits.append(self.model.last_fit or 0)
                log.log(metrics.EPSILON.key, self.model.epsilon_of_fits(self._fits))
        result.epochs = log.epochs
        result.figures = log.figures | {metrics.STATE.key: self._state_bytes}
        return result

    def _events(self, segment: int, result: SegmentResult) -> Iterator[Stored]:
        run = self._run
        sums = result.sums and self._written(result.sums, segment)
        place = run.recorder.now_us(), run.run_id, run.attempt, segment
        if sums:
            yield BlocksSummed(*place, sums)
        yield SegmentFinished(
            *place,
            *(result.fit or (0, 0)),
            epochs=result.epochs,
            retention=result.retention,
            retrained=result.fit is not None,
            note=result.note,
            scores=result.figures | result.scores,
            pooled=result.pooled,
        )

    def _written(self, sums: Sums, segment: int) -> str:
        stream = self.stream
        if segment < stream.segments - 1:
            return sums.to_json()
        if self.scorer.problem and self.scorer.scores()[metrics.CUSTOM.key] is None:
            self._run.recorder.warn(MetricFailed(self.scorer.problem), run_id=self._run.run_id)
        influences = self.scorer.influences(len(stream.y if stream.temporal else stream.y_test))
        if self.spec.repeat:  # The first run has scored the baselines on the same rows.
            return write_sums(sums, influences)
        baselines = score_baselines(stream, self.objective, self.lessons())
        return write_sums(sums, influences, baselines=baselines)

    def _after_fit(self) -> None:
        if learner := self.model.learner:
            self._state_bytes = learner.state_bytes()
            if not self._described:
                self._run.set_conditions({"implementation": implementation_of(learner) or None})
                self._described = True

    def _checkpoint(self) -> None:
        model, began = self.model, time.monotonic()
        allowed = _CHECKPOINT_SECONDS + _CHECKPOINT_SHARE * (began - self._began)
        has_state = model.incremental or model.watches
        if not (self.checkpoints and has_state) or self._checkpoint_seconds > allowed:
            return
        if model.converted:  # The encoder has learnt rows that the model has not.
            return
        assert model.learner and model.last_fit is not None
        if (
            state := (model.learner if model.incremental else model.loss_watch).state()
        ) is not None:
            committed = self._run.recorder.committer.committed_segment
            stored = committed.get(self._run.run_id, self._first_segment - 1)
            batch = bisect_right(model.arrivals.steps, stored) - 1
            with self.checkpointing():
                self.checkpoints.save(model.last_fit, state, stored=batch)
        self._checkpoint_seconds += time.monotonic() - began


class _EpochLog(Monitor):
    def __init__(self, running: RunContext, segment: int | None) -> None:
        """Without a segment it only watches for a cancel."""
        self.epochs: int | None = None
        self.figures: Scores = {}
        self._running, self._segment = running, segment

    def check(self) -> None:
        self._running.control.check()

    def log(self, name: str, value: float) -> None:
        if name in metrics.BY_KEY and name != metrics.EPSILON.key:
            raise LabError(f"{name} is worked out by labconsole. Log yours under another name.")
        self.figures[str(name)] = finite(value)

    def epoch(
        self,
        epoch: int,
        train_loss: float | None = None,
        validation_loss: float | None = None,
        validation_score: float | None = None,
    ) -> None:
        self.epochs = (self.epochs or 0) + 1
        if self._segment is not None:
            self._running.run.emit(
                EpochFinished,
                segment=self._segment,
                epoch=int(epoch),
                train_loss=finite(train_loss),
                validation_loss=finite(validation_loss),
                validation_score=finite(validation_score),
            )
        self.check()
