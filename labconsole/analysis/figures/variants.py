"""Draws how each variant's headline score differs from its model's baseline."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.tables.ablation import families
from labconsole.metrics import Metric

_CAPTION = "Small grey dots are datasets, seeds averaged first, and the large marker is their mean."


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    if grids := list(families(comparison)):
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
        yield Picture("ablation", "ablation", title, _CAPTION, draw, frame)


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
    canvas.linear_ticks(panels[-1].xaxis, int(width))
    panels[-1].set_xlabel(canvas.wrapped(f"Change in {headline.name}", width / 2))
    return figure
