"""An attempt at a run marks its phases and stores its events through `ActiveRun`."""

import gc
import json
import os
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from labconsole.conditions import Value, as_text
from labconsole.experiment.recording.coverage import sees
from labconsole.experiment.recording.interference import OtherProcesses
from labconsole.notices.base import Notice
from labconsole.notices.commands import WorkElsewhere
from labconsole.power.identity import kind_of
from labconsole.power.plausible import busy_cores
from labconsole.session.enums import Status, Unseen
from labconsole.session.events import ConditionSet, RunQueued, Stored
from labconsole.session.writing.laps import Laps, timing_laps
from labconsole.session.writing.pending import Phase
from labconsole.session.writing.recorder import Recorder


class Ending(NamedTuple):
    status: Status
    error: str | None = None
    traceback: str | None = None


class ActiveRun:
    """`Recording.run` yields this. Its methods may be called from any thread."""

    def __init__(self, recorder: Recorder, run_id: int, attempt: int, device: str) -> None:
        self.recorder, self.run_id, self.attempt, self.device = recorder, run_id, attempt, device
        self.meter = recorder.meter[1]
        self.others = OtherProcesses(recorder)
        self.ending: Ending | None = None
        self.findings: dict[str, Any] = {}  # the conditions that measuring it has revealed
        self._billed_seconds = self._billed_cpu_seconds = 0.0

    @contextmanager
    def phase(
        self, name: str, segment: int | None = None, *, billed: bool = True
    ) -> Iterator[Phase]:
        wait_for_gpu(self.device)
        with self.recorder.phase(
            name,
            run_id=self.run_id,
            attempt=self.attempt,
            segment=segment,
            billed=billed,
            metered=sees(self.meter, self.device),
        ) as phase:
            yield phase
            wait_for_gpu(self.device)
        if billed and phase.ended:
            self._billed_seconds += (phase.ended.t_us - phase.started.t_us) / 1e6
            self._billed_cpu_seconds += phase.ended.cpu_seconds or 0.0

    @contextmanager
    def short_phases(self) -> Iterator[Laps]:
        """Mark billed phases on the CPU that share a reading of its time."""
        metered, thresholds = sees(self.meter, self.device), gc.get_threshold()
        # Collecting older objects would walk the run's events, at the model's expense.
        gc.set_threshold(thresholds[0], 2**30, 2**30)
        try:
            with timing_laps(self.recorder, self.run_id, self.attempt, metered=metered) as laps:
                yield laps
        finally:
            gc.set_threshold(*thresholds)
        self._billed_seconds += laps.seconds
        self._billed_cpu_seconds += laps.cpu_seconds

    def flag_unseen(self, cause: Unseen, notice: Notice) -> None:
        self.findings.setdefault("unseen", cause)
        self.recorder.warn(notice, run_id=self.run_id)

    def store_findings(self, *, starts_over: bool) -> None:
        """`starts_over` is for an attempt that replaces all earlier ones, and what they found."""
        others, source = self.others, self.meter.source
        others.warn("run", self.run_id)
        if others.disturbed:
            self.findings["disturbed"] = True
        if kind_of(source).estimates_cpu and (seconds := self._billed_seconds):
            cores = busy_cores(self._billed_cpu_seconds, seconds, others.starved_within(seconds))
            self.findings["busy_cores"] = float(f"{min(cores, os.cpu_count() or 1):.3g}")
            if others.may_have_served:
                self.flag_unseen(Unseen.SERVER, WorkElsewhere(source))
        cleared: dict[str, Value] = {"disturbed": False, "unseen": ""} if starts_over else {}
        self.set_conditions(cleared | self.findings)

    def emit(self, kind: Callable[..., Stored], /, **fields: Any) -> None:
        """Store an event that belongs to this attempt, at the present time."""
        now_us = self.recorder.now_us()
        self.recorder.emit(kind(t_us=now_us, run_id=self.run_id, attempt=self.attempt, **fields))

    def set_conditions(self, conditions: Mapping[str, Value]) -> None:
        set_conditions(self.recorder, self.run_id, conditions)


def new_run(
    kind: str, model: str, variant: str, settings: Mapping[str, Any], **fields: Any
) -> RunQueued:
    """Describe a run. `Recording.queue` gives it its time and its number."""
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


def set_conditions(recorder: Recorder, run_id: int, conditions: Mapping[str, Value]) -> None:
    """Store the conditions that have a value. This is where they become text."""
    for name, value in conditions.items():
        if value is not None:
            now_us = recorder.now_us()
            recorder.emit(ConditionSet(t_us=now_us, run_id=run_id, name=name, value=as_text(value)))


def wait_for_gpu(device: str) -> None:
    """Let torch's queued CUDA work finish, so that it falls in the phase that caused it."""
    cuda = device != "cpu" and getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and cuda.is_initialized():
        cuda.synchronize()
