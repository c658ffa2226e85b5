"""A checklist has items to tick, which may stand under headings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message

from labconsole.metrics import TASKS
from labconsole.tui.widgets.grid import Grid, GridColumn


@dataclass(frozen=True)
class ChecklistItem:
    """Describes a dataset or a model on offer. An item without a name is a heading."""

    name: str  # as the plan has it
    label: str
    about: str = ""
    facts: tuple[str, ...] = ("", "", "")
    tasks: tuple[str, ...] = TASKS  # those that a model can do
    heading: str = ""  # that it stands under
    badge: str = ""  # shows what it needs before it can run


class Checklist(Grid[ChecklistItem]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "tick")]

    @dataclass
    class Ticked(Message):
        field: str  # of the plan
        name: str

    @dataclass
    class Opened(Message):
        field: str
        name: str

    def __init__(self, field: str) -> None:
        super().__init__(key=lambda item: item.name or item.label, empty="No match", id=field)
        self.field = field
        self._on_heading = False  # where the last click was

    def show(
        self, columns: Sequence[GridColumn[ChecklistItem]], rows: Sequence[ChecklistItem]
    ) -> None:
        headed, heading = [], ""
        for item in rows:
            if item.heading != heading:
                heading = item.heading
                headed.append(ChecklistItem("", heading))
            headed.append(item)
        super().show(columns, headed)
        if self.current and not self.current.name:
            self.cursor += 1

    def move_to(self, index: int) -> None:
        """The cursor passes over a heading, which comes into view with its first item."""
        index = max(0, min(index, len(self.rows) - 1))
        if self.rows and not self.rows[index].name:
            index += -1 if 0 < index < self.cursor else 1
        if index > 0 and not self.rows[index - 1].name:
            super().move_to(index - 1)
        super().move_to(index)

    def go_to(self, name: str) -> None:
        self.move_to([item.name for item in self.rows].index(name))

    def action_tick(self) -> None:
        if self.current:
            self.post_message(self.Ticked(self.field, self.current.name))

    def action_choose(self) -> None:
        if self.current:
            self.post_message(self.Opened(self.field, self.current.name))

    def action_jump(self, index: int) -> None:
        self._on_heading = bool(self.rows) and not self.rows[index].name
        super().action_jump(index + self._on_heading)

    def clicked(self, x: int, times: int) -> None:
        if self._on_heading:
            return
        if x < 4:
            self.action_tick()
        else:
            super().clicked(x, times)
