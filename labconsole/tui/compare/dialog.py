"""Shows the progress of a comparison of commands, and then its verdict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from labconsole.tui.dialogs.base import Dialog, Prose, progress_lines
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span
from labconsole.tui.widgets.still import StillButton

if TYPE_CHECKING:
    from labconsole.results.table import TextTable


@dataclass(frozen=True)
class Compared:
    path: Path
    findings: Sequence[str]
    legend: Sequence[str]
    table: TextTable
    notes: Sequence[str]


class CompareDialog(Dialog[Path]):
    """Answers with the session, if the user wants to see it. Closing it earlier stops the work."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("p", "play")]
    BUTTONS = (("Play it back  p", "play"), *Dialog.BUTTONS)
    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, stop: Callable[[], object]) -> None:
        super().__init__("Comparing commands", "-check")
        self._stop = stop
        self.closed = False
        self.compared: Compared | None = None
        self.prose, self.notes = Prose([Span("Opening the meter…", "muted")]), Prose()
        self.table: Grid[Sequence[str]] = Grid()
        self.table.display = False

    def body(self) -> ComposeResult:
        yield VerticalScroll(self.prose, self.table, self.notes, classes="text")

    def on_mount(self) -> None:
        self.query(StillButton).first().display = False

    def on_unmount(self) -> None:
        self.closed = True
        self._stop()

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        event.stop()

    def show_progress(self, step: str, share: float) -> None:
        if not self.closed:
            self.prose.show(*progress_lines(step, share))

    def show_verdict(self, compared: Compared) -> None:
        self.compared = compared
        self.prose.show(
            *([Span(line, "bold")] for line in compared.findings),
            [],
            *([Span(line)] for line in compared.legend),
        )
        columns: list[GridColumn[Sequence[str]]] = [
            GridColumn(title, itemgetter(index), compared.table.numeric[index])
            for index, title in enumerate(compared.table.headings)
        ]
        self.table.display, self.table.styles.height = True, len(compared.table.rows) + 2
        self.table.show(columns, [list(map(str, row)) for row in compared.table.rows])
        notes = (f"{compared.table.subtitle}.", *compared.table.remarks, *compared.notes)
        self.notes.show(*([Span(note, "muted")] for note in notes))
        self.query(StillButton).first().display = True
        self.table.focus(scroll_visible=False)

    def action_play(self) -> None:
        if self.compared:
            self.answer(self.compared.path)
