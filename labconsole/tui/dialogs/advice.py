"""The advice for each dataset: the answer, the ranking behind it, and its assumptions."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from labconsole.tui.dialogs.base import Dialog, Prose
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.analysis.advice.answer import Advice


class AdviceDialog(Dialog[None]):
    AUTO_FOCUS = "Grid"

    def __init__(self, advice: Sequence[Advice]) -> None:
        super().__init__("Advice · ← → show more columns, Tab goes on", "-large")
        self.advice = advice
        self.tables: list[Grid[Sequence[str]]] = [Grid() for _ in advice]

    def body(self) -> ComposeResult:
        with VerticalScroll(classes="rest"):
            for advice, table in zip(self.advice, self.tables, strict=True):
                yield Prose(
                    [Span(advice.title, "bold accent")], *([Span(s)] for s in advice.sentences)
                )
                yield table
                yield Prose(*([Span(f"· {each}", "muted")] for each in advice.assumptions), [])

    def on_mount(self) -> None:
        for advice, table in zip(self.advice, self.tables, strict=True):
            rows = advice.cells()
            table.styles.height = len(rows) + 2
            columns: list[GridColumn[Sequence[str]]] = [
                GridColumn(title, itemgetter(index), advice.numeric[index], limit=60)
                for index, title in enumerate(advice.header)
            ]
            table.show(columns, rows)

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        event.stop()
