"""Checkpoints hold a model's state and predictions, so that a resume need not compute them again.

They are kept beside the session. In its file they would add megabytes a segment and, for a model
that rehearses, rows of the data. A run's checkpoints go when it is done.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from labconsole.errors import LabError
from labconsole.experiment.streaming.scoring import Prediction
from labconsole.learners.base import State
from labconsole.learners.saving.files import read_state, write_state
from labconsole.session.events import RunQueued
from labconsole.tasks import task_of

_CHECKSUM_BYTES = 4


class FinishedSegment(NamedTuple):
    """A resumed run needs this of each segment that an earlier attempt finished."""

    retrained: bool
    retention: list[float | None]


class Checkpoints:
    def __init__(self, session: Path, run: RunQueued) -> None:
        self._folder = session.absolute().with_name(f"{session.name}.checkpoints")
        self._run = run
        self._predictions = self._folder / f"{run.run_id:d}-predictions"

    def save(self, segment: int, state: State, *, stored: int) -> None:
        """`stored` is the last segment that the session is known to hold."""
        if self._folder.is_symlink():
            return
        with suppress(OSError):  # Writing will name the cause.
            self._make_folder()
        write_state(self._path(segment), state, {"uid": self._run.uid})
        with suppress(OSError):
            self._path(segment).chmod(0o600)
        usable = [number for number in self._segments() if number <= stored]
        self._remove(usable[:-1])

    def latest(self, segment: int) -> tuple[int, State] | None:
        """Return the newest valid state from that segment or before it. Remove later ones."""
        self._remove(number for number in self._segments() if number > segment)
        for number in self._segments()[-1:]:
            with suppress(LabError):
                state, meta = read_state(self._path(number))
                if meta.get("uid") == self._run.uid:
                    return number, state
        return None

    def append(self, rows: Iterable[tuple[int, int]], prediction: Prediction) -> None:
        """Append the joined predictions of these (segment, rows) pairs.

        They are not synced to disk, since what a power cut loses is predicted again.
        """
        if self._folder.is_symlink():
            return
        try:
            self._make_folder()
            with self._open("ab") as file:
                columns, start = np.column_stack(prediction).astype("<f8"), 0
                for segment, count in rows:
                    table, start = columns[start : start + count].tobytes(), start + count
                    file.write(table + self._checksum(segment, table))
        except OSError as error:
            raise LabError(f"Cannot write {self._predictions}: {error.strerror}.") from error

    def predictions(self, rows: Iterable[tuple[int, int]], classes: int) -> Iterator[Prediction]:
        """Yield the stored predictions of these (segment, rows) pairs, as far as they are valid.

        Once it is exhausted, whatever followed them is cut off, so that `append` goes on there.
        """
        if self._folder.is_symlink():
            return
        with suppress(OSError), self._open("r+b") as file:
            sound, width = 0, task_of(classes).outputs + 1
            for segment, count in rows:
                table = file.read(count * width * 8)
                if file.read(_CHECKSUM_BYTES) != self._checksum(segment, table):
                    break
                sound = file.tell()
                columns = np.frombuffer(table, "<f8").reshape(count, width)
                if classes:
                    yield Prediction(columns[:, :-1].copy(), columns[:, -1].astype(np.int64))
                else:
                    yield Prediction(*columns.T.copy())
            file.truncate(sound)

    def clear(self) -> None:
        if self._folder.is_symlink():
            return
        run_id = self._run.run_id
        for path in (*self._folder.glob(f"{run_id:d}-*"), *self._folder.glob(f".{run_id:d}-*")):
            with suppress(OSError):
                path.unlink()
        with suppress(OSError):
            self._folder.rmdir()

    def _make_folder(self) -> None:
        """Checkpoints can hold rows of the data, so they are the owner's alone."""
        self._folder.mkdir(0o700, exist_ok=True)
        with suppress(OSError):  # An earlier release may have made it.
            self._folder.chmod(0o700)

    def _path(self, segment: int) -> Path:
        return self._folder / f"{self._run.run_id:d}-{segment:d}.npz"

    def _segments(self) -> list[int]:
        if self._folder.is_symlink():
            return []
        paths = self._folder.glob(f"{self._run.run_id:d}-*.npz")
        numbers = (path.stem.partition("-")[2] for path in paths)
        return sorted(int(number) for number in numbers if number.isdecimal())

    def _remove(self, segments: Iterable[int]) -> None:
        for segment in segments:
            with suppress(OSError):
                self._path(segment).unlink()

    def _open(self, mode: str) -> BinaryIO:
        def without_links(path: str, flags: int) -> int:
            return os.open(path, flags | os.O_NOFOLLOW, 0o600)

        return open(self._predictions, mode, opener=without_links)  # type: ignore[return-value]

    def _checksum(self, segment: int, table: bytes) -> bytes:
        start = zlib.crc32(f"{self._run.uid} {segment}".encode())
        return zlib.crc32(table, start).to_bytes(_CHECKSUM_BYTES, "little")
