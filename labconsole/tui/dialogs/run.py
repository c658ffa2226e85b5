"""One run in full: its error, warnings, settings and segments."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from labconsole import text
from labconsole.learners.settings import show
from labconsole.power.identity import format_joules
from labconsole.tui import wording
from labconsole.tui.dialogs.base import Dialog, Prose, paragraphs
from labconsole.tui.panes.result_columns import PER_RUN
from labconsole.tui.state.runs import Result, Segment
from labconsole.tui.state.standings import ResultRow
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span, Spans, packed

if TYPE_CHECKING:
    from labconsole.session.events import TrialFinished, Warned

_SCORES = {"bal.acc": "balanced_accuracy", "log loss": "log_loss"}
_MORE_SCORES = {
    "F1": "f1_macro",
    "AUC": "auc_roc",
    "prequential": "prequential_accuracy",
    "backward transfer": "backward_transfer",
    "forgetting": "forgetting",
}


class RunDialog(Dialog[None]):
    def __init__(self, result: Result, warnings: Sequence[Warned]) -> None:
        super().__init__(wording.run_name(result.run), "-large")
        self._result = result
        self._warnings = warnings
        self.prose = Prose()
        self.segments: Grid[Segment] = Grid(empty="No segment has finished.")
        self.trials: Grid[TrialFinished] = Grid()

    def body(self) -> ComposeResult:
        yield VerticalScroll(self.prose, classes="about")
        yield self.trials if self._result.run.trials else self.segments

    def on_mount(self) -> None:
        result = self._result
        self.prose.show(*_about(result, self._warnings, min(170, self.app.size.width) - 5))
        if result.run.trials:
            columns: list[GridColumn[TrialFinished]] = [
                GridColumn("trial", lambda trial: str(trial.trial), True),
                GridColumn("state", lambda trial: trial.state),
                GridColumn("1 - bal.acc", lambda trial: text.score(trial.value), True),
                GridColumn("settings", lambda trial: _settings(trial.settings), limit=400),
            ]
            self.trials.show(columns, result.run.trials)
        else:
            self.segments.show(_segment_columns(result.energy_source), result.segments)
        if result.segments and not result.error:
            self.segments.focus()


class RunsDialog(Dialog[Result]):
    """The runs behind a mean. It answers with the one to open."""

    def __init__(self, row: ResultRow) -> None:
        super().__init__(f"Runs of {row.first.run.queued.variant} · enter opens one", "-large")
        self._rows = [ResultRow(result, [result]) for result in row.results]
        self.runs: Grid[ResultRow] = Grid()

    def body(self) -> ComposeResult:
        yield self.runs

    def on_mount(self) -> None:
        self.runs.show([GridColumn(c.title, c.write, c.right) for c in PER_RUN[1:]], self._rows)

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        self.answer(event.row.first)


def warning_lines(warnings: Sequence[Warned]) -> list[Spans]:
    return [[Span(f"{wording.clock(w.t_us)} ", "muted"), Span(w.message, "warn")] for w in warnings]


def _about(result: Result, warnings: Sequence[Warned], width: int) -> list[Spans]:
    queued, row = result.run.queued, ResultRow(result, [result])
    lines: list[Spans] = [
        [
            wording.status(result),
            Span(
                f"  {wording.segments_done(result)} segments" * bool(result.run.planned_segments),
                "muted",
            ),
        ]
    ]
    lines += paragraphs(result.error or "", "bad")
    own = [
        warning
        for warning in warnings
        if warning.run_id == queued.run_id
        or (warning.run_id is None and warning.dataset_id in (None, queued.dataset_id))
    ]
    lines += warning_lines(own)
    figures = [
        [Span(f"{column.title} ", "muted"), Span(column.write(row))]
        for column in PER_RUN
        if column.name not in ("variant", "dataset", "status") and column.value(row) is not None
    ]
    settings = [Span("settings ", "muted"), Span(_settings(queued.settings))]
    return [*lines, *packed(figures, width), settings]


def _settings(stored: str) -> str:
    return (
        "  ".join(f"{name}={show(value)}" for name, value in json.loads(stored).items()) or "none"
    )


def _segment_columns(source: str) -> list[GridColumn[Segment]]:
    def score(name: str) -> Callable[[Segment], str]:
        return lambda segment: text.score(getattr(segment.score, name))

    def joules(phase: str) -> Callable[[Segment], str]:
        return lambda segment: format_joules(
            (cost := segment.cost(phase)).joules, source, cost.note
        )

    def seconds(phase: str) -> Callable[[Segment], str]:
        return lambda segment: text.duration(segment.cost(phase).seconds)

    cells: dict[str, Callable[[Segment], str]] = {
        "segment": lambda segment: str(segment.score.segment + 1),
        **{title: score(name) for title, name in _SCORES.items()},
        "train energy": joules("train"),
        "infer energy": joules("infer"),
        "train time": seconds("train"),
        "infer time": seconds("infer"),
        "rows": lambda segment: f"{segment.score.train_rows:,}",
        "epochs": lambda segment: wording.or_blank(segment.score.epochs),
        **{title: score(name) for title, name in _MORE_SCORES.items()},
        "kept state": lambda segment: text.size(segment.score.state_bytes),
    }
    return [GridColumn(title, cell, True) for title, cell in cells.items()]
