"""What the four panes share: a border whose titles are text, and a size class."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual import events
from textual.containers import Vertical
from textual.content import Content

from labconsole.tui.theme import tone_colour
from labconsole.tui.widgets.lines import plain

if TYPE_CHECKING:
    from labconsole.session.history import SessionState
    from labconsole.tui.feeds.feed import Feed


class Pane(Vertical):
    """A bordered pane. When it is too small for all its parts, it shows one of `VIEWS`."""

    ALLOW_MAXIMIZE = True
    NAME = ""
    VIEWS: tuple[str, ...] = ()

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, classes=f"-{self.VIEWS[0]}" if self.VIEWS else "")
        self.view = self.VIEWS[0] if self.VIEWS else ""
        self._titles = ("", "")
        self._look = ("", False)
        self._feed: Feed | None = None
        self.set_titles()

    @property
    def roomy(self) -> bool:
        return self.has_class("-wide") or self.has_class("-tall")

    def set_titles(self, status: str = "", footnote: str = "") -> None:
        """Setting a title repaints the whole pane, so only a changed one is set."""
        titles = (" · ".join(filter(None, (self.NAME, status))), footnote)
        if titles != self._titles:
            self._titles = titles
            self._write_titles()

    def _write_titles(self) -> None:
        title, footnote = map(plain, self._titles)
        self.border_title = Content.styled(title, "bold" if self._look[1] else "$muted")
        self.border_subtitle = Content(footnote) if footnote else None

    def enter(self) -> None:
        """Focuses the part that takes the keys."""
        self.focus()

    def show(self, feed: Feed, state: SessionState) -> None:
        self._feed = feed
        if self.is_on_screen:
            self.draw(feed, state)

    def draw(self, feed: Feed, state: SessionState) -> None:
        """Brings the pane up to date, repainting only what has changed."""

    def redraw(self) -> None:
        if self._feed:
            self.draw(self._feed, self._feed.state())

    def next_view(self) -> None:
        self.remove_class(f"-{self.view}")
        self.view = self.VIEWS[(self.VIEWS.index(self.view) + 1) % len(self.VIEWS)]
        self.add_class(f"-{self.view}")
        self.redraw()
        self.enter()

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self._show_focus)
        self.watch(self.app, "theme", self._show_focus, init=False)

    def _show_focus(self) -> None:
        """Colours the border for focus. CSS `:focus-within` would repaint the whole screen."""
        theme, lit = self.app.theme, self.has_focus_within or self.screen.focused is self
        if (theme, lit) != self._look:
            self._look = (theme, lit)
            self.styles.border = ("round", tone_colour(theme, "accent" if lit else "faint"))
            self._write_titles()

    def on_resize(self, event: events.Resize) -> None:
        width, height = event.size
        wide = width >= 120 and height >= 10
        self.set_class(wide, "-wide")
        self.set_class(not wide and height >= 20, "-tall")
        self.call_after_refresh(self.redraw)

    def on_show(self) -> None:
        self.call_after_refresh(self.redraw)

    def on_click(self) -> None:
        if not self.has_focus_within:
            self.enter()
