"""Draws critical-difference diagrams."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.findings import netscore
from labconsole.analysis.tables.table import with_source
from labconsole.metrics import Metric
from labconsole.statistics import rank_tests

# Heights are in inches, which is also the unit of the vertical axis.
_BAR_STEP = 0.07
_TEXT_LINE = 0.14
_TESTED = "A bar joins models that Wilcoxon-Holm cannot tell apart at 0.05."
_UNTESTED = "The datasets are too few for Wilcoxon-Holm to test these pairs, so no bars are drawn."


@dataclass(frozen=True, eq=False)
class _Diagram:
    title: str
    note: str
    ranks: pd.Series  # by model, the best first
    bars: Sequence[Sequence[str]]
    critical_difference: float | None


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    for metric in filter(comparison.shows, comparison.measures.ranked):
        datasets, models = comparison.complete(metric).shape
        if datasets < 2 or models < 2:
            continue
        over = comparison.named(comparison.complete(metric).index)
        diagram = _diagram(comparison, metric, over)
        caption = [
            f"Over {over}; the best is on the left.",
            diagram.note,
            netscore.remark(comparison, metric),
        ]
        ranks = diagram.ranks.rename_axis("model").reset_index(name="average_rank")
        yield Picture(
            f"ranks_{metric.key}",
            "ranks",
            f"Average ranks by {comparison.name_of(metric)}",
            " ".join(filter(None, caption)),
            partial(_draw, diagram, looks),
            with_source(ranks.assign(measure=metric.key, datasets=datasets), comparison),
            on_request=metric not in (comparison.measures.headline, comparison.cost),
        )


def _diagram(comparison: Comparison, metric: Metric, over: str) -> _Diagram:
    ranks, differing = comparison.ranks(metric), comparison.differing(metric)
    tested, datasets = comparison.testable(metric), len(comparison.complete(metric))
    bars = rank_tests.cliques(list(ranks.index), lambda *pair: frozenset(pair) in differing)
    enough = datasets >= rank_tests.FEWEST_DATASETS
    notes = [
        _TESTED if tested else _UNTESTED,
        "CD is Nemenyi's critical difference." if enough else "",
        comparison.energy_note if metric.uses_energy else "",
    ]
    return _Diagram(
        f"Average rank (1 is best) by {comparison.name_of(metric)}, {over}",
        " ".join(filter(None, notes)),
        ranks,
        bars if tested else [],
        rank_tests.critical_difference(len(ranks), datasets) if enough else None,
    )


def _draw(diagram: _Diagram, looks: Looks, width: float = canvas.WIDTH) -> Figure:
    """Names the better half on the left and the rest on the right, or all on the left if narrow."""
    ranks, count = diagram.ranks, len(diagram.ranks)
    spans = [(ranks[bar[0]], ranks[bar[-1]]) for bar in diagram.bars]
    levels = _stack(spans, gap=0.03 * count)
    rows = count if width <= canvas.NARROW else math.ceil(count / 2)
    names = {
        model: canvas.wrapped(looks.label(model), min(1.9, 0.4 * width)) for model in ranks.index
    }
    row_height = 0.04 + _TEXT_LINE * max(canvas.line_count([name]) for name in names.values())
    first_row = 0.1 + row_height + _BAR_STEP * max(levels, default=0)
    top, bottom = -0.45, first_row + row_height * (rows - 0.5)
    title = canvas.wrapped(diagram.title, width)
    height = bottom - top + 0.15 + _TEXT_LINE * canvas.line_count([title])
    figure = canvas.new_figure(width, height, diagram.note)
    figure.suptitle(title, size="medium")
    axes = figure.subplots()
    left, right = 1 - 0.04 * count, count + 0.04 * count
    axes.set(xlim=(left, right), ylim=(bottom, top), yticks=[])
    axes.set_xticks(range(1, count + 1, math.ceil(count / (1.7 * width))))
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, position=("data", 0), bounds=(1, count))
    if gap := diagram.critical_difference:
        ends = [1, min(1 + gap, count)]
        axes.plot(ends, [-0.35] * 2, "|-", color=canvas.MUTED, linewidth=0.8, markeredgewidth=0.8)
        axes.text(left, -0.35, f"CD {gap:.2f} ", ha="right", va="center")

    for place, (model, rank) in enumerate(ranks.items()):
        on_left = place < rows
        edge = left if on_left else right
        y = first_row + row_height * (place if on_left else count - 1 - place)
        style = looks.style(model)
        axes.plot(
            [rank, rank, edge], [0, y, y], lw=0.9, ms=5.5, markevery=[2], clip_on=False, **style
        )
        axes.annotate(
            f"{names[model]}  {rank:.2f}" if on_left else f"{rank:.2f}  {names[model]}",
            (edge, y),
            (-7 if on_left else 7, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
        )
    for span, level in zip(spans, levels, strict=True):
        axes.plot(span, [0.1 + level * _BAR_STEP] * 2, color=canvas.INK, linewidth=2.4, gid="bar")
    return figure


def _stack(spans: list[tuple[float, float]], gap: float) -> list[int]:
    """Gives each bar the first level on which it touches no other."""
    ends: list[float] = []
    levels = []
    for start, end in spans:
        level = next((i for i, taken in enumerate(ends) if taken + gap < start), len(ends))
        ends[level : level + 1] = [end]
        levels.append(level)
    return levels
