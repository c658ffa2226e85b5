"""Draws each model's recorded cumulative energy in a panel, under the verdict on its growth."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.growth.curves import MeanGrowth, mean_growth
from labconsole.analysis.tables.table import with_source

_MOST_MARKERS = 15
_PANEL_WIDTH = 1.7  # inches


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    if not (growths := mean_growth(comparison)):
        return
    named = canvas.shorten(next(iter(growths.values())).where, 56)
    caption = f"Points are means on {named}. Each panel has its own scale."
    points = [
        (model, segment, joules)
        for model, growth in growths.items()
        for segment, joules in enumerate(growth.joules)
    ]
    frame = pd.DataFrame(points, columns=["model", "segment", "cumulative_joules"])
    name, note = (
        f"Cumulative {comparison.energy_name} (J) and its growth",
        f"{caption} {comparison.energy_note}",
    )
    yield Picture(
        "scaling",
        "scaling",
        f"Growth of cumulative {comparison.energy_name}",
        caption,
        partial(_draw, looks, growths, name, note),
        with_source(frame, comparison),
        on_request=True,
    )


def _draw(
    looks: Looks, growths: dict[str, MeanGrowth], name: str, note: str, width: float = canvas.WIDTH
) -> Figure:
    columns = min(len(growths), int(width // _PANEL_WIDTH))
    rows = math.ceil(len(growths) / columns)
    titles = [
        f"{canvas.wrapped(looks.label(model), width / columns - 0.55)}\n{growth.trend.verdict}"
        for model, growth in growths.items()
    ]
    row_height = (1 if rows > 2 else 1.5) + 0.14 * max(canvas.line_count([t]) for t in titles)
    figure = canvas.new_figure(width, rows * row_height + 0.5, note)
    figure.suptitle(canvas.wrapped(name, width), x=0.01, ha="left", size="medium")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, title, (model, growth) in zip(panels, titles, growths.items(), strict=False):
        every = math.ceil(len(growth.joules) / _MOST_MARKERS)
        segments = range(1, len(growth.joules) + 1)
        axes.plot(segments, growth.joules, linewidth=0.8, markevery=every, **looks.style(model))
        axes.set_title(title)
        axes.set_ylim(bottom=min(0, growth.joules.min()))
        canvas.linear_ticks(axes.xaxis, 4, whole=True)
        canvas.linear_ticks(axes.yaxis, 3)
    for axes in panels[len(growths) - columns : len(growths)]:
        axes.set_xlabel("Segment")
    for axes in panels[len(growths) :]:
        axes.remove()
    return figure
