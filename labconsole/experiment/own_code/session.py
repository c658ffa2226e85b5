"""These functions set up a `Recording` for users' own programs and Python code."""

import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from labconsole.conditions import Value
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import check_idle
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.run import ActiveRun, Ending, new_run
from labconsole.power.readings import MeterInfo
from labconsole.power.settings import MeterSettings
from labconsole.session.enums import PhaseName, RunKind, Status
from labconsole.session.events import Event, RecordingFailed
from labconsole.session.files import new_session_path
from labconsole.session.writing.environment import git_commit, gpu_names
from labconsole.session.writing.pending import Phase


class ProgramFailed(Exception):
    """This fails the run that it is raised in. Its message becomes the run's error."""


class MeasuredRun(NamedTuple):
    run: ActiveRun
    total: Phase


@contextmanager
def measuring_session(
    wanted_path: str | None,
    meter: MeterSettings,
    idle: float | None,
    say: Callable[[str], None] = lambda _: None,
    check_meter: Callable[[MeterInfo], None] = lambda _: None,
    sleep: Callable[[float], None] = time.sleep,
    say_waiting: Callable[[str], None] | None = None,
) -> Iterator[Recording]:
    """Open the meter and a new file, and measure the idle level.

    `check_meter` may refuse the meter before any file is made. `sleep` waits out the idle time,
    and may raise to give up that or the wait in line.
    """
    check_idle(idle)
    new_session_path(wanted_path)  # A bad path is refused before the meter is opened.

    def listen(event: Event) -> None:
        if isinstance(event, RecordingFailed):
            say("The recording has stopped, and what follows is not measured.")

    last_said = None

    def waiting(message: str | None) -> None:
        nonlocal last_said
        sleep(0)
        if message and message != last_said:
            (say_waiting or say)(last_said := message)

    with closing(Recording(listen)) as recording:
        recording.wait_for_turn(meter, waiting)
        recording.open_meters(meter, frozenset(("cpu", "cuda") if gpu_names() else ("cpu",)))
        recording.end_turn_unless_needed()
        check_meter(recording.meter)
        recording.start_file(wanted_path)
        recording.recorder.sync()  # The first commit loads libraries, which no phase should pay.
        recording.measure_idle(idle, say, sleep)
        recording.shared_conditions["commit"] = git_commit()
        yield recording
    if recording.recorder.failure:
        raise LabError(recording.recorder.failure)


@contextmanager
def measured_run(
    recording: Recording,
    model: str,
    variant: str,
    conditions: Mapping[str, Value] | None = None,
    *,
    billed: bool = True,
    commit_first: bool = False,
    replacing: ActiveRun | None = None,
    **fields: Any,
) -> Iterator[MeasuredRun]:
    """Record the block as a run and as its phase `total`. `fields` are those of `RunQueued`.

    With `replacing`, it is the next attempt at that run.
    """
    if replacing:
        run_id, attempt = replacing.run_id, replacing.attempt + 1
    else:
        queued = new_run(RunKind.MEASURE, model, variant, {}, **fields)
        run_id, attempt = recording.queue(queued, conditions or {}).run_id, 1
    with recording.run(run_id, attempt=attempt) as run:
        try:
            if commit_first:
                run.recorder.sync()
            with run.others.watching(), run.phase(PhaseName.TOTAL, billed=billed) as total:
                yield MeasuredRun(run, total)
        except (Exception, SystemExit) as error:
            run.ending = _ending_of(error)
            raise


def _ending_of(error: Exception | SystemExit) -> Ending:
    if isinstance(error, SystemExit):
        failed = Ending(Status.FAILED, f"exit status {error.code}")
        return failed if error.code else Ending(Status.DONE)
    if isinstance(error, ProgramFailed):
        return Ending(Status.FAILED, str(error))
    trace = "".join(traceback.format_exception(error))
    return Ending(Status.FAILED, f"{type(error).__name__}: {error}", trace)
