"""Lays out the screen: three bars, the lab's four panes, and the SQL and sessions pages."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input

from labconsole.tui.bars import KeyLine, OutcomeLine, PlaybackBar, TopLine
from labconsole.tui.choose.pane import ChoosePane
from labconsole.tui.power.pane import PowerPane
from labconsole.tui.progress.pane import ProgressPane
from labconsole.tui.results.pane import ResultsPane
from labconsole.tui.services import Services
from labconsole.tui.sessions.pane import SessionsPage
from labconsole.tui.widgets.pane import Pane

if TYPE_CHECKING:
    from labconsole.tui.sql.pane import SqlPage


class Pages:
    class Shown(Message):
        """Another page is in view, and has been laid out."""

    def __init__(self, screen: Screen[None], services: Services) -> None:
        self.screen = screen
        self.current = "lab"
        self.sql: SqlPage | None = None  # built when first opened, as `sessions` is
        self.sessions: SessionsPage | None = None
        self._services = services

    def compose(self) -> ComposeResult:
        self.top, self.bar, self.key_line = TopLine(), PlaybackBar(), KeyLine()
        self.choose = ChoosePane(self._services.preferences.choices)
        self.power, self.progress = PowerPane("power"), ProgressPane("progress")
        self.results, self.outcome = ResultsPane("results"), OutcomeLine()
        self._fed = Vertical(*self.fed_panes, id="fed")
        yield self.top
        yield self.bar
        with Horizontal(id="lab"):
            yield self.choose
            yield self._fed
        yield self.outcome
        yield self.key_line

    @property
    def fed_panes(self) -> tuple[Pane, ...]:
        """The panes that draw a feed."""
        return self.power, self.progress, self.results

    @property
    def in_lab(self) -> bool:
        return self.current == "lab"

    @property
    def focused_pane(self) -> Pane | None:
        focused = self.screen.focused
        around = focused.ancestors_with_self if focused else []
        return next((node for node in around if isinstance(node, Pane)), None)

    @property
    def typing(self) -> bool:
        """Whether letters go to a text field."""
        focused = self.screen.focused
        return isinstance(focused, Input) or (self.sql is not None and focused is self.sql.editor)

    def show_view(self, pane: Pane, view: str) -> None:
        """A low screen has room for one chart, so there the other panes give up theirs."""
        for charted in (self.progress, self.results):
            if charted is pane or self.screen.has_class("-low"):
                charted.set_view(view if charted is pane else charted.VIEWS[0])
        self._fed.set_class(any(p.has_class("-chart") for p in self.fed_panes), "-charting")
        pane.enter()

    def show_outcome(self, sentences: Sequence[str]) -> None:
        """Above the answer, a low screen has room for one pane: the results, or that in focus."""
        self.outcome.draw(sentences if self.in_lab else (), self.screen.size)
        self._fed.set_class(bool(sentences), "-answered")
        focused = self.focused_pane if sentences and self.screen.has_class("-low") else None
        for pane in (self.power, self.progress):
            self._fed.set_class(pane is focused, f"-on-{pane.id}")

    def show_sidebar(self, shown: bool) -> None:
        if not shown and self.focused_pane is self.choose:
            self.screen.minimize()
            self.results.enter()
        self.screen.set_class(not shown, "-no-sidebar")

    def session_in_view(self) -> Path | None:
        if self.current == "sessions" and self.sessions:
            return self.sessions.files.current.path if self.sessions.files.current else None
        feed = self._services.feeds.current
        return feed.path if feed else None

    async def open(self, name: str) -> None:
        """Shows a page, building it first if need be."""
        if name == "sql" and self.sql is None:
            from labconsole.tui.sql.pane import SqlPage  # the editor's parser loads slowly

            self.sql = SqlPage(self._services)
            await self.screen.mount(self.sql)
        elif name == "sessions" and self.sessions is None:
            self.sessions = SessionsPage(self._services)
            await self.screen.mount(self.sessions)
        self.show(name)

    def show(self, name: str) -> None:
        self.screen.minimize()
        self.current = name
        for page in self.screen.query("#lab, #sql, #sessions"):
            page.display = page.id == name
        first = {"sql": self.sql, "sessions": self.sessions}.get(name)
        no_sidebar = self.screen.has_class("-no-sidebar")
        (first or (self.results if no_sidebar else self.choose)).enter()
        self.screen.call_after_refresh(self.screen.post_message, self.Shown())
