"""Notes, tags, new names and exclusions are appended to a session, and so are their undos."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from labconsole import text
from labconsole.errors import LabError
from labconsole.session.enums import Annotation, Status
from labconsole.session.events import Annotated, Warned
from labconsole.session.reading.reader import Sessions, open_sessions
from labconsole.session.writing.start import reopen

_TIMES = """
SELECT (SELECT coalesce(max(t_us), 0) FROM heartbeats), coalesce(max(t_us), 0),
       coalesce(max(annotation_id), 0) FROM annotation_events
"""


@dataclass(frozen=True)
class AnnotationRequest:
    """Each field is as the user typed it, and None if it was not given. Lists have commas."""

    run: str | None = None
    note: str | None = None
    tag: str | None = None
    rename: str | None = None
    exclude: str | None = None
    undo: str | None = None

    def __post_init__(self) -> None:
        for kind in Annotation:
            if (given := getattr(self, kind)) is not None and not given.strip(" \t\n,"):
                raise LabError(f"The text for {kind} is empty. Give some, or leave it out.")
        if (self.rename or self.exclude) and not _numbers(self.run, "run"):
            raise LabError("Renaming and excluding are for runs. Give a number, as in --run 3.")
        _numbers(self.run, "run")
        _numbers(self.undo, "annotation")


def annotate(
    path: Path, request: AnnotationRequest, emit: Callable[[Annotated], object] | None = None
) -> list[Annotated]:
    """Store all that is asked for, or nothing. `emit` is for the process that records the file."""
    with open_sessions([path]) as sessions:
        [(heartbeat_us, last_us, last_id)] = sessions.query(_TIMES).rows
        changes, live = list(_changes(sessions, request, count(last_id + 1))), sessions.file().live
    # The session's clock hardly moves, so that its playback does not stretch to today.
    times, now = count(max(heartbeat_us, last_us) + 1), time.time_ns() // 1000
    events = [Annotated(next(times), now, *change) for change in changes]
    if emit:
        for event in events:
            emit(event)
    elif events and live:
        raise LabError(f"{path} is still being recorded. Annotate it in its console, or later.")
    elif events:
        with closing(reopen(path, heartbeat_us)) as store:
            loss = [Warned.of(heartbeat_us, store.loss)] if store.loss else []
            store.write([*loss, *events])
            store.checkpoint()
    return events


def annotation_lines(sessions: Sessions) -> list[str]:
    """Describe each annotation that is in force, after the number that undoes it."""
    return [
        f"{row['annotation_id']}. {row['written']}, "
        f"{'session' if row['run_id'] is None else 'run ' + str(row['run_id'])}, "
        f"{row['kind']}: {row['text']}"
        for row in sessions.query("FROM annotations WHERE NOT undone").records()
    ]


def _changes(
    sessions: Sessions, request: AnnotationRequest, ids: Iterator[int]
) -> Iterator[tuple[int, int | None, str, str]]:
    runs = {row["run_id"]: row for row in sessions.query("FROM queue").records()}
    stored = dict(sessions.query("SELECT run_id, variant FROM runs").rows)
    in_force = sessions.query("SELECT annotation_id, run_id FROM annotations WHERE NOT undone").rows
    chosen, owners = _numbers(request.run, "run"), dict(in_force)
    for number in _numbers(request.undo, "annotation"):
        if number not in owners:
            known = text.listed(owners, 20) if owners else "none"
            raise LabError(f"There is no annotation {number} to undo. The session has {known}.")
        yield number, owners[number], Annotation.UNDO, ""
    for run_id in chosen:
        if run_id not in runs:
            raise LabError(f"There is no run {run_id}. The session has {len(runs):,}.")
        if request.exclude and runs[run_id]["status"] in (Status.QUEUED, Status.RUNNING):
            raise LabError(f"Run {run_id} has not ended. Exclude it once it has, or skip it.")
    if name := request.rename and request.rename.strip():
        if len({stored[run_id] for run_id in chosen}) > 1:
            raise LabError("These runs are of several variants. Rename one at a time.")
        for run_id, run in runs.items():
            names = (run["variant"], stored[run_id], run["kind"] == "measure" and run["model"])
            if name in names and stored[run_id] != stored[chosen[0]]:
                raise LabError(f"Run {run_id} is called {name!r}. Choose another name.")
        yield next(ids), chosen[0], Annotation.RENAME, name
    texts = [(Annotation.NOTE, request.note), (Annotation.EXCLUDE, request.exclude)]
    texts += [(Annotation.TAG, tag) for tag in _parts(request.tag)]
    subjects: Sequence[int | None] = chosen or (None,)
    for subject in subjects:
        yield from ((next(ids), subject, kind, given.strip()) for kind, given in texts if given)


def _parts(typed: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, (typed or "").split(",")))))


def _numbers(typed: str | None, noun: str) -> list[int]:
    if not all(part.isdecimal() and len(part) < 10 for part in _parts(typed)):
        raise LabError(f"{typed!r} names no {noun}. Give numbers, such as 3 or 3,5.")
    return list(dict.fromkeys(map(int, _parts(typed))))
