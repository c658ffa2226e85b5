"""Draws curves with their bands, a few models to a panel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks
from labconsole.analysis.figures.series import CurveData

MOST_IN_A_PANEL = 6  # more bands than this hide each other
_MOST_MARKERS = 12
_TEXT_LINE = 0.15  # inches


@dataclass(frozen=True, eq=False)
class LineChart:
    series: CurveData
    name: str
    unit: str
    note: str
    reference: str
    logarithmic: bool
    fits: dict[str, pd.Series]  # by model and segment, the share of its runs that fitted there
    stepped: bool = False  # the values jump, so a slope would show some that never occurred
    bounds: tuple[float, float] = (0, math.inf)


def draw(chart: LineChart, looks: Looks, width: float = canvas.WIDTH) -> Figure:
    """Puts each panel's legend beside it, or above it where the figure is narrow."""
    series, narrow = chart.series, width <= canvas.NARROW
    models = series.middle.columns.to_numpy()
    groups = [list(g) for g in np.array_split(models, math.ceil(len(models) / MOST_IN_A_PANEL))]
    named = {*models, *chart.fits}
    labels = {model: canvas.wrapped(looks.label(model), 2.3 if narrow else 2) for model in named}
    columns = canvas.legend_columns(list(labels.values()), width - 0.6) if narrow else 1
    legend_lines = max(canvas.line_count([labels[m] for m in group]) + 1 for group in groups)
    legend_height = _TEXT_LINE * math.ceil(legend_lines / columns)
    height = 2.3 if len(groups) == 1 else 1.3
    heights = [height if narrow else max(height, legend_height)] * len(groups)
    counted = series.axis == "segment" and series.datasets.max() > 1
    if counted:
        heights.append(0.45)
    if chart.fits:
        lines = max(canvas.line_count([labels[model]]) for model in chart.fits)
        heights.append(len(chart.fits) * (lines * _TEXT_LINE + (0.17 if narrow else 0.02)))
    room = 0.7 + 0.1 * len(heights) + (len(groups) * legend_height if narrow else 0)
    figure = canvas.new_figure(width, sum(heights) + room, chart.note)
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]

    for axes, group in zip(panels, groups, strict=False):
        if axes is not panels[0]:
            axes.sharey(panels[0])
        _draw_lines(axes, chart, looks, group, _MOST_MARKERS // 2 if narrow else _MOST_MARKERS)
        axes.grid(axis="y")
        axes.legend(
            axes.lines,
            [labels[line.get_label()] for line in axes.lines],
            loc="lower left" if narrow else "center left",
            bbox_to_anchor=(0, 1) if narrow else (1, 0.5),
            ncols=columns,
        )
    if chart.logarithmic:
        panels[0].set_yscale("log")
        canvas.log_ticks(panels[0].yaxis, 6)
    else:
        canvas.keep_within(panels[0].yaxis, chart.bounds)
        canvas.linear_ticks(panels[0].yaxis, 6 if len(groups) == 1 else 4)
    units = ", ".join(filter(None, [chart.unit, "log scale" if chart.logarithmic else ""]))
    title = f"{chart.name} ({units})" if units else chart.name
    figure.suptitle(canvas.wrapped(title, width), x=0.01, ha="left", size="medium")

    if counted:
        _draw_counts(panels[len(groups)], series.datasets)
    if chart.fits:
        _draw_fits(panels[-1], chart.fits, looks, labels, narrow)
    if series.axis == "segment":
        canvas.linear_ticks(panels[-1].xaxis, 5 if narrow else 8, whole=True)
        panels[-1].set(xlabel="Segment", xlim=(max(0.4, panels[-1].get_xlim()[0]), None))
    else:
        panels[-1].set_xticks(range(0, 101, 25))
        panels[-1].set_xlabel("Progress through each stream (%)")
    return figure


def _draw_lines(
    axes: Axes, chart: LineChart, looks: Looks, models: list[str], markers: int
) -> None:
    series = chart.series
    # An unknown point between two pieces keeps a line from joining them.
    cuts = np.flatnonzero(np.diff(series.pieces.to_numpy())) + 1

    def broken(values: pd.Series | pd.Index) -> np.ndarray:
        return np.insert(values.to_numpy(np.float64), cuts, np.nan)

    x = broken(series.middle.index + (series.axis == "segment"))  # Readers count from 1.
    lone = np.insert(~series.pieces.duplicated(keep=False).to_numpy(), cuts, False)
    # Markers take turns, so that lines which coincide can all be seen.
    coincide = series.middle[models].T.duplicated().any() and len(models) < len(x)
    every = max(math.ceil(len(x) / markers), len(models) if coincide else 1)
    stepped = chart.stepped or series.axis == "progress"
    steps: dict[str, Any] = {"drawstyle": "steps-mid" if stepped else "default"}
    for turn, model in enumerate(models):
        low, middle, high = (broken(s[model]) for s in (series.low, series.middle, series.high))
        marked = np.flatnonzero(lone | (np.arange(len(x)) % every == turn % every))
        axes.plot(x, middle, label=model, markevery=list(marked), **steps, **looks.style(model))
        if (low < high).any():
            band: dict[str, Any] = {"color": looks.colour(model), "alpha": 0.12}
            axes.fill_between(x, low, high, step="mid" if stepped else None, linewidth=0, **band)
            if lone.any():
                axes.vlines(x[lone], low[lone], high[lone], linewidth=5, **band)
    if chart.reference in series.middle and chart.reference not in models:
        dotted: dict[str, Any] = {
            "color": looks.colour(chart.reference),
            "linestyle": ":",
            "linewidth": 1,
        }
        axes.plot(
            x, broken(series.middle[chart.reference]), label=chart.reference, **steps, **dotted
        )


def _draw_counts(axes: Axes, counts: pd.Series) -> None:
    last = counts.index[-1] + 1
    edges = np.append(counts.index + 0.5, last + 0.5)
    axes.stairs(counts, edges, fill=True, color=canvas.GREY)
    axes.set(ylabel="Datasets", yticks=[0, counts.max()])
    if counts.iloc[-1] < 0.7 * counts.max():
        axes.text(last, counts.iloc[-1], counts.iloc[-1], ha="center", va="bottom")


def _draw_fits(
    axes: Axes, fits: dict[str, pd.Series], looks: Looks, labels: dict[str, str], narrow: bool
) -> None:
    """Gives each model a row of ticks. A shorter tick is a fit that only some seeds made."""
    for row, (model, shares) in enumerate(fits.items()):
        fitted = shares[shares > 0]
        middle, reach = (row + 0.8, 0.15 * fitted) if narrow else (row + 0.5, 0.36 * fitted)
        axes.vlines(fitted.index + 1, middle - reach, middle + reach, color=looks.colour(model))
        place = (0.01, row + 0.35) if narrow else (1.015, middle)
        axes.text(*place, labels[model], va="center", transform=axes.get_yaxis_transform())
    axes.set(ylim=(len(fits), 0), yticks=[], ylabel="Fits")
