"""Moves between pages and panes, and changes what they show."""

from labconsole.tui import theme
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.help import help_dialog
from labconsole.tui.widgets.pane import Pane
from labconsole.tui.widgets.still import StillPalette


class ViewController(Controller):
    def pane(self, name: str) -> None:
        screen = self.pages.screen
        enlarged, pane = screen.maximized is not None, screen.query_one(f"#{name}", Pane)
        if not self.pages.in_lab:
            self.pages.show("lab")
        if pane is self.pages.choose:
            screen.remove_class("-no-sidebar")
        if enlarged:
            screen.maximize(pane, container=False)
        pane.enter()

    def enlarge(self) -> None:
        if self.pages.screen.maximized:
            self.pages.screen.minimize()
        elif pane := self.pages.focused_pane:
            self.pages.screen.maximize(pane, container=False)

    def back(self) -> None:
        pages = self.pages
        if pages.current == "sql" and pages.sql and pages.sql.querying:
            pages.sql.cancel()
        elif pages.screen.maximized:
            pages.screen.minimize()
        elif not pages.in_lab:
            pages.show("lab")

    def next_view(self) -> None:
        pages = self.pages
        pane = pages.progress if pages.focused_pane is pages.progress else pages.results
        pages.show_view(pane, pane.coming_view)

    def sidebar(self) -> None:
        self.pages.show_sidebar(self.pages.screen.has_class("-no-sidebar"))

    def zoom(self, step: int) -> None:
        self.pages.power.zoom_by(step)

    def traces(self) -> None:
        self.pages.power.next_mode()

    def query(self) -> None:
        if self.pages.sql:
            self.pages.sql.run_query()

    def scope(self) -> None:
        if self.pages.sql:
            self.pages.sql.next_scope()

    def theme(self) -> None:
        app = self.pages.screen.app
        other = theme.LIGHT if app.current_theme.dark else theme.DARK
        app.theme = self.preferences.theme = other.name
        self.preferences.save()

    def quiet(self) -> None:
        self.preferences.quiet = not self.preferences.quiet
        self.preferences.save()

    def palette(self) -> None:
        self.prompts.show(StillPalette(placeholder="Find a command…"))

    def help(self) -> None:
        self.prompts.show(help_dialog())
