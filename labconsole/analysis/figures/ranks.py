"""Critical-difference diagrams."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis import netscore
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures.canvas import (
    INK,
    NARROW,
    WIDTH,
    Looks,
    Picture,
    text_width,
    wrapped,
)
from labconsole.analysis.figures.sheet import CENTRE, LEFT, LINE, RIGHT, Pen, Sheet, pen_of
from labconsole.analysis.tables.results import with_source
from labconsole.metrics import Metric
from labconsole.statistics import rank_tests

# Heights in points, measured down from the axis.
_HEAD = 46
_BAR_STEP = 5
_ROW = 13
_SHORTEST_AXIS = 170
BAR = Pen(INK, 2.4)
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
    for metric in comparison.measures.ranked:
        datasets, models = comparison.complete(metric).shape
        if datasets < 2 or models < 2:
            continue
        over = comparison.named(comparison.complete(metric).index)
        diagram = _diagram(comparison, metric, over)
        caption = [
            f"Over {over}; the best is on the left.",
            _TESTED if comparison.testable(metric) else _UNTESTED,
            "CD is Nemenyi's critical difference." if diagram.critical_difference else "",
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
        )


def _diagram(comparison: Comparison, metric: Metric, over: str) -> _Diagram:
    ranks, differing = comparison.ranks(metric), comparison.differing(metric)
    tested, datasets = comparison.testable(metric), len(comparison.complete(metric))
    bars = rank_tests.cliques(list(ranks.index), lambda *pair: frozenset(pair) in differing)
    enough = datasets >= rank_tests.FEWEST_DATASETS
    notes = [comparison.energy_note] * metric.uses_energy + [_UNTESTED] * (not tested)
    return _Diagram(
        f"Average rank (1 is best) by {comparison.name_of(metric)}, {over}",
        " ".join(notes),
        ranks,
        bars if tested else [],
        rank_tests.critical_difference(len(ranks), datasets) if enough else None,
    )


def _draw(diagram: _Diagram, looks: Looks, width: float = WIDTH) -> Figure:
    ranks, bars = diagram.ranks, diagram.bars
    ranked, count = list(ranks.index), len(ranks)
    levels = _stack([(ranks[bar[0]], ranks[bar[-1]]) for bar in bars], gap=0.03 * count)
    # A narrow diagram has all its names on the left, and wraps them where a wide one widens.
    narrow = width <= NARROW
    half = count if narrow else math.ceil(count / 2)
    sides = ranked[:half], ranked[half:][::-1]
    names = {m: wrapped(looks.label(m), width, 0.36) if narrow else looks.label(m) for m in ranked}
    labels = {model: f"{names[model]}  {ranks[model]:.2f}" for model in sides[0]}
    labels |= {model: f"{ranks[model]:.2f}  {names[model]}" for model in sides[1]}

    left, right = (
        max(40 if narrow else 90, *(1.04 * text_width(labels[m]) for m in side)) + 24
        if side
        else 10
        for side in sides
    )
    title = wrapped(diagram.title, width, 1)
    across = max(width * 72, left + _SHORTEST_AXIS / (2 if narrow else 1) + right)
    length = across - left - right
    head = _HEAD + LINE * title.count("\n")
    row_height = _ROW + LINE * max(name.count("\n") for name in names.values())
    first_row = 5 + row_height + _BAR_STEP * max(levels, default=0)
    depth = first_row + row_height * len(sides[0]) - 2
    sheet = Sheet(across, head + depth, diagram.note)

    def x(rank: float) -> float:
        return left + (rank - 1) / (count - 1) * length

    sheet.text(across / 2, 9 + (head - _HEAD) / 2, title, CENTRE)
    ticks = [(x(rank), head - 3, x(rank), head) for rank in range(1, count + 1)]
    sheet.dashes([(x(1), head, x(count), head), *ticks], Pen(INK, 0.8))
    for rank in range(1, count + 1, math.ceil(count * 15 / length)):
        sheet.text(x(rank), head - 10, str(rank), CENTRE)
    if gap := diagram.critical_difference:
        ends, y = (x(1), x(min(1 + gap, count))), head - 22
        caps = [(end, y - 2, end, y + 2) for end in ends]
        sheet.dashes([(ends[0], y, ends[1], y), *caps], Pen(width=0.8))
        sheet.text(x(1) - 5, y, f"CD {gap:.2f}", RIGHT)

    for side, edge, outward in ((sides[0], left - 12, -1), (sides[1], across - right + 12, 1)):
        for row, model in enumerate(side):
            place, y = x(ranks[model]), head + first_row + row * row_height
            sheet.line([(place, head), (place, y), (edge, y)], pen_of(looks, model, 0.9, 5.5), [2])
            sheet.text(edge + 7 * outward, y, labels[model], RIGHT if outward < 0 else LEFT)
    for bar, level in zip(bars, levels, strict=True):
        y = head + 7 + level * _BAR_STEP
        sheet.line([(x(ranks[bar[0]]) - 2, y), (x(ranks[bar[-1]]) + 2, y)], BAR)
    return sheet.page


def _stack(spans: list[tuple[float, float]], gap: float) -> list[int]:
    """For each bar, the first level on which it touches no other."""
    ends: list[float] = []
    levels = []
    for start, end in spans:
        level = next((i for i, taken in enumerate(ends) if taken + gap < start), len(ends))
        ends[level : level + 1] = [end]
        levels.append(level)
    return levels
