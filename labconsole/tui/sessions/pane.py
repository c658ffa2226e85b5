"""This page lists and searches the user's sessions."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from labconsole import text
from labconsole.session.catalogue import READ_TOGETHER, Listing, list_catalogue, summarised
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span
from labconsole.tui.widgets.pane import Pane
from labconsole.tui.widgets.still import StillInput

if TYPE_CHECKING:
    from labconsole.tui.services import Services

_TONES = {"recording": "accent", "interrupted": "warn", "finished": "good", "unreadable": "bad"}
_COLUMNS: list[GridColumn[Listing]] = [
    GridColumn("file", lambda row: row.path.name),
    GridColumn("state", lambda row: Span(row.state or "…", _TONES.get(row.state, "muted"))),
    GridColumn("runs done", lambda row: f"{row.done}/{row.runs}" if row.began else "", True),
    GridColumn("size", lambda row: text.size(row.size), True),
    GridColumn("datasets", lambda row: _whole_names(row.datasets)),
    GridColumn("models", lambda row: _whole_names(row.models)),
    GridColumn("folder", lambda row: str(Path(row.short_path).parent), limit=60),
    GridColumn("meter", lambda row: row.meter),
    GridColumn("began", lambda row: row.began),
]


def _whole_names(names: str) -> str:
    return "".join(wrap(names, 40, max_lines=1, placeholder=" …", break_on_hyphens=False))


class SessionsPage(Pane):
    NAME = "Your sessions"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("slash", "search"), Binding("down", "list")]

    def __init__(self, services: Services) -> None:
        super().__init__(id="sessions")
        self._services = services
        self._listings: list[Listing] = []
        self._reading = False
        self.search = StillInput(placeholder="/ searches the paths, dates, datasets and models")
        self.files: Grid[Listing] = Grid(key=lambda listing: listing.path)

    def compose(self) -> ComposeResult:
        yield self.search
        yield self.files

    def enter(self) -> None:
        """Lists the sessions afresh. Those that have changed are then read, the newest first."""
        self._listings = list_catalogue()
        self._fill()
        self.files.focus()

    def action_search(self) -> None:
        self.search.focus()

    def action_list(self) -> None:
        self.files.focus()

    def on_input_changed(self) -> None:
        self._fill()

    def on_input_submitted(self) -> None:
        self.action_list()

    def _fill(self) -> None:
        listings = self._listings
        rows = [listing for listing in listings if listing.matches(self.search.value)]
        self.files.say_if_empty(
            "No session matches."
            if listings
            else "No sessions yet. Press F2, then r, to record one; O opens a file."
        )
        self.files.show(_COLUMNS, rows)
        share = f"{len(rows):,} of " if len(rows) < len(listings) else ""
        self.set_titles(share + text.plural(len(listings), "file") if listings else "")
        unread = [listing for listing in listings if not listing.state][:READ_TOGETHER]
        if unread and not self._reading and self.display:
            self._reading = True
            self._services.jobs.start(partial(self._summarise, unread), self._take)

    def _take(self, read: list[Listing]) -> None:
        by_path = {listing.path: listing for listing in read}
        self._listings = [by_path.get(listing.path, listing) for listing in self._listings]
        self._reading = False
        self._fill()

    def _summarise(self, listings: list[Listing]) -> list[Listing]:
        with self._services.feeds.unmeasured():
            return summarised(listings)
