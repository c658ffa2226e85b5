"""The headline score and cumulative energy against the segment, with each fit marked."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from labconsole import conditions, metrics
from labconsole.analysis.labels import data_key, label_runs
from labconsole.session.enums import RunKind
from labconsole.session.totals import RunTotals, SegmentTotals
from labconsole.tui import wording
from labconsole.tui.theme import series_tone
from labconsole.tui.widgets.chart import Figure, PlotSeries, count_ticks, round_ticks
from labconsole.tui.widgets.lines import Span, Spans, shorten

FIT_MARK = "◆"
_CELLS_A_FIT = 3  # marks that are denser than this would hide their curve


class _Step(NamedTuple):
    segment: float  # counted from 1
    value: float
    fitted: bool


@dataclass(frozen=True)
class Curves:
    accuracy: Figure
    energy: Figure
    legend: list[Spans]


def curves(
    results: Sequence[RunTotals], chosen: RunTotals | None, colours: Mapping[str, int], width: int
) -> Curves:
    """One line for each variant that met the chosen run's rows, with its seed, in its repeat."""
    stream = chosen and _stream(chosen)
    runs = [run for run in results if chosen and run.segments and _stream(run) == stream]
    lines = dict(zip(map(str, label_runs([run.row for run in runs])), runs, strict=True))
    tones, taken = dict[str, str](), set[int]()
    for label, run in lines.items():
        colour = colours[run.run.queued.variant]
        tones[label] = series_tone(len(colours) + len(tones) if colour in taken else colour)
        taken.add(colour)
    reference = chosen if chosen in runs else next(iter(runs), None)
    meter = reference and conditions.meter_key(reference.conditions)
    headline = metrics.headline(chosen.task if chosen else None)
    scores = {label: _scores(run, headline) for label, run in lines.items()}
    cut = wording.cut_off(step.value for steps in scores.values() for step in steps)
    energies = {
        label: _cumulative_joules(run)
        for label, run in lines.items()
        if conditions.meter_key(run.conditions) == meter
    }
    last = max(
        (run.run.planned_segments or run.segments[-1].score.segment + 1 for run in runs), default=1
    )
    unit = f"J{wording.caveat(reference.energy_source)}" if reference else "J"
    waiting = "Drawn as segments finish"
    return Curves(
        _figure(
            f"{headline.title} by segment{cut}",
            scores,
            tones,
            last,
            width,
            "No score yet" if runs else waiting,
        ),
        _figure(
            f"Cumulative {unit} by segment",
            energies,
            tones,
            last,
            width,
            "Not measured" if runs else waiting,
            0,
        ),
        _legend(chosen, lines, tones) if chosen and runs else [],
    )


def _stream(run: RunTotals) -> Hashable:
    if run.run.dataset is None:
        return None
    samples = conditions.with_effect(conditions.Effect.SAMPLE)
    drawn = tuple(run.conditions[each.name] for each in samples)
    return data_key(run.row), conditions.rules_key(run.conditions), drawn


def _is_refitted(run: RunTotals) -> bool:
    """An incremental model learns on every segment, so its fits are not marked."""
    return run.run.queued.kind == RunKind.STREAM and not run.run.queued.incremental


def _step(run: RunTotals, segment: SegmentTotals, value: float) -> _Step:
    return _Step(segment.score.segment + 1, value, _is_refitted(run) and segment.score.retrained)


def _scores(run: RunTotals, metric: metrics.Metric) -> list[_Step]:
    """Segments that no model could predict yet are left out."""
    values = ((segment, segment.value(metric.key)) for segment in run.segments)
    return [_step(run, segment, value) for segment, value in values if value is not None]


def _cumulative_joules(run: RunTotals) -> list[_Step]:
    steps, total = [], 0.0
    for segment in run.segments:
        if (joules := segment.joules) is None:
            break
        total += joules
        steps.append(_step(run, segment, total))
    return steps


def _in_view(steps: list[_Step]) -> list[_Step]:
    lowest = wording.LOWEST_DRAWN
    return [step._replace(value=lowest) if step.value < lowest else step for step in steps]


def _merged(steps: list[_Step], most: int) -> list[_Step]:
    """Averages neighbours where there are more steps than the chart has columns."""
    size = -(-len(steps) // max(1, most))
    if size <= 1:
        return steps
    groups = (zip(*steps[at : at + size], strict=True) for at in range(0, len(steps), size))
    return [_Step(fmean(segments), fmean(values), any(fits)) for segments, values, fits in groups]


def _figure(
    title: str,
    lines: Mapping[str, list[_Step]],
    tones: Mapping[str, str],
    last: int,
    width: int,
    empty: str,
    floor: float | None = None,
) -> Figure:
    merged = {label: _merged(_in_view(steps), width) for label, steps in lines.items() if steps}
    if not merged:
        return Figure(title, empty=empty)
    marks, fits = [], []
    for label, steps in merged.items():
        marks.append(
            PlotSeries(tuple(s[:2] for s in steps), tones[label], "•" if len(steps) == 1 else "")
        )
        fitted = tuple(step[:2] for step in steps if step.fitted)
        if 0 < len(fitted) * _CELLS_A_FIT <= width:
            fits.append(PlotSeries(fitted, tones[label], FIT_MARK))
    values = [step.value for steps in merged.values() for step in steps]
    low = min(values) if floor is None else min(floor, *values)
    return Figure(title, (*marks, *fits), count_ticks(last), round_ticks(low, max(values)))


def _legend(
    chosen: RunTotals, lines: Mapping[str, RunTotals], tones: Mapping[str, str]
) -> list[Spans]:
    keys: list[Spans] = []
    for label, run in lines.items():
        fits = sum(segment.score.retrained for segment in run.segments)
        count = f" {fits:,}{FIT_MARK}" if _is_refitted(run) else ""
        keys.append([Span(f"■ {shorten(label, 36)}{count}", tones[label])])
    if any(map(_is_refitted, lines.values())):
        keys.append([Span(f"{FIT_MARK} fits", "muted")])
    where = ", ".join(filter(None, (wording.dataset_name(chosen.run), *wording.samples(chosen))))
    return [*keys, [Span(where, "muted")]]
