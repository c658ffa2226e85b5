"""How other threads stop, pause or hold the worker."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from labconsole.errors import Cancelled


class Control:
    def __init__(self) -> None:
        self.stopped_as: str | None = None  # the status that the current run is to end with
        self.paused = False
        self._changed = threading.Condition()
        self._holders = 0
        self._measuring = False

    def check(self) -> None:
        if self.stopped_as:
            raise Cancelled

    def stop(self, status: str | None) -> None:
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
        """For the worker: a stretch that nothing heavy may run beside. It waits for its turn."""
        with self._changed:
            self._changed.wait_for(lambda: self.stopped_as or not (self.paused or self._holders))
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
        """For other threads: waits until nothing is being measured, and keeps it so."""
        with self._changed:
            self._holders += 1
        try:
            with self._changed:
                while self._measuring and self.stopped_as != "interrupted":
                    self._changed.wait()
            yield
        finally:
            with self._changed:
                self._holders -= 1
                self._changed.notify_all()
