"""A recording starts in a new file, at the end of an old one, or in memory."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labconsole.errors import LabError
from labconsole.privacy.digests import this_machine
from labconsole.session.events import SessionOpened, Stored
from labconsole.session.live.fold import SessionTotals
from labconsole.session.reading.playback import read_events
from labconsole.session.reading.reader import Sessions
from labconsole.session.writing.committer import Listener
from labconsole.session.writing.environment import describe_environment
from labconsole.session.writing.recorder import Recorder
from labconsole.session.writing.store import RawSamples, Store

_ID_TABLES = {
    "meter": "meters",
    "stretch": "stretches",
    "phase": "phase_starts",
    "plan": "plans",
    "dataset": "datasets",
    "run": "runs",
}


@dataclass
class MemorySink:
    """This keeps a recording for another process to store, or drops it if `keep` is off."""

    keep: bool = True
    events: list[Stored] = field(default_factory=list)
    samples: list[RawSamples] = field(default_factory=list)

    def write(self, events: Sequence[Stored], samples: Sequence[RawSamples] = ()) -> None:
        if self.keep:
            self.events += events
            self.samples += samples

    def checkpoint(self) -> None:
        pass

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Bookmark:
    """A resume goes on from this point, where the session stopped."""

    last_us: int
    last_unix_us: int
    last_ids: dict[str, int]
    history: SessionTotals


def bookmark_of(sessions: Sessions, events: Sequence[Stored] | None = None) -> Bookmark:
    """`events` are the session's, if the caller has read them already."""
    [(last_us, unix_us, *last_ids)] = sessions.query(_where_it_stopped()).rows
    history = SessionTotals(alpha=None)
    for event in read_events(sessions, epochs=False) if events is None else events:
        history.add(event)
    return Bookmark(last_us, unix_us, dict(zip(_ID_TABLES, last_ids, strict=True)), history)


def _where_it_stopped(schema: str = "") -> str:
    ids = ", ".join(
        f"(SELECT coalesce(max({kind}_id), 0) FROM {schema}{table})"
        for kind, table in _ID_TABLES.items()
    )
    times = "coalesce(max(t_us), 0), coalesce(arg_max(unix_us, t_us), 0)"
    return f"SELECT {times}, {ids} FROM {schema}heartbeats"


def start_recording(path: Path, listener: Listener) -> Recorder:
    return _opened(Recorder(Store.create(path), listener))


def continue_recording(path: Path, bookmark: Bookmark, listener: Listener) -> Recorder:
    """A file of an older format is upgraded first.

    The session's time skips the break, and rises even if the wall clock was set back.
    """
    return _continued(reopen(path, bookmark.last_us), bookmark, listener)


def append_to(store: Store, listener: Listener) -> Recorder:
    """Go on without reading the earlier events, so the recorder has no totals of earlier runs."""
    last_us, unix_us, *last_ids = store.numbers(_where_it_stopped("session.main."))
    ids = dict(zip(_ID_TABLES, last_ids, strict=True))
    return _continued(store, Bookmark(last_us, unix_us, ids, SessionTotals(alpha=None)), listener)


def _continued(store: Store, bookmark: Bookmark, listener: Listener) -> Recorder:
    away_us = max(time.time_ns() // 1000 - bookmark.last_unix_us, 1_000_000)
    start_us = bookmark.last_us + away_us
    recorder = Recorder(
        store, listener, start_us=start_us, last_ids=bookmark.last_ids, history=bookmark.history
    )
    if store.loss:
        recorder.warn(store.loss)
    return _opened(recorder)


def reopen(path: Path, last_heartbeat_us: int) -> Store:
    """Open a session to write, if nothing was added to it after that heartbeat."""
    if not path.is_file():
        raise LabError(f"{path} was moved or deleted. Give its new path.")
    store = Store(path)
    try:
        if store.last_heartbeat_us() != last_heartbeat_us:
            raise LabError(f"{path} was resumed elsewhere while its data loaded. Try again.")
        store.upgrade()
    except BaseException:
        store.close()
        raise
    return store


def _opened(recorder: Recorder) -> Recorder:
    opened = SessionOpened(
        recorder.now_us(),
        unix_us=time.time_ns() // 1000,
        host=this_machine(),
        environment=describe_environment(),
    )
    recorder.emit(opened)
    recorder.sync(checkpoint=True)
    return recorder
