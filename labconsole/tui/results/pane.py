"""This pane shows the results table, and the scatter of the headline score against joules."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container

from labconsole import conditions, metrics, text
from labconsole.results.labels import short_names
from labconsole.results.ranking import Place
from labconsole.results.table import Cell
from labconsole.session.enums import Status
from labconsole.tui import wording
from labconsole.tui.results.columns import (
    COSTS,
    DISTURBED_MARK,
    ResultColumn,
    mean_columns,
    run_columns,
    with_their_means,
)
from labconsole.tui.results.rows import Grouping, ResultRow, ResultTable, only_commands
from labconsole.tui.results.scatter import scatter
from labconsole.tui.widgets.chart import Chart
from labconsole.tui.widgets.grid import Grid, GridColumn, model_column
from labconsole.tui.widgets.lines import Span
from labconsole.tui.widgets.pane import Pane, place

if TYPE_CHECKING:
    from labconsole.session.live.history import SessionState
    from labconsole.session.live.totals import RunTotals
    from labconsole.tui.feeds.feed import Feed

_NO_RESULTS = "Press r to run, or g to pick a question."
_NARROW = 100  # cells, under which a run's state and the intervals may be out of view
# For energy and time together and for each task's score, which are in view at any width.
_COST_CELLS, _SCORE_CELLS = 27, 10
_BESIDE_CELLS = 25  # for the seed and the means beside a run
_NAME_CELLS = 19  # at least, for the model and the dataset
_CHOICE = "> "
_SCATTER_SHARE, _SCATTER_CELLS = 0.38, range(30, 61)
_JOINED_ROWS = 14  # from which the scatter has a line along its front


class ResultsPane(Pane):
    NAME = "4 Results"
    VIEWS = ("table", "scatter")
    grouping = Grouping.RUNS
    _grouping_chosen = False  # whether the user has changed the grouping
    sorted_by: str | None = None
    descending = has_serving = False
    _has_repeats = False  # whether some variant has several finished runs on one dataset
    _only_commands = False
    _datasets: tuple[str, ...] = ()
    _notes: tuple[str, ...] = ()
    _chosen: frozenset[str] = frozenset()  # the runs that the answer recommends
    _crowded = False  # whether a scatter beside the table would hide its first columns
    _width = _name_width = 0  # the table's, and the least that its names need
    _pause = ""
    _scatter_of: object = None
    _results: list[RunTotals] | None = None

    def compose(self) -> ComposeResult:
        self.model = ResultTable()
        self.columns: list[ResultColumn] = []  # those in the table
        self.table: Grid[ResultRow] = Grid(key=lambda row: row.key, id="table")
        self.scatter = Chart(id="scatter")
        yield Container(self.table, self.scatter, classes="parts")

    @property
    def views(self) -> tuple[str, ...]:
        if self._only_commands:
            return ("table",)
        return ("table", "table alone") if self._both_in_view else self.VIEWS

    @property
    def averaged(self) -> bool:
        return self.grouping is not Grouping.RUNS

    def all_columns(self) -> list[ResultColumn]:
        columns = mean_columns if self.averaged else run_columns
        return columns(self.model.metrics, self._headlines, self.model.rows)

    def show_choice(self, runs: frozenset[str]) -> None:
        if runs != self._chosen:
            self._chosen = runs
            self._arrange()

    def enter(self) -> None:
        self.can_focus = not self.table.display
        (self if self.can_focus else self.table).focus()

    def next_grouping(self) -> None:
        """Steps from runs to means over the datasets, and then to means on each dataset."""
        self._grouping_chosen = True
        if self.grouping is Grouping.OVER_DATASETS and len(self._datasets) > 1:
            self.grouping = Grouping.BY_DATASET
        else:
            self.grouping = Grouping.RUNS if self.averaged else Grouping.OVER_DATASETS
        self._arrange()

    def sort_by(self, name: str | None) -> None:
        """Sorts the best first, or reverses the order if the column is chosen again."""
        metric = next((shown.metric for shown in self.columns if shown.name == name), None)
        best_first = bool(metric and metric.higher_is_better)
        self.descending = not self.descending if name == self.sorted_by else best_first
        self.sorted_by = name
        self._arrange()
        self.table.move_to(0)
        names = [column.name for column in self.columns]
        self.table.reveal_column(names.index(name) if name in names else 0)
        self.redraw()

    def rank_by(self, metric: str | None) -> None:
        self.model.metric = metric
        self._arrange()

    def reverse(self) -> None:
        self.sort_by(self.sorted_by or (*self._headlines, metrics.ENERGY)[0].key)

    def sort_by_next(self) -> None:
        names = [None, *(column.name for column in self.columns if not column.is_interval)]
        at = names.index(self.sorted_by) if self.sorted_by in names else 0
        self.sort_by(names[(at + 1) % len(names)])

    def on_grid_header_clicked(self, event: Grid.HeaderClicked) -> None:
        self.sort_by(self.columns[event.column].name)

    def on_grid_moved(self) -> None:
        self.redraw()

    def draw(self, feed: Feed, state: SessionState) -> None:
        self._only_commands = only_commands(state.results)
        if state.results is not self._results:
            names = short_names(state.history.variants, _NAME_CELLS).values()
            self._name_width = max(map(len, names), default=0) + len(_CHOICE)
        width = self._lay_out(any(run.started for run in state.results))
        look = (width, wording.pause(feed, state))
        if state.results is not self._results or look != (self._width, self._pause):
            self._results, (self._width, self._pause) = state.results, look
            self._fill(state.results)
        self.table.say_if_empty(self._why_empty(feed, state))
        row, scatter_in_view = self.table.current, self.scatter.display
        self._write_status(scatter_in_view)
        standing = row.standing if row else None
        joined = self.size.height >= _JOINED_ROWS
        subject = (self.model.compared, standing, joined, self._chosen)
        if scatter_in_view and subject != self._scatter_of:
            self._scatter_of = subject
            count = len(standing.datasets) if standing else 0
            where = (
                wording.dataset_name(row.first.run) if row and count == 1 else f"{count} datasets"
            )
            compared, colours = self.model.compared, state.history.variants
            self.scatter.show(
                scatter(compared, standing, where, colours, self._chosen, joined=joined)
            )

    def _lay_out(self, has_runs: bool) -> int:
        """Returns the table's width."""
        width, height = self.size
        wide = self.has_class("-wide")
        spare = width - 1 - self._name_width - self._figure_cells
        self._crowded = wide and spare < _SCATTER_CELLS[0]
        both, with_scatter = self._both_in_view, self.view == "scatter"
        if both:
            with_scatter = has_runs and self.view != "table alone"
        with_scatter &= not self._only_commands
        if with_scatter and wide and both:
            cells = min(round(width * _SCATTER_SHARE), spare, _SCATTER_CELLS[-1])
            cells = max(_SCATTER_CELLS[0], cells)
            place(self.table)
            place(self.scatter, width=cells)
            return width - cells - 1
        place(self.table, shown=both or not with_scatter)
        place(self.scatter, shown=with_scatter, height=height * 3 // 5 if both else None)
        return width

    def _why_empty(self, feed: Feed, state: SessionState) -> str:
        if any(run.started for run in state.results):
            return "No run has finished. Press a for the runs."
        waiting = "Results come as the runs start."
        return wording.why_no_runs(feed, waiting if feed.measuring else _NO_RESULTS)

    def _write_status(self, scatter_in_view: bool) -> None:
        rows, count, notes = len(self.table.rows), "", []
        if rows:
            count = text.plural(rows, "run")
            if self.averaged:
                models = {row.first.run.queued.variant for row in self.table.rows}
                noun = "command" if self._only_commands else "model"
                count = f"means of {text.plural(len(models), noun)}"
            if self.grouping is Grouping.BY_DATASET:
                count = "means on each dataset"
            count += f" on {self._datasets[0]}" if self._one_dataset else ""
            notes = [*self._notes] if self.table.display else []
            if scatter_in_view:
                notes.append("● Pareto  ┼ 95%" if self._has_repeats else "● Pareto")
            if len(self.views) > 1:
                notes.append("v: table" if scatter_in_view else "v: scatter")
        while len(notes) > 2 and len("  ".join(notes)) > self.size.width - 4:
            del notes[-2]
        self.set_titles(count, "  ".join(notes))

    @property
    def _headlines(self) -> list[metrics.Metric]:
        return [metric for metric in self.model.headlines if metric in self.model.metrics]

    @property
    def _both_in_view(self) -> bool:
        return self.roomy and not self._crowded

    @property
    def _figure_cells(self) -> int:
        beside = _BESIDE_CELLS if self._means_beside else 0
        return _COST_CELLS + _SCORE_CELLS * len(self._headlines) + beside

    @property
    def _one_dataset(self) -> bool:
        return len(self._datasets) == 1 and self._datasets != ("",)

    @property
    def _means_beside(self) -> bool:
        return self._has_repeats and not self.averaged

    def _arrange(self) -> None:
        self._results = None
        self.redraw()

    def _fill(self, results: list[RunTotals]) -> None:
        self.model.update(results, self.grouping)
        rows_with_means = self.model.compared.rows or self.model.compared.commands
        self._has_repeats = any(len(r.runs) > len(r.datasets) for r in rows_with_means)
        if not self._grouping_chosen:
            # Means would hide a run that is under way or has failed.
            ended = all(run.status == Status.DONE for run in results)
            self.grouping = Grouping.OVER_DATASETS if self._has_repeats and ended else Grouping.RUNS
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
        room = max(_NAME_CELLS, self._width - self._figure_cells - len(_CHOICE))
        dataset = min(34, room * 2 // 5) if self.columns[1].name == "dataset" else 0
        names = model_column(lambda row: row.label, rows, min(60, room - dataset))
        columns = [
            GridColumn(
                shown.spec.heading + arrow.get(shown.name, ""),
                partial(self._cell, shown),
                shown.spec.numeric,
                (dataset or 34) if shown.name == "dataset" else 40,
            )
            for shown in self.columns
        ]
        columns[0] = replace(columns[0], cell=partial(self._name_cell, names), limit=names.limit)
        self.table.show(columns, rows)

    def _footnotes(self, rows: list[ResultRow]) -> tuple[str, ...]:
        """Returns the most important footnote first, since a narrow pane drops the last."""
        meters = {(row.first.energy_source, row.first.conditions["meter_settings"]) for row in rows}
        mixed = self.grouping is Grouping.OVER_DATASETS and self.model.unlike_data
        ranked = (*self._headlines, *COSTS)
        places = {self.model.place(row, metric) for row in rows for metric in ranked}
        notes = {
            "joules of different meters": len(meters) > 1,
            "not all ran on the same data": mixed,
            f"{_CHOICE}recommended": bool(self._chosen),
            "★ best or tied": not places.isdisjoint((Place.BEST, Place.TIE)),
            "☆ unsure lead": Place.UNTESTED in places,
            f"{DISTURBED_MARK} disturbed": any(row.disturbed for row in rows),
            "* flagged": any(row.energy_note for row in rows),
            "a: means, with intervals": self._means_beside,
        }
        return tuple(note for note, applies in notes.items() if applies)

    def _useful_columns(self, rows: list[ResultRow]) -> list[ResultColumn]:
        """Leaves out intervals that no row can have, and conditions that no row sets.

        NetScore-T is left to the exports and to a run's own dialog.
        """
        intervals = any(len(row.results) > 1 for row in rows)

        def useful(column: ResultColumn) -> bool:
            if column.metric and column.metric.fold is metrics.Fold.NETSCORE:
                return False
            if column.name == "status":
                return any(row.first.status != Status.DONE for row in rows)
            if column.name == "task":
                return len({row.first.task for row in rows} - {None}) > 1
            if column.name in conditions.BY_NAME and column.name not in ("variant", "seed"):
                return any(map(column.value, rows))
            if column.is_interval and self._is_first(column):
                return intervals and any(map(column.write, rows))
            return intervals or not column.is_interval

        narrow = self._width < _NARROW
        model, dataset, *others = filter(useful, self.all_columns())
        if self._means_beside:
            others = with_their_means(others, self._headlines)
            if len({row.first.conditions["seed"] for row in rows}) > 1:
                others.sort(key=lambda column: column.name != "seed")
        # The title names a lone dataset, and the figures get its room.
        aside = len(self._datasets) < 2 or (
            self.grouping is Grouping.OVER_DATASETS
            and (not self.model.unlike_data or (narrow and self._labels_differ(rows)))
        )
        return [model, *others, dataset] if aside else [model, dataset, *others]

    def _labels_differ(self, rows: list[ResultRow]) -> bool:
        """Returns whether the labels of rows with one name already say how they differ."""
        return any(row.standing and row.label != row.standing.label for row in rows)

    def _name_cell(self, names: GridColumn[ResultRow], row: ResultRow) -> Span:
        if row.standing and row.standing.first.uid in self._chosen:
            return Span(f"{_CHOICE}{names.cell(row)}", "accent bold")
        indent = " " * len(_CHOICE) if self._chosen else ""
        return Span(
            f"{indent}{names.cell(row)}", "" if row.first.status == Status.DONE else "muted"
        )

    def _cell(self, column: ResultColumn, row: ResultRow) -> Span:
        written, unfinished = column.write(row), row.first.status != Status.DONE
        if column.is_interval:
            return Span(written, "muted")
        known, flagged = written != text.UNKNOWN, written.endswith(("*", DISTURBED_MARK))
        # A mean earns the star, so where runs have repeats no single run's figure carries it.
        ranked = known and not flagged and (column.beside_a_run or not self._means_beside)
        if column.metric and ranked and (rank := self.model.place(row, column.metric)):
            return Span(Cell(written, place=rank).flagged, "good")
        if column.beside_a_run:
            return Span(written, "muted")
        # Where the state is out of view, a score so far must not pass for a result.
        headline = (
            column.metric
            and column.metric in self._headlines
            and column.metric.applies_to(row.first.task or metrics.TASKS[0])
        )
        state_instead = unfinished and self._width < _NARROW and headline
        if column.name == "status" or state_instead:
            return wording.status(row.first, self._pause)
        return Span(written, "muted" if unfinished or not known else "")

    def _is_first(self, column: ResultColumn) -> bool:
        return column.metric in (*self._headlines, *COSTS)
