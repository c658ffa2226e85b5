"""Each model's cumulative energy, with the curve that fits it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.growth import Growth, mean_growth
from labconsole.analysis.scaling import SHAPES
from labconsole.text import plural

_MOST_MARKERS = 30


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    if growths := mean_growth(comparison):
        datasets = plural(next(iter(growths.values())).datasets, "dataset")
        caption = (
            f"Points are means over {datasets}, and lines the fits. Each panel has its own scale."
        )
        title = f"Fits of cumulative {comparison.energy_name}"
        yield Picture(
            "scaling",
            "scaling",
            title,
            caption,
            partial(_draw, comparison, looks, growths, caption),
        )


def _draw(comparison: Comparison, looks: Looks, growths: dict[str, Growth], caption: str) -> Figure:
    widest = max(canvas.text_width(looks.label(model)) for model in growths)
    fitting = int(canvas.WIDTH * 72 // (max(widest, 78) + 42))
    columns = max(1, min(len(growths), fitting, 4))
    rows = math.ceil(len(growths) / columns)
    height = rows * (1.25 if rows > 2 else 1.9) + 0.35
    figure = canvas.new_figure(height, f"{caption} {comparison.energy_note}")
    grid = figure.add_gridspec(rows, columns)
    for place, (model, growth) in enumerate(growths.items()):
        axes = figure.add_subplot(grid[place])
        segments = np.arange(len(growth.joules))
        smooth = np.linspace(0, segments[-1], 60)
        axes.plot(smooth, growth.fit.curve(smooth), color=canvas.MUTED, linewidth=0.8)
        every = math.ceil(len(segments) / _MOST_MARKERS)
        axes.plot(segments, growth.joules, linestyle="", markevery=every, **looks.style(model))
        fit = growth.fit.r_squared[SHAPES.index(growth.fit.shape)]
        axes.set_title(f"{looks.label(model)}\n{growth.fit.shape}, R² {fit:.3f}", pad=3)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        canvas.plain_numbers(axes.yaxis)
        if place + columns >= len(growths):
            axes.set_xlabel("Segment")
        else:
            axes.tick_params(labelbottom=False)
    label = f"Cumulative {comparison.energy_name} (J)"
    figure.supylabel(
        label if rows > 1 else label.replace(" ", "\n", 1), size=canvas.FONT_SIZE, y=0.56
    )
    return figure
