"""Critical-difference diagrams."""

import math
from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures.canvas import (
    INK,
    MUTED,
    WIDTH,
    Looks,
    Picture,
    new_figure,
    text_width,
)
from labconsole.metrics import Metric
from labconsole.statistics import rank_tests

# Heights in points, measured down from the axis.
_HEAD = 46
_BAR_STEP = 5
_ROW = 13
_SHORTEST_AXIS = 170


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    for metric in comparison.measures.ranked:
        datasets, models = comparison.complete(metric).shape
        if datasets < 2 or models < 2:
            continue
        bars = (
            "A bar joins models that Wilcoxon-Holm cannot tell apart at 0.05, and CD is Nemenyi's "
            "critical difference."
            if datasets >= rank_tests.FEWEST_DATASETS
            else "There are too few datasets for a test, so no bars are drawn."
        )
        yield Picture(
            f"ranks_{metric.key}",
            "ranks",
            f"Average ranks by {comparison.name_of(metric)}",
            f"Over {datasets} datasets; the best is on the left. {bars}",
            partial(_draw, comparison, looks, metric),
        )


def _draw(comparison: Comparison, looks: Looks, metric: Metric) -> Figure:
    ranks, differing = comparison.ranks(metric), comparison.differing(metric)
    datasets, count = comparison.complete(metric).shape
    tested = datasets >= rank_tests.FEWEST_DATASETS
    ranked = list(ranks.index)
    bars = rank_tests.cliques(ranked, lambda *pair: frozenset(pair) in differing) if tested else []
    levels = _stack([(ranks[bar[0]], ranks[bar[-1]]) for bar in bars], gap=0.03 * count)
    sides = ranked[: math.ceil(count / 2)], ranked[math.ceil(count / 2) :][::-1]
    labels = {model: f"{looks.label(model)}  {ranks[model]:.2f}" for model in sides[0]}
    labels |= {model: f"{ranks[model]:.2f}  {looks.label(model)}" for model in sides[1]}

    left, right = (max(90, *(1.04 * text_width(labels[m]) for m in side)) + 24 for side in sides)
    width = max(WIDTH * 72, left + _SHORTEST_AXIS + right)
    length = width - left - right
    first_row = 18 + _BAR_STEP * max(levels, default=0)
    depth = first_row + _ROW * len(sides[0]) - 2
    notes = [comparison.energy_note] if metric.uses_energy else []
    if datasets < rank_tests.datasets_needed(len(comparison.pairs(metric))):
        notes.append("There are too few datasets for a test to tell any two of these apart.")
    figure = new_figure((_HEAD + depth) / 72, " ".join(notes), width / 72)
    figure.set_layout_engine(None)
    # One unit is one point, so that the measured labels are sure to fit.
    axes = figure.add_axes(
        (0, 0, 1, 1), xlim=(0, width), ylim=(figure.get_figheight() * 72 - _HEAD, -_HEAD)
    )
    axes.set_axis_off()

    def x(rank: float) -> float:
        return left + (rank - 1) / (count - 1) * length

    title = f"Average rank by {comparison.name_of(metric)}, {datasets} datasets (1 is best)"
    axes.text(left + length / 2, 9 - _HEAD, title, ha="center", va="center")
    ticks = range(1, count + 1, math.ceil(count * 13 / length))
    axes.hlines(0, x(1), x(count), color=INK, linewidth=0.8)
    axes.vlines([x(rank) for rank in range(1, count + 1)], -3, 0, color=INK, linewidth=0.8)
    for tick in ticks:
        axes.text(x(tick), -5, str(tick), ha="center", va="bottom")
    if tested:
        gap = rank_tests.critical_difference(count, datasets)
        end = x(min(1 + gap, count))
        axes.plot([x(1), end], [-22, -22], color=MUTED, marker="|", linewidth=0.8)
        axes.text(x(1) - 5, -22, f"CD {gap:.2f}", ha="right", va="center", color=MUTED)

    for side, edge, outward in ((sides[0], left - 12, -1), (sides[1], width - right + 12, 1)):
        for row, model in enumerate(side):
            place, y = x(ranks[model]), first_row + row * _ROW
            style = {**looks.style(model), "markevery": [2], "markersize": 5.5, "linewidth": 0.9}
            axes.plot([place, place, edge], [0, y, y], **style)
            align = "right" if outward < 0 else "left"
            axes.text(edge + 7 * outward, y, labels[model], ha=align, va="center_baseline")
    for bar, level in zip(bars, levels, strict=True):
        ends, y = [x(ranks[bar[0]]) - 0.7, x(ranks[bar[-1]]) + 0.7], 7 + level * _BAR_STEP
        axes.plot(ends, [y, y], color=INK, linewidth=2.4, solid_capstyle="round", gid="clique")
    return figure


def _stack(spans: list[tuple[float, float]], gap: float) -> list[int]:
    """For each bar, the first level on which it touches no other."""
    ends: list[float] = []
    levels = []
    for start, end in spans:
        level = next((i for i, taken in enumerate(ends) if taken + gap < start), len(ends))
        ends[level : level + 1] = [end]
        levels.append(level)
    return levels
