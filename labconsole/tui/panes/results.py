"""The results table, and the scatter of the headline score against joules."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container

from labconsole import conditions, metrics, text
from labconsole.analysis.standings import Place
from labconsole.session.enums import Status
from labconsole.tui import wording
from labconsole.tui.panes.pane import Pane
from labconsole.tui.panes.result_columns import (
    DISTURBED_MARK,
    FIRST_METRICS,
    HEADLINES,
    ResultColumn,
    mean_columns,
    run_columns,
)
from labconsole.tui.panes.scatter import scatter
from labconsole.tui.state.result_rows import Grouping, ResultRow, ResultTable
from labconsole.tui.widgets.chart import Chart
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.session.history import SessionState
    from labconsole.session.totals import RunTotals
    from labconsole.tui.feeds.feed import Feed

_STARS = {Place.BEST: "★", Place.TIE: "★ tie", Place.UNTESTED: "★?"}
_NARROW = 100  # cells, under which a run's state and the intervals may be out of view
# For energy and for each task's score, which are in view at any width.
_ENERGY_CELLS, _SCORE_CELLS = 20, 12


class ResultsPane(Pane):
    NAME = "4 Results"
    VIEWS = ("table", "scatter")
    grouping = Grouping.RUNS
    sorted_by: str | None = None
    descending = has_serving = False
    _datasets: tuple[str, ...] = ()
    _notes: tuple[str, ...] = ()
    _width = 0
    _scatter_of: object = None
    _results: list[RunTotals] | None = None

    def compose(self) -> ComposeResult:
        self.model = ResultTable()
        self.columns: list[ResultColumn] = []  # those in the table
        self.table: Grid[ResultRow] = Grid(key=lambda row: row.key, id="table")
        self.table.empty = "No results yet. Press r to run."
        self.scatter = Chart(id="scatter")
        yield Container(self.table, self.scatter, classes="parts")

    @property
    def averaged(self) -> bool:
        return self.grouping is not Grouping.RUNS

    def all_columns(self, *, narrow: bool = False) -> list[ResultColumn]:
        shown = self.model.metrics
        return mean_columns(shown, narrow=narrow) if self.averaged else run_columns(shown)

    def enter(self) -> None:
        self.can_focus = not self.roomy and self.view != "table"
        (self if self.can_focus else self.table).focus()

    def next_grouping(self) -> None:
        """Runs, then means over the datasets, then, if there are several, means on each."""
        if self.grouping is Grouping.OVER_DATASETS and len(self._datasets) > 1:
            self.grouping = Grouping.BY_DATASET
        else:
            self.grouping = Grouping.RUNS if self.averaged else Grouping.OVER_DATASETS
        self._arrange()

    def sort_by(self, name: str | None) -> None:
        """The best first, and the other way round when asked again."""
        metric = next((each.metric for each in self.columns if each.name == name), None)
        best_first = bool(metric and metric.higher_is_better)
        self.descending = not self.descending if name == self.sorted_by else best_first
        self.sorted_by = name
        self._arrange()
        self.table.move_to(0)
        names = [column.name for column in self.columns]
        self.table.reveal_column(names.index(name) if name in names else 0)
        self.redraw()

    def reverse(self) -> None:
        self.sort_by(self.sorted_by or self._headlines[0].key)

    def sort_by_next(self) -> None:
        names = [None, *(column.name for column in self.columns if not column.is_interval)]
        at = names.index(self.sorted_by) if self.sorted_by in names else 0
        self.sort_by(names[(at + 1) % len(names)])

    def on_grid_header_clicked(self, event: Grid.HeaderClicked) -> None:
        self.sort_by(self.columns[event.column].name)

    def on_grid_moved(self) -> None:
        self.redraw()

    def draw(self, feed: Feed, state: SessionState) -> None:
        if state.results is not self._results or self._width != self.table.size.width:
            self._results, self._width = state.results, self.table.size.width
            self._fill(state.results)
        row, scatter_in_view = self.table.current, self.roomy or self.view == "scatter"
        self._write_status(len(set(map(wording.warning_kind, state.warnings))), scatter_in_view)
        standing = row.standing if row else None
        subject = (self.model.standings, standing and standing.key)
        if scatter_in_view and subject != self._scatter_of:
            self._scatter_of = subject
            count = len(standing.datasets) if standing else 0
            where = (
                wording.dataset_name(row.first.run) if row and count == 1 else f"{count} datasets"
            )
            self.scatter.show(
                scatter(self.model.standings, standing, where, state.history.variants)
            )

    def _write_status(self, warnings: int, scatter_in_view: bool) -> None:
        rows, parts, notes = len(self.table.rows), [], []
        if rows:
            count = text.plural(rows, "model" if self.averaged else "run")
            count = f"means of {count}" if self.averaged else count
            if self.grouping is Grouping.BY_DATASET:
                count = "means on each dataset"
            parts.append(count + f" on {self._datasets[0]}" if self._one_dataset else count)
            notes = [*self._notes] if self.roomy or not scatter_in_view else []
            if scatter_in_view:
                notes.append("● Pareto  ┼ 95%" if self._has_repeats else "● Pareto")
            if not self.roomy:
                notes.append("v: table" if scatter_in_view else "v: scatter")
        parts += [text.plural(warnings, "warning")] * bool(warnings)
        while len(notes) > 2 and len("  ".join(notes)) > self.size.width - 4:
            del notes[-2]
        self.set_titles(" · ".join(parts), "  ".join(notes))

    @property
    def _headlines(self) -> list[metrics.Metric]:
        return [metric for metric in HEADLINES if metric in self.model.metrics]

    @property
    def _one_dataset(self) -> bool:
        return len(self._datasets) == 1 and self._datasets != ("",)

    @property
    def _has_repeats(self) -> bool:
        """Whether some variant has several finished runs on one dataset."""
        return any(len(row.runs) > len(row.datasets) for row in self.model.standings.rows)

    def _arrange(self) -> None:
        self._results = None
        self.redraw()

    def _fill(self, results: list[RunTotals]) -> None:
        self.model.update(results, self.grouping)
        rows = self.model.rows
        self._datasets = tuple(dict.fromkeys(wording.dataset_name(run.run) for run in results))
        self.has_serving = any(run.serving for run in results)
        self._notes = self._footnotes(rows)
        self.columns = self._useful_columns(rows)
        for column in self.columns:
            if column.name == self.sorted_by:
                known = [row for row in rows if column.value(row) is not None]
                known.sort(key=column.value, reverse=self.descending)  # type: ignore[arg-type]
                rows = known + [row for row in rows if column.value(row) is None]
        arrow = {self.sorted_by: " ▼" if self.descending else " ▲"}
        room = max(19, self._width - _ENERGY_CELLS - _SCORE_CELLS * len(self._headlines))
        dataset = min(34, room * 2 // 5) if self.columns[1].name == "dataset" else 0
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

    def _footnotes(self, rows: list[ResultRow]) -> tuple[str, ...]:
        """The most important first, since a narrow pane drops the last."""
        meters = {(row.first.energy_source, row.first.conditions["meter_settings"]) for row in rows}
        mixed = self.grouping is Grouping.OVER_DATASETS and len(self.model.standings.contests) > 1
        notes = {
            "joules of different meters": len(meters) > 1,
            "not all ran on the same data": mixed,
            "★ best mean" if self._has_repeats else "★ best": True,
            f"{DISTURBED_MARK} disturbed": any(row.disturbed for row in rows),
            "* in doubt": any(row.energy_note for row in rows),
            "a: means, with intervals": self._has_repeats and not self.averaged,
            "★? one run: untested": not self._has_repeats,
        }
        return tuple(note for note, applies in notes.items() if applies)

    def _useful_columns(self, rows: list[ResultRow]) -> list[ResultColumn]:
        """Without intervals that no row can have, and conditions that every row leaves unset."""
        intervals = any(len(row.results) > 1 for row in rows)

        def useful(column: ResultColumn) -> bool:
            if column.name == "task":
                return len(self._headlines) > 1
            if column.name in conditions.BY_NAME and column.name not in ("variant", "seed"):
                return any(map(column.value, rows))
            if column.is_interval and column.metric in FIRST_METRICS:
                return intervals and any(map(column.write, rows))
            return intervals or not column.is_interval

        model, dataset, *others = filter(useful, self.all_columns(narrow=self._width < _NARROW))
        # The title names a lone dataset, and the figures get its room.
        aside = len(self._datasets) < 2 or (
            self.grouping is Grouping.OVER_DATASETS and len(self.model.standings.contests) < 2
        )
        return [model, *others, dataset] if aside else [model, dataset, *others]

    def _cell(self, column: ResultColumn, row: ResultRow) -> Span:
        written, unfinished = column.write(row), row.first.status != Status.DONE
        if column.is_interval:
            return Span(written, "muted")
        known = written != text.UNKNOWN
        if column.metric and known and (place := self.model.place(row, column.metric)):
            return Span(f"{_STARS[place]} {written}", "good" if place is Place.TIE else "good bold")
        # Where the state is out of view, a score so far must not pass for a result.
        headline = column.metric is metrics.headline(row.first.task)
        state_instead = unfinished and self._width < _NARROW and headline
        if column.name == "status" or state_instead:
            return wording.status(row.first)
        return Span(written, "muted" if unfinished or not known else "")
