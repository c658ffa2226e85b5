"""A `UserRun` stores the phases, segments, scores and tags of the user's Python code."""

import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from labconsole import metrics
from labconsole.conditions import TAG_PREFIX
from labconsole.errors import LabError
from labconsole.experiment.own_code.blocks import Startable
from labconsole.experiment.own_code.datasets import Dataset
from labconsole.experiment.own_code.session import MeasuredRun
from labconsole.experiment.recording.run import ActiveRun
from labconsole.experiment.streaming import scoring
from labconsole.experiment.streaming.objective import Objective
from labconsole.experiment.streaming.pool import Pool
from labconsole.notices.flags import energy_note
from labconsole.notices.runs import Unbilled
from labconsole.power.identity import format_joules
from labconsole.session.enums import PhaseName
from labconsole.session.events import BlocksSummed, PhaseEnded, ScoreLogged, SegmentFinished
from labconsole.session.live.costs import Cost
from labconsole.session.writing.pending import Phase
from labconsole.statistics.sums import Sums
from labconsole.tasks import Regression

_LARGEST_SCORE = 1e15  # a count of bytes must fit an integer column
_REGRESSION_SCORES = {metric.key for metric in (metrics.R2, metrics.RMSE, metrics.MAE)}


@dataclass
class _OpenSegment:
    number: int
    scores: dict[str, float | None] = field(default_factory=dict)
    pooled: dict[str, float | None] = field(default_factory=dict)
    sums: Sums | None = None


class MeasuredPhase:
    """`phase` yields this. Its figures can be read once its block has ended.

    Attributes
    ----------
    name : str
    seconds, cpu_seconds : float
    joules : float or None
        None if the meter could not tell. Reading it waits until the samples pass the phase's end.
    net_joules : float or None
        Less the idle baseline, if one was taken.
    energy_source : str
        Such as `pmd-usb`. `estimate` and `emulated` are not measurements.
    energy_note : str or None
        Any flag on the joules, such as `under-sampled`.
    """

    def __init__(self, run: ActiveRun, phase: Phase) -> None:
        self.name = str(phase.started.phase)
        self.energy_source = run.meter.source
        self._recorder, self._phase = run.recorder, phase

    @property
    def seconds(self) -> float:
        return (self._ended().t_us - self._phase.started.t_us) / 1e6

    @property
    def cpu_seconds(self) -> float:
        return self._ended().cpu_seconds

    @property
    def joules(self) -> float | None:
        return self._cost().joules

    @property
    def net_joules(self) -> float | None:
        return self._cost().net_joules

    @property
    def energy_note(self) -> str | None:
        return energy_note(self._cost().flags)

    def __repr__(self) -> str:
        if self._phase.ended is None:
            return f"<phase {self.name!r}>"
        energy = format_joules(self.joules, self.energy_source, self.energy_note)
        return f"<phase {self.name!r}: {energy} in {self.seconds:.3g} s>"

    def _ended(self) -> PhaseEnded:
        if self._phase.ended is None:
            raise LabError(f"The phase {self.name!r} is still open. Read it after its block.")
        return self._phase.ended

    def _cost(self) -> Cost:
        self._ended()
        return self._recorder.energy_of(self._phase)


class UserRun:
    """`recording.run(...)` yields this. Its methods may be called from any thread.

    Attributes
    ----------
    run_id : int
        Its number in the session's views.
    total : MeasuredPhase
        The whole block.
    """

    def __init__(self, measured: MeasuredRun, dataset: Dataset | None = None) -> None:
        self.run_id = measured.run.run_id
        self.total = MeasuredPhase(*measured)
        self._active, self._stream = measured.run, dataset.stream if dataset else None
        self._lock = threading.Lock()
        self._segment: _OpenSegment | None = None
        self._segments = 0
        self._billing = self._billed_any = self._ended = self._is_regression = False
        self._objective = Objective.on(self._stream.summary) if self._stream else None
        self._pooled: Pool | None = None
        if dataset and self._objective and dataset.stream.temporal:
            self._pooled = Pool(len(dataset.classes), self._objective, len(dataset.stream.y))

    def phase(self, name: str) -> Startable[MeasuredPhase]:
        """Mark a block as a row of `phases`. Phases may nest, repeat and come from any thread."""
        return Startable(lambda: self._phase(str(name)))

    def segment(self, rows: int | None = None) -> Startable[int]:
        """Mark one step of a stream as a row of `segments`, and yield its number.

        The phases `train` and `infer` inside it give its costs, and `log` or `score` its scores.
        `rows` is how many rows it trained on.
        """
        return Startable(lambda: self._one_segment(rows))

    def log(
        self, scores: Mapping[str, float | None] | None = None, /, **more: float | None
    ) -> None:
        """Store scores: those of the open segment, or else of the whole run.

        Any name goes to the `scores` view. The name of a column of `results`, such as
        `balanced_accuracy` or `log_loss`, also fills that column.
        """
        self._check_open()
        given = {**(scores or {}), **more}
        self._store({str(name): _checked_score(name, value) for name, value in given.items()})
        # Of data that labconsole has not seen, only the scores tell the task.
        if self._stream is None and not self._is_regression and _REGRESSION_SCORES & given.keys():
            self._is_regression = True
            self._active.set_conditions({"task": Regression.name})

    def score(self, probabilities: Any) -> dict[str, float | None]:
        """Score predictions as those of the built-in models are, and store and return the scores.

        `probabilities` has a column for each class and a row for each row of the dataset's
        `x_test`, or under the temporal protocol of the open segment. For regression, give one
        number a row.
        """
        self._check_open()
        stream, segment = self._stream, self._segment
        if stream is None or segment is None:
            raise LabError(
                "score() works inside `run.segment()`, in a run on `recording.dataset(...)`. "
                "Elsewhere, give your own scores to log()."
            )
        if segment.sums is not None:
            raise LabError("This segment has its scores. Call score() once in each.")
        rows = stream.rows_of(segment.number)
        labels = stream.y[rows] if stream.temporal else stream.y_test
        try:
            checked = stream.task.checked(probabilities, len(labels))
        except (ValueError, TypeError) as error:
            raise LabError(f"These predictions cannot be scored: {error}") from error
        prediction = scoring.Prediction(checked, stream.task.decide(checked))
        if self._pooled:
            scored = self._pooled.add_segments(labels, prediction, [len(labels)], rows.start)
            segment.sums, [scores], [segment.pooled] = scored
        else:
            segment.sums = scoring.sums_of(labels, prediction)
            scores = scoring.score(labels, prediction, segment.sums, self._objective)
            scores.pop(metrics.PREQUENTIAL.key, None)
        self._store(scores)
        return scores

    def tag(self, tags: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Store names and values that describe the run. Runs whose tags differ are not averaged."""
        self._check_open()
        self._active.set_conditions(tag_conditions({**(tags or {}), **more}))

    def _end(self) -> None:
        self._ended = True
        if self._stream and not self._billed_any:
            self._active.recorder.warn(Unbilled(), run_id=self.run_id)

    @contextmanager
    def _phase(self, name: str) -> Iterator[MeasuredPhase]:
        self._check_open()
        with self._lock:
            # Of phases that overlap only the first is billed, or their joules would count twice.
            billable = self._stream is not None and name in (PhaseName.TRAIN, PhaseName.INFER)
            billed = billable and not self._billing
            self._billing |= billed
            self._billed_any |= billed
            segment = self._segment.number if self._segment else None
        try:
            with self._active.phase(name, segment, billed=billed) as phase:
                yield MeasuredPhase(self._active, phase)
        finally:
            if billed:
                self._billing = False

    @contextmanager
    def _one_segment(self, rows: int | None) -> Iterator[int]:
        self._check_open()
        stream = self._stream
        with self._lock:
            if self._segment:
                raise LabError("A segment is still open. End its block before the next begins.")
            if stream and self._segments == stream.segments:
                raise LabError(
                    f"{stream.summary.name} has only {stream.segments} segments. Mark one for each "
                    "of the dataset's `segments`."
                )
            if rows is None:
                rows = stream.summary.segment_sizes[self._segments] if stream else 0
            train_rows = _checked_rows(rows)
            segment = self._segment = _OpenSegment(self._segments)
            self._segments += 1
        try:
            yield segment.number
        finally:
            self._segment = None
        if segment.sums and stream and (stream.temporal or self._segments == stream.segments):
            self._active.emit(BlocksSummed, segment=segment.number, sums=segment.sums.to_json())
        self._active.emit(
            SegmentFinished,
            segment=segment.number,
            train_rows=train_rows,
            validation_rows=0,
            epochs=None,
            scores=segment.scores,
            pooled=segment.pooled,
        )

    def _store(self, scores: Mapping[str, float | None]) -> None:
        if segment := self._segment:
            segment.scores.update(scores)
            return
        for name, value in scores.items():
            self._active.emit(ScoreLogged, name=name, value=value)

    def _check_open(self) -> None:
        if self._active.recorder.forked:
            raise LabError(
                "A forked process cannot write to its parent's recording. Mark the phase in the "
                "parent, around the child's work, which is counted there."
            )
        if self._ended:
            raise LabError("The recording or its run has ended. Use it inside its `with` block.")


def tag_conditions(tags: Mapping[str, object] | None) -> dict[str, str]:
    return {f"{TAG_PREFIX}{name}": str(value) for name, value in (tags or {}).items()}


def _checked_score(name: str, value: Any) -> float | None:
    metric = metrics.BY_KEY.get(name)
    if metric and not metric.stored:
        raise LabError(f"{name} is worked out by labconsole. Log yours under another name.")
    try:
        number = None if value is None else float(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise LabError(f"The score {name} is {value!r}. Give a number, or use tag().") from error
    if number is None or not math.isfinite(number):
        return None
    if metric:
        least, most = metric.bounds[0], min(metric.bounds[1], _LARGEST_SCORE)
        if not least <= number <= most:
            raise LabError(f"The score {name} is {number:g}. Give {least:g} to {most:g}.")
    return number


def _checked_rows(rows: Any) -> int:
    if not hasattr(rows, "__index__") or not 0 <= rows < 2**63:
        raise LabError(f"A segment's rows are {rows!r}. Give their number.")
    return int(rows)
