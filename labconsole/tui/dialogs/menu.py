"""A menu has a few numbered items, and a paragraph about the highlighted one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from labconsole.tui.dialogs.base import Dialog, Prose
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span


@dataclass(frozen=True)
class MenuItem:
    title: str
    about: str
    go: Callable[[], object]


class Menu(Dialog[MenuItem]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(str(number), f"pick({number - 1})") for number in range(1, 10)
    ]
    BUTTONS = (("OK  enter", "accept"), ("Cancel  esc", "close"))
    AUTO_FOCUS = "Grid"

    def __init__(self, heading: str, items: Sequence[MenuItem]) -> None:
        super().__init__(heading)
        self._items = items
        self.items: Grid[MenuItem] = Grid()
        self.about = Prose(id="about-item")

    def body(self) -> ComposeResult:
        yield self.items
        yield self.about

    def on_mount(self) -> None:
        number: GridColumn[MenuItem] = GridColumn(
            "", lambda item: Span(str(self._items.index(item) + 1), "bold accent")
        )
        self.items.styles.height = len(self._items) + 1
        self.items.show([number, GridColumn("", lambda item: item.title, limit=70)], self._items)
        self.on_grid_moved()

    def on_grid_moved(self) -> None:
        self.about.show([Span(self._items[self.items.cursor].about, "muted")])

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        event.stop()
        self.action_accept()

    def action_accept(self) -> None:
        self.action_pick(self.items.cursor)

    def action_pick(self, index: int) -> None:
        if index < len(self._items):
            self.answer(self._items[index])
