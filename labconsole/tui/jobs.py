"""Runs work that would freeze the interface, each piece in a separate thread.

Textual's thread workers are waited for at exit, so a stuck one would keep the shell from coming
back. These are daemons.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from textual.message import Message

from labconsole.errors import Cancelled

Outcome = TypeVar("Outcome")


@dataclass
class Call(Message):
    """Asks the interface's thread to call something, without waiting for it."""

    callback: Callable[[], object]


class Jobs:
    def __init__(
        self, post: Callable[[Message], object], failed: Callable[[BaseException], object]
    ) -> None:
        self.pending = 0  # started, and their outcome not yet handled
        self._post = post
        self._failed = failed
        self._threads: list[threading.Thread] = []

    def start(
        self,
        work: Callable[[], Outcome],
        done: Callable[[Outcome], object] = lambda _: None,
        failed: Callable[[BaseException], object] | None = None,
    ) -> None:
        """Calls `done` or `failed` in the interface's thread. By default a dialog shows errors."""

        def run() -> None:
            try:
                handle = partial(done, work())
            except (Exception, Cancelled, SystemExit) as error:
                handle = partial(failed or self._failed, error)
            self._post(Call(partial(self._finish, handle)))

        self.pending += 1
        thread = threading.Thread(target=run, name="console job", daemon=True)
        self._threads = [*(old for old in self._threads if old.is_alive()), thread]
        thread.start()

    def wait(self, seconds: float) -> bool:
        """Returns whether every thread has ended."""
        for thread in self._threads:
            thread.join(seconds / len(self._threads))
        return not any(thread.is_alive() for thread in self._threads)

    def _finish(self, handle: Callable[[], object]) -> None:
        self.pending -= 1
        handle()
