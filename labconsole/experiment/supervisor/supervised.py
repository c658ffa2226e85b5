"""The working process reports what it is doing to the supervisor, if there is one."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labconsole.experiment.resume.overrides import ResumeOverrides

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


@dataclass(frozen=True)
class WorkState:
    """This holds all that the supervisor needs if the working process dies."""

    session: Path | None = None
    overrides: ResumeOverrides = field(default_factory=ResumeOverrides)
    run_id: int | None = None  # the run that is going on
    deadline: float | None = None  # of that run, by `time.monotonic`
    timeout: float | None = None
    runs_ended: int = 0
    headless: bool = False  # The console has closed, and its plan goes on.
    exit_status: int | None = None  # once the command has done its work


_lock = threading.RLock()
_pipe: "Connection | None" = None
_state = WorkState()


def report_to(pipe: "Connection") -> None:
    global _pipe
    _pipe = pipe


def _stop_reporting() -> None:
    """A process that a model forks must not report on the run."""
    global _lock, _pipe
    _lock, _pipe = threading.RLock(), None


os.register_at_fork(after_in_child=_stop_reporting)


@contextmanager
def running(run_id: int, timeout: float | None) -> Iterator[None]:
    """If the process dies in here, that run is the cause."""
    announce(run_id=run_id, timeout=timeout)
    try:
        yield
    finally:
        announce(run_id=None, runs_ended=_state.runs_ended + 1)


def terminate() -> None:
    """Stop this program by SIGTERM. The supervisor also ends a run that ignores it."""
    os.kill(os.getppid() if _pipe else os.getpid(), signal.SIGTERM)


def announce(**changes: Any) -> None:
    global _state
    with _lock:
        if _pipe is not None and (changed := replace(_state, **changes)) != _state:
            _state = changed
            with suppress(OSError):
                _pipe.send(_state)
