"""A session for work that is not labconsole's own, and the runs in it."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from labconsole.conditions import Value, as_text
from labconsole.errors import LabError
from labconsole.experiment.own_code.git import git_commit
from labconsole.experiment.own_code.masking import masked_text
from labconsole.experiment.plan.plan import check_idle
from labconsole.experiment.recording.idle import Baselines
from labconsole.experiment.recording.interference import OtherProcesses, wait_for_gpu
from labconsole.power.identity import kind_of
from labconsole.power.opening import open_sampler, open_second
from labconsole.power.readings import MeterInfo
from labconsole.power.settings import MeterSettings
from labconsole.session import events
from labconsole.session.enums import PhaseName, RunKind, Status
from labconsole.session.files import new_session_path
from labconsole.session.writing.environment import gpu_names
from labconsole.session.writing.pending import Phase
from labconsole.session.writing.recorder import Recorder
from labconsole.session.writing.start import start_recording

ATTEMPT = 1  # these runs are never resumed
# Two threads that start in the same second must not choose the same file name.
_CHOOSING_A_FILE = threading.Lock()


class ProgramFailed(Exception):
    """Fails the run that it is raised in, with this message as the run's error."""


@dataclass
class MeasuredRun:
    run_id: int
    total: Phase
    disturbed: bool = False  # known once it has ended


class MeasuringSession:
    def __init__(self, path: Path, recorder: Recorder) -> None:
        self.path = path
        self.recorder = recorder
        self.meter_id, self.meter = recorder.meter
        self._commit = git_commit()
        self._blind_spot = _blind_spot(self.meter)

    def set_conditions(self, run_id: int, conditions: Mapping[str, Value]) -> None:
        for name, value in conditions.items():
            if value is not None:
                self.emit(events.ConditionSet, run_id=run_id, name=name, value=as_text(value))

    def emit(self, kind: Callable[..., events.Stored], /, **fields: Any) -> None:
        self.recorder.emit(kind(t_us=self.recorder.now_us(), **fields))

    @contextmanager
    def phase(
        self, name: str, run_id: int, *, billed: bool, segment: int | None = None
    ) -> Iterator[Phase]:
        wait_for_gpu()
        with self.recorder.phase(
            name,
            run_id=run_id,
            attempt=ATTEMPT,
            segment=segment,
            billed=billed,
            metered=self.meter.sees_cpu or self.meter.sees_gpu,
        ) as phase:
            yield phase
            wait_for_gpu()

    @contextmanager
    def run(
        self,
        model: str,
        variant: str,
        conditions: Mapping[str, Value] | None = None,
        *,
        billed: bool = True,
        commit_first: bool = False,
        **queued: Any,
    ) -> Iterator[MeasuredRun]:
        """The block is the run's phase `total`. `queued` are further fields of `RunQueued`."""
        run_id = self.recorder.next_id("run")
        names = {"uid": uuid4().hex, "kind": RunKind.MEASURE, "model": model, "variant": variant}
        self.emit(events.RunQueued, run_id=run_id, **names, **queued)
        self.set_conditions(run_id, {"commit": self._commit, **(conditions or {})})
        place = {"run_id": run_id, "attempt": ATTEMPT}
        self.emit(
            events.RunStarted, **place, first_segment=0, meter_id=self.meter_id, device="unknown"
        )
        if self._blind_spot:
            self.recorder.warn("unseen", self._blind_spot, run_id=run_id)
        if commit_first:
            self.recorder.sync()
        others, run = OtherProcesses(self.recorder), None
        ended = events.RunEnded(t_us=0, run_id=run_id, attempt=ATTEMPT, status=Status.DONE)
        try:
            with others.watching(), self.phase(PhaseName.TOTAL, run_id, billed=billed) as total:
                run = MeasuredRun(run_id, total)
                yield run
        except BaseException as error:
            ended = _ended_by(error, ended)
            raise
        finally:
            others.warn("this run", run_id)
            if run and others.disturbed:
                run.disturbed = True
                self.set_conditions(run_id, {"disturbed": True})
            self.recorder.emit(replace(ended, t_us=self.recorder.now_us()))


@contextmanager
def measuring_session(
    wanted_path: str | None,
    meter: MeterSettings,
    idle: float | None,
    say: Callable[[str], None] = lambda _: None,
    check_meter: Callable[[MeterInfo], None] = lambda _: None,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[MeasuringSession]:
    """Opens the meter and a new file, and takes the idle baseline.

    `check_meter` may refuse the meter before any file is made. `sleep` waits out the baseline.
    """
    check_idle(idle)
    new_session_path(wanted_path)  # refused before the meter is opened

    def listen(event: events.Event) -> None:
        if isinstance(event, events.RecordingFailed):
            say("The recording has stopped, and what follows is not measured.")

    with ExitStack() as stack:
        sampler = open_sampler(meter, devices=("cpu", "cuda") if gpu_names() else ("cpu",))
        stack.callback(sampler.close)
        check_meter(sampler.info)
        if second := open_second(meter):
            stack.callback(second.close)
        with _CHOOSING_A_FILE:
            path = new_session_path(wanted_path)
            recorder = start_recording(path, listen)
        stack.callback(recorder.close)
        recorder.attach(sampler, meter, also=second)
        recorder.sync()  # the first samples' commit loads libraries, which no phase should pay for
        baselines = Baselines()
        if seconds := baselines.seconds(recorder, idle):
            say(f"Measuring idle power for {seconds:g} s")
        baselines.take(recorder, idle, sleep)
        try:
            yield MeasuringSession(path, recorder)
        finally:
            if recorder.forked:
                stack.pop_all()  # closing the child's copy of a sampler would end the parent's
    if recorder.failure:
        raise LabError(recorder.failure)


def _ended_by(error: BaseException, ended: events.RunEnded) -> events.RunEnded:
    if isinstance(error, SystemExit):
        failed = replace(ended, status=Status.FAILED, error=f"exit status {error.code}")
        return failed if error.code else ended
    if isinstance(error, ProgramFailed):
        return replace(ended, status=Status.FAILED, error=str(error))
    if not isinstance(error, Exception):
        return replace(ended, status=Status.INTERRUPTED)
    return replace(
        ended,
        status=Status.FAILED,
        error=masked_text(f"{type(error).__name__}: {error}"),
        traceback=masked_text("".join(traceback.format_exception(error))),
    )


def _blind_spot(meter: MeterInfo) -> str | None:
    if not kind_of(meter.source).has_readings or (meter.sees_cpu and meter.sees_gpu):
        return None
    if meter.sees_gpu:
        return f"{meter.source} covers only the GPU: work on a CPU is not in these joules."
    if not meter.sees_cpu:
        return (
            f"No channel of {meter.source} feeds the CPU or a GPU, so the joules are unknown. "
            "If one feeds the whole machine, say so with --roles CHANNEL=system."
        )
    if gpu_names():
        return f"{meter.source} covers only the CPU: work on a GPU is not in these joules."
    return None
