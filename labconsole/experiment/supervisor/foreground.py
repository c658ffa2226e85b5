"""A shell waits for the process that it started, so a console needs one more in order to leave it.

That foreground process only passes signals on to the supervisor. It exits when the supervisor
does, or earlier if the plan goes on without the terminal.
"""

import os
import signal

from labconsole import logs
from labconsole.exits import ENDING_SIGNALS
from labconsole.experiment.supervisor.child_processes import die_with, reap

# The working processes ignore SIGHUP, so that a model's children do too. They get this instead.
TERMINAL_LOST = signal.SIGUSR1
_RELEASED = signal.SIGUSR2


def start_foreground() -> int:
    """Return only in a child, with the id of the foreground process."""
    signals = {*ENDING_SIGNALS, signal.SIGCHLD, signal.SIGCONT, TERMINAL_LOST, _RELEASED}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask, foreground = signal.pthread_sigmask(signal.SIG_BLOCK, signals), os.getpid()
    if not (child := os.fork()):
        die_with(foreground)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(TERMINAL_LOST, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return foreground
    while (number := signal.sigwait(signals)) != _RELEASED:
        if (status := reap(child)) is not None:
            os._exit(status if status >= 0 else 128 - status)
        os.kill(child, TERMINAL_LOST if number == signal.SIGHUP else number)
    os._exit(0)


def release(foreground: int) -> None:
    """The supervisor calls this to give the shell its prompt back, and to outlive it."""
    if os.getppid() == foreground:
        die_with(foreground, enabled=False)
        leave_terminal()
        os.kill(foreground, _RELEASED)


def leave_terminal() -> None:
    """Print to the log from now on. SSH keeps a line open while a process holds its terminal."""
    with open(os.devnull) as nothing, open(logs.log_path() or os.devnull, "a") as log:  # noqa: PTH123
        for descriptor, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), descriptor)
    if os.getpgrp() != os.getpid():
        os.setsid()
