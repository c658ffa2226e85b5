"""A meter that sees the whole machine can serve one measurement, so the others wait in line.

The line is a folder that all users share. Each place in it is an empty file, named by a number
and a process id. A place counts while its file is locked, and the kernel unlocks it when the
process ends. A plan joins only once it is checked and its data is loaded.
"""

import fcntl
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakSet

import psutil

from labconsole import text
from labconsole.files import try_lock
from labconsole.power.meter import device_root

_FOLDER = "tmp/labconsole-line"
_POLL_SECONDS = 0.25
_SILENT_SECONDS = 1.0  # `auto` holds a place for about this long, to find out if it needs one.

_turns: WeakSet["Turn"] = WeakSet()


class _Place(NamedTuple):
    number: int
    pid: int


class Turn:
    def __init__(self) -> None:
        self._file: int | None = None
        _turns.add(self)

    @property
    def is_wanted(self) -> bool:
        """Whether this process has a place, and another measurement waits behind it."""
        return self._file is not None and any(p > self._place for p in _places())

    def take(self, waiting: Callable[[str | None], None]) -> None:
        """Wait until every earlier measurement has ended.

        `waiting` is called several times a second, soon with a message. It may raise to give up.
        """
        if self._file is not None:
            return
        try:
            # A measured program may call labconsole, and must not wait for its own measurement.
            ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
            if not self._join(ours):
                return
        except OSError:  # Without a usable folder, a rival still shows as a disturbance.
            return
        speaks_at = time.monotonic() + _SILENT_SECONDS
        try:
            while ahead := sorted(place for place in _places() if place < self._place):
                waiting(_describe(ahead) if time.monotonic() > speaks_at else None)
                time.sleep(_POLL_SECONDS)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Leave the line. The turn can be taken again."""
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _join(self, ours: set[int]) -> bool:
        folder = device_root() / _FOLDER
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        door = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            fcntl.flock(door, fcntl.LOCK_EX)  # Numbers are given out one at a time.
            places = _places(tidy=True)
            if any(place.pid in ours for place in places):
                return False
            number = max([time.monotonic_ns(), *(place.number + 1 for place in places)])
            self._place = _Place(number, os.getpid())
            name, flags = "{}-{}".format(*self._place), os.O_CREAT | os.O_EXCL | os.O_RDWR
            self._file = os.open(name, flags, dir_fd=door)
            os.fchmod(self._file, 0o644)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            return True
        finally:
            os.close(door)


def _places(*, tidy: bool = False) -> list[_Place]:
    """Return the places that are held. `tidy` deletes the files of the others, where allowed."""
    held = []
    for path in (device_root() / _FOLDER).glob("*"):
        if numbers := re.fullmatch(r"(\d+)-(\d+)", path.name):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with suppress(OSError), os.fdopen(os.open(path, flags), "rb") as file:
                if not try_lock(file, shared=True):
                    held.append(_Place(*map(int, numbers.groups())))
                elif tidy:
                    path.unlink()
    return held


def _describe(ahead: list[_Place]) -> str:
    who = f"process {ahead[0].pid}"
    with suppress(psutil.Error):
        process = psutil.Process(ahead[0].pid)
        who = f"{process.username()}'s {process.name()} ({who})"
    more = f", and for {len(ahead) - 1} more in line" if ahead[1:] else ""
    return text.printable(f"Waiting for {who} to finish measuring{more}")


def _leave_in_child() -> None:
    """A forked child would otherwise hold the place after its parent has died."""
    for turn in _turns:
        turn.close()


os.register_at_fork(after_in_child=_leave_in_child)
