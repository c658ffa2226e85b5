"""This page lists the recordings in sessions/."""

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
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span
from labconsole.tui.widgets.pane import Pane

if TYPE_CHECKING:
    from labconsole.tui.services import Services

_SUMMARY = """
SELECT count(*), count(*) FILTER (status = 'done'),
       count(*) FILTER (status IN ('queued', 'running', 'interrupted')),
       string_agg(DISTINCT energy_source, ', ' ORDER BY energy_source),
       string_agg(DISTINCT dataset, ', ' ORDER BY dataset),
       string_agg(DISTINCT model, ', ' ORDER BY model),
       (SELECT min(unix_us) FROM openings)
FROM queue
"""


@dataclass(frozen=True)
class SessionRow:
    path: Path
    size: int
    changed: float


@dataclass(frozen=True)
class SessionSummary:
    state: Span
    runs: str = ""
    began: str = ""
    meter: str = ""
    datasets: str = ""
    models: str = ""


_UNREAD = SessionSummary(Span("…", "muted"))


class SessionsPage(Pane):
    NAME = f"Sessions in {SESSIONS_FOLDER}/"

    def __init__(self, services: Services) -> None:
        super().__init__(id="sessions")
        self._services = services
        self._summaries: dict[SessionRow, SessionSummary] = {}
        self._reading = False
        self.files: Grid[SessionRow] = Grid(key=lambda listed: listed.path)
        self.files.empty = "No sessions yet. Press F2, then r, to record one; O opens a file."

    def compose(self) -> ComposeResult:
        yield self.files

    def enter(self) -> None:
        """Lists the folder afresh. The files are then looked into one by one, newest first."""
        listed = [listing for path in list_sessions() if (listing := _listed(path))]
        self._summaries = {k: v for k, v in self._summaries.items() if v.state.text != "recording"}
        self._fill(sorted(listed, key=lambda row: (row.changed, row.path), reverse=True))
        self.files.focus()

    def _fill(self, rows: list[SessionRow]) -> None:
        def part(name: str, listed: SessionRow) -> str | Span:
            return getattr(self._summaries.get(listed, _UNREAD), name)

        columns: list[GridColumn[SessionRow]] = [
            GridColumn("file", lambda listed: listed.path.name),
            GridColumn("state", partial(part, "state"), limit=100),
            GridColumn("runs done", partial(part, "runs"), True),
            GridColumn("size", lambda listed: text.size(listed.size), True),
            *(
                GridColumn(name, partial(part, name))
                for name in ("datasets", "models", "meter", "began")
            ),
        ]
        self.files.show(columns, rows)
        self.set_titles(text.plural(len(rows), "file") if rows else "")
        unread = next((listed for listed in rows if listed not in self._summaries), None)
        if unread and not self._reading and self.display:
            self._reading = True
            self._services.jobs.start(
                partial(self._summarise, unread.path), partial(self._take, unread)
            )

    def _take(self, listed: SessionRow, summary: SessionSummary) -> None:
        self._summaries[listed], self._reading = summary, False
        self._fill(list(self.files.rows))

    def _summarise(self, path: Path) -> SessionSummary:
        with self._services.feeds.unmeasured():
            from labconsole.session.reading.reader import open_sessions

            try:
                with open_sessions([path]) as sessions:
                    [(runs, done, unfinished, *names, unix_us)] = sessions.query(_SUMMARY).rows
                    live = sessions.file().live
            except LabError:
                return SessionSummary(Span("unreadable", "bad"))
        state = Span("interrupted", "warn") if unfinished else Span("finished", "good")
        began = strftime("%Y-%m-%d %H:%M", localtime(unix_us / 1e6)) if unix_us else ""
        return SessionSummary(
            Span("recording", "accent") if live else state,
            f"{done}/{runs}",
            began,
            *(name or "" for name in names),
        )


def _listed(path: Path) -> SessionRow | None:
    try:
        return SessionRow(path, session_bytes(path), path.stat().st_mtime)
    except OSError:
        return None
