"""Draws a row for each model, across its score, its cost and what it leaks."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.leakage import AUC_KEYS, CHANCE, NO_GUARANTEE, shared_means
from labconsole.analysis.tables.table import with_source
from labconsole.metrics import KEPT_ROWS, MEMBERSHIP_AUC
from labconsole.results.wording import capitalised, typeset


def pictures(comparison: Comparison, looks: Looks, table: pd.DataFrame) -> Iterator[Picture]:
    """`table` is the one named leakage."""
    means, datasets = shared_means(table)
    if len(means) > 1:
        frame, audited = means.reset_index(), table["dataset"].unique()
        over = comparison.named(audited)
        over = over if datasets == len(audited) else f"{datasets} of {over}"
        yield Picture(
            "leakage",
            "leakage",
            f"Leakage beside {comparison.measures.headline.name} and "
            f"{comparison.name_of(comparison.cost)}",
            f"Means on {over}. The dashed line is chance, and a bar joins "
            f"the means of the 95% intervals' ends. What is unknown has no marker. {NO_GUARANTEE}",
            partial(_draw, comparison, looks, means),
            with_source(frame, comparison) if comparison.cost.uses_energy else frame,
        )


def _draw(
    comparison: Comparison, looks: Looks, means: pd.DataFrame, width: float = canvas.WIDTH
) -> Figure:
    score, cost = comparison.measures.headline, comparison.cost
    scores, costs = means[score.key], means[cost.key]
    floor = canvas.score_floor(scores.min(), scores.max())
    labels = [
        looks.label(model) + (f" ({typeset(score.show(value))})" if floor and value < floor else "")
        for model, value in scores.items()
    ]
    labels = [canvas.wrapped(label, 0.28 * width) for label in labels]
    quantities = {
        score.title: scores.clip(lower=floor),
        f"{capitalised(comparison.name_of(cost))} ({cost.unit})": costs,
        MEMBERSHIP_AUC.title: means[MEMBERSHIP_AUC.key],
        "Rows in the kept state (%)": 100 * means[KEPT_ROWS.key],
    }
    rows = 1 if width > canvas.NARROW else 2
    height = 0.7 + len(means) * (0.07 + 0.14 * max(canvas.line_count([label]) for label in labels))
    note = (comparison.energy_note if cost.uses_energy else "") + canvas.floor_note(floor)
    figure = canvas.new_figure(width, rows * height, f"The dashed line is chance. {note}")
    panels = figure.subplots(rows, 4 // rows, squeeze=False)
    _, cost_axes, auc_axes, kept_axes = panels.flat
    places, colours = range(len(means)), list(map(looks.colour, means.index))
    auc_axes.axvline(CHANCE, color=canvas.MUTED, linestyle="--", linewidth=0.8)
    auc_axes.hlines(places, *(means[key] for key in AUC_KEYS[1:]), colors=colours, linewidth=0.9)
    for axes, (title, values) in zip(panels.flat, quantities.items(), strict=True):
        across = axes.get_yaxis_transform()
        axes.hlines(places, 0, 1, color=canvas.FAINT, linewidth=0.5, transform=across, zorder=0)
        for place, (model, value) in enumerate(values.items()):
            axes.plot(value, place, markersize=5.5, **looks.style(model))
        axes.set(xlabel=canvas.wrapped(title, 1.2), ylim=(len(means) - 0.5, -0.5), yticks=[])
        axes.margins(x=0.12)
        canvas.linear_ticks(axes.xaxis, 3)
    for axes in panels[:, 0]:
        axes.set_yticks(places, labels)
    if costs.min() > 0 and costs.max() > 5 * costs.min():
        cost_axes.set(xscale="log", xlim=(costs.min() / 1.5, costs.max() * 1.5))
        cost_axes.set_xlabel(f"{cost_axes.get_xlabel()}\n(log scale)")
        canvas.log_ticks(cost_axes.xaxis, 3)
    kept_axes.set(xlim=(-8, 108), xticks=[0, 50, 100])
    return figure
