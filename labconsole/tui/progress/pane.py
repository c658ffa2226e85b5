"""This pane shows the queue, the run in progress, and each model's curves."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical, VerticalScroll
from textual.geometry import Size

from labconsole.session.enums import Status
from labconsole.tui import wording
from labconsole.tui.dialogs.base import Prose
from labconsole.tui.progress.curves import curves
from labconsole.tui.progress.own_code import has_own_curves, own_curves
from labconsole.tui.progress.queue import Queue
from labconsole.tui.progress.time_left import seconds_left
from labconsole.tui.results.rows import only_commands
from labconsole.tui.widgets.chart import LEAST_SIZE, Chart
from labconsole.tui.widgets.grid import Grid
from labconsole.tui.widgets.lines import Lines, Span, spread, width_of
from labconsole.tui.widgets.pane import Pane, place

if TYPE_CHECKING:
    from labconsole.session.live.history import SessionState
    from labconsole.session.live.totals import RunTotals
    from labconsole.tui.feeds.feed import Feed

_CURVE_SECONDS = 3.0  # between redraws while a run goes on; plotext is the slowest part of a frame

_AXIS_CELLS = 7  # a chart's labels and axis
_TWO_CHARTS = 2 * LEAST_SIZE.width + 2
_BAR_CELLS = 26  # at least, where it shares the headline's line
_LEGEND_LINES, _LEGEND_SHARE = 3, 0.25  # it may take the larger of these


class ProgressPane(Pane):
    NAME = "3 Progress"
    VIEWS = ("queue", "accuracy", "energy")
    can_focus = False
    _runs = Queue(())
    _columns_of: object = None
    _curves_of: object = None
    _curves_at = 0.0
    _subject: tuple[str, ...] = ()  # of the curves
    _both_charts = False
    _has_curves = True
    _following = True  # the cursor keeps to the run in progress until the user moves it away
    _left: float | None = None

    def compose(self) -> ComposeResult:
        self.status, self.legend = Lines(id="status"), Lines(id="legend")
        self.queue: Grid[RunTotals] = Grid(key=lambda result: result.run.queued.uid, id="queue")
        self.accuracy, self.energy = Chart(id="accuracy"), Chart(id="energy")
        self.notes, self._notes = Prose(), list[str]()
        self._curves = Vertical(Horizontal(self.accuracy, self.energy), self.legend, id="curves")
        self._curves.display = False
        self._parts = Container(self.queue, self._curves, classes="parts")
        self._notes_part = VerticalScroll(self.notes, id="notes", can_focus=False)
        yield from (self.status, self._notes_part, self._parts)

    @property
    def views(self) -> tuple[str, ...]:
        if not self._has_curves:
            return ("queue",)
        if not self.roomy:
            return self.VIEWS
        return ("queue",) if self._both_charts else ("queue", "energy")

    @property
    def _one_status_line(self) -> bool:
        return self.has_class("-wide") or self._runs.has_ended

    def enter(self) -> None:
        self.can_focus = not (self.queue.display and self._parts.display)
        (self if self.can_focus else self.queue).focus()

    def on_grid_moved(self) -> None:
        self._following = (
            self.queue.current is not None and self.queue.current.status == Status.RUNNING
        )
        self._curves_at = 0.0
        self.redraw()

    def draw(self, feed: Feed, state: SessionState) -> None:
        results = state.results
        if results is not self._runs.results:
            self._runs, self._left = Queue(results), seconds_left(results)
            self._has_curves = not only_commands(results) or any(map(has_own_curves, results))
        self._show_notes(state)
        queue_width, room = self._lay_out()
        pause = wording.pause(feed, state)
        if (self._runs, queue_width, pause) != self._columns_of:
            self._columns_of = (self._runs, queue_width, pause)
            self.queue.show(self._runs.columns(queue_width, pause), results)
            self._following |= state.current is None
            if self._following and state.current:
                self.queue.move_to(results.index(state.current))
        self.queue.say_if_empty(wording.why_no_runs(feed, "Nothing is queued. Press r to run."))
        self._draw_status(feed, state)
        if room:
            self._draw_curves(feed, state, room)
        self._write_footnote()

    def _lay_out(self) -> tuple[int, Size | None]:
        """Returns the queue's width, and the room for the curves if they are in view."""
        (width, height), runs, wide = self.size, self._runs, self.has_class("-wide")
        has_curves = self._has_curves
        alone = has_curves and not self.roomy and self.view != "queue"
        status = 0 if alone or self._notes else 1 if self._one_status_line else 2
        queue_width, room = width, Size(width, height - status)
        if alone:
            place(self.queue, shown=False)
        elif not (self.roomy and runs.results and has_curves):
            place(self.queue)
            room = Size(0, 0)
        elif wide:
            # The queue gives way to a second chart, as long as its rows can still be told apart.
            beside_two = width - 1 - _TWO_CHARTS
            most = beside_two if runs.least_width <= beside_two else width * 3 // 5
            queue_width = min(runs.full_width, most, max(runs.least_width, width // 2))
            place(self.queue, width=queue_width)
            room = Size(width - queue_width - 1, room.height)
        else:
            rows = min(len(runs.results) + 2, room.height // 3)
            place(self.queue, height=rows)
            room = Size(width, room.height - rows)
        self._both_charts = self.roomy and room.width >= _TWO_CHARTS
        place(self.status, shown=bool(status), height=status)
        place(self._curves, shown=bool(room))
        place(self.accuracy, shown=self._both_charts or self.view != "energy")
        place(self.energy, shown=self._both_charts or self.view == "energy")
        return queue_width, room or None

    def _draw_status(self, feed: Feed, state: SessionState) -> None:
        width, runs = self.size.width, self._runs
        if self._one_status_line:
            headline = runs.headline(feed, state, width - _BAR_CELLS - 2)
            cells = min(max(_BAR_CELLS, width // 3), width - width_of(headline) - 1)
            self.status.show(spread(headline, runs.bar(state.current, self._left, cells), width))
        else:
            bar = runs.bar(state.current, self._left, width)
            self.status.show(runs.headline(feed, state, width), bar)

    def _write_footnote(self) -> None:
        if not self._runs.results:
            notes = bool(self._notes)
            self.set_titles(("before you run" if notes else ""), ("! shows all" if notes else ""))
            return
        coming = {"accuracy": "curves", "queue": "scores" if self.roomy else "queue"}
        hint = f"v: {coming.get(self.coming_view, 'energy')}" if len(self.views) > 1 else ""
        parts = [*filter(None, (*self._subject * self._curves.display, hint))]
        while len(parts) > 1 and len("  ".join(parts)) > self.size.width - 4:
            del parts[0]
        self.set_titles(self._runs.title(), "  ".join(parts))

    def _draw_curves(self, feed: Feed, state: SessionState, room: Size) -> None:
        chosen = self.queue.current
        is_own = chosen is not None and has_own_curves(chosen)
        subject = (state.results, chosen, room, is_own and state.phase)
        too_soon = feed.measuring and time.monotonic() < self._curves_at + _CURVE_SECONDS
        if subject == self._curves_of or too_soon:
            return
        self._curves_of, self._curves_at = subject, time.monotonic()
        width = room.width // 2 if self._both_charts else room.width
        most = max(_LEGEND_LINES, int(room.height * _LEGEND_SHARE))
        lines = max(1, min(room.height - LEAST_SIZE.height, most))
        colours, legend = state.history.variants, Size(room.width, lines)
        if chosen and is_own:
            drawn = own_curves(chosen, feed.now_us, width - _AXIS_CELLS, legend)
        else:
            drawn = curves(state.results, chosen, colours, width - _AXIS_CELLS, legend)
        self._subject = drawn.subject
        self.accuracy.show(drawn.accuracy)
        self.energy.show(drawn.energy)
        place(self.legend, height=max(1, len(drawn.legend)))
        self.legend.show(*drawn.legend)

    def _show_notes(self, state: SessionState) -> None:
        """Until something is queued, the pane lists what to mend before a run."""
        notes = [] if state.results else list(dict.fromkeys(w.message for w in state.warnings))
        if notes != self._notes:
            self._notes = notes
            self._notes_part.display, self._parts.display = bool(notes), not notes
            self.notes.show(*([Span(note, "warn")] for note in notes))
