"""Draws the power trace, and shows training and inference along its time axis."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from labconsole import text
from labconsole.power.identity import NO_METER, format_joules, kind_of
from labconsole.session.enums import PhaseName, RunKind
from labconsole.tui.theme import series_tone
from labconsole.tui.widgets.lines import Lines, Span, Spans, first_that_fits, spread
from labconsole.tui.widgets.pane import Pane
from labconsole.tui.wording import clock, watts

if TYPE_CHECKING:
    from labconsole.session.live.history import SessionHistory, SessionState
    from labconsole.tui.feeds.feed import Feed
    from labconsole.tui.power.buffer import PowerBuffer, PowerTrace

# Seconds in view. None is the whole session.
ZOOMS = {
    "2 s": 2, "10 s": 10, "30 s": 30, "2 min": 120, "5 min": 300, "30 min": 1800, "2 h": 7200,
    "whole session": None,
}  # fmt: skip
MODES = ("total", "CPU and GPU", "channels")

_GUTTER = 6
_LEAST_HEIGHT = 4  # the figures, two rows of trace and the phases
_start_of = attrgetter("started.t_us")
_PHASE_SYMBOLS: dict[str, Span] = {
    PhaseName.TRAIN: Span("━", series_tone(1)),
    PhaseName.WATCH: Span("━", series_tone(1)),
    PhaseName.INFER: Span("▲", series_tone(3)),
    PhaseName.IDLE: Span("┄", "muted"),
}
_OTHER_PHASE, _NO_PHASE = Span("═", series_tone(2)), Span("─", "faint")


class PowerPane(Pane, can_focus=True):
    NAME = "2 Power"
    zoom = "30 s"
    mode = MODES[0]

    def compose(self) -> ComposeResult:
        self.lines = Lines()
        yield self.lines

    def zoom_by(self, step: int) -> None:
        names = list(ZOOMS)
        self.zoom = names[max(0, min(names.index(self.zoom) + step, len(names) - 1))]
        self.redraw()

    def next_mode(self) -> None:
        self.mode = MODES[(MODES.index(self.mode) + 1) % len(MODES)]
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.zoom_by(-1)

    def on_mouse_scroll_down(self) -> None:
        self.zoom_by(1)

    def draw(self, feed: Feed, state: SessionState) -> None:
        width, height = self.lines.size
        squeezed = height < _LEAST_HEIGHT
        self.set_titles(
            f"{self.mode} · {self.zoom}",
            "no room for the trace: 2, then z" if squeezed else "━ train  ▲ infer  ┄ idle",
        )
        meter, end_us, seconds = state.meter, feed.now_us, ZOOMS[self.zoom]
        # A young session fills the width.
        span_us = min(max(end_us, 2_000_000), seconds * 1_000_000 if seconds else end_us + 1)
        buffer = feed.power(meter.host, span_us) if meter else None
        if meter is None or buffer is None or width < 20:
            hint = _why_empty(feed, state)
            self.lines.show(*[()] * (height // 2), [Span(hint.center(width), "muted")])
            return
        start_us, cells = end_us - span_us, width - _GUTTER
        traces = {
            name: buffer.trace(name, start_us, end_us, cells * 2)
            for name in dict.fromkeys(["total", *self._series(buffer)])
        }
        head = [_readout(traces["total"], state, _run_joules(feed, state, buffer), width)]
        if squeezed:
            self.lines.show(*head)
            return
        shown = {name: traces[name] for name in self._series(buffer)}
        sources = dict.fromkeys(shown, meter.source)
        second = feed.history.second_meter_of(meter.meter_id) if self.mode == MODES[0] else None
        if second and (beside := feed.power(meter.host, span_us, second=True)):
            other = f"also {second.source}"
            sources = {meter.source: meter.source, other: second.source}
            shown = {
                meter.source: traces["total"],
                other: beside.trace("total", start_us, end_us, cells * 2),
            }
        if self.mode != MODES[0] or len(shown) > 1:
            head.append(_legend(shown, sources, width))
        foot = [
            [Span(" " * _GUTTER), *_phase_strip(feed.history, meter.host, start_us, end_us, cells)]
        ]
        if height >= 8:
            foot.append([Span(" " * _GUTTER), *_times(start_us, end_us, cells)])
        rows = height - len(head) - len(foot)
        idle_watts = state.idle_watts if self.mode == MODES[0] else None  # it is the total's
        self.lines.show(*head, *_plot(list(shown.values()), idle_watts, cells, rows), *foot)

    def _series(self, buffer: PowerBuffer) -> list[str]:
        return {MODES[0]: ["total"], MODES[1]: ["CPU", "GPU"]}.get(self.mode, buffer.channels)


def _why_empty(feed: Feed, state: SessionState) -> str:
    if state.meter is None:
        return "No meter is open yet."
    if not kind_of(state.meter.source).has_readings:
        return "No samples. " + (
            "Press o to choose a meter." if feed.live else "No meter was used."
        )
    if state.meter.environment and feed.live:
        return "F4 plays back the workers' samples."
    return "Waiting for samples…"


def _run_joules(feed: Feed, state: SessionState, buffer: PowerBuffer) -> str | None:
    """Adds the finished segments' stored joules to the current one's, from the samples."""
    current = state.current
    if current is None:
        return None
    phases, finished = current.run.phases, current.segments
    if finished and current.run.queued.kind == RunKind.STREAM:  # Its phases come in order.
        place = attrgetter("started.attempt", "started.segment")
        last = finished[-1].score
        first = bisect_right(phases, (last.attempt, last.segment), key=place)
        end = bisect_right(phases, feed.now_us, first, key=attrgetter("started.t_us"))
        phases, finished = phases[first:end], []
    counted = {id(phase) for segment in finished for phase in segment.phases}
    joules = current.cost.joules if current.segments else 0.0
    attempt = [start for start, _ in current.run.attempts if start.t_us <= feed.now_us][-1:]
    for phase in phases:
        started = phase.started
        if joules is None or id(phase) in counted or started.t_us > feed.now_us:
            continue
        if not attempt or started.attempt != attempt[0].attempt:
            continue
        if phase.measured and phase.measured.t_us <= feed.now_us:
            joules = None if phase.joules is None else joules + phase.joules
        elif started.metered:
            # The overview, since a long phase begins before the window in view.
            source = feed.samples.get((feed.history.host_of(started.meter_id), False), buffer)
            joules += source.joules(started.t_us, min(phase.end_us or feed.now_us, feed.now_us))
        else:
            joules = None
    return format_joules(joules, current.energy_source, current.cost.note)


def _readout(total: PowerTrace, state: SessionState, run_joules: str | None, width: int) -> Spans:
    source = state.meter.source if state.meter else NO_METER
    figures = {"mean": total.mean, "peak": total.peak}
    if state.idle_watts is not None:
        figures["idle"] = state.idle_watts
    now = Span(watts(total.latest, source), "bold accent")
    run = [Span("run ", "muted"), Span(run_joules, "bold")] if run_joules else []

    def line(gap: str, unit: str, names: int) -> Spans:
        spans = [now]
        for name, value in list(figures.items())[:names]:
            figure = text.number(value) if unit else _brief(value)
            spans += [Span(f"{gap}{name} ", "muted"), Span(figure + unit * (value is not None))]
        return spread(spans, run, width) if run else spans

    return first_that_fits(
        width, line("   ", " W", 3), line("  ", "", 3), line(" ", "", 3), line(" ", "", 2)
    )


def _brief(value: float | None) -> str:
    return text.UNKNOWN if value is None else f"{value:.{int(value < 10)}f}"


def _legend(traces: dict[str, PowerTrace], sources: dict[str, str], width: int) -> Spans:
    def line(figure: Callable[[float | None, str], str]) -> Spans:
        keys = (
            (
                Span(f"■ {name.strip()} ", series_tone(index)),
                Span(figure(trace.latest, sources[name])),
            )
            for index, (name, trace) in enumerate(traces.items())
        )
        return [span for key in keys for span in key]

    return first_that_fits(
        width + 1,
        line(lambda now, source: f"{watts(now, source)}  "),
        line(lambda now, source: f"{_brief(now)} "),
        line(lambda now, source: ""),
    )


def _plot(traces: list[PowerTrace], idle_watts: float | None, cells: int, rows: int) -> list[Spans]:
    from labconsole.tui.power import braille  # NumPy comes after the first frame

    if rows < 1:
        return []
    top = braille.ceiling(max([idle_watts or 0, *(trace.peak or 0 for trace in traces)]))
    bands = [(trace.low, trace.high, series_tone(index)) for index, trace in enumerate(traces)]
    if idle_watts is not None:
        bands.insert(0, braille.level(idle_watts, cells * 2, "muted"))
    labels = {rows - 1: "0"} | ({rows // 2: f"{top / 2:g}"} if rows > 6 and rows % 2 else {})
    labels[0] = f"{top:g}"
    return [
        [
            Span(f"{labels.get(y, ''):>{_GUTTER - 1}}"[: _GUTTER - 1], "muted"),
            Span("┤" if y in labels else "│", "faint"),
            *line,
        ]
        for y, line in enumerate(braille.draw(bands, top, cells, rows))
    ]


def _phase_strip(
    history: SessionHistory, host: str, start_us: int, end_us: int, cells: int
) -> Spans:
    """A cell shows the phase at its middle. Inference is brief, so it wins a cell it starts in."""
    phases, step = history.phases.get(host, []), (end_us - start_us) / cells
    first, last = (bisect_left(phases, t_us, key=_start_of) for t_us in (start_us, end_us))
    edges = [
        bisect_left(phases, start_us + cell * step, first, last, key=_start_of)
        for cell in range(cells + 1)
    ]
    symbols = []
    for cell in range(cells):
        begun = phases[edges[cell] : min(edges[cell + 1], edges[cell] + 4)]
        middle_us = start_us + (cell + 0.5) * step
        if not begun:
            before = phases[edges[cell] - 1] if edges[cell] else None
            phase = before if before and before.open_at(middle_us) else None
        else:
            brief = [
                candidate
                for candidate in begun
                if candidate.started.phase == PhaseName.INFER and len(begun) < 4
            ]
            phase = next(iter(brief), None) or history.phase_at(host, middle_us) or begun[0]
        symbols.append(
            _PHASE_SYMBOLS.get(phase.started.phase, _OTHER_PHASE) if phase else _NO_PHASE
        )
    return [Span(symbol.text * len(list(same)), symbol.tone) for symbol, same in groupby(symbols)]


def _times(start_us: int, end_us: int, cells: int) -> Spans:
    """Returns round times since the session began, each starting at its place."""
    span = (end_us - start_us) / 1e6
    steps = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
    step = next((step for step in steps if step / span * cells >= 12), steps[-1]) * 1_000_000
    line = ""
    for t_us in range(max(0, -(-start_us // step) * step), end_us, step):
        at, label = int((t_us - start_us) / (end_us - start_us) * cells), f"╵{clock(t_us)}"
        if len(line) <= at <= cells - len(label):
            line = line.ljust(at) + label
    return [Span(line, "muted")]
