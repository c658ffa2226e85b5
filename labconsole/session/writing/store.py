"""The store writes events and samples to the DuckDB file."""

import ctypes
import hashlib
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, Self
from weakref import WeakSet

import duckdb
import numpy as np

from labconsole.errors import LabError
from labconsole.files import keep_as_private, state_folder, write_whole
from labconsole.notices.runs import DamagedLog, FileMoved
from labconsole.power.readings import SampleBatch
from labconsole.session import wal
from labconsole.session.boundary import files_read, outgoing
from labconsole.session.events import DatasetAdded, PlanAdded, SegmentFinished, Stored, Warned
from labconsole.session.files import wal_path
from labconsole.session.format import literal
from labconsole.session.sandbox import cause_of, connect
from labconsole.session.writing import defining
from labconsole.session.writing.file_handle import OpenFileHandle
from labconsole.session.writing.new_file import new_file

_LOCK_PATIENCE_SECONDS = 3.0
_MEMORY_LIMIT = "2GB"  # room for a long run that a cluster's worker hands over at once
# Small blocks keep a short session small. Any smaller, and DuckDB stops packing 64-bit integers.
_NEW_FILE_OPTIONS = ", STORAGE_VERSION 'v1.0.0', BLOCK_SIZE 65536"
_SEAL_BYTES = 32
_WITHOUT_TEXT = ("phase_ends", "phase_energy", "second_energy", "epoch_scores")


@dataclass(frozen=True, slots=True)
class RawSamples:
    """This is a batch on the session's clock, with the stretch that it belongs to."""

    meter_id: int
    stretch_id: int
    batch: SampleBatch


class Sink(Protocol):
    """A recorder writes its events and samples to a sink."""

    def write(self, events: Sequence[Stored], samples: Sequence[RawSamples] = ()) -> None: ...

    def checkpoint(self) -> None: ...

    def close(self) -> None: ...


class Store:
    """A store holds a session file's lock. One thread at a time may write through it."""

    _empty_file = b""

    def __init__(self, path: Path, *, options: str = "") -> None:
        self.path = path
        self._place = path.resolve()
        self._stretches: set[int] = set()
        self.loss: DamagedLog | None = None  # what a damaged log had lost when it was opened
        self._open(options)

    @classmethod
    def create(cls, path: Path) -> Self:
        """Make a new session. It appears whole or not at all, and never replaces a file."""
        try:
            with new_file(path) as draft:
                cls._write_empty(draft)
        except (OSError, duckdb.Error, LabError) as error:
            raise LabError(
                f"Cannot create {path}: {cause_of(error)}. Choose another place with --session."
            ) from error
        return cls(path)

    @classmethod
    def _write_empty(cls, draft: Path) -> None:
        """Defining the views is slow, so the bytes are kept, in memory and in the user's state."""
        kept = state_folder("cache") / "empty-session"
        with suppress(OSError):
            content = b"" if cls._empty_file else kept.read_bytes()
            if content and content[:_SEAL_BYTES] == _seal(content[_SEAL_BYTES:]):
                cls._empty_file = content[_SEAL_BYTES:]
        if cls._empty_file:
            with draft.open("xb") as file:
                file.write(cls._empty_file)
                file.flush()
                os.fsync(file.fileno())
            return
        with closing(cls(draft, options=_NEW_FILE_OPTIONS)) as store:
            store._change(defining.create)
        cls._empty_file = draft.read_bytes()
        with suppress(OSError, LabError):
            write_whole(kept, _seal(cls._empty_file) + cls._empty_file, durable=False)

    def write(self, events: Sequence[Stored], samples: Sequence[RawSamples] = ()) -> None:
        """Store them all in one commit, or none."""
        if self._handle.has_moved():
            self._put_back()
            events = [Warned.of(self.last_heartbeat_us(), FileMoved()), *events]
        by_kind: dict[type[Stored], list[Any]] = defaultdict(list)
        folder = self._place.parent
        for event in events:
            by_kind[type(event)].append(outgoing(event, folder))
        for event in events if by_kind.keys() & {DatasetAdded, PlanAdded} else ():
            if sources := files_read(event):
                keep_as_private(self._place, *sources)
        with self._writing(), self._transaction():
            for kind, alike in by_kind.items():
                self._append(kind.table, kind.rows_of(alike))
            self._write_scores(by_kind[SegmentFinished])
            self._write_samples(samples)
        keep_as_private(wal_path(self._place), self._place)  # DuckDB makes it anew now and then.
        if not wal_path(self._place).exists():  # someone removed it, and a kill would lose it all
            self.checkpoint()

    def upgrade(self) -> None:
        """Bring a file of an older format up to this one, whole or not at all."""
        with self._writing():
            if defining.is_outdated(self._connection):
                self._change(defining.upgrade)

    def last_heartbeat_us(self) -> int:
        sql = "SELECT coalesce(max(t_us), 0) FROM session.main.heartbeats"
        return int(self._connection.execute(sql).fetchall()[0][0])

    def numbers(self, sql: str) -> tuple[int, ...]:
        """Answer a query of one row. Its tables must be named as `session.main.TABLE`."""
        with self._writing():
            return self._connection.execute(sql).fetchall()[0]

    def checkpoint(self) -> None:
        """Move the log's commits into the file itself, so that a copy of it alone is whole."""
        with self._writing():
            self._connection.execute("CHECKPOINT session")
            # DuckDB caches what it wrote until its limit is reached. A moment's low limit drops it.
            with suppress(duckdb.OutOfMemoryException):
                self._connection.execute("SET memory_limit = '24MB'")
            self._connection.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'")

    def close(self) -> None:
        # On a full disk the last checkpoint fails, and the log keeps the commits.
        with suppress(duckdb.Error):
            self._disconnect()
        self._handle.close()

    def _open(self, options: str = "") -> None:
        self._appenders: dict[str, Any] = {}  # kept, since making one costs a query
        _open_stores.add(self)
        self._connection = connect(threads=1, memory_limit=_MEMORY_LIMIT)
        try:
            self._attach(options)
            self._handle = OpenFileHandle(self._place)
        except BaseException:
            self._connection.close()
            raise

    def _disconnect(self) -> None:
        self._appenders.clear()
        _open_stores.discard(self)
        self._connection.close()

    def _put_back(self) -> None:
        """A deleted file would vanish on closing, and a moved one has lost its log."""
        taken = os.path.lexists(self._place)
        spare = self._place.with_stem(f"{self._place.stem}-{uuid.uuid4().hex[:8]}")
        try:
            self._place.parent.mkdir(parents=True, exist_ok=True)
            self.checkpoint()
            self._disconnect()
            self._handle.copy_to(spare if taken else self._place)
        except OSError as error:
            raise LabError(
                f"{self.path} was moved or deleted, and cannot be put back: {cause_of(error)}."
            ) from error
        self._handle.close()
        if taken:
            raise LabError(
                f"Another file has replaced {self.path}. The recording is safe in {spare}. "
                "Go on with `labconsole run --resume` on that file."
            )
        self._open()

    def _attach(self, options: str) -> None:
        attach = f"ATTACH {literal(self._place)} AS session (TYPE duckdb{options})"
        log = wal_path(self._place)
        if log.is_symlink():  # DuckDB would write through it
            raise LabError(f"{log} is a link, which labconsole never makes. Remove it.")
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        while True:
            try:
                self._attach_sound_part(attach)
                break
            except (duckdb.Error, OSError) as error:
                if "lock" not in str(error).split('"')[0].lower():
                    raise LabError(f"Cannot write {self.path}: {cause_of(error)}.") from error
                if time.monotonic() > deadline:
                    raise LabError(
                        f"{self.path} is open in another program. Close it there, and try again."
                    ) from error
                time.sleep(0.05)
        # A resumed file may be a stranger's: nothing in it may reach other files.
        self._connection.execute("SET enable_external_access = false")

    def _attach_sound_part(self, statement: str) -> None:
        log = wal.read_log(self._place)
        keep = cache(lambda: wal.keep_damaged(self._place, log))
        if lost := wal.open_sound_part(
            self._place, log, lambda: self._connection.execute(statement), keep
        ):
            self.loss = DamagedLog(lost, keep().name)

    def _change(self, define: Callable[[duckdb.DuckDBPyConnection], None]) -> None:
        self._connection.execute("USE session")
        with self._transaction():
            define(self._connection)
        self._connection.execute("CHECKPOINT session")

    def _write_scores(self, segments: Sequence[SegmentFinished]) -> None:
        """Each score is a row, so a one-row segment has 15. They are handed over as columns."""
        both = [scores for segment in segments for scores in (segment.scores, segment.pooled)]
        if not (names := list(chain.from_iterable(both))):
            return
        counts = list(map(len, both))
        places = np.array([(s.t_us, s.run_id, s.attempt, s.segment) for s in segments], np.int64)
        codes = {name: code for code, name in enumerate(dict.fromkeys(names), 1)}
        columns = (
            *places.repeat(2, axis=0).repeat(counts, axis=0).T.copy(),
            np.tile(np.array([0, 1], np.int8), len(segments)).repeat(counts),
            np.fromiter(map(codes.__getitem__, names), np.int32),
            np.array(list(chain.from_iterable(scores.values() for scores in both)), np.float64),
        )
        headings = ("t_us", "run_id", "attempt", "segment", "pooled", "code", "value")
        self._connection.register("incoming", dict(zip(headings, columns, strict=True)))
        # The names are the user's, so they go in as cells and never as SQL.
        self._connection.execute(
            "INSERT INTO session.main.score_values "
            "SELECT t_us, run_id, attempt, segment, pooled, $1[code], "
            "CASE WHEN isfinite(value) THEN value END FROM temp.main.incoming",
            [_storable(list(codes))],
        )

    def _write_samples(self, samples: Sequence[RawSamples]) -> None:
        by_stretch: dict[int, list[RawSamples]] = defaultdict(list)
        for raw in samples:
            by_stretch[raw.stretch_id].append(raw)
        for stretch_id, parts in by_stretch.items():
            if stretch_id not in self._stretches:
                self._describe_stretch(parts[0])
            batches = [raw.batch for raw in parts]
            t_us = np.concatenate([batch.t_us for batch in batches])
            columns = {"t_us": t_us, "stretch_id": np.full(len(t_us), stretch_id, np.int32)}
            readings = [batch.readings for batch in batches]
            voltages = [batch.voltages for batch in batches if batch.voltages is not None]
            for prefix, arrays in (("r", readings), ("v", voltages)):
                if arrays:
                    by_channel = np.ascontiguousarray(np.concatenate(arrays).T)
                    columns |= {f"{prefix}{k}": values for k, values in enumerate(by_channel)}
            self._connection.register("incoming", columns)
            self._connection.execute(
                f"INSERT INTO session.main.samples ({', '.join(columns)}) FROM temp.main.incoming"
            )

    def _describe_stretch(self, first: RawSamples) -> None:
        stretch_id, layout = first.stretch_id, first.batch.layout
        start_us = int(first.batch.t_us[0])
        self._append("stretches", [(stretch_id, first.meter_id, start_us, layout.averaged)])
        channels = ((stretch_id, k, *astuple(each)) for k, each in enumerate(layout.channels))
        self._append("channels", channels)
        self._stretches.add(stretch_id)

    def _append(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        if table not in self._appenders:
            self._appenders[table] = self._connection.appender(f"session.main.{table}")
        appender = self._appenders[table]
        try:
            appender.append_rows(rows if table in _WITHOUT_TEXT else map(_storable, rows))
            appender.flush()
        except BaseException:
            appender.clear()
            raise

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self._connection.rollback()
            raise
        self._connection.commit()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise LabError(
                f"Cannot write {self.path}: {cause_of(error)}. What was stored is safe. "
                "Put that right, then go on with `labconsole run --resume`."
            ) from error


_open_stores: WeakSet[Store] = WeakSet()


def _leave_to_the_parent() -> None:
    """A forked child must never free a connection, since DuckDB then writes to the file."""
    for store in _open_stores:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(store))


os.register_at_fork(after_in_child=_leave_to_the_parent)


def _seal(empty_file: bytes) -> bytes:
    """Return a digest that changes with the file, and with all that it was made from."""
    recipe = [duckdb.__version__, _NEW_FILE_OPTIONS, *defining.creation()]
    return hashlib.sha256(repr(recipe).encode() + empty_file).digest()


def _storable(row: Sequence[object]) -> list[object]:
    """File names and error messages can hold bytes that are not UTF-8."""
    return [
        cell.encode(errors="backslashreplace").decode()
        if isinstance(cell, str) and not cell.isascii()
        else cell
        for cell in row
    ]
