"""This table formats only the cells in view.

Textual's DataTable measures every cell it is given, which for a night's runs takes seconds.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from rich.cells import cell_len, set_cell_size
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from labconsole.results.labels import short_names
from labconsole.tui.widgets.lines import Painter, Span, shorten

Row = TypeVar("Row")
_GAP = "  "
_LONGEST_NAME = 120


@dataclass(frozen=True)
class GridColumn(Generic[Row]):
    title: str
    cell: Callable[[Row], str | Span]
    right: bool = False
    limit: int = 40  # longer text is shortened


def model_column(name_of: Callable[[Row], str], rows: Iterable[Row], width: int) -> GridColumn[Row]:
    """Returns a column of the models' names, which keep what differs if they are shortened."""
    short = short_names(map(name_of, rows), width)
    return GridColumn("model", lambda row: short[name_of(row)], limit=max(width, _LONGEST_NAME))


class Grid(Painter, ScrollView, Generic[Row], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", "jump(0)"),
        Binding("end", "jump(-1)"),
        Binding("left", "pan(-1)"),
        Binding("right", "pan(1)"),
        Binding("enter", "choose"),
    ]

    @dataclass
    class Chosen(Message):
        row: Any

    class Moved(Message):
        """The user moved the cursor."""

    @dataclass
    class HeaderClicked(Message):
        column: int

    def __init__(
        self, *, key: Callable[[Row], Hashable] = id, empty: str = "", id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.rows: Sequence[Row] = ()
        self.columns: Sequence[GridColumn[Row]] = ()
        self.cursor = 0
        self.empty = empty
        self._key = key
        self._widths: list[int] = []
        self._in_view: list[int] = []
        self._cells: dict[tuple[int, int], Span] = {}

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, columns: Sequence[GridColumn[Row]], rows: Sequence[Row]) -> None:
        """The cursor stays on its row, wherever that has moved."""
        held = None if self.current is None else self._key(self.current)
        self._widths = [cell_len(shorten(column.title, column.limit)) for column in columns]
        self.columns, self.rows, self._cells = columns, rows, {}
        matches = (index for index, row in enumerate(rows) if self._key(row) == held)
        self.cursor = next(matches, max(0, min(self.cursor, len(rows) - 1)))
        self._fit_view()
        self.refresh()

    def say_if_empty(self, words: str) -> None:
        if words != self.empty:
            self.empty = words
            if not self.rows:
                self.refresh()

    def cell(self, row: int, column: int) -> Span:
        if (row, column) not in self._cells:
            made = self.columns[column].cell(self.rows[row])
            span = Span(made) if isinstance(made, str) else made
            self._cells[row, column] = Span(
                shorten(span.text, self.columns[column].limit), span.tone
            )
        return self._cells[row, column]

    def move_to(self, index: int) -> None:
        before, self.cursor = self.cursor, max(0, min(index, len(self.rows) - 1))
        top = max(min(self.scroll_offset.y, self.cursor), self.cursor - self._page + 1)
        if top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
        for row in (before, self.cursor):
            self.refresh(Region(0, row - top + 1, self.size.width, 1))

    def reveal_column(self, index: int) -> None:
        self._fit_view(through=index)
        pinned, first = self._pinned, self._first_column()
        if pinned <= index < first:
            self._pan_to(index)
        elif index not in self._columns_in_view():
            room = self.scrollable_content_region.width - self._start(pinned)
            end = self._start(index) + self._widths[index]
            self._pan_to(next((k for k in range(index) if end - self._start(k) <= room), index))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._in_view = self._columns_in_view() if self.rows else []
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width, index = self._line_width, self.scroll_offset.y + y - 1
        spans: list[Span] = []
        if not self.rows:
            if y == (self.size.height - 1) // 2:
                spans = [Span(self.empty.center(width), "muted")]
        elif y == 0:
            titles = [shorten(column.title, column.limit) for column in self.columns]
            spans = self._aligned(lambda column: Span(titles[column], "muted bold"), "")
            if self.scroll_offset.x < self.max_scroll_x and len(self.columns) > 1:
                edge = self.scrollable_content_region.width - 1
                heading = set_cell_size("".join(span.text for span in spans), edge)
                spans = [Span(heading, "muted bold"), Span("›", "accent")]
        elif index < len(self.rows):
            lit = "on-cursor" if self.has_focus else "on-cursor-blurred"
            spans = self._aligned(partial(self.cell, index), lit if index == self.cursor else "")
        return self.line_of(spans)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._fit_view()

    def watch_scroll_x(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_x(old_value, new_value)
        self._fit_view()

    def watch_has_focus(self, _has_focus: bool) -> None:
        """Only the cursor shows the focus, so the stylesheet need not be applied again."""
        self.refresh(Region(0, self.cursor - self.scroll_offset.y + 1, self.size.width, 1))

    def on_resize(self) -> None:
        self._fit_view()

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place is None or not self.rows:
            return
        if place == (self.scrollable_content_region.width - 1, 0):
            self.action_pan(1)
        elif place.y == 0:
            x = place.x
            for index in self._columns_in_view():
                x -= self._widths[index] + len(_GAP)
                if x < 0:
                    self.post_message(self.HeaderClicked(index))
                    return
        elif (row := self.scroll_offset.y + place.y - 1) < len(self.rows):
            self.action_jump(row)
            self.clicked(place.x, event.chain)

    def clicked(self, x: int, times: int) -> None:
        if times == 2:
            self.action_choose()

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step)
        self.post_message(self.Moved())

    def action_page(self, step: int) -> None:
        self.action_move(step * self._page)

    def action_jump(self, index: int) -> None:
        self.action_move(index % max(1, len(self.rows)) - self.cursor)

    def action_pan(self, step: int) -> None:
        self._pan_to(self._first_column() + step)

    def action_choose(self) -> None:
        if self.current is not None:
            self.post_message(self.Chosen(self.current))

    @property
    def _page(self) -> int:
        return max(1, self.scrollable_content_region.height - 1)

    def _fit_view(self, through: int = 0) -> None:
        """Widens the columns in view, and those up to `through`, so that no figure is cut."""
        top = max(0, min(self.scroll_offset.y, len(self.rows) - self._page))
        rows = range(top, min(len(self.rows), top + self.size.height + 1))
        # Panning goes by whole columns, so two more than the scroll offset says may show.
        past_the_edge, may_show = 0, 2 if self.scroll_offset.x else 0
        for column, width in enumerate(self._widths):
            past_the_edge += self._start(column) > self.scroll_offset.x + self.size.width
            if past_the_edge > may_show and column > through:
                break
            cells = (cell_len(self.cell(row, column).text) for row in rows)
            self._widths[column] = max(width, max(cells, default=0))
        width = sum(self._widths) + len(_GAP) * (len(self._widths) - 1)
        self.virtual_size = Size(width, len(self.rows) + 1) if self.rows else Size(0, 0)

    @property
    def _pinned(self) -> int:
        """The first column stays while the others scroll, unless it would leave them no room."""
        return int(len(self._widths) > 1 and self._widths[0] < self.size.width * 0.6)

    def _start(self, column: int) -> int:
        return sum(self._widths[:column]) + len(_GAP) * column

    def _pan_to(self, column: int) -> None:
        x = self._start(max(0, column)) - self._start(self._pinned)
        self.scroll_to(x=x, animate=False, immediate=True, force=True)

    def _first_column(self) -> int:
        x, last = self.scroll_offset.x + self._start(self._pinned), len(self._widths) - 1
        return next((k for k in range(self._pinned, last) if self._start(k) >= x), last)

    def _columns_in_view(self) -> list[int]:
        """Keeps figures whole: the edge may cut text, but half a figure would mislead."""
        has_arrow = self.scroll_offset.x < self.max_scroll_x
        shown, room = [], self.scrollable_content_region.width - has_arrow
        for index in (*range(self._pinned), *range(self._first_column(), len(self._widths))):
            if room < (
                self._widths[index] if self.columns[index].right else min(6, self._widths[index])
            ):
                break
            shown.append(index)
            room -= self._widths[index] + len(_GAP)
        return shown

    def _aligned(self, cell_at: Callable[[int], Span], backdrop: str) -> list[Span]:
        spans = []
        for index in self._in_view:
            cell = cell_at(index)
            fill = " " * (self._widths[index] - cell_len(cell.text))
            text = fill + cell.text if self.columns[index].right else cell.text + fill
            spans.append(Span(text + _GAP, f"{cell.tone} {backdrop}"))
        return [*spans, Span(" " * self._line_width, backdrop)]
