"""Records work that is not labconsole's own: a block of Python, or another program."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from labconsole.errors import LabError
from labconsole.experiment.plan.plan import check_idle
from labconsole.experiment.running.idle import Baselines
from labconsole.experiment.running.interference import (
    OtherProcesses,
    cpu_seconds_with_children,
    wait_for_gpu,
)
from labconsole.power.opening import open_sampler
from labconsole.power.settings import MeterSettings
from labconsole.session.environment import gpu_names
from labconsole.session.events import Event, RecordingFailed, RunEnded, RunQueued, RunStarted
from labconsole.session.files import new_session_path
from labconsole.session.opening import start_recording
from labconsole.session.recorder import Recorder


class Recording:
    """What `record` yields. `path` is the session file."""

    def __init__(self, path: Path, recorder: Recorder, run_id: int) -> None:
        self.path = path
        self._recorder = recorder
        self._run_id = run_id

    @property
    def failure(self) -> str | None:
        """Why the recording stopped early, if it did."""
        return self._recorder.failure

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Mark a block as a row of `phases`. Phases may nest, repeat and come from any thread."""
        return self._phase(str(name), billed=False)

    @contextmanager
    def _phase(self, name: str, *, billed: bool) -> Iterator[None]:
        wait_for_gpu()
        with self._recorder.phase(
            name, cpu_clock=cpu_seconds_with_children, run_id=self._run_id, attempt=1, billed=billed
        ):
            yield
            wait_for_gpu()


def record(
    session: str | os.PathLike[str] | None = None,
    *,
    name: str = "python",
    meter: str = "auto",
    roles: Mapping[str, str] | None = None,
    idle: float | None = None,
) -> AbstractContextManager[Recording]:
    """Record a block of code as one run in a new session.

        with labconsole.record("fit.duckdb") as recording:
            with recording.phase("train"):
                model.fit(x, y)

    `meter`, `roles` and `idle` are the options of those names. The whole block is the phase
    `total`, which gives the run its seconds and joules. An exception marks the run failed, and is
    raised again.
    """
    wanted = None if session is None else os.fspath(session)
    return measure(wanted, name, name, MeterSettings(meter, roles=dict(roles or {})), idle)


@contextmanager
def measure(
    session: str | None,
    name: str,
    variant: str,
    meter: MeterSettings,
    idle: float | None,
    say: Callable[[str], None] = lambda _: None,
) -> Iterator[Recording]:
    check_idle(idle)
    path = new_session_path(session)

    def listen(event: Event) -> None:
        if isinstance(event, RecordingFailed):
            say("The recording has stopped, and the program goes on unmeasured.")

    with ExitStack() as stack:
        sampler = open_sampler(meter, include_children=True)
        stack.callback(sampler.close)
        recorder = start_recording(path, listen)
        stack.callback(recorder.close)
        recorder.attach(sampler, meter)
        baselines = Baselines()
        if seconds := baselines.seconds(recorder, idle):
            say(f"Measuring idle power for {seconds:g} s")
        baselines.take(recorder, idle)
        with _one_run(recorder, name, variant) as run_id:
            recording = Recording(path, recorder, run_id)
            with recording._phase("total", billed=True):
                yield recording
    if recorder.failure:
        raise LabError(recorder.failure)


@contextmanager
def _one_run(recorder: Recorder, name: str, variant: str) -> Iterator[int]:
    run_id, (meter_id, meter) = recorder.next_id("run"), recorder.meter
    recorder.emit(RunQueued(recorder.now_us(), run_id, uuid4().hex, "measure", name, variant))
    recorder.emit(RunStarted(recorder.now_us(), run_id, 1, 0, meter_id, "unknown"))
    if meter.sees_cpu != meter.sees_gpu and (meter.sees_gpu or gpu_names()):
        seen, unseen = ("CPU", "GPU") if meter.sees_cpu else ("GPU", "CPU")
        message = (
            f"{meter.source} covers only the {seen}: work on a {unseen} is not in these joules."
        )
        recorder.warn("unseen", message, run_id=run_id)
    recorder.sync()
    others = OtherProcesses(recorder, cpu_seconds_with_children)
    ended = RunEnded(0, run_id, 1, "done")
    try:
        with others.watching():
            yield run_id
    except SystemExit as stop:
        if stop.code:
            ended = replace(ended, status="failed", error=f"exit status {stop.code}")
        raise
    except Exception as error:
        ended = replace(ended, status="failed", error=f"{type(error).__name__}: {error}")
        raise
    except BaseException:
        ended = replace(ended, status="interrupted")
        raise
    finally:
        others.warn("this run", run_id)
        recorder.emit(replace(ended, t_us=recorder.now_us()))
