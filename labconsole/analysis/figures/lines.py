"""Draws curves with their bands, a few models to a panel."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks
from labconsole.analysis.figures.scales import Scale
from labconsole.analysis.figures.series import Series
from labconsole.analysis.figures.sheet import CENTRE, DOTTED, LINE, RIGHT, Panel, Pen, Sheet, pen_of

_MOST_IN_A_PANEL = 6  # more bands than this hide each other
_MOST_MARKERS = 12
_LOG_SCALE_FROM = 20  # times between the models
_LONE_BAND = 0.35  # segments to each side of a point that no line reaches
# In points.
_KEY_ENTRY = 28  # besides its label
_GAP = 8
_COUNTS_HEIGHT = 30
_FOOT = 34


@dataclass(frozen=True, eq=False)
class Chart:
    series: Series
    name: str
    unit: str
    note: str
    reference: str
    may_be_logarithmic: bool
    fits: dict[str, pd.Series]  # by model and segment, the share of its runs that fitted there


def draw(chart: Chart, looks: Looks, width: float = canvas.WIDTH) -> Figure:
    """Legends stand beside the panels, or above them where the figure is narrow."""
    series, narrow, across = chart.series, width <= canvas.NARROW, 72 * width
    models = list(series.middle.columns)
    panels = math.ceil(len(models) / _MOST_IN_A_PANEL)
    groups = [
        [models[place] for place in own] for own in np.array_split(range(len(models)), panels)
    ]
    reference = [chart.reference] * (chart.reference in models)
    keys = [list(dict.fromkeys([*group, *reference])) for group in groups]
    x, y = _x_scale(chart, narrow), _y_scale(chart, len(groups))
    units = ", ".join(filter(None, [chart.unit, "log scale" * y.logarithmic]))
    title = chart.name + (f" ({units})" if units else "")
    title = canvas.wrapped(title, width if narrow else 2.8, 1)
    title_room = 4 + LINE * (1 + title.count("\n"))

    entry = _KEY_ENTRY + max(canvas.text_width(looks.label(model)) for model in models)
    columns = max(1, int(across // entry)) if narrow else 1
    counted = series.axis == "segment" and series.datasets.max() > 1
    left = max(y.room, 24) + (4 if narrow else title_room + 2)
    length = across - left - (14 if narrow else entry + _GAP)
    height = (135 if narrow else 185) if len(groups) == 1 else 105 if len(groups) < 5 else 85
    key_rooms = [narrow * (LINE * math.ceil(len(key) / columns) + 7) for key in keys]
    fits_height = len(chart.fits) * (2 * LINE if narrow else LINE + 2)
    strips = counted * (_COUNTS_HEIGHT + _GAP + LINE * narrow) + bool(chart.fits) * _GAP
    top = start = title_room + 2 if narrow else _GAP
    end = top + sum(key_rooms) + len(groups) * (height + _GAP) - _GAP
    sheet = Sheet(across, end + strips + fits_height + _FOOT, chart.note)

    if narrow:
        sheet.text(4, title_room / 2, title)
    else:
        sheet.upright_text(3, (start + end) / 2, title)
    for group, key, key_room in zip(groups, keys, key_rooms, strict=True):
        panel = Panel(sheet, left, top + key_room, length, height, x, y)
        panel.draw_axes(numbered=group is groups[-1] and not strips, grid=True)
        pens = {model: pen_of(looks, model) for model in group}
        pens |= {model: Pen(looks.colour(model), 1, DOTTED) for model in key[len(group) :]}
        _draw_lines(panel, series, pens, _MOST_MARKERS // (1 + narrow))
        for place, (model, pen) in enumerate(pens.items()):
            row, column = divmod(place, columns)
            if narrow:
                spot = 4 + column * entry, top + LINE * (row + 0.5)
            else:
                spot = left + length + _GAP, top + height / 2 + LINE * (row - (len(key) - 1) / 2)
            sheet.key(*spot, looks.label(model), pen)
        top += key_room + height + _GAP

    def name_strip(words: str, top: float, height: float) -> None:
        if narrow:
            sheet.text(left + 3, top + LINE / 2, words)
        else:
            sheet.text(left + length + _GAP, top + height / 2, words)

    if counted:
        name_strip("Datasets", top, _COUNTS_HEIGHT)
        top += LINE * narrow
        most = series.datasets.max()
        counts = Scale((0, 1.15 * most), [0, most])
        _draw_counts(Panel(sheet, left, top, length, _COUNTS_HEIGHT, x, counts), series.datasets)
        top += _COUNTS_HEIGHT + _GAP
    if rows := len(chart.fits):
        panel = Panel(sheet, left, top, length, fits_height, x, Scale((rows, 0)))
        panel.draw_axes()
        sheet.text(left - 5, top + fits_height / 2, "Fits", RIGHT)
        for row, (model, shares) in enumerate(chart.fits.items()):
            name_strip(looks.label(model), top + row * fits_height / rows, fits_height / rows)
            middle, reach = (row + 0.72, 0.2) if narrow else (row + 0.5, 0.36)
            _draw_fits(panel, shares, middle, reach, looks.colour(model))
        top += fits_height + _GAP
    across_title = "Segment" if series.axis == "segment" else "Progress through each stream"
    sheet.text(left + length / 2, top + 16, across_title, CENTRE)
    return sheet.page


def _x_scale(chart: Chart, narrow: bool) -> Scale:
    series = chart.series
    # Under a delay, the first fit comes before the first score.
    places = [*series.middle.index, *(s for own in chart.fits.values() for s in own.index[own > 0])]
    first, last = min(places), max(places)
    scale = Scale.linear(first, last, 6 if narrow else 9, whole=True)
    if series.axis != "segment":
        return replace(scale, ticks=range(0, 101, 25), suffix="%")
    if series.datasets.max() == 1:
        return scale
    return replace(
        scale, limits=(min(scale.limits[0], first - 0.5), max(scale.limits[1], last + 0.5))
    )


def _y_scale(chart: Chart, panels: int) -> Scale:
    series = chart.series
    lowest, highest, peaks = series.low.min().min(), series.high.max().max(), series.middle.max()
    if chart.may_be_logarithmic and lowest > 0 and peaks.max() > _LOG_SCALE_FROM * peaks.min():
        return Scale.log(lowest, highest, 8 if panels == 1 else 6)
    return Scale.linear(lowest, highest, 6 if panels == 1 else 5)


def _draw_lines(panel: Panel, series: Series, pens: dict[str, Pen], markers: int) -> None:
    places = series.middle.index.to_numpy(np.float64)
    cuts = np.flatnonzero(np.diff(series.pieces.to_numpy())) + 1
    pieces = np.split(np.arange(len(places)), cuts)
    columns = series.middle.columns.get_indexer(list(pens))
    lows, middles, highs = (
        own.to_numpy().T[columns] for own in (series.low, series.middle, series.high)
    )
    # Markers take turns, so that lines which coincide can all be seen.
    coincide = len(np.unique(middles, axis=0)) < len(pens) < len(places)
    every = max(math.ceil(len(places) / markers), len(pens) if coincide else 1)
    lone = np.isin(np.arange(len(places)), [piece[0] for piece in pieces if len(piece) == 1])
    for turn, pen in enumerate(pens.values()):
        marked = lone | (np.arange(len(places)) % every == turn % every)
        # An unknown point between two pieces keeps the line from joining them.
        points = np.insert(panel.place(places, middles[turn]), cuts, np.nan, axis=0)
        panel.sheet.line(points, pen, np.insert(marked, cuts, False))
        if pen.marker and (lows[turn] < highs[turn]).any():
            bands = (_band(places[own], lows[turn, own], highs[turn, own]) for own in pieces)
            panel.sheet.shade([panel.place(*band) for band in bands], pen.color, 0.12)


def _band(places: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The x and the y of its outline."""
    if len(places) == 1:
        places = places + np.array([-_LONE_BAND, _LONE_BAND])
        low, high = low.repeat(2), high.repeat(2)
    outline = np.array([np.append(places, places[::-1]), np.append(low, high[::-1])])
    return outline[:, ~np.isnan(outline[1])]


def _draw_counts(panel: Panel, counts: pd.Series) -> None:
    edges = np.append(counts.index - 0.5, counts.index[-1] + 0.5)
    outline = panel.place(edges.repeat(2), [0, *counts.to_numpy().repeat(2), 0])
    panel.sheet.shade([outline], canvas.GREY)
    panel.draw_axes()
    if counts.iloc[-1] < 0.7 * counts.max():
        [(x, y)] = panel.place(counts.index[-1], counts.iloc[-1])
        panel.sheet.text(x, y - LINE / 2, str(counts.iloc[-1]), CENTRE)


def _draw_fits(panel: Panel, shares: pd.Series, middle: float, reach: float, colour: str) -> None:
    fitted = shares[shares > 0]
    # A shorter tick is a fit that only some of the seeds made.
    ends = (
        panel.place(fitted.index, middle + side * reach * fitted.to_numpy()) for side in (-1, 1)
    )
    panel.sheet.dashes(np.hstack(list(ends)), Pen(colour, 1.2))
