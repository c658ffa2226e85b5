"""Runs read-only SQL over the session in view, or over all of them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from labconsole import text
from labconsole.errors import Cancelled, LabError
from labconsole.session.files import list_sessions
from labconsole.tui.dialogs.base import Prose
from labconsole.tui.sql.ready_queries import READY_QUERIES
from labconsole.tui.theme import tone_style
from labconsole.tui.widgets.choice_input import ChoiceInput
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span
from labconsole.tui.widgets.pane import Pane

if TYPE_CHECKING:
    from labconsole.session.reading.reader import QueryResult, Sessions
    from labconsole.tui.services import Services

ROW_CAP = 1000
SCOPES = ("this session", "all sessions")
Outcome = TypeVar("Outcome")

_SYNTAX_TONES = {
    **dict.fromkeys(("keyword", "keyword.operator", "conditional", "attribute"), "accent"),
    **dict.fromkeys(("string", "number", "float", "boolean"), "series-1"),
    **dict.fromkeys(("function.call", "type.builtin"), "series-2"),
    "comment": "muted",
}


class Snippet(NamedTuple):
    label: Span
    sql: str
    whole: bool = True  # replaces the query, instead of being typed into it


@dataclass(eq=False)
class _PendingQuery:
    """Tracks one query in progress. Any thread may cancel it, at any stage."""

    waiting: bool = True
    cancelled: bool = False
    sessions: Sessions | None = None

    def cancel(self) -> None:
        self.cancelled = True
        if self.sessions:
            self.sessions.interrupt()


class _Box(Pane):
    def __init__(self, name: str, id: str) -> None:
        self.NAME = name
        super().__init__(id=id)

    def enter(self) -> None:
        self.query("TextArea, Grid").first().focus()


class SqlPage(Horizontal):
    def __init__(self, services: Services) -> None:
        super().__init__(id="sql")
        self.result: QueryResult | None = None
        self.scope = (
            SCOPES[0] if services.feeds.current and services.feeds.current.path else SCOPES[1]
        )
        self._services = services
        self._request: _PendingQuery | None = None
        self._abandoned: list[_PendingQuery] = []
        self._schema: list[Snippet] = []

    @property
    def querying(self) -> bool:
        return self._request is not None

    def compose(self) -> ComposeResult:
        self.library_tab = ChoiceInput(("ready", "schema", "history"))
        self.snippets: Grid[Snippet] = Grid()
        self.editor = TextArea(next(iter(READY_QUERIES.values())), language="sql", compact=True)
        self.editor.cursor_blink = False
        self.status, self.rows = Prose(), Grid[tuple[Any, ...]](empty="Press F5 to run the query.")
        self._editor_box, self._rows_box = _Box("Query", "query"), _Box("Rows", "rows")
        with _Box("Library", "library"):
            yield self.library_tab
            yield self.snippets
        with Vertical():
            with self._editor_box:
                yield self.editor
            with self._rows_box:
                yield self.status
                yield self.rows

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._suit_theme)
        self._say("")
        self._show_scope()
        self._fill_library()

    def enter(self) -> None:
        self.editor.focus()

    def next_scope(self) -> None:
        self.scope = SCOPES[self.scope == SCOPES[0]]
        self._show_scope()

    def run_query(self) -> None:
        """Runs the query once the segment ends, or at once if the user asks a second time."""
        sql, at_once = self.editor.text.strip(), bool(self._request and self._request.waiting)
        if sql:
            self._services.preferences.add_query(sql)
            self._services.preferences.save()
            self._fill_library()

        def timed(sessions: Sessions) -> tuple[QueryResult, float, list[str]]:
            began = perf_counter()
            result = sessions.query(sql, limit=ROW_CAP)
            return result, perf_counter() - began, [why for _, why in sessions.skipped]

        self._ask(timed, self._show_rows, at_once=at_once)

    def cancel(self) -> None:
        if self._request:
            self._abandoned.append(self._request)
            self._request = None
            self._say("Cancelled.", "warn")
            self._interrupt()

    def on_choice_input_changed(self) -> None:
        if self.library_tab.value == "schema" and not self._schema and not self.querying:
            self._ask(lambda sessions: sessions.schema(), self._take_schema, at_once=False)
        self._fill_library()
        self.snippets.move_to(0)

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        event.stop()
        if isinstance(event.row, Snippet):
            if event.row.whole:
                self.editor.replace(event.row.sql, (0, 0), self.editor.document.end)
            else:
                self.editor.insert(event.row.sql)
            self.editor.focus()

    def on_unmount(self) -> None:
        for request in filter(None, (self._request, *self._abandoned)):
            request.cancel()

    def _interrupt(self) -> None:
        # An interrupt that comes just before its query starts is lost, so it is repeated.
        for request in self._abandoned:
            request.cancel()
        self._abandoned = [request for request in self._abandoned if request.sessions]
        if self._abandoned:
            self.set_timer(0.1, self._interrupt)

    def _ask(
        self, read: Callable[[Sessions], Outcome], show: Callable[[Outcome], None], *, at_once: bool
    ) -> None:
        self.cancel()
        services = self._services
        path = services.feeds.current.path if services.feeds.current else None
        if self.scope == SCOPES[0] and path is None:
            self._say(
                "Nothing is recorded yet. Press F6 for all sessions, or run something.", "warn"
            )
            return
        request = self._request = _PendingQuery(waiting=services.feeds.measuring and not at_once)
        if request.waiting:
            self._say("Waiting for the segment to end. F5 runs it now; Esc cancels.", "muted")
        else:
            self._say(
                "Running… Esc cancels."
                + (" Its energy is billed to the run." if services.feeds.measuring else ""),
                "muted",
            )

        def ended(handle: Callable[[Any], None], outcome: object) -> None:
            if self._request is request:
                self._request = None
                handle(outcome)

        hold = nullcontext() if at_once else services.feeds.unmeasured()
        work = partial(_read, request, path if self.scope == SCOPES[0] else None, hold, read)
        services.jobs.start(work, partial(ended, show), partial(ended, self._show_error))

    def _show_rows(self, outcome: tuple[QueryResult, float, list[str]]) -> None:
        self.result, seconds, skipped = outcome
        result = self.result
        columns = [
            GridColumn(
                name,
                partial(_cell, index),
                any(isinstance(row[index], int | float) for row in result.rows[:50]),
                80,
            )
            for index, name in enumerate(result.columns)
        ]
        self.rows.empty = "No rows."
        self.rows.show(columns, result.rows)
        self.rows.move_to(0)
        count = f"only the first {ROW_CAP:,}" if result.truncated else f"{len(result.rows):,}"
        self._rows_box.set_titles(count, text.duration(seconds))
        self._say(" ".join(f"Left out: {why}" for why in skipped), "warn")

    def _show_error(self, error: BaseException) -> None:
        self.result = None
        self.rows.empty = ""
        self.rows.show([], [])
        self._rows_box.set_titles()
        self._say(str(error) if isinstance(error, LabError) else repr(error), "bad")

    def _take_schema(self, schema: dict[str, list[tuple[str, str]]]) -> None:
        for view, columns in schema.items():
            self._schema.append(Snippet(Span(view, "bold accent"), view, whole=False))
            self._schema += [
                Snippet(Span(f"  {name} {kind.lower()}"), name, False) for name, kind in columns
            ]
        self._say("")
        self._fill_library()

    def _fill_library(self) -> None:
        by_tab = {
            "ready": [Snippet(Span(name), sql) for name, sql in READY_QUERIES.items()],
            "schema": self._schema,
            "history": [
                Snippet(Span(" ".join(sql.split())), sql)
                for sql in self._services.preferences.queries
            ],
        }
        self.snippets.empty = (
            "No query yet" if self.library_tab.value == "history" else "Needs a session"
        )
        column: GridColumn[Snippet] = GridColumn(
            "enter uses one", lambda snippet: snippet.label, limit=120
        )
        self.snippets.show([column], by_tab[self.library_tab.value])

    def _say(self, message: str, tone: str = "") -> None:
        self.status.show([Span(message, tone)])
        self.status.display = bool(message)

    def _show_scope(self) -> None:
        self._editor_box.set_titles(self.scope, f"read-only · at most {ROW_CAP:,} rows")

    def _suit_theme(self) -> None:
        name = self.app.theme
        styles = {kind: tone_style(name, tone) for kind, tone in _SYNTAX_TONES.items()}
        self.editor.register_theme(TextAreaTheme(name, syntax_styles=styles))
        self.editor.theme = name


def _read(
    request: _PendingQuery,
    path: Path | None,
    hold: AbstractContextManager[None],
    read: Callable[[Sessions], Outcome],
) -> Outcome:
    from labconsole.session.reading.reader import open_sessions

    with hold:
        request.waiting = False
        if request.cancelled:
            raise Cancelled
        with open_sessions([path] if path else list_sessions(), skip_bad=True) as sessions:
            request.sessions = sessions
            try:
                if request.cancelled:
                    raise Cancelled
                return read(sessions)
            finally:
                request.sessions = None


def _cell(index: int, row: tuple[Any, ...]) -> Span:
    value = row[index]
    if value is None:
        return Span("NULL", "muted")
    return Span(text.number(value, 4) if isinstance(value, float) else str(value)[:200])
