"""These helpers end a command, with an exit status or on a signal."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import NoReturn

from labconsole import logs, text

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Exit(IntEnum):
    OK = 0
    RUN_FAILED = 1
    BAD_INPUT = 2
    COSTLIER = 3  # `compare --fail-above`
    WORSE = 3  # `status`
    INTERRUPTED = 130


class Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


def say(line: str, *, over_bar: bool = False) -> None:
    """Print one line on stderr, which may be gone after a dropped SSH line.

    `over_bar` first clears the terminal's line, where a progress bar may stand.
    """
    if stream := logs.users_stderr():
        with suppress(OSError):
            clear = "\r\x1b[K" if over_bar and stream.isatty() else ""
            print(clear + text.printable(line), file=stream, flush=True)


def fill_closed_streams() -> None:
    """Reopen closed standard streams, or the next file opened would take their descriptor."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Results must not vanish in silence, so writing to a closed stdout still fails.
            opened = os.open(os.devnull, os.O_RDONLY if descriptor < 2 else os.O_WRONLY)
            os.set_inheritable(os.dup2(opened, descriptor), True)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))


def silence_stdout() -> None:
    """Whatever is still buffered or printed goes nowhere, and cannot fail as Python exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@contextmanager
def on_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """A signal that is ignored, as SIGHUP is under nohup, stays ignored."""
    before = {
        number: signal.signal(number, lambda number, _: handle(number))
        for number in ENDING_SIGNALS
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def stop(number: int) -> NoReturn:
    """Unwind the command on the first signal. Later ones must not cut its clean-up short."""
    for ending in ENDING_SIGNALS:
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, lambda *_: None)
    raise Signalled(number)
