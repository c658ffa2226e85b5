"""The supervisor forks a child for the work, so that a model's crash does not end the plan.

The supervisor loads no library and sleeps but for a look twice a second. It passes the user's
signals on, and the kernel kills the child if the supervisor is killed.
"""

import faulthandler
import math
import os
import shlex
import signal
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, NoReturn

from labconsole import logs, text
from labconsole.errors import LabError
from labconsole.exits import ENDING_SIGNALS, Exit, say
from labconsole.experiment.recording.control import GRACE_SECONDS, timed_out
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.runner.milestones import Milestone, reach
from labconsole.experiment.supervisor import foreground, supervised
from labconsole.experiment.supervisor.child_processes import (
    adopt_orphans,
    describe_end,
    die_with,
    end_orphans,
    kills_for_memory,
    reap,
    stop_with,
)

_LOOK_SECONDS = 0.5
_PATIENCE_SECONDS = 10.0  # a run that holds the GIL never lets the child see a signal
_EXIT_SECONDS = 3.0  # Python waits for every thread that a model has left running
_LONGEST_TRACEBACK = 20_000


_owns_process = False


@dataclass(frozen=True)
class Restart:
    """This names the session that a new child must resume."""

    session: Path
    overrides: ResumeOverrides


@dataclass(frozen=True)
class _Death:
    state: supervised.WorkState
    status: int  # the exit status, or minus the signal
    stopped_by: int | None  # the user's signal
    cause: str
    timed_out: bool
    traceback: str | None = None


def allow_forking() -> None:
    """Only the `labconsole` program calls this. Inside another, nothing is supervised."""
    global _owns_process
    _owns_process = True


def supervise(*, console: bool = False, restarts: bool = True) -> Restart | None:
    """Return only in a child: None in the first, and what to resume in any later one.

    Call it before any thread starts. From then on a closed terminal does not stop the plan. After
    a crash the console is not opened again, but a plan that had left it goes on.
    """
    if not _owns_process:
        return None
    logs.start_log()
    modes = termios.tcgetattr(0) if console else None
    front = foreground.start_foreground() if console else None
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    adopt_orphans()
    restart = None
    while death := _fork_and_watch(front):
        state = death.state
        if state.exit_status is not None:
            _leave(state.exit_status)
        if front and not os.isatty(0):
            foreground.release(front)
            console = False
        elif modes:
            _restore_terminal(modes)
        if death.stopped_by or (-death.status in ENDING_SIGNALS):
            _leave(128 + (death.stopped_by or -death.status))
        if state.run_id is None or state.session is None:
            say(f"labconsole: {death.cause}")
            goes_on = state.runs_ended > 0 and not console
        else:
            goes_on = _in_child(partial(_store, death, may_retry=console and not death.timed_out))
            goes_on = goes_on and (death.timed_out or not console)
        if not (restarts and goes_on and state.session):
            if restarts and state.session:
                say(f"All that had finished is stored. Go on with {resume_command(state.session)}.")
            if state.session:
                _in_child(partial(reach, Milestone("stopped", state.session, cause=death.cause)))
            _leave(Exit.RUN_FAILED)
        restart = Restart(state.session, state.overrides)
    return restart


def resume_command(session: Path) -> str:
    return f"`labconsole run --resume {shlex.quote(str(session))}`"


def _fork_and_watch(front: int | None) -> _Death | None:
    """Return how the child died. In the child itself, return None.

    `front` is the console's foreground process.
    """
    # A signal that is ignored stays ignored.
    wanted = {number for number in ENDING_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN}
    wanted |= {signal.SIGCHLD, signal.SIGCONT, *([foreground.TERMINAL_LOST] if front else [])}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    (reader, writer), dump, supervisor = Pipe(duplex=False), _dump_file(), os.getpid()
    if not (child := os.fork()):
        die_with(supervisor)
        reader.close()
        supervised.report_to(writer)
        faulthandler.enable(dump)
        faulthandler.register(signal.SIGUSR2, dump)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, wanted)
        threading.Thread(target=stop_with, args=(front or supervisor,), daemon=True).start()
        return None
    writer.close()
    with reader, dump:
        death = _watch(child, reader, wanted, front)
        dump.seek(0)
        traceback = dump.read(_LONGEST_TRACEBACK).decode(errors="replace") or None
    end_orphans()
    return replace(death, traceback=traceback)


def _watch(
    child: int, reader: Connection, signals: set[signal.Signals], front: int | None
) -> _Death:
    state, stopped_by, late, wakes = supervised.WorkState(), None, False, 0
    oom_kills, patience_ends, exit_due = kills_for_memory(), math.inf, math.inf
    while True:
        received = signal.sigtimedwait(signals, _LOOK_SECONDS)
        number, status = received and received.si_signo, reap(child)
        with suppress(EOFError, OSError):
            while reader.poll():
                state = reader.recv()
        if front and state.headless:
            foreground.release(front)
        if number in ENDING_SIGNALS and not stopped_by:
            stopped_by, patience_ends = number, time.monotonic() + _PATIENCE_SECONDS
        if status is not None:
            break
        if number and number in (*ENDING_SIGNALS, foreground.TERMINAL_LOST):
            os.kill(child, number)
        # It is woken twice, in case the child stopped itself just as this process went on.
        wakes = 2 if number == signal.SIGCONT else wakes
        if wakes:
            os.kill(child, signal.SIGCONT)
            wakes -= 1
        late = late or bool(state.deadline and time.monotonic() > state.deadline + GRACE_SECONDS)
        if late or (state.run_id and time.monotonic() > patience_ends):
            os.kill(child, signal.SIGUSR2)  # it writes where it is stuck
            time.sleep(0.1)
            os.kill(child, signal.SIGKILL)
        if state.exit_status is not None:
            exit_due = min(exit_due, time.monotonic() + _EXIT_SECONDS)
        if time.monotonic() > exit_due:
            os.kill(child, signal.SIGKILL)
        logs.limit_log()
    if late and state.timeout:
        cause = timed_out(state.timeout)
    else:
        how = describe_end(status, out_of_memory=kills_for_memory() > oom_kills)
        culprit = "It" if state.run_id else "Something outside a run"
        cause = f"{culprit} took the process down with {how}."
    return _Death(state, status, stopped_by, cause, late)


def _in_child(work: Callable[[], object]) -> bool:
    """Return whether the work succeeded. This process must have no threads, so that it can fork."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = Exit.RUN_FAILED
    try:
        work()
        status = Exit.OK
    finally:
        os._exit(status)


def _store(death: _Death, *, may_retry: bool) -> None:
    state = death.state
    assert state.session and state.run_id
    try:
        from labconsole.experiment.supervisor.crashes import Crash, store_crash

        crash = Crash(state.session, state.run_id, death.cause, death.traceback, may_retry)
        line = store_crash(crash)
    except Exception as error:
        problem = error if isinstance(error, LabError) else repr(error)
        say(f"labconsole: {death.cause} That could not be stored: {problem}")
        raise
    say(line or f"labconsole: {death.cause}")
    if line and not may_retry:
        reach(Milestone("failed", state.session, (state.run_id,)))


def _restore_terminal(modes: list) -> None:
    with suppress(OSError, termios.error):
        termios.tcsetattr(0, termios.TCSAFLUSH, modes)
        os.write(2, text.TERMINAL_RESET.encode())


def _dump_file() -> IO[bytes]:
    """Open the file where a dying child writes its Python stack."""
    try:
        return os.fdopen(os.memfd_create("traceback"), "w+b")
    except (OSError, AttributeError):
        return tempfile.TemporaryFile()


def _leave(status: int) -> NoReturn:
    logs.end_log()
    with suppress(OSError, ValueError):
        sys.stderr.flush()
    os._exit(status)
