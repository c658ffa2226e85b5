"""Critical-difference diagrams."""

import math
from collections.abc import Iterator
from functools import partial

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


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    for metric in comparison.measures.ranked:
        datasets, models = comparison.complete(metric).shape
        if datasets < 2 or models < 2:
            continue
        bars = _TESTED if comparison.testable(metric) else _UNTESTED
        if datasets >= rank_tests.FEWEST_DATASETS:
            bars += " CD is Nemenyi's critical difference."
        over = comparison.named(comparison.complete(metric).index)
        remark = netscore.remark(comparison, metric)
        caption = f"Over {over}; the best is on the left. {bars} {remark}"
        ranks = comparison.ranks(metric).rename_axis("model").reset_index(name="average_rank")
        yield Picture(
            f"ranks_{metric.key}",
            "ranks",
            f"Average ranks by {comparison.name_of(metric)}",
            caption.strip(),
            partial(_draw, comparison, looks, metric),
            with_source(ranks.assign(measure=metric.key, datasets=datasets), comparison),
        )


def _draw(comparison: Comparison, looks: Looks, metric: Metric, width: float = WIDTH) -> Figure:
    ranks, differing = comparison.ranks(metric), comparison.differing(metric)
    datasets, count = comparison.complete(metric).shape
    tested = comparison.testable(metric)
    ranked = list(ranks.index)
    bars = rank_tests.cliques(ranked, lambda *pair: frozenset(pair) in differing) if tested else []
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
    over = comparison.named(comparison.complete(metric).index)
    title = f"Average rank (1 is best) by {comparison.name_of(metric)}, {over}"
    title = wrapped(title, width, 1)
    across = max(width * 72, left + _SHORTEST_AXIS / (2 if narrow else 1) + right)
    length = across - left - right
    head = _HEAD + LINE * title.count("\n")
    row_height = _ROW + LINE * max(name.count("\n") for name in names.values())
    first_row = 5 + row_height + _BAR_STEP * max(levels, default=0)
    depth = first_row + row_height * len(sides[0]) - 2
    notes = [comparison.energy_note] if metric.uses_energy else []
    if not tested:
        notes.append(_UNTESTED)
    sheet = Sheet(across, head + depth, " ".join(notes))

    def x(rank: float) -> float:
        return left + (rank - 1) / (count - 1) * length

    sheet.text(across / 2, 9 + (head - _HEAD) / 2, title, CENTRE)
    ticks = [(x(rank), head - 3, x(rank), head) for rank in range(1, count + 1)]
    sheet.dashes([(x(1), head, x(count), head), *ticks], Pen(INK, 0.8))
    for rank in range(1, count + 1, math.ceil(count * 15 / length)):
        sheet.text(x(rank), head - 10, str(rank), CENTRE)
    if datasets >= rank_tests.FEWEST_DATASETS:
        gap = rank_tests.critical_difference(count, datasets)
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
