"""Plots what a run of the user's own code logged, and the joules of its phases."""

from __future__ import annotations

import math
from itertools import accumulate, takewhile
from typing import TYPE_CHECKING

from textual.geometry import Size

from labconsole import metrics, text
from labconsole.power.identity import format_joules
from labconsole.results.logged import curve_line
from labconsole.results.run import grouped
from labconsole.session.enums import RunKind
from labconsole.tui import wording
from labconsole.tui.progress.curves import Curves, CurveStep, figure_of
from labconsole.tui.theme import series_tone
from labconsole.tui.widgets.lines import Span, Spans, packed

if TYPE_CHECKING:
    from labconsole.session.live.costs import PhaseRecord
    from labconsole.session.live.totals import RunTotals


def has_own_curves(result: RunTotals) -> bool:
    """A run with a main score on a dataset is drawn beside the built-in models instead."""
    run = result.run
    ranked = run.dataset and any(
        s.value(m.key) for s in result.segments for m in metrics.MAIN_SCORES
    )
    is_own = run.queued.kind == RunKind.MEASURE and not ranked
    return is_own and bool(run.named_phases or run.logged or run.scores)


def own_curves(result: RunTotals, now_us: float, width: int, legend: Size) -> Curves:
    """The first score that has a curve gets the chart, and the legend shows them all."""
    phases, logged = _phases(result, now_us), _logged(result, now_us)
    tones = {name: series_tone(place) for place, name in enumerate(phases)}
    energies = {
        name: _steps([*accumulate(p.joules or 0.0 for p in takewhile(_is_known, same))])
        for name, same in phases.items()
    }
    name = min(logged, key=lambda name: len(logged[name]) < 2, default="Score")
    scores = _steps(logged.get(name, []))
    unit, last = (
        f"J{wording.caveat(result.energy_source)}",
        max(map(len, phases.values()), default=1),
    )
    titles = f"Cumulative {unit} by phase", f"{unit} by phase"
    return Curves(
        figure_of(
            (f"{name} by step", name),
            {name: scores},
            {name: "accent"},
            len(scores),
            width,
            "Nothing was logged",
        ),
        figure_of(titles, energies, tones, last, width, "No phase has joules", 0),
        packed(own_lines(result, now_us), legend.width)[: legend.height],
        (wording.run_name(result),),
    )


def own_lines(result: RunTotals, now_us: float = math.inf) -> list[Spans]:
    """Describe each phase's total, and each score that has a curve."""
    from labconsole.session.live.costs import Cost  # The events would delay the first frame.

    lines: list[Spans] = []
    for place, (name, same) in enumerate(_phases(result, now_us).items()):
        cost = Cost.of(same)
        energy = format_joules(cost.joules, result.energy_source, cost.note)
        words = f"■ {name} ×{len(same):,} {text.duration(cost.seconds)} {energy}"
        lines.append([Span(words, series_tone(place))])
    curves = _logged(result, now_us).items()
    return [*lines, *([Span(curve_line(name, values))] for name, values in curves if values[1:])]


def _phases(result: RunTotals, now_us: float) -> dict[str, list[PhaseRecord]]:
    ended = (p for p in result.run.named_phases if p.end_us is not None and p.end_us <= now_us)
    return grouped(ended, lambda phase: phase.started.phase)


def _logged(result: RunTotals, now_us: float) -> dict[str, list[float]]:
    rows = [(s.score.t_us, *pair) for s in result.segments for pair in s.score.scores.items()]
    rows += [(e.t_us, e.name, e.value) for e in result.run.logged if e.t_us <= now_us]
    curves: dict[str, list[float]] = {}
    for _, name, value in sorted(rows, key=lambda row: row[0]):
        if value is not None:
            curves.setdefault(name, []).append(value)
    return curves


def _is_known(phase: PhaseRecord) -> bool:
    return phase.joules is not None


def _steps(values: list[float]) -> list[CurveStep]:
    return [CurveStep(place, value, fitted=False) for place, value in enumerate(values, 1)]
