"""Other threads stop, pause or hold the worker through a `Control`, which also times runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labconsole.errors import Cancelled
from labconsole.session.enums import Status

GRACE_SECONDS = 2.0  # for a run that is out of time to stop by itself


def timed_out(seconds: float) -> str:
    return f"It timed out: it took longer than --timeout {seconds:g} s."


class Control:
    def __init__(self, on_deadline: Callable[[float | None], object] = lambda _: None) -> None:
        """`on_deadline` is for whatever ends a run that never calls `check`."""
        self.stopped_as: Status | None = None  # what the current run is to end with
        self.paused = False
        self._changed = threading.Condition()
        self._holders = 0
        self._measuring = False
        self._deadline: float | None = None
        self._on_deadline = on_deadline

    def check(self) -> None:
        if self._deadline and not self.stopped_as and self.is_late():
            self.stopped_as = Status.FAILED
        if self.stopped_as:
            raise Cancelled

    def is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def allow(self, seconds: float | None) -> None:
        """The run fails once this much more time has passed, not counting pauses and holds."""
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._on_deadline(self._deadline)

    def stop(self, status: Status | None) -> None:
        with self._changed:
            self.stopped_as = status
            self._changed.notify_all()

    def set_paused(self, paused: bool) -> None:
        with self._changed:
            self.paused = paused
            self._changed.notify_all()

    def sleep(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.stopped_as, seconds)
        self.check()

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """The worker measures inside this block. It first waits while it is paused or held."""
        with self._changed:
            if self.paused or self._holders:
                left = self._deadline and self._deadline - time.monotonic()
                self.allow(None)
                self._changed.wait_for(
                    lambda: self.stopped_as or not (self.paused or self._holders)
                )
                self.allow(left)
            self.check()
            self._measuring = True
        try:
            yield
        finally:
            with self._changed:
                self._measuring = False
                self._changed.notify_all()

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Another thread waits here until nothing is being measured, and then keeps it so."""
        with self._changed:
            self._holders += 1
        try:
            with self._changed:
                while self._measuring and self.stopped_as != Status.INTERRUPTED:
                    self._changed.wait()
            yield
        finally:
            with self._changed:
                self._holders -= 1
                self._changed.notify_all()
