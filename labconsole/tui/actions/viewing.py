"""Pages, panes and what they show."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labconsole.tui import theme
from labconsole.tui.actions.choosing import Choosing
from labconsole.tui.dialogs.help import help_dialog
from labconsole.tui.panes.pane import Pane
from labconsole.tui.panes.sessions import SessionsPage
from labconsole.tui.widgets.still import StillPalette

if TYPE_CHECKING:
    from labconsole.tui.panes.sql import SqlPage


class Viewing(Choosing):
    sql: SqlPage | None = None
    sessions: SessionsPage | None = None

    @property
    def pane(self) -> Pane | None:
        """The one that has the focus."""
        around = self.focused.ancestors_with_self if self.focused else []
        return next((node for node in around if isinstance(node, Pane)), None)

    async def action_page(self, name: str) -> None:
        if name == "sql" and self.sql is None:
            from labconsole.tui.panes.sql import SqlPage  # the editor's parser loads slowly

            self.sql = SqlPage(self)
            await self.mount(self.sql)
        elif name == "sessions" and self.sessions is None:
            self.sessions = SessionsPage(self)
            await self.mount(self.sessions)
        self.show_page(name)

    def show_page(self, name: str) -> None:
        self.minimize()
        self.page = name
        for page in self.query("#lab, #sql, #sessions"):
            page.display = page.id == name
        hidden = self.has_class("-no-sidebar")
        first = {"sql": self.sql, "sessions": self.sessions}.get(name)
        (first or (self.results if hidden else self.choose)).enter()
        self.call_after_refresh(self.attempt, self.draw)

    def action_pane(self, name: str) -> None:
        enlarged, pane = self.maximized is not None, self.query_one(f"#{name}", Pane)
        if self.page != "lab":
            self.show_page("lab")
        if pane is self.choose:
            self.remove_class("-no-sidebar")
        if enlarged:
            self.maximize(pane, container=False)
        pane.enter()

    def action_enlarge(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.pane:
            self.maximize(self.pane, container=False)

    def action_back(self) -> None:
        if self.page == "sql" and self.sql and self.sql.querying:
            self.sql.cancel()
        elif self.maximized:
            self.minimize()
        elif self.page != "lab":
            self.show_page("lab")

    def action_next_view(self) -> None:
        (self.progress if self.pane is self.progress else self.results).next_view()

    def action_sidebar(self) -> None:
        if self.pane is self.choose:
            self.minimize()
            self.results.enter()
        self.toggle_class("-no-sidebar")

    def action_zoom(self, step: int) -> None:
        self.power.zoom_by(step)

    def action_traces(self) -> None:
        self.power.next_mode()

    def action_query(self) -> None:
        if self.sql:
            self.sql.run_query()

    def action_scope(self) -> None:
        if self.sql:
            self.sql.next_scope()

    def action_theme(self) -> None:
        other = theme.LIGHT if self.app.current_theme.dark else theme.DARK
        self.app.theme = self.memory.theme = other.name
        self.memory.save()

    def action_palette(self) -> None:
        self.app.push_screen(StillPalette(placeholder="Find a command…"))

    def action_help(self) -> None:
        self.app.push_screen(help_dialog())
