"""Plots the headline score and cumulative energy against the segment, and shows each fit."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from textual.geometry import Size

from labconsole import conditions, metrics
from labconsole.results.labels import label_runs, short_names
from labconsole.results.load import live_runs
from labconsole.results.measures import measures_of
from labconsole.session.enums import RunKind
from labconsole.tui import wording
from labconsole.tui.theme import SERIES_COLOURS, series_tone
from labconsole.tui.widgets.chart import Figure, PlotSeries, count_ticks, round_ticks
from labconsole.tui.widgets.lines import Span, Spans, packed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from labconsole.session.live.tally import SegmentTotals
    from labconsole.session.live.totals import RunHistory, RunTotals

    Steps = NDArray[np.float64]  # Each row starts as a `CurveStep` does.

FIT_MARK = "◆"
_NAME_CELLS = 30
_CELLS_A_FIT = 3  # marks that are denser than this would hide their curve

_tables: WeakKeyDictionary[RunHistory, tuple[str, SegmentTotals | None, Steps]] = (
    WeakKeyDictionary()
)


class CurveStep(NamedTuple):
    segment: float  # counted from 1
    value: float
    fitted: bool


@dataclass(frozen=True)
class Curves:
    accuracy: Figure
    energy: Figure
    legend: list[Spans]  # its lines
    subject: tuple[str, ...]  # which runs these are, the least needed words first


def curves(
    results: Sequence[RunTotals],
    chosen: RunTotals | None,
    colours: Mapping[str, int],
    width: int,
    legend: Size,
) -> Curves:
    """Draws a line for each variant with the chosen run's rows, seed and repeat.

    Where there are more than colours, or than the legend can name, the lowest scores are left out.
    """
    every = _beside(chosen, results) if chosen else {}
    lines = _those_that_fit(every, chosen, legend)
    runs, tones = list(lines.values()), _tones(lines, colours)
    lines = dict(sorted(lines.items(), key=lambda line: line[1] is chosen))  # drawn on top
    reference = chosen if chosen in runs else next(iter(runs), None)
    meter = reference and conditions.meter_key(reference.conditions)
    headline = measures_of(chosen.conditions if chosen else {}).headline
    scores, energies = {}, {}
    for label, run in lines.items():
        table = _table(run, headline)
        scores[label] = _known(table[:, :3])  # No model could predict the others yet.
        if conditions.meter_key(run.conditions) == meter:
            steps = table[:, [0, 3, 2]]
            steps[:, 1] = steps[:, 1].cumsum()
            energies[label] = _known(steps)
    cut = wording.cut_off(steps[:, 1].min(initial=0) for steps in scores.values())
    for steps in scores.values():
        steps[:, 1] = steps[:, 1].clip(min=wording.LOWEST_DRAWN)
    last = max(
        (run.run.planned_segments or run.segments[-1].score.segment + 1 for run in runs), default=1
    )
    unit = f"J{wording.caveat(reference.energy_source)}" if reference else "J"
    waiting = "Drawn as segments finish"
    return Curves(
        figure_of(
            (f"{headline.title} by segment{cut}", f"{headline.short} by segment{cut}"),
            scores,
            tones,
            last,
            width,
            "No score yet" if runs else waiting,
        ),
        figure_of(
            (f"Cumulative {unit} by segment", f"Cumulative {unit}"),
            energies,
            tones,
            last,
            width,
            "Not measured" if runs else waiting,
            0,
        ),
        packed(([Span(_key(label, every[label]), tones[label])] for label in tones), legend.width),
        _subject(chosen, runs, len(every)) if chosen and runs else (),
    )


def _those_that_fit(
    lines: Mapping[str, RunTotals], chosen: RunTotals | None, legend: Size
) -> dict[str, RunTotals]:
    def rank(label: str) -> tuple[bool, float]:
        run = lines[label]
        metric = measures_of((chosen or run).conditions).headline
        score = run.figures.get(metric.key)
        return run is chosen, -math.inf if score is None else score * metric.sign

    best = sorted(lines, key=rank, reverse=True)[:SERIES_COLOURS]
    while True:
        kept = {label: run for label, run in lines.items() if label in best}
        keys = packed(([Span(_key(*line))] for line in kept.items()), legend.width)
        if len(best) < 2 or len(keys) <= legend.height:
            return kept
        best.pop()


def _tones(lines: Mapping[str, RunTotals], colours: Mapping[str, int]) -> dict[str, str]:
    """A variant keeps its colour, unless another line has that already."""
    usual = {label: series_tone(colours[run.run.queued.variant]) for label, run in lines.items()}
    spare = (tone for tone in map(series_tone, range(SERIES_COLOURS)) if tone not in usual.values())
    tones: dict[str, str] = {}
    for label, tone in usual.items():
        tones[label] = next(spare) if tone in tones.values() else tone
    return tones


def _beside(chosen: RunTotals, results: Sequence[RunTotals]) -> dict[str, RunTotals]:
    """Gives the runs that met the chosen one's rows, by their short names."""
    scored = [totals for totals in results if totals.segments]
    *runs, ours = live_runs([*scored, chosen])
    stream = _stream(chosen)
    # The dataset is tested first, since the rules take long to compare over a night's runs.
    beside = {
        run: totals
        for run, totals in zip(runs, scored, strict=True)
        if run.dataset == ours.dataset and _stream(totals) == stream
    }
    labels = [str(label) for label in label_runs([*beside])]
    short = short_names(labels, _NAME_CELLS)
    return {short[label]: totals for label, totals in zip(labels, beside.values(), strict=True)}


def _stream(run: RunTotals) -> Hashable:
    if run.run.dataset is None:
        return None
    samples = conditions.with_effect(conditions.Effect.SAMPLE)
    drawn = tuple(run.conditions[sample.name] for sample in samples)
    return conditions.rules_key(run.conditions), drawn


def _is_refitted(run: RunTotals) -> bool:
    """An incremental model learns on every segment, so its fits are not shown."""
    return run.run.queued.kind == RunKind.STREAM and not run.run.queued.incremental


def _table(run: RunTotals, metric: metrics.Metric) -> Steps:
    """Returns each segment's number, score, whether it fitted, and joules. NaN is unknown.

    Only the segments that are new since the last drawing are looked at.
    """
    import numpy as np

    segments = run.segments
    key, last, table = _tables.get(run.run, ("", None, np.empty((0, 4))))
    if key != metric.key or len(table) > len(segments) or segments[len(table) - 1] is not last:
        table = table[:0]
    marked = _is_refitted(run)
    rows = [
        (s.score.segment + 1, s.value(metric.key), marked and s.score.retrained, s.joules)
        for s in segments[len(table) :]
    ]
    table = np.concatenate([table, np.array(rows, float).reshape(-1, 4)])
    _tables[run.run] = metric.key, segments[-1], table
    return table


def _known(steps: Steps) -> Steps:
    return steps[steps[:, 1] == steps[:, 1]]


def _merged(steps: Steps | list[CurveStep], most: int) -> list[CurveStep]:
    """Averages neighbours where there are more steps than the chart has columns."""
    import numpy as np

    starts = np.arange(0, len(steps), -(-len(steps) // max(1, most)))
    means = np.add.reduceat(np.asarray(steps), starts) / np.diff(starts, append=len(steps))[:, None]
    return [CurveStep(segment, value, fits > 0) for segment, value, fits in means.tolist()]


def figure_of(
    titles: tuple[str, str],
    lines: Mapping[str, Steps | list[CurveStep]],
    tones: Mapping[str, str],
    last: int,
    width: int,
    empty: str,
    floor: float | None = None,
) -> Figure:
    merged = {label: _merged(steps, width) for label, steps in lines.items() if len(steps)}
    title, short = titles
    if not merged:
        return Figure(title, empty=empty, short_title=short)
    plotted, fits = [], []
    for label, steps in merged.items():
        plotted.append(
            PlotSeries(tuple(s[:2] for s in steps), tones[label], "•" if len(steps) == 1 else "")
        )
        fitted = tuple(step[:2] for step in steps if step.fitted)
        if 0 < len(fitted) * _CELLS_A_FIT <= width:
            fits.append(PlotSeries(fitted, tones[label], FIT_MARK))
    values = [step.value for steps in merged.values() for step in steps]
    low = min(values) if floor is None else min(floor, *values)
    ticks = count_ticks(last), round_ticks(low, max(values))
    return Figure(title, (*plotted, *fits), *ticks, short_title=short)


def _key(label: str, run: RunTotals) -> str:
    fits = int(_table(run, measures_of(run.conditions).headline)[:, 2].sum())
    return f"■ {label}" + (f" {fits:,}{FIT_MARK}" if _is_refitted(run) else "")


def _subject(chosen: RunTotals, drawn: Sequence[RunTotals], total: int) -> tuple[str, ...]:
    return (
        ", ".join(filter(None, (wording.dataset_name(chosen.run), *wording.samples(chosen)))),
        (f"{FIT_MARK} fits" if any(map(_is_refitted, drawn)) else ""),
        (f"{len(drawn)} of {total} curves" if len(drawn) < total else ""),
    )
