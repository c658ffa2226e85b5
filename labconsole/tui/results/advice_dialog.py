"""Shows the advice for each dataset: the answer, the ranking behind it, and its assumptions."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from labconsole.results.variant import VariantResult
from labconsole.tui.dialogs.base import Dialog, Prose
from labconsole.tui.widgets.grid import Grid, GridColumn, model_column
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.results.advice.advising import Advice

_ROOM_FOR_INTERVALS = 110


class AdviceDialog(Dialog[VariantResult]):
    """Its answer is the variant to deploy."""

    BUTTONS = (("Deploy  D", "deploy"), ("Close  esc", "close"))
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("D", "deploy"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, advice: Sequence[Advice]) -> None:
        super().__init__("Advice · ← → more columns · PgDn and Tab go on", "-large")
        self.advice = advice
        self.tables: list[Grid[Sequence[str]]] = [Grid() for _ in advice]

    @property
    def _narrow(self) -> bool:
        """Whether the intervals would push the energy out of view."""
        return self.app.size.width < _ROOM_FOR_INTERVALS

    def body(self) -> ComposeResult:
        with VerticalScroll(classes="rest"):
            for advice, table in zip(self.advice, self.tables, strict=True):
                yield Prose(
                    [Span(advice.title, "bold accent")], *([Span(s)] for s in advice.sentences)
                )
                yield table
                assumptions = [
                    a for a in advice.assumptions if not (self._narrow and a.startswith("Brackets"))
                ]
                yield Prose(*([Span(f"· {line}", "muted")] for line in assumptions), [])

    def on_mount(self) -> None:
        for advice, table in zip(self.advice, self.tables, strict=True):
            cells = advice.table
            rows = [
                [str(cell._replace(interval="") if self._narrow else cell) for cell in row]
                for row in cells.rows
            ]
            table.styles.height = len(rows) + 2
            columns: list[GridColumn[Sequence[str]]] = [
                model_column(itemgetter(index), rows, self.app.size.width // 3)
                if index == 0
                else GridColumn(title, itemgetter(index), cells.numeric[index], limit=60)
                for index, title in enumerate(cells.headings)
            ]
            if self._narrow:
                # The column that has no heading repeats the sentences, so it yields to the energy.
                columns.sort(key=lambda column: not column.title)
            table.show(columns, rows)
            if advice.recommended:
                table.move_to(advice.candidates.index(advice.recommended))
        self.tables[0].focus(scroll_visible=False)  # the answer above it stays in view

    def action_deploy(self) -> None:
        """Choose the model that the table in focus recommends, or else its cheapest."""
        focused = (at for at, table in enumerate(self.tables) if table.has_focus)
        advice = self.advice[next(focused, 0)]
        self.answer((advice.recommended or advice.candidates[0]).row)

    def action_page(self, step: int) -> None:
        text = self.query_one(VerticalScroll)
        text.scroll_relative(y=step * (text.size.height - 2), animate=False)

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        event.stop()
