"""One attempt at one run, from its first event to its last."""

import gc
import json
import logging
import os
import traceback
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from labconsole import text
from labconsole.conditions import Value, as_text
from labconsole.data.streams.stream import Stream
from labconsole.errors import Cancelled, LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.control import Control, timed_out
from labconsole.experiment.recording.interference import OtherProcesses, blind_spot, sees
from labconsole.experiment.supervisor import supervised
from labconsole.learners.base import Context
from labconsole.learners.info import Setting
from labconsole.learners.runtime import limit_threads, resolve_device, synchronise, warm_up
from labconsole.session.enums import Status
from labconsole.session.events import ConditionSet, RunEnded, RunQueued, RunStarted
from labconsole.session.writing.pending import Phase
from labconsole.session.writing.recorder import Recorder

# However short a run's time limit is, importing a library must not use it up.
_LEAST_WARM_UP_SECONDS = 15.0
_LONGEST_ERROR = 2_000
_LONGEST_TRACEBACK = 20_000

_logger = logging.getLogger(__name__)
_warm: set[tuple[object, ...]] = set()


def unnumbered_run(
    kind: str, model: str, variant: str, settings: Mapping[str, Any], **fields: Any
) -> RunQueued:
    return RunQueued(
        t_us=0,
        run_id=0,
        uid=uuid.uuid4().hex,
        kind=kind,
        model=model,
        variant=variant,
        settings=json.dumps(settings),
        **fields,
    )


@dataclass(eq=False, kw_only=True)
class Job(ABC):
    run: RunQueued
    plan: Plan
    stream: Stream
    changed: dict[str, Setting] = field(default_factory=dict)  # the settings off their defaults
    conditions: dict[str, str] = field(default_factory=dict)  # by name, as in conditions.py
    attempt: int = 1
    first_segment: int = 0
    tuning_doubt: str | None = None

    @property
    def repeat(self) -> int:
        return int(self.conditions.get("repeat") or 0)

    @abstractmethod
    def work(self, running: "RunContext") -> None: ...

    def enqueue(self, recorder: Recorder, dataset_id: int) -> None:
        run_id = recorder.next_id("run")
        self.run = replace(self.run, t_us=recorder.now_us(), run_id=run_id, dataset_id=dataset_id)
        recorder.emit(self.run)
        for name, value in (self.stream.summary.run_conditions | self.conditions).items():
            if value:
                _set_condition(recorder, run_id, name, value)
        if self.tuning_doubt:
            recorder.warn("tuning", self.tuning_doubt, run_id=run_id)

    def start(self, recorder: Recorder, device: str) -> RunStarted:
        return RunStarted(
            t_us=recorder.now_us(),
            run_id=self.run.run_id,
            attempt=self.attempt,
            first_segment=self.first_segment,
            meter_id=recorder.meter[0],
            device=device,
        )

    def ending(
        self, recorder: Recorder, status: Status, *, began: bool = True, **fields: Any
    ) -> RunEnded:
        attempt = self.attempt if began else 0
        return RunEnded(
            t_us=recorder.now_us(), run_id=self.run.run_id, attempt=attempt, status=status, **fields
        )

    def context(self, device: str) -> Context:
        summary = self.stream.summary
        assert self.run.seed is not None
        return Context(
            features=summary.features,
            classes=len(summary.class_names),
            seed=self.run.seed,
            threads=self.run.threads or 1,
            device=device,
            column_types=self.stream.column_types,
        )


class RunContext:
    """What a job works with while it runs."""

    def __init__(self, job: Job, recorder: Recorder, control: Control, device: str) -> None:
        self.recorder = recorder
        self.control = control
        self.context = job.context(device)
        self.others = OtherProcesses(recorder)
        self.run_id = job.run.run_id
        self._job = job

    def set_condition(self, name: str, value: Value) -> None:
        _set_condition(self.recorder, self._job.run.run_id, name, value)

    @contextmanager
    def warmed_up(self) -> Iterator[None]:
        """With the model's first-call costs paid, and every library bound to the threads."""
        timeout = self._job.plan.timeout
        self.control.allow(timeout and max(timeout, _LEAST_WARM_UP_SECONDS))
        warm_up_once(self._job, self.context)
        self.control.allow(timeout)
        with limit_threads(self.context.threads):
            yield

    @contextmanager
    def phase(
        self, name: str, segment: int | None = None, *, billed: bool = True
    ) -> Iterator[Phase]:
        device = self.context.device
        synchronise(device)
        with self.recorder.phase(
            name,
            run_id=self._job.run.run_id,
            attempt=self._job.attempt,
            segment=segment,
            billed=billed,
            metered=sees(self.recorder.meter[1], device),
        ) as phase:
            yield phase
            synchronise(device)


def warm_up_once(job: Job, context: Context) -> None:
    data = (context.task.name, frozenset(column.kind for column in context.column_types))
    key = (f"{job.run.model} {job.changed}", data, context.device, context.threads)
    if key not in _warm:
        warm_up(job.run.model, context, job.changed)
        _warm.add(key)
        # Or a later collection would walk the libraries' objects, inside some model's phase.
        gc.freeze()


def carry_out(job: Job, recorder: Recorder, control: Control) -> RunEnded:
    """Do the job. Whatever it raises becomes its status, and is returned rather than emitted."""
    run_id = job.run.run_id
    device, unusable = "cpu", None
    try:
        device = resolve_device(job.plan.device, bool(job.run.network))
    except LabError as error:
        unusable = error
    recorder.emit(job.start(recorder, device))
    if unseen := blind_spot(recorder.meter[1], device):
        recorder.warn("unseen", unseen, run_id=run_id)
    running = RunContext(job, recorder, control, device)
    status, why, trace = Status.DONE, None, None
    try:
        if unusable:
            raise unusable
        # On disk first, or a model that crashes at once would leave no attempt to blame.
        recorder.sync()
        with _in_this_folder(), supervised.running(run_id, job.plan.timeout):
            try:
                job.work(running)
                if control.is_late():
                    control.check()
            finally:
                control.allow(None)
    except BaseException as error:  # a model may raise anything, KeyboardInterrupt too
        if recorder.forked:  # a model's child must end, not go on with the plan
            _end_child(error)
        # Some libraries catch whatever a callback raises, and raise their own error instead.
        stopped = Status.CANCELLED if isinstance(error, Cancelled) else Status.FAILED
        status = control.stopped_as or stopped
        if status == Status.FAILED:
            why = timed_out(job.plan.timeout or 0) if control.stopped_as else _why(error)
            trace = "".join(traceback.format_exception(error))[-_LONGEST_TRACEBACK:]
            trace = text.printable_lines(trace)
            _logger.debug("Run %d failed:\n%s", run_id, trace)
    running.others.warn("this run", run_id)
    started_over = job.conditions.get("disturbed") and not job.first_segment
    if running.others.disturbed or started_over:
        running.set_condition("disturbed", running.others.disturbed)
    return job.ending(recorder, status, error=why, traceback=trace)


def _end_child(error: BaseException) -> NoReturn:
    """With the status that Python would give it, but without the parent's exit handlers."""
    status = error.code if isinstance(error, SystemExit) else 1
    try:
        if not isinstance(error, SystemExit):
            traceback.print_exception(error)
    finally:
        os._exit(status if isinstance(status, int) else int(status is not None))


@contextmanager
def _in_this_folder() -> Iterator[None]:
    """Undoes a model's `os.chdir`."""
    folder = os.open(".", os.O_PATH)
    try:
        yield
    finally:
        os.fchdir(folder)
        os.close(folder)


def _set_condition(recorder: Recorder, run_id: int, name: str, value: Value) -> None:
    recorder.emit(
        ConditionSet(t_us=recorder.now_us(), run_id=run_id, name=name, value=as_text(value))
    )


def _why(error: BaseException) -> str:
    described = str(error) if isinstance(error, LabError) else None
    # A SyntaxError's place comes first, indented.
    lines = (each for each in traceback.format_exception_only(error) if not each.startswith(" "))
    line = described or next(lines, repr(error)).strip()
    return line.encode(errors="backslashreplace").decode()[:_LONGEST_ERROR]
