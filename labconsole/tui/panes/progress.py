"""The queue, the run in progress, and each model's curves against the segment."""

from __future__ import annotations

import time
from itertools import accumulate, takewhile
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical

from labconsole import text
from labconsole.tui import wording
from labconsole.tui.panes.pane import Pane
from labconsole.tui.state.runs import Result
from labconsole.tui.state.time_left import seconds_left
from labconsole.tui.theme import series_tone
from labconsole.tui.widgets.chart import Chart, Figure, Mark, count_ticks, round_ticks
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
    from labconsole.tui.feeds.feed import Feed
    from labconsole.tui.state.course import Moment

_CURVE_SECONDS = 3.0  # between redraws while a run goes on; plotext is the slowest part of a frame

_COLUMNS: list[GridColumn[Result]] = [
    GridColumn("state", wording.status),
    GridColumn("model", lambda result: result.run.queued.variant),
    GridColumn("dataset", lambda result: result.run.dataset_name, limit=18),
    GridColumn("seed", lambda result: wording.or_blank(result.run.queued.seed), right=True),
    GridColumn("segments", wording.segments_done, right=True),
]


class ProgressPane(Pane):
    NAME = "3 Progress"
    VIEWS = ("queue", "accuracy", "energy")
    can_focus = False
    _results: list[Result] | None = None
    _curves_of: object = None
    _curves_at = 0.0
    _following = True  # the cursor keeps to the run in progress until the user moves it away
    _left: float | None = None

    def compose(self) -> ComposeResult:
        self.status, self.legend = Lines(id="status"), Lines(id="legend")
        self.queue: Grid[Result] = Grid(key=lambda result: result.run.queued.uid, id="queue")
        self.queue.empty = "Nothing is queued. Press r to run."
        self.accuracy, self.energy = Chart(id="accuracy"), Chart(id="energy")
        yield self.status
        with Container(classes="parts"):
            yield self.queue
            with Vertical(id="curves"):
                yield Horizontal(self.accuracy, self.energy)
                yield self.legend

    def enter(self) -> None:
        self.can_focus = not self.roomy and self.view != "queue"
        (self if self.can_focus else self.queue).focus()

    def on_grid_moved(self) -> None:
        self._following = self.queue.current is not None and self.queue.current.status == "running"
        self._curves_at = 0.0
        self.redraw()

    def draw(self, feed: Feed, moment: Moment) -> None:
        results = moment.results
        if results is not self._results:
            self._results, self._left = results, seconds_left(results)
            self.queue.show(_COLUMNS, results)
            self._following |= moment.current is None
            if self._following and moment.current:
                self.queue.move_to(results.index(moment.current))
        ended = sum(result.status not in ("queued", "running") for result in results)
        self.set_titles(
            f"{ended:,} of {text.plural(len(results), 'run')}" if results else "",
            "" if self.roomy or not results else f"v: {self._next_view_name()}",
        )
        width = self.size.width
        self.status.show(_headline(feed, moment, width), self._bar(moment, ended, width))
        if self.roomy or self.view != "queue":
            self._draw_curves(feed, moment)

    def _next_view_name(self) -> str:
        return {"queue": "curves", "accuracy": "energy", "energy": "queue"}[self.view]

    def _bar(self, moment: Moment, ended: int, width: int) -> Spans:
        results, current = moment.results, moment.current
        if not results:
            return []
        share = len(current.segments) / (current.run.planned_segments or 1) if current else 0
        if ended == len(results):
            failed = sum(result.status == "failed" for result in results)
            note = Span(f" {failed} failed", "bad") if failed else Span("")
        elif self._left is None:
            note = Span(" time left unknown", "muted")
        else:
            left = f"{self._left:.0f} s" if self._left < 59 else text.duration(self._left)
            note = Span(f" about {left} left", "muted")
        cells = max(0, width - len(note.text))
        filled = round(cells * (ended + share) / len(results))
        return [Span("━" * filled, "accent"), Span("━" * (cells - filled), "faint"), note]

    def _draw_curves(self, feed: Feed, moment: Moment) -> None:
        """One line for each variant that met the highlighted run's data with its seed."""
        chosen = self.queue.current
        subject = (moment.results, chosen, self.legend.size.width)
        too_soon = feed.measuring and time.monotonic() < self._curves_at + _CURVE_SECONDS
        if subject == self._curves_of or too_soon:
            return
        self._curves_of, self._curves_at = subject, time.monotonic()
        lines = {
            result.run.queued.variant: result
            for result in moment.results
            if chosen and result.segments and _same_stream(result, chosen)
        }
        tones = {variant: series_tone(moment.course.variants[variant]) for variant in lines}
        source = next((result.energy_source for result in lines.values()), "none")
        scores, energies = {}, {}
        for variant, result in lines.items():
            scores[variant] = [segment.score.balanced_accuracy for segment in result.segments]
            if result.energy_source == source:
                joules = (segment.joules for segment in result.segments)
                known = takewhile(lambda value: value is not None, joules)
                energies[variant] = list(accumulate(value or 0.0 for value in known))
        last = (chosen and chosen.run.planned_segments) or 1
        name = (
            f"{wording.dataset_name(chosen.run)}, seed {chosen.run.queued.seed}"
            if chosen and lines
            else ""
        )
        self.accuracy.show(_curves("Balanced accuracy by segment", scores, tones, last, None))
        self.energy.show(
            _curves(f"Cumulative J{wording.caveat(source)} by segment", energies, tones, last, 0)
        )
        keys = [[Span(f"■ {shorten(variant, 32)}", tone)] for variant, tone in tones.items()]
        self.legend.show(*packed([[Span(name, "muted")], *keys], self.legend.size.width))


def _same_stream(one: Result, other: Result) -> bool:
    def stream(result: Result) -> object:
        queued = result.run.queued
        return result.run.data_key, result.run.rules, queued.seed

    return stream(one) == stream(other)


def _curves(
    title: str,
    values: dict[str, list[float]],
    tones: dict[str, str],
    last: int,
    floor: float | None,
) -> Figure:
    every = [value for line in values.values() for value in line]
    if not every:
        return Figure(title, empty="Not measured" if tones else "Drawn as segments finish")
    marks = tuple(
        Mark(tuple(enumerate(line, 1)), tones[variant], "•" if len(line) == 1 else "")
        for variant, line in values.items()
        if line
    )
    low = min(every) if floor is None else min(floor, *every)
    return Figure(title, marks, count_ticks(last), round_ticks(low, max(every)))


def _headline(feed: Feed, moment: Moment, width: int) -> Spans:
    current, phase = moment.current, moment.phase
    pause = [Span("paused  " if phase is None else "pausing  ", "warn bold")] if feed.paused else []
    if feed.activity and phase is None:
        share = feed.activity.fraction
        return [*pause, Span(feed.activity.message + ("" if share is None else f" {share:.0%}"))]
    if phase and phase.started.phase == "idle":
        so_far = max(0, feed.now_us - phase.started.t_us) // 1_000_000
        return [*pause, Span(f"Measuring idle power, {so_far} s: leave the machine alone")]
    if current is None:
        states = {result.status for result in moment.results}
        if feed.stopped and states & {"interrupted", "queued"}:
            return [Span("Interrupted. Press R to resume.", "warn")]
        return [
            *pause,
            Span("Waiting" if "queued" in states else "Finished" if states else "", "muted"),
        ]
    planned = current.run.planned_segments
    parts = []
    if planned:
        at = phase.started.segment if phase else None
        parts.append(
            f"segment {min(planned, 1 + (len(current.segments) if at is None else at))}/{planned}"
        )
    parts += [phase.started.phase] if phase else []
    parts += [] if moment.epoch is None else [f"epoch {moment.epoch + 1}"]
    detail = Span("  " + " · ".join(parts))
    room = max(8, width - width_of([*pause, detail]))
    return first_that_fits(
        width,
        [*pause, Span(wording.run_name(current.run), "bold"), detail],
        [*pause, Span(shorten(current.run.queued.variant, room), "bold"), detail],
    )
