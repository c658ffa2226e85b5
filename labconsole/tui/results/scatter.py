"""Plots the mean headline score against mean energy, with intervals and the Pareto front."""

import math
from collections.abc import Container, Mapping

from labconsole.metrics import ENERGY
from labconsole.results.groups import Results
from labconsole.results.measures import measures_of
from labconsole.results.variant import VariantResult
from labconsole.statistics.intervals import Interval
from labconsole.tui import wording
from labconsole.tui.theme import series_tone
from labconsole.tui.widgets.chart import Figure, PlotSeries, log_ticks, round_ticks


def scatter(
    results: Results,
    row: VariantResult | None,
    where: str,
    colours: Mapping[str, int],
    chosen: Container[str] = (),
    *,
    joined: bool = True,
) -> Figure:
    """Plots the row among those that it can fairly be compared with. `colours` is by variant.

    The row, and those with a run that the answer has `chosen`, are drawn on top.

    If `joined`, a line runs along the front. In a low chart it would miss the points, which snap
    to whole rows.
    """
    rivals = results.group_of(row).rivals(row, ENERGY) if row else []
    measures = row.measures if row else measures_of({})
    score, word = measures.headline, measures.word
    shown = [r for r in rivals if (r.mean(ENERGY) or 0) > 0 and r.mean(score) is not None]
    if row is None or not shown:
        title = f"{word[0].upper()}{word[1:]} against energy"
        why = "No joules to plot" if row else "Drawn for a finished run on a dataset"
        return Figure(title, empty=why)
    front = [point for point in results.group_of(row).front(row) if point in shown]
    bars, points, costs, gains = [], [], [], []
    # The last is drawn on top, and is sure to get its label.
    for point in sorted(shown, key=lambda p: (p is row, p.first.uid in chosen, p in front)):
        tone = series_tone(colours[point.first["variant"]])
        joules = [value for value in _ends(point.interval(ENERGY)) if value > 0]
        scores = [max(value, wording.LOWEST_DRAWN) for value in _ends(point.interval(score))]
        x, y = _place(point)
        if len(joules) > 1:
            bars.append(PlotSeries(tuple((math.log10(end), y) for end in joules), tone, stroke="─"))
        if len(scores) > 1:
            bars.append(PlotSeries(tuple((x, end) for end in scores), tone, stroke="│"))
        points.append(PlotSeries(((x, y),), tone, "●" if point in front else "○", point.label))
        costs += joules
        gains += scores
    line = [PlotSeries(tuple(map(_place, front)), "muted")] if joined and len(front) > 1 else []
    means = "mean " if any(len(point.runs) > 1 for point in shown) else ""
    unit = f"J{wording.caveat(row.first['energy_source'])}"
    cut = wording.cut_off(end for point in shown for end in _ends(point.interval(score)))
    return Figure(
        f"{where}: {means}{word} by {means}{unit}{cut}",
        (*line, *bars, *points),
        log_ticks(min(costs), max(costs)),
        round_ticks(min(gains), max(gains)),
        short_title=f"{means}{score.short} by {means}{unit}{cut}",
    )


def _place(row: VariantResult) -> tuple[float, float]:
    score = row.mean(row.measures.headline) or 0.0
    return math.log10(row.mean(ENERGY) or 1), max(score, wording.LOWEST_DRAWN)


def _ends(interval: Interval) -> list[float]:
    """Returns the mean, with the interval's ends on either side if it has them."""
    return [value for value in (interval.low, interval.mean, interval.high) if value is not None]
