"""The queue, the run in progress, and each model's curves against the segment."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical, VerticalScroll

from labconsole import text
from labconsole.session.enums import PhaseName, Status
from labconsole.session.totals import RunTotals
from labconsole.tui import wording
from labconsole.tui.dialogs.base import Prose
from labconsole.tui.panes.curves import curves
from labconsole.tui.panes.pane import Pane
from labconsole.tui.state.time_left import seconds_left
from labconsole.tui.widgets.chart import Chart
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import (
    Lines,
    Span,
    Spans,
    first_that_fits,
    packed,
    shorten,
    width_of,
)

if TYPE_CHECKING:
    from labconsole.session.history import SessionState
    from labconsole.tui.feeds.feed import Feed

_CURVE_SECONDS = 3.0  # between redraws while a run goes on; plotext is the slowest part of a frame

_AXIS_CELLS = 7  # a chart's labels and axis
_UNENDED = (Status.QUEUED, Status.RUNNING)


class ProgressPane(Pane):
    NAME = "3 Progress"
    VIEWS = ("queue", "accuracy", "energy")
    can_focus = False
    _results: list[RunTotals] | None = None
    _curves_of: object = None
    _curves_at = 0.0
    _following = True  # the cursor keeps to the run in progress until the user moves it away
    _left: float | None = None

    def compose(self) -> ComposeResult:
        self.status, self.legend = Lines(id="status"), Lines(id="legend")
        self.queue: Grid[RunTotals] = Grid(key=lambda result: result.run.queued.uid, id="queue")
        self.queue.empty = "Nothing is queued. Press r to run."
        self.accuracy, self.energy = Chart(id="accuracy"), Chart(id="energy")
        self.notes, self._notes = Prose(), list[str]()
        yield self.status
        yield VerticalScroll(self.notes, id="notes", can_focus=False)
        with Container(classes="parts"):
            yield self.queue
            with Vertical(id="curves"):
                yield Horizontal(self.accuracy, self.energy)
                yield self.legend

    def enter(self) -> None:
        self.can_focus = not self.roomy and self.view != "queue"
        (self if self.can_focus else self.queue).focus()

    def on_grid_moved(self) -> None:
        self._following = (
            self.queue.current is not None and self.queue.current.status == Status.RUNNING
        )
        self._curves_at = 0.0
        self.redraw()

    def draw(self, feed: Feed, state: SessionState) -> None:
        results = state.results
        self._show_notes(state)
        if results is not self._results:
            self._results, self._left = results, seconds_left(results)
            self.queue.show(_columns(results), results)
            self._following |= state.current is None
            if self._following and state.current:
                self.queue.move_to(results.index(state.current))
        ended = sum(result.status not in _UNENDED for result in results)
        self.set_titles(
            f"{ended:,} of {text.plural(len(results), 'run')}"
            if results
            else "before you run" * bool(self._notes),
            "! shows all"
            if self._notes
            else ""
            if self.roomy or not results
            else f"v: {self._next_view_name()}",
        )
        width = self.size.width
        self.status.show(_headline(feed, state, width), self._bar(state, ended, width))
        if self.roomy or self.view != "queue":
            self._draw_curves(feed, state)

    def _next_view_name(self) -> str:
        return {"queue": "curves", "accuracy": "energy", "energy": "queue"}[self.view]

    def _bar(self, state: SessionState, ended: int, width: int) -> Spans:
        results, current = state.results, state.current
        if not results:
            return []
        share = len(current.segments) / (current.run.planned_segments or 1) if current else 0
        if ended == len(results):
            failed = sum(result.status == Status.FAILED for result in results)
            note = Span(f" {failed} failed", "bad") if failed else Span("")
        elif self._left is None:
            note = Span(" time left unknown", "muted")
        else:
            left = f"{self._left:.0f} s" if self._left < 59 else text.duration(self._left)
            note = Span(f" about {left} left", "muted")
        cells = max(0, width - len(note.text))
        filled = round(cells * (ended + share) / len(results))
        return [Span("━" * filled, "accent"), Span("━" * (cells - filled), "faint"), note]

    def _draw_curves(self, feed: Feed, state: SessionState) -> None:
        chosen = self.queue.current
        subject = (state.results, chosen, self.legend.size.width)
        too_soon = feed.measuring and time.monotonic() < self._curves_at + _CURVE_SECONDS
        if subject == self._curves_of or too_soon:
            return
        self._curves_of, self._curves_at = subject, time.monotonic()
        width = self.accuracy.size.width or self.energy.size.width or self.size.width
        drawn = curves(state.results, chosen, state.history.variants, width - _AXIS_CELLS)
        self.accuracy.show(drawn.accuracy)
        self.energy.show(drawn.energy)
        self.legend.show(*packed(drawn.legend, self.legend.size.width))

    def _show_notes(self, state: SessionState) -> None:
        """Until something is queued, the pane has room for what to mend before a run."""
        notes = [] if state.results else list(dict.fromkeys(w.message for w in state.warnings))
        if notes != self._notes:
            self._notes = notes
            self.set_class(bool(notes), "-notes")
            self.notes.show(*([Span(note, "warn")] for note in notes))


def _columns(results: list[RunTotals]) -> list[GridColumn[RunTotals]]:
    """Datasets, splits and repeats get a column only where there are several."""

    def sample(name: str) -> GridColumn[RunTotals]:
        return GridColumn(name, lambda run: wording.or_blank(run.conditions[name]), right=True)

    dataset: GridColumn[RunTotals] = GridColumn("dataset", lambda r: r.run.dataset_name, limit=18)
    used = [name for name in ("split", "repeat") if any(run.conditions[name] for run in results)]
    return [
        GridColumn("state", wording.status),
        GridColumn("model", lambda run: run.run.queued.variant),
        *([dataset] if len({run.run.dataset_name for run in results}) > 1 else []),
        *map(sample, ["seed", *used]),
        GridColumn("segments", wording.segments_done, right=True),
    ]


def _headline(feed: Feed, state: SessionState, width: int) -> Spans:
    current, phase = state.current, state.phase
    pause = [Span("paused  " if phase is None else "pausing  ", "warn bold")] if feed.paused else []
    if feed.activity and phase is None:
        share = feed.activity.fraction
        return [*pause, Span(feed.activity.message + ("" if share is None else f" {share:.0%}"))]
    if phase and phase.started.phase == PhaseName.IDLE:
        so_far = max(0, feed.now_us - phase.started.t_us) // 1_000_000
        return [*pause, Span(f"Measuring idle power, {so_far} s: leave the machine alone")]
    if current is None:
        states = {result.status for result in state.results}
        if feed.stopped and states & {Status.INTERRUPTED, Status.QUEUED}:
            return [Span("Interrupted. Press R to resume.", "warn")]
        return [
            *pause,
            Span("Waiting" if Status.QUEUED in states else "Finished" if states else "", "muted"),
        ]
    planned = current.run.planned_segments
    parts = []
    if planned:
        at = phase.started.segment if phase else None
        parts.append(
            f"segment {min(planned, 1 + (len(current.segments) if at is None else at))}/{planned}"
        )
    parts += [phase.started.phase] if phase else []
    parts += [] if state.epoch is None else [f"epoch {state.epoch + 1}"]
    detail = Span("  " + " · ".join(parts))
    room = max(8, width - width_of([*pause, detail]))
    return first_that_fits(
        width,
        [*pause, Span(wording.run_name(current), "bold"), detail],
        [*pause, Span(shorten(current.run.queued.variant, room), "bold"), detail],
    )
