"""A line for each model, across its score, its cost and what it gives away."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.figures.naming import Naming
from labconsole.analysis.figures.scales import Scale
from labconsole.analysis.figures.sheet import CENTRE, DASHED, LINE, RIGHT, Panel, Pen, Sheet, pen_of
from labconsole.analysis.leakage import AUC_KEYS, CHANCE, NO_GUARANTEE, shared_means
from labconsole.analysis.tables.results import with_source
from labconsole.analysis.tables.table import typeset
from labconsole.analysis.wording import capitalised
from labconsole.metrics import KEPT_ROWS, MEMBERSHIP_AUC, Metric

_GAP = 14  # points between the panels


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
            f"the means of the 95% intervals' ends. What is unknown has no mark. {NO_GUARANTEE}",
            partial(_draw, Naming.of(comparison), looks, means),
            with_source(frame, comparison) if comparison.cost.uses_energy else frame,
        )


def _draw(naming: Naming, looks: Looks, means: pd.DataFrame, width: float = canvas.WIDTH) -> Figure:
    score, cost = naming.score, naming.cost
    scores = means[score.key]
    floor = canvas.score_floor(scores.min(), scores.max())
    labels = [
        looks.label(model) + (f" ({typeset(score.show(value))})" if floor and value < floor else "")
        for model, value in scores.items()
    ]
    labels = [canvas.wrapped(label, width, 0.28) for label in labels]
    means = means.assign(
        **{score.key: scores.clip(lower=floor), KEPT_ROWS.key: 100 * means[KEPT_ROWS.key]}
    )
    note = naming.note + canvas.floor_note(floor)
    names = {
        score.key: score.title,
        cost.key: f"{capitalised(naming.cost_name)} ({cost.unit})",
        MEMBERSHIP_AUC.key: MEMBERSHIP_AUC.title,
        KEPT_ROWS.key: "Rows in the kept state",
    }
    rows = 1 if width > canvas.NARROW else 2
    left = 10 + max(map(canvas.text_width, labels))
    cell = (72 * width - left) / (len(names) // rows)
    titles = {key: canvas.wrapped(name, cell / 72, 1) for key, name in names.items()}
    height = len(means) * (5 + LINE * max(label.count("\n") + 1 for label in labels))
    foot = 22 + LINE * max(title.count("\n") + 1 for title in titles.values())
    sheet = Sheet(72 * width, rows * (height + foot) + 6, note.strip())
    places, lines = range(len(means)), Scale((len(means) - 0.5, -0.5))
    for number, (key, scale) in enumerate(_scales(means, score, cost, cell).items()):
        row, column = divmod(number, len(names) // rows)
        top = 6 + row * (height + foot)
        panel = Panel(sheet, left + column * cell, top, cell - _GAP, height, scale, lines)
        starts, ends = (panel.place(limit, places) for limit in scale.limits)
        sheet.dashes(np.hstack([starts, ends]), Pen(canvas.FAINT, 0.5))
        panel.draw_axes()
        sheet.text(panel.left + panel.width / 2, top + height + 7 + foot / 2, titles[key], CENTRE)
        for label, (x, y) in zip(labels, starts, strict=True) if column == 0 else ():
            sheet.text(x - 5, y, label, RIGHT)
        if key == MEMBERSHIP_AUC.key:
            sheet.line(panel.place(CHANCE, lines.limits), Pen(width=0.8, dashes=DASHED))
        for place, (model, figures) in enumerate(means.iterrows()):
            if key == MEMBERSHIP_AUC.key:
                bar = panel.place(figures[list(AUC_KEYS[1:])], place)
                sheet.line(bar, Pen(looks.colour(model), 0.9))
            sheet.line(panel.place(figures[key], place), pen_of(looks, model, 0, 5.5))
    return sheet.page


def _scales(means: pd.DataFrame, score: Metric, cost: Metric, cell: float) -> dict[str, Scale]:
    def linear(values: ArrayLike) -> Scale:
        known = pd.Series(np.ravel(values)).dropna()
        if known.empty:
            return Scale((0, 1))
        margin = 0.06 * np.ptp(known)
        return Scale.linear(known.min() - margin, known.max() + margin, int(cell // 28))

    costs = means[cost.key]
    spread = costs.min() > 0 and costs.max() > 5 * costs.min()
    return {
        score.key: linear(means[score.key]),
        cost.key: Scale.log(costs.min() / 1.2, costs.max() * 1.2, int(cell // 34))
        if spread
        else linear(costs),
        MEMBERSHIP_AUC.key: linear(np.append(means[list(AUC_KEYS)], CHANCE)),
        KEPT_ROWS.key: Scale((-8, 108), (0, 50, 100), suffix="%"),
    }
