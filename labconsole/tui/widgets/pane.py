"""The four panes share this base: a border whose titles are plain text, and a size class."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual import events
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from labconsole.tui.theme import tone_colour
from labconsole.tui.widgets.lines import plain

if TYPE_CHECKING:
    from labconsole.session.live.history import SessionState
    from labconsole.tui.feeds.feed import Feed

# With the border. A wide pane has its parts side by side, and a tall one above each other.
_WIDE, _TALL, _VERY_WIDE = Size(82, 10), 18, 110


class Pane(Vertical):
    """A bordered pane. `v` steps through those of its `VIEWS` that do not fit together."""

    ALLOW_MAXIMIZE = True
    NAME = ""
    VIEWS: tuple[str, ...] = ()

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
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

    @property
    def views(self) -> tuple[str, ...]:
        """The views that look different at this size."""
        return self.VIEWS

    @property
    def coming_view(self) -> str:
        views = self.views
        at = views.index(self.view) if self.view in views else 0
        return views[(at + 1) % len(views)]

    def set_view(self, view: str) -> None:
        self.view = view
        self.set_class(view != self.VIEWS[0], "-chart")
        self.redraw()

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
        tall = height >= _TALL and width < _VERY_WIDE
        self.set_class(not tall and width >= _WIDE.width and height >= _WIDE.height, "-wide")
        self.set_class(tall, "-tall")
        self.call_after_refresh(self.redraw)

    def on_show(self) -> None:
        self.call_after_refresh(self.redraw)

    def on_click(self) -> None:
        if not self.has_focus_within:
            self.enter()


def place(
    part: Widget, *, shown: bool = True, width: int | None = None, height: int | None = None
) -> None:
    """Shows a part at a size, or hides it. Only a change is set, since each lays out the screen."""
    if part.display != shown:
        part.display = shown
    for name, cells in (("width", width), ("height", height)):
        wanted = "1fr" if cells is None else str(cells)
        if shown and str(getattr(part.styles, name)) != wanted:
            setattr(part.styles, name, wanted)
