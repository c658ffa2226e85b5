"""Accuracy against what it cost, with the Pareto front."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.figures.labels import Array, nearest_edge, place_labels
from labconsole.analysis.figures.naming import Naming
from labconsole.analysis.tables.table import typeset
from labconsole.analysis.wording import capitalised, interval_keys
from labconsole.metrics import Metric

_LABEL_HEIGHT = 10
_BESIDE_THE_TABLE = 5.8  # inches, as which the page's first screen shows it
_WIDEST_BAR = 10  # times the extreme means; the axis cuts off an interval that reaches further
_NEEDS_LEADER = 8  # points between a marker and its label


def pictures(comparison: Comparison, looks: Looks, points: pd.DataFrame) -> Iterator[Picture]:
    """`points` is the table of the Pareto set."""
    naming, word = Naming.of(comparison), comparison.measures.word
    over = _over(comparison)
    networks = points[points["pareto_among_networks"].notna()]
    views = [("pareto", "", points)]
    if 1 < len(networks) < len(points):
        views.append(
            (
                "pareto_networks",
                ", networks only",
                networks.assign(pareto=networks["pareto_among_networks"]),
            )
        )
    for name, which, shown in views:
        yield Picture(
            name,
            "overview",
            f"{capitalised(word)} against {naming.cost_name}{which}",
            f"Means on {over}. The dashed line is the "
            f"Pareto front: the highest {word} to be had at each cost. Rings mark its models, and "
            "bars the 95% intervals over the runs, where they vary.",
            partial(_draw, naming, over, looks, shown.set_index("model")),
            shown,
            _BESIDE_THE_TABLE if name == "pareto" else canvas.WIDTH,
        )


def _over(comparison: Comparison) -> str:
    known = comparison.grid(comparison.measures.headline).dropna(how="all").index
    return comparison.named(comparison.complete(comparison.cost).index.intersection(known))


def _draw(
    naming: Naming, over: str, looks: Looks, points: pd.DataFrame, width: float = canvas.WIDTH
) -> Figure:
    score, cost = naming.score, naming.cost
    # Each label needs its share of the area.
    height = max(0.4 * width, 2.2) + 0.48 / width * min(len(points), 60)
    labels = {model: looks.label(model) for model in points.index}
    lowest = min(points[score.key].min(), _ends(points, score).min())
    if floor := canvas.score_floor(lowest, points[score.key].max()):
        for model, value in points[score.key][points[score.key] < floor].items():
            labels[model] += f" ({typeset(score.show(value))})"
        points = points.assign(**points[list(interval_keys(score.key))].clip(lower=floor))
    labels = {model: canvas.wrapped(label, width, 0.5) for model, label in labels.items()}
    note = f"Means on {canvas.shorten(over, 56)}. "
    note = (note + naming.note).strip() + canvas.floor_note(floor)
    figure = canvas.new_figure(height, note, width)
    axes = figure.add_subplot()
    x, y = points[cost.key], points[score.key]
    x_ends, y_ends = _ends(points, cost), _ends(points, score)
    logarithmic = x.min() > 0
    if logarithmic:
        room = max(1.3, (x.max() / x.min()) ** 0.12)
        left = max(min(x.min() / room, x_ends.min() / 1.05), x.min() / _WIDEST_BAR)
        right = min(max(x.max() * room, x_ends.max() * 1.05), x.max() * _WIDEST_BAR)
        axes.set(xscale="log", xlim=(left, right))
        canvas.log_ticks(axes.xaxis, left, right, int(1.6 * width))
    else:
        margin = 0.12 * (x.max() - x.min()) or 1
        axes.set_xlim(x.min() - margin, x.max() + margin)
    margin = max(0.005, 0.12 * (y.max() - y.min()))
    bottom = min(y.min() - margin, y_ends.min() - margin / 4)
    top = max(y.max() + margin, y_ends.max() + margin / 4)
    axes.set_ylim(bottom, top)
    axes.set_yticks([tick for tick in axes.get_yticks() if bottom <= tick <= min(1 + 1e-9, top)])
    unit = f"{cost.unit}, log scale" if logarithmic else cost.unit
    space = " " if width > canvas.NARROW else "\n"
    axes.set_xlabel(f"{capitalised(naming.cost_name)}{space}for a whole stream ({unit})")
    axes.set_ylabel(score.title)
    axes.grid()

    front = points[points["pareto"]]
    steps_x = [*np.repeat(front[cost.key].to_numpy(), 2)[1:], axes.get_xlim()[1]]
    steps = np.column_stack([steps_x, np.repeat(front[score.key].to_numpy(), 2)])
    axes.plot(*steps.T, color=canvas.MUTED, linestyle="--", linewidth=0.8)
    ring: dict[str, Any] = {
        "markersize": 10.5,
        "markerfacecolor": canvas.PAPER,
        "markeredgewidth": 0.7,
    }
    axes.plot(front[cost.key], front[score.key], "o", color=canvas.MUTED, **ring)
    for place, model in enumerate(points.index):
        bar: dict[str, Any] = {"color": looks.colour(model), "linewidth": 0.9, "alpha": 0.7}
        if np.ptp(x_ends[place]):
            axes.plot(x_ends[place], [y[model]] * 2, marker="|", gid="interval", **bar)
        if np.ptp(y_ends[place]):
            axes.plot([x[model]] * 2, y_ends[place], marker="_", gid="interval", **bar)
        axes.plot(x[model], y[model], markersize=6.5, **looks.style(model))
    canvas.fix_layout(figure)
    lines = [steps, *(np.asarray(bar.get_xydata()) for bar in axes.lines if bar.get_gid())]
    _label(axes, looks, labels, np.column_stack([x, y]), lines)
    return figure


def _ends(points: pd.DataFrame, metric: Metric) -> Array:
    """Each point's interval, or the point twice if it has none."""
    mean, *ends = interval_keys(metric.key)
    return np.column_stack([points[end].fillna(points[mean]) for end in ends])


def _label(
    axes: Axes, looks: Looks, labels: dict[str, str], places: Array, lines: list[Array]
) -> None:
    scale = 72 / axes.figure.dpi
    points, *corners = (axes.transData.transform(xy) * scale for xy in (places, *lines))
    # Every line runs across or up, so the box around it is the line itself, with its ticks.
    ends = np.vstack([np.stack([own[:-1], own[1:]], axis=1) for own in corners])
    line = np.hstack([ends.min(axis=1) - 1.5, ends.max(axis=1) + 1.5])
    sizes = np.array(
        [
            (canvas.text_width(label) + 3, _LABEL_HEIGHT * (1 + label.count("\n")))
            for label in labels.values()
        ]
    )
    # Where a crowd leaves no free place, a line passes behind the label and not through it.
    backing = {"facecolor": canvas.PAPER, "linewidth": 0, "pad": 0.3, "alpha": 0.85}
    boxes = place_labels(points, sizes, np.array(axes.bbox.extents) * scale, line)
    to_data = axes.transData.inverted().transform
    for (model, label), point, box in zip(labels.items(), points, boxes, strict=True):
        x, y = to_data((box[:2] + box[2:]) / 2 / scale)
        axes.text(x, y, label, ha="center", va="center", bbox=backing)
        edge = nearest_edge(point, box)
        if np.linalg.norm(edge - point) > _NEEDS_LEADER:
            leader = to_data(np.array([point, edge]) / scale)
            axes.plot(*leader.T, color=looks.colour(model), linewidth=0.6, zorder=1)
