"""The recordings in sessions/."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import localtime, strftime
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from labconsole import text
from labconsole.errors import LabError
from labconsole.session.files import SESSIONS_FOLDER, list_sessions, session_bytes
from labconsole.tui.panes.pane import Pane
from labconsole.tui.widgets.grid import Column, Grid
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.tui.desk import Desk

_OUTLINE = """
SELECT count(*), count(*) FILTER (status = 'done'),
       count(*) FILTER (status IN ('queued', 'running', 'interrupted')),
       string_agg(DISTINCT energy_source, ', ' ORDER BY energy_source),
       string_agg(DISTINCT dataset, ', ' ORDER BY dataset),
       string_agg(DISTINCT model, ', ' ORDER BY model),
       (SELECT min(unix_us) FROM openings)
FROM queue
"""


@dataclass(frozen=True)
class Listed:
    path: Path
    size: int
    changed: float


@dataclass(frozen=True)
class Outline:
    state: Span
    runs: str = ""
    began: str = ""
    meter: str = ""
    datasets: str = ""
    models: str = ""


_UNREAD = Outline(Span("…", "muted"))


class SessionsPage(Pane):
    NAME = f"Sessions in {SESSIONS_FOLDER}/"

    def __init__(self, desk: Desk) -> None:
        super().__init__(id="sessions")
        self._desk = desk
        self._outlines: dict[Listed, Outline] = {}
        self._reading = False
        self.files: Grid[Listed] = Grid(key=lambda listed: listed.path)
        self.files.empty = "No sessions yet. Press F2, then r, to record one; O opens a file."

    def compose(self) -> ComposeResult:
        yield self.files

    def enter(self) -> None:
        """Lists the folder afresh. The files are then looked into one by one, newest first."""
        listed = [found for path in list_sessions() if (found := _listed(path))]
        self._outlines = {k: v for k, v in self._outlines.items() if v.state.text != "recording"}
        self._fill(sorted(listed, key=lambda each: (each.changed, each.path), reverse=True))
        self.files.focus()

    def _fill(self, rows: list[Listed]) -> None:
        def part(name: str, listed: Listed) -> str | Span:
            return getattr(self._outlines.get(listed, _UNREAD), name)

        columns: list[Column[Listed]] = [
            Column("file", lambda listed: listed.path.name),
            Column("state", partial(part, "state"), limit=100),
            Column("runs done", partial(part, "runs"), True),
            Column("size", lambda listed: text.size(listed.size), True),
            *(
                Column(name, partial(part, name))
                for name in ("datasets", "models", "meter", "began")
            ),
        ]
        self.files.show(columns, rows)
        self.entitle(text.plural(len(rows), "file") if rows else "")
        unread = next((listed for listed in rows if listed not in self._outlines), None)
        if unread and not self._reading and self.display:
            self._reading = True
            self._desk.jobs.start(partial(self._outline, unread.path), partial(self._take, unread))

    def _take(self, listed: Listed, outline: Outline) -> None:
        self._outlines[listed], self._reading = outline, False
        self._fill(list(self.files.rows))

    def _outline(self, path: Path) -> Outline:
        with self._desk.unmeasured():
            from labconsole.session.reader import open_sessions

            try:
                with open_sessions([path]) as sessions:
                    [(runs, done, unfinished, *names, unix_us)] = sessions.query(_OUTLINE).rows
                    live = sessions.file().live
            except LabError:
                return Outline(Span("unreadable", "bad"))
        state = Span("interrupted", "warn") if unfinished else Span("finished", "good")
        began = strftime("%Y-%m-%d %H:%M", localtime(unix_us / 1e6)) if unix_us else ""
        return Outline(
            Span("recording", "accent") if live else state,
            f"{done}/{runs}",
            began,
            *(name or "" for name in names),
        )


def _listed(path: Path) -> Listed | None:
    try:
        return Listed(path, session_bytes(path), path.stat().st_mtime)
    except OSError:
        return None
