"""Draws each model's score against its cost, with the Pareto front."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.tables.means import tested_interval
from labconsole.metrics import Metric
from labconsole.results.summary import is_choice
from labconsole.results.wording import capitalised, interval_keys, typeset

_WIDTH = 5.8  # inches, which leaves the labels legible beside the page's first table
_WIDEST_BAR = 10  # times the extreme means; the axis cuts off an interval that reaches further
_BAR = ["bar_low", "bar_high"]
_MOST_LINES_BESIDE = 22  # a longer legend goes above the axes


def pictures(comparison: Comparison, looks: Looks, points: pd.DataFrame) -> Iterator[Picture]:
    """`points` is the table of the Pareto set."""
    word, cost = comparison.measures.word, comparison.cost
    score, costs = comparison.measures.headline, comparison.complete(cost)
    costs = costs[costs.index.isin(comparison.grid(score).dropna(how="all").index)]
    over = comparison.named(costs.index)
    # A score's bar is the interval that the table of results shows.
    bars = {row.label: tested_interval(row, score) for row in comparison.over(costs).rows}
    ends = [(bars[model].low, bars[model].high) for model in points["model"]]
    points = points.join(pd.DataFrame(ends, points.index, _BAR, "float64"))
    networks = points[points["pareto_among_networks"].notna()]
    views = [("pareto", "", points)]
    if 1 < len(networks) < len(points):
        networks = networks.assign(pareto=networks["pareto_among_networks"])
        views.append(("pareto_networks", ", networks only", networks))
    for name, which, shown in views:
        yield Picture(
            name,
            "overview",
            f"{capitalised(word)} against {comparison.name_of(cost)}{which}",
            f"Means on {over}. The dashed line and the rings are the Pareto front: the best {word} "
            "to be had at each cost. Bars are 95% intervals, where those are known.",
            partial(_draw, comparison, over, looks, shown.set_index("model")),
            shown,
            on_request=shown is not points,
        )


def _draw(
    comparison: Comparison, over: str, looks: Looks, points: pd.DataFrame, width: float = _WIDTH
) -> Figure:
    score, cost = comparison.measures.headline, comparison.cost
    points = points.assign(
        **dict(zip(interval_keys(score.key)[1:], points[_BAR].T.to_numpy(), strict=True))
    )
    logarithmic = points[cost.key].min() > 0
    trivial = trivial_models(comparison)
    places = points[score.key], np.log(points[cost.key]) if logarithmic else points[cost.key]
    distant = {m for place in places for m in distant_baselines(place.to_frame().T, trivial)}
    shown = points.drop(index=list(distant))
    floor = canvas.score_floor(_ends(shown, score).min(), shown[score.key].max())
    floor = floor if score.bounds[1] == 1 else None

    chosen = {row.label for row in comparison.rows.values() if is_choice(comparison.results, row)}

    # The legend lists the models from the highest marker down.
    labels = {}
    for model, value in points[score.key].sort_values(ascending=False, kind="stable").items():
        remark = ", the answer's choice" if model in chosen else ""
        if model in distant:
            spent = cost.show(points.at[model, cost.key])
            remark = f" is off the axes: {score.show(value)} for {spent} {cost.unit}"
        elif floor is not None and value < floor:
            remark = f" ({score.show(value)}){remark}"
        labels[model] = looks.label(model) + typeset(remark)
    points = points.assign(**points[list(interval_keys(score.key))].clip(lower=floor))
    shown = points.loc[shown.index]
    remarks = "".join(
        f" The baseline {labels.pop(model)}." for model in list(labels) if model in distant
    )
    note = f"Means on {canvas.shorten(over, 56)}.{remarks}{canvas.floor_note(floor)}"
    note += " No model beats a ringed one in both score and cost."
    if points[[*_BAR, *interval_keys(cost.key)[1:]]].notna().any(axis=None):
        note += " Bars are 95% intervals."
    if cost.uses_energy:
        note += f" {comparison.energy_note}"

    entries = [canvas.wrapped(label, 1.9) for label in labels.values()]
    lines = canvas.line_count(entries)
    if beside := width > canvas.NARROW and lines <= _MOST_LINES_BESIDE:
        columns, height = 1, max(2.9, 0.185 * lines + 0.4)
    else:
        entries = [canvas.wrapped(label, 2.9) for label in labels.values()]
        columns = canvas.legend_columns(entries, width - 0.2)
        height = 0.55 * width + 0.95 + 0.185 * math.ceil(canvas.line_count(entries) / columns)
    figure = canvas.new_figure(width, height, note)
    axes = figure.subplots()

    x, y = shown[cost.key], shown[score.key]
    x_ends, y_ends = _ends(shown, cost), _ends(shown, score)
    if logarithmic:
        room = max(1.3, (x.max() / x.min()) ** 0.08)
        left = max(min(x.min() / room, x_ends.min() / 1.05), x.min() / _WIDEST_BAR)
        right = min(max(x.max() * room, x_ends.max() * 1.05), x.max() * _WIDEST_BAR)
        axes.set(xscale="log", xlim=(left, right))
        canvas.log_ticks(axes.xaxis, 6)
    else:
        margin = 0.08 * (x.max() - x.min()) or 1
        axes.set_xlim(x.min() - margin, x.max() + margin)
    margin = max(0.005, 0.08 * (y.max() - y.min()))
    bottom = min(y.min() - margin, y_ends.min() - margin / 4)
    top = max(y.max() + margin, y_ends.max() + margin / 4)
    axes.set_ylim(bottom, top)
    unit = f"{cost.unit}, log scale" if logarithmic else cost.unit
    x_title = f"{capitalised(comparison.name_of(cost))} for a whole stream ({unit})"
    axes.set(xlabel=canvas.wrapped(x_title, width - 0.8), ylabel=score.title)
    axes.grid()

    front = points[points["pareto"]]
    steps = [*front[cost.key], axes.get_xlim()[1]], [*front[score.key], *front[score.key][-1:]]
    axes.step(*steps, "--", where="post", color=canvas.MUTED, linewidth=0.8)
    ring: dict[str, Any] = {
        "markersize": 10.5,
        "markerfacecolor": "none",
        "markeredgewidth": 0.7,
    }
    axes.plot(front[cost.key], front[score.key], "o", color=canvas.MUTED, **ring)
    colours = list(map(looks.colour, shown.index))
    axes.hlines(y, x_ends[:, 0], x_ends[:, 1], colors=colours, linewidth=0.9, alpha=0.7)
    axes.vlines(x, y_ends[:, 0], y_ends[:, 1], colors=colours, linewidth=0.9, alpha=0.7)
    canvas.keep_within(axes.yaxis, score.bounds)
    if not logarithmic:
        canvas.keep_within(axes.xaxis, (0, math.inf))
    halo: dict[str, Any] = {"color": canvas.GREEN_SHADE, "markersize": 15, "zorder": 1}
    markers: list[Any] = []
    for model in labels:
        parts = axes.plot(x[model], y[model], "o", gid="choice", **halo) if model in chosen else []
        parts += axes.plot(x[model], y[model], linestyle="", markersize=6.5, **looks.style(model))
        markers.append(tuple(parts) if model in chosen else parts[0])
    place: Any = "outside right upper" if beside else "outside upper left"
    # Without a frame, the legend's markers would pass for more points.
    frame: dict[str, Any] = {"frameon": True, "edgecolor": canvas.GREY, "borderpad": 0.8}
    figure.legend(markers, entries, loc=place, ncols=columns, labelspacing=0.6, **frame)
    return figure


def trivial_models(comparison: Comparison) -> set[str]:
    """Names the baselines that learn nothing, and so should not decide a figure's scale."""
    return {row.label for row in comparison.rows.values() if row.trivial}


def distant_baselines(values: pd.DataFrame, trivial: set[str]) -> list[str]:
    """Names the baselines whose columns would leave the other models under half of an axis."""
    rivals = values.drop(columns=list(trivial), errors="ignore")
    if len(rivals.columns) < 2:
        return []
    low, high = rivals.min(axis=None), rivals.max(axis=None)
    return list(values.columns[~values.mean().between(2 * low - high, 2 * high - low)])


def _ends(points: pd.DataFrame, metric: Metric) -> np.ndarray:
    """Gives each point's interval, or the point twice if it has none."""
    mean, *ends = interval_keys(metric.key)
    return np.column_stack([points[end].fillna(points[mean]) for end in ends])
