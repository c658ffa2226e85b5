"""The catalogue lists every session that the user has made, wherever it was saved.

Each has a small file in the user's state folder, with its path and its latest summary. A search
therefore opens only the sessions that have changed.
"""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from labconsole.errors import LabError
from labconsole.files import made_from, state_folder, write_whole
from labconsole.session.files import list_sessions, session_bytes, wal_path

_FOLDER = "sessions"
READ_TOGETHER = 8  # They share a query, which is slow to plan, but each takes megabytes meanwhile.
# After the first, its columns are fields of `Listing`. A change makes every stored summary stale.
_SUMMARY = """
SELECT session, count(run_id) AS runs, count(*) FILTER (status = 'done') AS done,
       count(*) FILTER (status = 'failed') AS failed,
       CASE WHEN bool_or(status IN ('queued', 'running', 'interrupted')) THEN 'interrupted'
            ELSE 'finished' END AS state,
       string_agg(DISTINCT energy_source, ', ' ORDER BY energy_source) AS meter,
       string_agg(DISTINCT dataset, ', ' ORDER BY dataset) AS datasets,
       string_agg(DISTINCT model, ', ' ORDER BY model) AS models,
       concat_ws(' ', string_agg(DISTINCT variant, ' '),
                 (SELECT string_agg(text, ' ') FROM annotations AS a
                  WHERE a.session = v.session AND NOT undone)) AS keywords,
       (SELECT min(unix_us) FROM openings AS o WHERE o.session = v.session) AS began_us
FROM view_parameters AS v LEFT JOIN queue USING (session) GROUP BY session
"""


@dataclass(frozen=True)
class Listing:
    path: Path
    size: int
    changed: float
    state: str = ""  # recording, interrupted, finished or unreadable; empty until it is read
    runs: int = 0
    done: int = 0
    failed: int = 0
    meter: str = ""
    datasets: str = ""
    models: str = ""
    keywords: str = ""  # A search also finds these, though no column shows them.
    began_us: int = 0

    @property
    def began(self) -> str:
        local = time.localtime(self.began_us / 1e6)
        return time.strftime("%Y-%m-%d %H:%M", local) if self.began_us else ""

    @property
    def short_path(self) -> str:
        """The path from the current folder or from the home folder, if the file is in one."""
        for folder, prefix in ((Path.cwd(), ""), (Path.home(), "~/")):
            if self.path.is_relative_to(folder):
                return f"{prefix}{self.path.relative_to(folder)}"
        return str(self.path)

    def matches(self, search: str) -> bool:
        """Whether every word of the search occurs in it, in any letter case."""
        parts = [str(self.path), self.state, self.began, self.meter, self.datasets, self.models]
        parts += [self.keywords, "failed" if self.failed else ""]
        searched = " ".join(parts).casefold()
        return all(word in searched for word in search.casefold().split())


def remember(session: Path) -> None:
    if not _entry(session).exists():
        _store(session, {})


def list_catalogue() -> list[Listing]:
    """Return the sessions that exist now, the latest first. Those in sessions/ join the catalogue.

    One that has gone is left out but not forgotten, since its disk may only be unmounted.
    """
    stored: dict[Path, dict] = {}
    for entry in state_folder(_FOLDER).glob("*.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            content = json.loads(entry.read_bytes())
            stored[Path(content["path"])] = content
    listings = []
    for path in {*stored, *map(Path.resolve, list_sessions())}:
        with suppress(OSError):
            listing, content = Listing(path, session_bytes(path), _changed(path)), stored.get(path)
            if content and content.get("stamp") == _stamp(listing):
                listing = replace(listing, **content["summary"])
            listings.append(listing)
    return sorted(listings, key=lambda listing: (listing.changed, listing.path), reverse=True)


def summarised(listings: Sequence[Listing]) -> list[Listing]:
    """Return the listings with their summaries, for which the sessions are read if need be."""
    unread = [listing for listing in listings if not listing.state]
    read: dict[Path, Listing] = {}
    for start in range(0, len(unread), READ_TOGETHER):
        read |= _read(unread[start : start + READ_TOGETHER])
    for listing in unread:
        if listing.path not in read:  # It may have failed only because another file did.
            read[listing.path] = replace(listing, state="unreadable")
            read |= _read([listing])
    return [read.get(listing.path, listing) for listing in listings]


def _read(listings: Sequence[Listing]) -> dict[Path, Listing]:
    from labconsole.session.reading.reader import open_sessions

    unread, read = {listing.path: listing for listing in listings}, {}
    with suppress(LabError), open_sessions([*unread], skip_bad=True, only_for=[_SUMMARY]) as opened:
        for record in opened.query(_SUMMARY).records():
            file = opened.file(record.pop("session"))
            summary = {name: value for name, value in record.items() if value is not None}
            if file.live:
                summary["state"] = "recording"
            else:
                _store(file.path, {"stamp": _stamp(unread[file.path]), "summary": summary})
            read[file.path] = replace(unread[file.path], **summary)
    return read


def _changed(session: Path) -> float:
    log = wal_path(session)
    return max(session.stat().st_mtime, log.stat().st_mtime if log.exists() else 0)


def _stamp(listing: Listing) -> str:
    return f"{listing.size} {listing.changed} {_digest(_SUMMARY.encode())}"


def _store(session: Path, content: dict) -> None:
    # A read-only home is no reason to stop work.
    with suppress(LabError), made_from(session):
        stored = json.dumps({"path": str(session.resolve()), **content})
        write_whole(_entry(session), stored, durable=False)


def _entry(session: Path) -> Path:
    return state_folder(_FOLDER) / f"{_digest(os.fsencode(session.resolve()))}.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
