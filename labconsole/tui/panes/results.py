"""The results table, and the scatter of accuracy against joules."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container

from labconsole import text
from labconsole.analysis.pareto import pareto_front
from labconsole.tui import wording
from labconsole.tui.panes.pane import Pane
from labconsole.tui.panes.result_columns import PER_MODEL, PER_RUN, ResultColumn
from labconsole.tui.state.runs import Result
from labconsole.tui.state.standings import FIGURES, ResultRow, Standings
from labconsole.tui.theme import series_tone
from labconsole.tui.widgets.chart import Chart, Figure, Mark, log_ticks, round_ticks
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.tui.feeds.feed import Feed
    from labconsole.tui.state.course import Moment


class ResultsPane(Pane):
    NAME = "4 Results"
    VIEWS = ("table", "scatter")
    averaged = False
    sorted_by: str | None = None
    descending = False
    _doubtful = _mixed_meters = False
    _only_dataset = ""
    _width = 0
    _scatter_of: object = None
    _results: list[Result] | None = None

    def compose(self) -> ComposeResult:
        self.standings = Standings()
        self.table: Grid[ResultRow] = Grid(key=lambda row: row.key, id="table")
        self.table.empty = "No results yet. Press r to run."
        self.scatter = Chart(id="scatter")
        yield Container(self.table, self.scatter, classes="parts")

    @property
    def columns(self) -> tuple[ResultColumn, ...]:
        if self.averaged:
            return PER_MODEL
        model, dataset, *others = PER_RUN
        # The title names a lone dataset, and the figures get its room.
        return (model, *others, dataset) if self._only_dataset else PER_RUN

    def enter(self) -> None:
        self.can_focus = not self.roomy and self.view != "table"
        (self if self.can_focus else self.table).focus()

    def toggle_average(self) -> None:
        self.averaged = not self.averaged
        self._arrange()

    def sort_by(self, name: str | None) -> None:
        """The best first, and the other way round when asked again."""
        again = name == self.sorted_by
        self.sorted_by, self.descending = (
            name,
            not self.descending if again else FIGURES.get(name or "", False),
        )
        self._arrange()
        self.table.move_to(0)
        names = [column.name for column in self.columns]
        self.table.reveal_column(names.index(name) if name in names else 0)
        self.redraw()

    def reverse(self) -> None:
        self.sort_by(self.sorted_by or "balanced_accuracy")

    def sort_by_next(self) -> None:
        names = [None, *(column.name for column in self.columns)]
        at = names.index(self.sorted_by) if self.sorted_by in names else 0
        self.sort_by(names[(at + 1) % len(names)])

    def on_grid_header_clicked(self, event: Grid.HeaderClicked) -> None:
        self.sort_by(self.columns[event.column].name)

    def on_grid_moved(self) -> None:
        self.redraw()

    def draw(self, feed: Feed, moment: Moment) -> None:
        if moment.results is not self._results or self._width != self.table.size.width:
            self._results, self._width = moment.results, self.table.size.width
            self._fill(moment.results)
        rows = self.table.rows
        count = (
            f"means of {text.plural(len(rows), 'model')}"
            if self.averaged
            else text.plural(len(rows), "run")
        )
        count += f" on {self._only_dataset}" * bool(self._only_dataset)
        notes = ["★ best"] if rows else []
        if self._doubtful:
            notes.append("* in doubt")
        if self.averaged and self.standings.contests > 1:
            notes = ["not all ran on the same data"]
        if self._mixed_meters:
            notes = ["joules of different meters"]
        if rows and not self.roomy:
            notes.append("v: scatter" if self.view == "table" else "v: table")
        warned = text.plural(len(moment.warnings), "warning") if moment.warnings else ""
        self.set_titles(" · ".join(filter(None, (count if rows else "", warned))), "  ".join(notes))
        subject = (self.standings.rows, self.table.current)
        if (self.roomy or self.view == "scatter") and subject != self._scatter_of:
            self._scatter_of = subject
            self.scatter.show(self._scatter(moment))

    def _arrange(self) -> None:
        self._results = None
        self.redraw()

    def _fill(self, results: list[Result]) -> None:
        self.standings.update(results, averaged=self.averaged)
        rows = self.standings.rows
        self._doubtful = any(row.energy_note for row in rows)
        self._mixed_meters = len({row.first.energy_source for row in rows}) > 1
        names = {wording.dataset_name(result.run) for result in results}
        self._only_dataset = names.pop() if len(names) == 1 else ""
        for column in self.columns:
            if column.name == self.sorted_by:
                known = [row for row in rows if column.value(row) is not None]
                known.sort(key=column.value, reverse=self.descending)  # type: ignore[arg-type]
                rows = known + [row for row in rows if column.value(row) is None]
        arrow = {self.sorted_by: " ▼" if self.descending else " ▲"}
        # Accuracy and energy are in view at any width.
        room = max(22, self._width - 29)
        dataset = 0 if self.averaged or self._only_dataset else min(34, room * 2 // 5)
        limits = {"variant": min(60, room - dataset), "dataset": dataset or 34}
        columns = [
            GridColumn(
                each.title + arrow.get(each.name, ""),
                partial(self._cell, each),
                each.right,
                limits.get(each.name, 40),
            )
            for each in self.columns
        ]
        self.table.show(columns, rows)

    def _cell(self, column: ResultColumn, row: ResultRow) -> Span:
        written, unfinished = column.write(row), row.first.status != "done"
        if column.name in FIGURES and self.standings.is_best(row, column.name):
            return Span(f"★ {written}", "good bold")
        # Where the state is out of view, a score so far must not pass for a result.
        state_instead = unfinished and self._width < 100 and column.name == "balanced_accuracy"
        if column.name == "status" or state_instead:
            return wording.status(row.first)
        return Span(written, "muted" if written == text.UNKNOWN or unfinished else "")

    def _scatter(self, moment: Moment) -> Figure:
        """The highlighted row among those it can fairly be compared with."""
        row = self.table.current
        beside = self.standings.variants_beside(row) if row else []
        points = [
            (each, joules, score)
            for each in beside
            if (joules := each.figures.get("joules") or 0) > 0
            and (score := each.figures.get("balanced_accuracy")) is not None
        ]
        if row is None or not points:
            return Figure("Accuracy against energy", empty="Drawn when measured runs finish")
        costs, gains = [joules for _, joules, _ in points], [score for _, _, score in points]
        front = pareto_front(costs, gains)
        places = [(math.log10(joules), score) for _, joules, score in points]
        marks = [Mark(tuple(places[index] for index in front), "muted")] if len(front) > 1 else []
        for index in dict.fromkeys([*front, *range(len(points))]):
            variant = points[index][0].first.run.queued.variant
            tone = series_tone(moment.course.variants[variant])
            marks.append(Mark((places[index],), tone, "●" if index in front else "○", variant))
        datasets = len(row.datasets)
        where = wording.dataset_name(row.first.run) if datasets == 1 else f"{datasets} datasets"
        title = f"{where}: accuracy by J{wording.caveat(row.first.energy_source)} · ● Pareto"
        return Figure(
            title,
            tuple(marks),
            log_ticks(min(costs), max(costs)),
            round_ticks(min(gains), max(gains)),
        )
