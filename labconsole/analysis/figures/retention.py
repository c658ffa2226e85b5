"""Draws a scenario's accuracy matrix: each task's accuracy after each task was learnt."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.session.reading.reader import Sessions

_MOST_TASKS, _MAIN_DATASETS = 20, 3
_PANEL_INCHES, _INCHES_OF_A_NUMBER = 1.7, 0.24
_ON_LIGHT, _ON_DARK = "#101010", "#fefefe"  # The page's dark theme changes neither.
_CAPTION = (
    "Means over seeds and splits, from 0 (light) to 1 (dark). The diagonal is the task that was "
    "just learnt. Below it are earlier tasks, and above it those still to come."
)


def pictures(comparison: Comparison, looks: Looks, sessions: Sessions) -> Iterator[Picture]:
    if not comparison.scenario:
        return
    runs = comparison.runs[["session", "run_id", "dataset", "label"]]
    cells = sessions.frame("FROM retention").merge(runs).rename(columns={"label": "model"})
    for number, (dataset, rows) in enumerate(cells.groupby("dataset"), 1):
        step = math.ceil((rows["segment"].max() + 1) / _MOST_TASKS)
        rows = rows[(rows["segment"] % step == 0) & (rows["test_segment"] % step == 0)]
        means = rows.groupby(["model", "segment", "test_segment"])["accuracy"].mean()
        matrices = {m: means[m].unstack() for m in comparison.models if m in means}
        yield Picture(
            f"accuracy_matrix_{number}",
            "continual",
            f"Accuracy on each task of {comparison.named([str(dataset)])}",
            _CAPTION + (f" One task in {step} is drawn." if step > 1 else ""),
            partial(_draw, looks, matrices),
            means.reset_index(),
            on_request=number > _MAIN_DATASETS,
        )


def _draw(looks: Looks, matrices: dict[str, pd.DataFrame], width: float = canvas.WIDTH) -> Figure:
    columns = max(2, min(len(matrices), int(width / _PANEL_INCHES)))
    rows, inches = math.ceil(len(matrices) / columns), width / columns
    figure = canvas.new_figure(width, rows * (min(inches, 2.4) + 0.1), "Each cell is an accuracy.")
    for place, (model, matrix) in enumerate(matrices.items()):
        axes, tasks = figure.add_subplot(rows, columns, place + 1), len(matrix)
        axes.pcolormesh(matrix.astype(float), cmap="Blues", vmin=0, vmax=1)
        if tasks * _INCHES_OF_A_NUMBER < min(inches, 2.4):
            for (row, column), value in np.ndenumerate(matrix.astype(float)):
                colour = _ON_DARK if value > 0.6 else _ON_LIGHT
                style = {"color": colour, "ha": "center", "va": "center", "size": 6}
                axes.text(column + 0.5, row + 0.5, f"{value:.2f}".replace("nan", ""), style)
        shown = np.arange(0, tasks, math.ceil(tasks / 6))
        axes.set_xticks(shown + 0.5, matrix.index[shown] + 1)
        axes.set_yticks(shown + 0.5, matrix.index[shown] + 1)
        axes.set(ylim=(tasks, 0), title=canvas.wrapped(looks.label(model), 0.8 * inches))
        axes.set_xlabel("Tested on task" if place + columns >= len(matrices) else "")
        axes.set_ylabel("" if place % columns else "After task")
    return figure
