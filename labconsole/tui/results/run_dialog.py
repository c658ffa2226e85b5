"""Shows one run in full: its error, warnings, settings and segments."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from labconsole import conditions, metrics, text
from labconsole.learners.settings import show
from labconsole.power.identity import format_joules
from labconsole.results.measures import measures_of
from labconsole.session.enums import PhaseName, RunKind
from labconsole.session.events import TrialFinished
from labconsole.session.live.history import SessionState
from labconsole.session.live.tally import SegmentTotals
from labconsole.session.live.totals import RunTotals
from labconsole.tui import wording
from labconsole.tui.dialogs.base import Dialog, MessageDialog, Prose, paragraphs
from labconsole.tui.progress.own_code import own_lines
from labconsole.tui.results.columns import ResultColumn, run_columns, title_of
from labconsole.tui.results.rows import ResultRow, metrics_of
from labconsole.tui.results.serving_dialog import Serving, serving_line
from labconsole.tui.results.warnings_dialog import applies_to, merged
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span, Spans, packed


class RunDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("t", "traceback")]

    def __init__(self, result: RunTotals, state: SessionState) -> None:
        super().__init__(wording.run_name(result), "-large")
        self._serving: Sequence[Serving] = ()
        self._result = result
        self._state = state
        self.prose = Prose()
        self.segments: Grid[SegmentTotals] = Grid(empty="No segment has finished.")
        self.trials: Grid[TrialFinished] = Grid()

    def body(self) -> ComposeResult:
        yield VerticalScroll(self.prose, classes="about")
        yield self.trials if self._result.run.trials else self.segments

    def buttons(self) -> Sequence[tuple[str, str]]:
        traceback = [("Traceback  t", "traceback")] if self._result.traceback else []
        return [*traceback, *self.BUTTONS]

    def action_traceback(self) -> None:
        if traceback := self._result.traceback:
            self.app.push_screen(MessageDialog("Traceback", paragraphs(traceback), "-traceback"))

    def show_serving(self, rows: Sequence[Serving]) -> None:
        self._serving = rows
        if self.prose.is_mounted and self.is_attached:
            self._describe()

    def _describe(self) -> None:
        width = min(170, self.app.size.width) - 5
        about = _about(self._result, self._state, width)
        self.prose.show(*about, *map(serving_line, self._serving))

    def on_mount(self) -> None:
        result = self._result
        self._describe()
        if result.run.trials:
            metric = measures_of(result.conditions).headline
            objective = f"1 - {metric.short}" if metric.higher_is_better else metric.short
            columns: list[GridColumn[TrialFinished]] = [
                GridColumn("trial", lambda trial: str(trial.trial), True),
                GridColumn("state", lambda trial: trial.state),
                GridColumn(objective, lambda trial: text.score(trial.value), True),
                GridColumn("settings", lambda trial: _settings(trial.settings), limit=400),
            ]
            self.trials.show(columns, result.run.trials)
        else:
            self.segments.show(_segment_columns(result), result.segments)
        if result.segments and not result.error:
            self.segments.focus()


class RunsDialog(Dialog[RunTotals]):
    """Lists the runs behind a mean, and answers with the one to open."""

    def __init__(self, row: ResultRow) -> None:
        super().__init__(f"Runs of {row.label} · enter opens one", "-large")
        self._rows = [ResultRow.of_run(result) for result in row.results]
        self.runs: Grid[ResultRow] = Grid()

    def body(self) -> ComposeResult:
        yield self.runs

    def on_mount(self) -> None:
        runs = [row.first for row in self._rows]
        shown = [metric for metric in metrics_of(runs) if metric.fold is not metrics.Fold.NETSCORE]
        columns = run_columns(shown, [measures_of(runs[0].conditions).headline], self._rows)[1:]
        self.runs.show(
            [GridColumn(c.spec.heading, c.write, c.spec.numeric) for c in columns], self._rows
        )

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        self.answer(event.row.first)


def _about(result: RunTotals, state: SessionState, width: int) -> list[Spans]:
    queued, row = result.run.queued, ResultRow.of_run(result)
    progress = f"  {wording.segments_done(result)} segments" if result.run.planned_segments else ""
    lines: list[Spans] = [[wording.status(result), Span(progress, "muted")]]
    lines += paragraphs(result.error or "", "bad")
    lines += ([Span(f"{e.kind} ", "muted"), Span(e.text)] for e in result.annotations)
    relevant = [warning for warning in state.warnings if applies_to(warning, result, state.history)]
    warnings = [[Span(warning.message, "warn")] for warning in merged(relevant, state.history)]
    # NetScore-T divides by each segment's energy, so a skipped fit would dominate it.
    skips = any(run.conditions["retrain"] not in (None, "always") for run in state.results)
    shown = [m for m in metrics_of([result]) if not (skips and m.fold is metrics.Fold.NETSCORE)]
    figures = [
        [Span(f"{column.spec.heading} ", "muted"), Span(column.write(row))]
        for column in run_columns(shown, [measures_of(result.conditions).headline])
        if column.name not in ("variant", "dataset", "status") and _is_worth_showing(column, row)
    ]
    settings = [Span("settings ", "muted"), Span(_settings(queued.settings))]
    own = own_lines(result) if queued.kind == RunKind.MEASURE else []
    return [*lines, *packed(figures, width), *own, *warnings, settings]


def _is_worth_showing(column: ResultColumn, row: ResultRow) -> bool:
    """Returns whether this is a known figure, or a condition that is not at its default."""
    value, condition = column.value(row), conditions.BY_NAME.get(column.name)
    return value is not None and not (condition and value in ("", condition.default))


def _settings(stored: str) -> str:
    return (
        "  ".join(f"{name}={show(value)}" for name, value in json.loads(stored).items()) or "none"
    )


def _segment_columns(result: RunTotals) -> list[GridColumn[SegmentTotals]]:
    Cell = Callable[[SegmentTotals], str]
    source, names = result.energy_source, _segment_names(result)

    def score(metric: metrics.Metric) -> Cell:
        return lambda segment: metric.show(segment.value(metric.key))

    def joules(phase: str) -> Cell:
        return lambda totals: format_joules((cost := totals.cost(phase)).joules, source, cost.note)

    def seconds(phase: str) -> Cell:
        return lambda segment: text.duration(segment.cost(phase).seconds)

    def number(segment: SegmentTotals) -> str:
        at = segment.score.segment
        return f"{at + 1} · {names[at]}" if 0 <= at < len(names) else str(at + 1)

    stored = {key for segment in result.segments for key in segment.score.scores}
    first = (measures_of(result.conditions).headline, metrics.loss_of(result.task))
    others = [metric for metric in metrics_of([result]) if metric not in first]
    cells: dict[str, Cell] = {
        "segment": number,
        **{title_of(metric): score(metric) for metric in first},
        "fit": lambda segment: "yes" if segment.score.retrained else "",
        "train energy": joules(PhaseName.TRAIN),
        "infer energy": joules(PhaseName.INFER),
        "train time": seconds(PhaseName.TRAIN),
        "infer time": seconds(PhaseName.INFER),
        "rows": lambda segment: f"{segment.score.train_rows:,}",
        "epochs": lambda segment: wording.or_blank(segment.score.epochs),
        **{title_of(metric): score(metric) for metric in others if metric.key in stored},
    }
    columns = [GridColumn(title, cell, right=True) for title, cell in cells.items()]
    if all(segment.score.retrained for segment in result.segments):
        columns = [column for column in columns if column.title != "fit"]
    if any(segment.score.note for segment in result.segments):
        columns.insert(5, GridColumn("note", lambda totals: Span(totals.score.note or "", "warn")))
    return columns


def _segment_names(result: RunTotals) -> Sequence[str]:
    """Names segments by their periods, such as 2015-W27, if the calendar cut them."""
    with suppress(ValueError, AttributeError, TypeError):  # the session may be damaged
        if result.run.dataset:
            return list(json.loads(result.run.dataset.summary).get("segment_names", ()))
    return ()
