"""Draws each score that users' own runs logged more than once, in a panel of its own."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.tables.own_code import of_finished_runs
from labconsole.results.commands import measured_rows

_MOST_SCORES, _MOST_RUNS = 12, 14


def pictures(comparison: Comparison) -> Iterator[Picture]:
    frame = of_finished_runs(comparison.recordings.curves, measured_rows(comparison.own_runs))
    if frame.empty:
        return
    names, runs = frame["name"].unique()[:_MOST_SCORES], frame["run"].unique()[:_MOST_RUNS]
    drawn = frame[frame["name"].isin(names) & frame["run"].isin(runs)]
    caption = "Each value that a run logged, in order."
    caption += " The CSV file has further scores or runs." if len(drawn) < len(frame) else ""
    frame = frame.drop(columns="uid")
    yield Picture(
        "logged", "commands", "Curves that you logged", caption, partial(_draw, drawn), frame
    )


def _draw(frame: pd.DataFrame, width: float = canvas.WIDTH) -> Figure:
    looks, scores = Looks(list(frame["run"].unique())), frame.groupby("name")
    columns = min(len(scores), int(width // 2.3))
    rows = -(-len(scores) // columns)
    figure = canvas.new_figure(width, 1.7 * rows + 0.15 * frame["run"].nunique() + 0.2)
    lines = {}
    for place, (name, values) in enumerate(scores, 1):
        axes = figure.add_subplot(rows, columns, place, title=canvas.shorten(str(name), 30))
        for run, curve in values.groupby("run", sort=False):
            style = looks.style(str(run))
            style["markevery"] = 1 + len(curve) // 15
            [lines[looks.label(str(run))]] = axes.plot(curve["step"], curve["value"], **style)
        axes.set_xlabel("Step")
        canvas.linear_ticks(axes.xaxis, 4, whole=True)
    across = canvas.legend_columns(list(lines), width)
    figure.legend(lines.values(), lines, loc="outside upper left", ncols=across)
    return figure
