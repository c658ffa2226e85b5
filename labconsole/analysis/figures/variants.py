"""Draws score and cost against a swept setting, and each variant against its model's baseline."""

import re
from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.tables.ablation import families, sweeps
from labconsole.analysis.tables.means import tested_interval
from labconsole.analysis.tables.table import with_source
from labconsole.learners.info import Setting
from labconsole.learners.settings import show
from labconsole.metrics import CUSTOM, Metric
from labconsole.results.wording import interval_columns, interval_keys

_CAPTION = "A large marker is the mean change. With several datasets, each is a small grey dot."
# An axis of scores spans at least this, so that a negligible difference looks like one.
_LEAST_SPAN = 0.04
_LOG_SCALE_FROM = 8  # times between a setting's least and greatest value


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    if grids := list(families(comparison)):
        unswept = {model for values in grids for model in values}
        for values in grids:
            for setting, swept in sweeps(comparison, values):
                unswept -= swept.keys()
                yield _sweep(comparison, looks, values[list(swept)], setting, swept)
        title = "What each variant changes"
        draw = partial(_draw, looks, grids, comparison.measures.headline)
        changes = [
            (dataset, values.columns[0], model, change)
            for values in grids
            for model in values.columns[1:]
            for dataset, change in (values[model] - values.iloc[:, 0]).items()
        ]
        keys = ["dataset", "baseline", "model", f"{comparison.measures.stem}_change"]
        frame = pd.DataFrame(changes, columns=keys)
        yield Picture("ablation", "ablation", title, _CAPTION, draw, frame, on_request=not unswept)


def _sweep(
    comparison: Comparison,
    looks: Looks,
    values: pd.DataFrame,
    setting: str,
    swept: dict[str, Setting],
) -> Picture:
    score, cost = comparison.measures.headline, comparison.cost
    points = []
    for row in comparison.over(values).rows:
        points.append(
            {"model": row.label, "setting": setting, "value": show(swept[row.label])}
            | interval_columns(score.key, tested_interval(row, score))
            | interval_columns(cost.key, row.interval(cost))
        )
    frame, kind = pd.DataFrame(points), comparison.kinds.loc[values.columns[0]]
    model = kind["model"] + kind["suffix"]
    caption = (
        f"Means on {comparison.named(values.index)}. Bars are 95% intervals, and a score's covers "
        "the draw of the scored rows. A point without one needs more --seeds or --repeats."
    )
    note = f"{caption} {comparison.energy_note}" if cost.uses_energy else caption
    tuned = comparison.runs["tuning_uid"][comparison.runs["label"] == kind.name].notna().any()
    words = re.findall(r"[a-z0-9]+", f"{model} {'tuned' if tuned else ''} {setting}".lower())
    return Picture(
        "_".join(["sweep", *words]),
        "ablation",
        f"{score.title} and {comparison.name_of(cost)} against {setting} of {model}",
        caption,
        partial(_draw_sweep, comparison, looks, frame, list(swept.values()), note),
        with_source(frame, comparison) if cost.uses_energy else frame,
    )


def _draw_sweep(
    comparison: Comparison,
    looks: Looks,
    frame: pd.DataFrame,
    values: list[Setting],
    note: str,
    width: float = canvas.WIDTH,
) -> Figure:
    numbers = [float(v) for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    is_scale = len(set(numbers)) == len(values)
    places = numbers if is_scale else list(range(len(values)))
    rows = 1 if width > canvas.NARROW else 2
    figure = canvas.new_figure(width, 2.2 * rows, note)
    score_axes, cost_axes = figure.subplots(rows, 2 // rows, sharex=True)
    if is_scale and 0 < _LOG_SCALE_FROM * min(places) <= max(places):
        cost_axes.set_xscale("log")
    score, style = comparison.measures.headline, looks.style(frame["model"][0])
    for axes, metric in ((score_axes, score), (cost_axes, comparison.cost)):
        mean, low, high = (frame[key].astype(float) for key in interval_keys(metric.key))
        axes.plot(places, mean, linestyle="-" if is_scale else "", **style)
        axes.vlines(places, low, high, color=style["color"], linewidth=0.8)
        axes.set_xlabel(canvas.shorten(frame["setting"][0]))
        axes.set_title(canvas.wrapped(comparison.title_of(metric), 3))
        axes.grid(axis="y")
        canvas.linear_ticks(axes.yaxis, 5)
    _widen(score_axes, "y", score, frame[score.key].mean())
    cost_axes.set_ylim(min(0, cost_axes.get_ylim()[0]), 1.1 * cost_axes.get_ylim()[1])
    if is_scale and len(values) > 7:  # Their labels would run into each other.
        is_linear = cost_axes.get_xscale() == "linear"
        (canvas.linear_ticks if is_linear else canvas.log_ticks)(cost_axes.xaxis, 6)
    else:
        cost_axes.set_xticks(places, [canvas.shorten(value, 12) for value in frame["value"]])
        cost_axes.minorticks_off()
        cost_axes.margins(x=0.05 if is_scale else 0.3)
    return figure


def _widen(axes: Axes, axis: str, score: Metric, level: float) -> None:
    """Widens an axis to the least span. A score with units takes it as a share of its `level`."""
    low, high = axes.get_xlim() if axis == "x" else axes.get_ylim()
    least = _LEAST_SPAN * (abs(level) if score.in_target_units or score.key == CUSTOM.key else 1)
    lacking = max(0, least - (high - low)) / 2
    # Beside the end of the score's range, all the room is added on the other side.
    below, above = low - lacking < score.bounds[0], high + lacking > score.bounds[1]
    shift = lacking * (int(below) - int(above))
    axes.set(**{f"{axis}lim": (low - lacking + shift, high + lacking + shift)})
    canvas.keep_within(axes.xaxis if axis == "x" else axes.yaxis, score.bounds)


def _draw(
    looks: Looks, grids: list[pd.DataFrame], headline: Metric, width: float = canvas.WIDTH
) -> Figure:
    counts = [values.shape[1] - 1 for values in grids]
    labels = {m: canvas.wrapped(looks.label(m), 0.42 * width) for values in grids for m in values}
    row_height = 0.1 + 0.14 * max(canvas.line_count([label]) for label in labels.values())
    figure = canvas.new_figure(width, row_height * sum(counts) + 0.45 * len(grids) + 0.5, _CAPTION)
    panels = figure.subplots(len(grids), sharex=True, height_ratios=counts, squeeze=False)[:, 0]
    for axes, values in zip(panels, grids, strict=True):
        baseline, *variants = values.columns
        axes.axvline(0, color=canvas.MUTED, linewidth=0.8)
        for row, model in enumerate(variants):
            changes = (values[model] - values[baseline]).to_numpy()
            axes.plot(changes, [row] * len(changes), "o", color=canvas.MUTED, alpha=0.4, ms=3)
            axes.plot(changes.mean(), row, markersize=7, **looks.style(model))
        axes.set_yticks(range(len(variants)), [labels[model] for model in variants])
        axes.set_ylim(len(variants) - 0.5, -0.5)
        axes.set_title(canvas.wrapped(f"Against {looks.label(baseline)}", width / 2))
        axes.grid(axis="x")
    _widen(panels[-1], "x", headline, grids[0].mean(axis=None))
    canvas.linear_ticks(panels[-1].xaxis, int(width))
    panels[-1].set_xlabel(canvas.wrapped(f"Change in {headline.name}", width / 2))
    return figure
