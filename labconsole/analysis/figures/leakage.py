"""A line for each model, across its score, its cost and what it gives away."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.leakage import AUC_KEYS, CHANCE, NO_GUARANTEE, shared_means
from labconsole.analysis.wording import capitalised
from labconsole.metrics import KEPT_ROWS, MEMBERSHIP_AUC
from labconsole.text import plural


def pictures(comparison: Comparison, looks: Looks, table: pd.DataFrame) -> Iterator[Picture]:
    """`table` is the one named leakage."""
    means, datasets = shared_means(table)
    if len(means) > 1:
        yield Picture(
            "leakage",
            "leakage",
            f"Leakage beside {comparison.measures.headline.name} and "
            f"{comparison.name_of(comparison.cost)}",
            f"Means over {plural(datasets, 'dataset')}. The dashed line is chance, and a bar joins "
            f"the means of the 95% intervals' ends. What is unknown has no mark. {NO_GUARANTEE}",
            partial(_draw, comparison, looks, means),
        )


def _draw(comparison: Comparison, looks: Looks, means: pd.DataFrame) -> Figure:
    score, cost = comparison.measures.headline, comparison.cost
    note = comparison.energy_note if cost.uses_energy else ""
    figure = canvas.new_figure(0.8 + 0.22 * len(means), note)
    panels = figure.subplots(1, 4, sharey=True)
    titles = {
        score.key: score.title,
        cost.key: f"{capitalised(comparison.name_of(cost))} ({cost.unit})",
        MEMBERSHIP_AUC.key: MEMBERSHIP_AUC.title,
        KEPT_ROWS.key: "Rows in the kept state",
    }
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for place, model in enumerate(means.index):
            axes.plot(means.loc[model, key], place, markersize=5.5, **looks.style(model))
        axes.set_xlabel(title)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.margins(x=0.1)
        axes.grid()
    first, of_cost, of_auc, of_kept = panels
    first.set_yticks(range(len(means)), [looks.label(model) for model in means.index])
    first.set_ylim(len(means) - 0.5, -0.5)
    if means[cost.key].min() > 0:
        low, high = means[cost.key].min() / 1.5, means[cost.key].max() * 1.5
        of_cost.set(xscale="log", xlim=(low, high))
        canvas.log_ticks(of_cost.xaxis, low, high)
        of_cost.tick_params(axis="x", labelrotation=90)
    colours = [looks.colour(model) for model in means.index]
    of_auc.hlines(range(len(means)), *(means[key] for key in AUC_KEYS[1:]), colours, linewidth=0.9)
    of_auc.axvline(CHANCE, color=canvas.MUTED, linestyle="--", linewidth=0.8)
    of_kept.set(xlim=(-0.08, 1.08), xticks=(0, 0.5, 1))
    of_kept.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
