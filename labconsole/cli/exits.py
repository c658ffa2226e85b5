"""How a command ends: its exit status, and the signals that end it early."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import NoReturn

from labconsole import text

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Exit(IntEnum):
    OK = 0
    RUN_FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


class Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


def say(line: str) -> None:
    """One line on stderr, which may be gone with a dropped SSH line."""
    with suppress(OSError):
        print(text.printable(line), file=sys.stderr, flush=True)


@contextmanager
def on_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """A signal that is ignored, as SIGHUP is under nohup, stays ignored."""
    before = {
        number: signal.signal(number, lambda number, _: handle(number))
        for number in _ENDING_SIGNALS
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def stop(number: int) -> NoReturn:
    """A handler that unwinds the command once. Later signals must not cut its clean-up short."""
    for each in _ENDING_SIGNALS:
        if signal.getsignal(each) is not signal.SIG_IGN:
            signal.signal(each, lambda *_: None)
    raise Signalled(number)
