"""Draws text as spans with tones. It is never parsed, so a name like `[/x]` appears as typed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from labconsole.text import printable
from labconsole.tui.theme import tone_style


class Span(NamedTuple):
    text: str
    tone: str = ""
    action: str = ""  # what a click on it does


Spans = Sequence[Span]


def plain(text: str) -> str:
    """Escapes control characters, so that the text is one line of known width."""
    return text if text.isprintable() else printable(text).replace("\t", " ")


def width_of(spans: Spans) -> int:
    return sum(cell_len(plain(span.text)) for span in spans)


def shorten(text: str, width: int) -> str:
    """Cuts out the middle, since variants and file names often differ at the end."""
    text = plain(text)
    if cell_len(text) <= width:
        return text
    tail = set_cell_size(text[::-1], max(0, width - 1) // 3)[::-1]
    return set_cell_size(text, max(0, width - 1 - cell_len(tail))) + "…" + tail


def first_that_fits(width: int, *choices: Spans) -> Spans:
    return next((spans for spans in choices if width_of(spans) <= width), choices[-1])


def packed(groups: Iterable[Spans], width: int) -> list[Spans]:
    """Fills lines with whole groups, two spaces apart."""
    lines: list[Spans] = []
    for group in groups:
        if lines and width_of([*lines[-1], *group]) + 2 <= width:
            lines[-1] = [*lines[-1], Span("  "), *group]
        else:
            lines.append(group)
    return lines


def spread(left: Spans, right: Spans, width: int) -> Spans:
    return [*left, Span(" " * max(1, width - width_of(left) - width_of(right))), *right]


def to_text(theme: str, lines: Iterable[Spans]) -> Text:
    """Converts the spans for a widget that wraps them."""
    return Text("\n").join(
        Text.assemble(*((plain(span.text), tone_style(theme, span.tone)) for span in line))
        for line in lines
    )


class Painter(Widget):
    """A widget that renders its own lines. It caches its style and width for each frame."""

    ALLOW_SELECT = False
    _base, _line_width = Style(), 0

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base, self._line_width = self.rich_style, self.size.width
        return super().render_lines(crop)

    def line_of(self, spans: Spans) -> Strip:
        base, theme = self._base, self.app.theme
        segments = [Segment(plain(text), base + tone_style(theme, tone)) for text, tone, _ in spans]
        return Strip(segments).adjust_cell_length(self._line_width, base)


class Lines(Painter):
    """Shows a few lines, which repaint only where they changed and never cause a new layout."""

    _lines: Sequence[Spans] = ()

    @property
    def text(self) -> str:
        return "\n".join("".join(span.text for span in line) for line in self._lines)

    def show(self, *lines: Spans) -> None:
        before, self._lines = self._lines, lines
        if len(before) != len(lines):
            self.refresh()
            return
        rows = self.size.region
        for y, (old, new) in enumerate(zip(before, lines, strict=True)):
            if old != new:
                self.refresh(rows._replace(y=y, height=1))

    def render_line(self, y: int) -> Strip:
        spans = self._lines[y] if y < len(self._lines) else ()
        return self.line_of(spans)

    async def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place is None or place.y >= len(self._lines):
            return
        edge = 0
        for span in self._lines[place.y]:
            edge += width_of([span])
            if place.x < edge:
                if span.action:
                    await self.app.run_action(span.action, self.screen)
                return
