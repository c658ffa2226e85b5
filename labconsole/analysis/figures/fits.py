"""Each model's cumulative energy, with the curve that fits it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.figures.scales import Scale
from labconsole.analysis.figures.sheet import CENTRE, LINE, Panel, Pen, Sheet, pen_of
from labconsole.analysis.growth import Growth, mean_growth
from labconsole.analysis.tables.results import with_source

_MOST_MARKERS = 15
_MOST_COLUMNS = 4
# In points.
_HEAD, _FOOT, _UNDER_A_PANEL, _NARROWEST = 18, 14, 22, 112


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    if not (growths := mean_growth(comparison)):
        return
    named = next(iter(growths.values())).where
    caption = f"Points are means on {canvas.shorten(named, 56)}, and lines the fits."
    caption += " Each panel has its own scale."
    points = [
        (model, segment, joules, growth.fit.curve(segment))
        for model, growth in growths.items()
        for segment, joules in enumerate(growth.joules)
    ]
    frame = pd.DataFrame(points, columns=["model", "segment", "cumulative_joules", "fit"])
    name, note = f"Cumulative {comparison.energy_name} (J)", f"{caption} {comparison.energy_note}"
    yield Picture(
        "scaling",
        "scaling",
        f"Fits of cumulative {comparison.energy_name}",
        caption,
        partial(_draw, looks, growths, name, note),
        with_source(frame, comparison),
    )


def _draw(
    looks: Looks, growths: dict[str, Growth], name: str, note: str, width: float = canvas.WIDTH
) -> Figure:
    across = 72 * width
    columns = min(len(growths), int(across // _NARROWEST), _MOST_COLUMNS)
    rows, cell = math.ceil(len(growths) / columns), (across - 4) / columns
    scales = {model: Scale.linear(0, own.joules.max(), 3) for model, own in growths.items()}
    left = max(scale.room for scale in scales.values())
    titles = {
        model: f"{canvas.wrapped(looks.label(model), width, 0.95 / columns)}\n{own.trend.verdict}"
        for model, own in growths.items()
    }
    above = 4 + LINE * max(title.count("\n") + 1 for title in titles.values())
    height = 48 if rows > 2 else 85
    row_height = above + height + _UNDER_A_PANEL
    sheet = Sheet(across, _HEAD + rows * row_height + _FOOT, note)
    sheet.text(4, 8, name)
    for place, (model, growth) in enumerate(growths.items()):
        row, column = divmod(place, columns)
        x, y = 4 + column * cell, _HEAD + row * row_height + above
        segments = np.arange(len(growth.joules))
        along = Scale.linear(0, segments[-1], 4, whole=True)
        panel = Panel(sheet, x + left, y, cell - left - 10, height, along, scales[model])
        panel.draw_axes()
        smooth = np.linspace(0, segments[-1], 30)
        sheet.line(panel.place(smooth, growth.fit.curve(smooth)), Pen(width=0.8))
        marked = slice(None, None, math.ceil(len(segments) / _MOST_MARKERS))
        sheet.line(panel.place(segments, growth.joules), pen_of(looks, model, 0), marked)
        sheet.text(x, y - 3 - LINE * (1 + titles[model].count("\n")) / 2, titles[model])
    sheet.text(across / 2, _HEAD + rows * row_height + 3, "Segment", CENTRE)
    return sheet.page
