"""One attempt at one run, from its first event to its last."""

import gc
import json
import traceback
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from labconsole.data.stream import Stream
from labconsole.errors import Cancelled, LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.running.control import Control
from labconsole.experiment.running.interference import OtherProcesses, blind_spot, sees
from labconsole.learners.base import Context
from labconsole.learners.info import Setting
from labconsole.learners.runtime import limit_threads, resolve_device, synchronise, warm_up
from labconsole.session.events import RunEnded, RunQueued, RunStarted
from labconsole.session.recorder import Recorder

_warm: set[tuple[str, str, int]] = set()


def unnumbered_run(
    kind: str, model: str, variant: str, settings: Mapping[str, Any], **fields: Any
) -> RunQueued:
    return RunQueued(0, 0, uuid.uuid4().hex, kind, model, variant, json.dumps(settings), **fields)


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

    @abstractmethod
    def work(self, running: "RunContext") -> None: ...

    def enqueue(self, recorder: Recorder, dataset_id: int) -> None:
        run_id = recorder.next_id("run")
        self.run = replace(self.run, t_us=recorder.now_us(), run_id=run_id, dataset_id=dataset_id)
        recorder.emit(self.run)
        if self.tuning_doubt:
            recorder.warn("tuning", self.tuning_doubt, run_id=run_id)

    def context(self, device: str) -> Context:
        summary = self.stream.summary
        assert self.run.seed is not None
        classes = len(summary.class_names)
        return Context(summary.features, classes, self.run.seed, self.run.threads or 1, device)


class RunContext:
    """What a job works with while it runs."""

    def __init__(self, job: Job, recorder: Recorder, control: Control, device: str) -> None:
        self.recorder = recorder
        self.control = control
        self.context = job.context(device)
        self.others = OtherProcesses(recorder)
        self._job = job

    @contextmanager
    def warmed_up(self) -> Iterator[None]:
        """With the model's first-call costs paid, and every library bound to the threads."""
        warm_up_once(self._job, self.context)
        with limit_threads(self.context.threads):
            yield

    @contextmanager
    def phase(
        self, name: str, segment: int | None = None, *, billed: bool = True
    ) -> Iterator[None]:
        device = self.context.device
        synchronise(device)
        with self.recorder.phase(
            name,
            run_id=self._job.run.run_id,
            attempt=self._job.attempt,
            segment=segment,
            billed=billed,
            metered=sees(self.recorder.meter[1], device),
        ):
            yield
            synchronise(device)


def warm_up_once(job: Job, context: Context) -> None:
    key = (job.run.variant, context.device, context.threads)
    if key not in _warm:
        warm_up(job.run.model, context, job.changed)
        _warm.add(key)
        # Or a later collection would walk the libraries' objects, inside some model's phase.
        gc.freeze()


def carry_out(job: Job, recorder: Recorder, control: Control) -> RunEnded:
    """Do the job. Whatever it raises becomes its status, and is returned rather than emitted."""
    run_id = job.run.run_id
    meter_id, meter = recorder.meter
    device, failure = "cpu", None
    try:
        device = resolve_device(job.plan.device, bool(job.run.network))
    except LabError as error:
        failure = str(error)
    recorder.emit(
        RunStarted(recorder.now_us(), run_id, job.attempt, job.first_segment, meter_id, device)
    )
    if unseen := blind_spot(meter, device):
        recorder.warn("unseen", unseen, run_id=run_id)
    running = RunContext(job, recorder, control, device)
    status = "failed"
    try:
        if failure is None:
            job.work(running)
            status = "done"
    except Cancelled:
        status = control.stopped_as or "cancelled"
    except (Exception, SystemExit) as error:
        # Some libraries catch whatever a callback raises, and raise their own error instead.
        status, failure = (
            (control.stopped_as, None) if control.stopped_as else (status, _why(error))
        )
    running.others.warn("this run", run_id)
    return RunEnded(recorder.now_us(), run_id, job.attempt, status, failure)


def _why(error: BaseException) -> str:
    if isinstance(error, LabError):
        return str(error)
    return traceback.format_exception_only(error)[0].strip()
