"""Scores and costs against segment, with their spread and the datasets behind each point."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.wording import capitalised
from labconsole.metrics import LOG_LOSS, R2, Metric

_MOST_IN_A_PANEL = 6  # more bands than this hide each other
_MOST_MARKERS = 24
_MOST_UNSMOOTHED = 30  # segments; beyond, their own scores are too noisy to read
_WINDOWS = 8  # of the moving mean, in a stream
_MOST_DATASETS_WITH_FITS = 6
_LOG_SCALE_FROM = 20  # times between the models


@dataclass(frozen=True)
class _Quantity:
    key: str
    name: str
    unit: str = ""
    section: str = "stream"
    may_be_logarithmic: bool = False
    is_score: bool = False


def _score(metric: Metric, section: str = "stream") -> _Quantity:
    unit = "target's units" if metric.in_target_units else "nats" if metric is LOG_LOSS else ""
    return _Quantity(metric.key, metric.name, unit, section, not metric.higher_is_better, True)


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    measures, energy = comparison.measures, f"cumulative {comparison.energy_name}"
    headline, *errors = map(_score, measures.scores(len(comparison.shared_datasets)))
    quantities = (
        headline,
        *errors,
        _Quantity("cumulative_joules", energy, "J", may_be_logarithmic=True),
        _Quantity("train_rows", "training rows"),
        _Quantity("seconds", "time for the segment", "s", may_be_logarithmic=True),
        *([_score(measures.prequential, "continual")] if measures.prequential else []),
        _Quantity("forgetting", "forgetting", f"{measures.word} lost", section="continual"),
        _Quantity("state_bytes", "kept state", "bytes", "continual", may_be_logarithmic=True),
    )
    for quantity in quantities:
        name, title = f"segments_{quantity.key}", f"{capitalised(quantity.name)} against segment"
        yield from _picture(comparison, looks, quantity, comparison.shared_datasets, name, title)
    # Fits fall on different segments in each dataset, so a median curve cannot show them.
    if len(comparison.shared_datasets) > 1:
        with_fits = [name for name in comparison.shared_datasets if _fits(comparison, name)]
        for number, dataset in enumerate(with_fits[:_MOST_DATASETS_WITH_FITS], 1):
            title = f"{capitalised(measures.word)} and fits on {dataset}"
            yield from _picture(comparison, looks, headline, [dataset], f"fits_{number}", title)


def _picture(
    comparison: Comparison,
    looks: Looks,
    quantity: _Quantity,
    datasets: list[str],
    name: str,
    title: str,
) -> Iterator[Picture]:
    values, spread = _values(comparison, quantity.key, datasets)
    if values.empty or (segments := values.index.unique("segment").size) < 2:
        return
    if comparison.temporal and quantity.is_score:
        spread += " Each segment is scored on its own rows, before it is learned."
        if quantity.key == R2.key:
            spread += " That is against the segment's own mean, which is harder than the stream's."
        if segments > _MOST_UNSMOOTHED:
            window = segments // _WINDOWS
            spread += f" Scores are moving means of {window} segments."
            values = values.groupby(level=0).transform(
                lambda own: own.rolling(window, min_periods=1, center=True).mean()
            )
    best = values.median().max()
    floor = canvas.score_floor(values.min(axis=None), best) if quantity.is_score else None
    spread += canvas.floor_note(floor)
    fits = _fits(comparison, datasets[0]) if len(datasets) == 1 else {}
    if fits:
        spread += " Ticks mark the segments at which a model was fitted."
    draw = partial(_draw, comparison, looks, quantity, values, spread, fits, floor)
    yield Picture(name, quantity.section, title, spread, draw)


def _fits(comparison: Comparison, dataset: str) -> dict[str, pd.Series]:
    """For each model that skips fits: by segment, the share of its runs that fitted there."""
    runs = comparison.runs[comparison.runs["dataset"] == dataset]
    skipping = set(runs["model"][runs["retrain"].fillna("always") != "always"])
    return {
        model: comparison.curves["retrained"].loc[dataset, model]
        for model in comparison.models
        if model in skipping
    }


def _values(comparison: Comparison, key: str, chosen: list[str]) -> tuple[pd.DataFrame, str]:
    """A column for each model and a row for each segment of a dataset, or of a seed if only one."""
    values = comparison.curves[key].unstack("model")
    values = values[values.index.isin(chosen, level="dataset")]
    values = values.dropna(axis=1, how="all").dropna(how="all" if len(chosen) == 1 else "any")
    if values.empty:
        return values, ""
    models = [model for model in comparison.models if model in values]
    datasets = values.index.unique("dataset")
    if len(datasets) != 1:
        spread = "Lines are medians over datasets of the seeds' means; bands span the quartiles."
        if values.groupby("segment").size().nunique() > 1:
            spread += " A line can jump where a stream ends."
        return values[models], spread
    values = comparison.seed_curves[key].loc[datasets[0]].unstack("model")[models].dropna(how="all")
    name = canvas.shorten(datasets[0])
    if values.index.unique("seed").size == 1:
        return values, f"One seed on {name}."
    return (
        values,
        f"Lines are means over the seeds on {name}; bands span the lowest to the highest.",
    )


def _draw(
    comparison: Comparison,
    looks: Looks,
    quantity: _Quantity,
    values: pd.DataFrame,
    spread: str,
    fits: dict[str, pd.Series],
    floor: float | None,
) -> Figure:
    several = "dataset" in values.index.names
    by_segment = values.groupby("segment")
    if several:
        low, middle, high = (by_segment.quantile(q) for q in (0.25, 0.5, 0.75))
    else:
        low, middle, high = by_segment.min(), by_segment.mean(), by_segment.max()
    low, middle, high = (line.clip(lower=floor) for line in (low, middle, high))
    models = list(values.columns)
    step = math.ceil(len(models) / math.ceil(len(models) / _MOST_IN_A_PANEL))
    groups = [models[start : start + step] for start in range(0, len(models), step)]
    heights = [2.7 if len(groups) == 1 else 1.6] * len(groups) + [0.55] * several
    heights += [0.1 + 0.17 * len(fits)] * bool(fits)

    note = f"{spread} {comparison.energy_note}" if "joules" in quantity.key else spread
    figure = canvas.new_figure(sum(heights) + 0.45, note)
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    lowest, highest = low.min(axis=None), high.max(axis=None)
    peaks = middle.max()
    logarithmic = (
        quantity.may_be_logarithmic and lowest > 0 and peaks.max() > _LOG_SCALE_FROM * peaks.min()
    )
    for axes, group in zip(panels, groups, strict=False):
        if axes is not panels[0]:
            axes.sharey(panels[0])
        lines = _draw_lines(axes, looks, low[group], middle[group], high[group])
        if (reference := comparison.reference) in middle and reference not in group:
            style = {"color": looks.colour(reference), "linestyle": ":", "linewidth": 1}
            lines[reference] = axes.plot(middle.index, middle[reference].to_numpy(), **style)[0]
        _add_legend(axes, looks, lines)
    if logarithmic:
        panels[0].set_yscale("log")
        canvas.log_ticks(panels[0].yaxis, lowest, highest * len(groups) ** 3)
    else:
        panels[0].yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if highest > 1000:
            canvas.plain_numbers(panels[0].yaxis)
    units = ", ".join(filter(None, [quantity.unit, "log scale" * bool(logarithmic)]))
    label = capitalised(quantity.name) + (f" ({units})" if units else "")
    if len(groups) > 1:
        figure.supylabel(label, size=canvas.FONT_SIZE, y=0.58)
    else:
        panels[0].set_ylabel(label if len(label) < 40 else label.replace(" (", "\n("))
    if several:
        _draw_counts(panels[-1], by_segment.size())
    if fits:
        _draw_fits(panels[-1], looks, fits)
    panels[-1].set_xlabel("Segment")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return figure


def _draw_lines(
    axes: Axes, looks: Looks, low: pd.DataFrame, middle: pd.DataFrame, high: pd.DataFrame
) -> dict[str, Line2D]:
    segments = middle.index.to_numpy()
    # Markers take turns, so that lines which coincide can all be seen.
    coincide = middle.T.duplicated().any() and len(segments) > middle.shape[1]
    every = max(math.ceil(len(segments) / _MOST_MARKERS), middle.shape[1] if coincide else 1)
    lines = {}
    for turn, model in enumerate(middle):
        bottom, top = low[model].to_numpy(), high[model].to_numpy()
        axes.fill_between(segments, bottom, top, color=looks.colour(model), alpha=0.11, linewidth=0)
        style = {**looks.style(model), "markevery": (turn % every, every)}
        lines[model] = axes.plot(segments, middle[model].to_numpy(), **style)[0]
    axes.grid(axis="y")
    return lines


def _add_legend(axes: Axes, looks: Looks, lines: dict[str, Line2D]) -> None:
    blanks = ["model"] * len(lines)
    legend = axes.legend(lines.values(), blanks, loc="center left", bbox_to_anchor=(1, 0.5))
    # Set afterwards, since some versions drop a label that starts with an underscore.
    for entry, model in zip(legend.get_texts(), lines, strict=True):
        entry.set_text(looks.label(model))


def _draw_counts(axes: Axes, counts: pd.Series) -> None:
    edges = [*(counts.index - 0.5), counts.index[-1] + 0.5]
    axes.stairs(counts.to_numpy(), edges, fill=True, color="#c8c8c8")
    axes.set(ylabel="Datasets", ylim=(0, counts.max() * 1.15), yticks=[0, counts.max()])
    axes.set_xlim(edges[0], edges[-1])
    if counts.iloc[-1] < counts.max():
        axes.text(counts.index[-1], counts.iloc[-1], str(counts.iloc[-1]), ha="center", va="bottom")


def _draw_fits(axes: Axes, looks: Looks, fits: dict[str, pd.Series]) -> None:
    for row, (model, shares) in enumerate(fits.items()):
        fitted = shares[shares > 0]
        # A shorter tick is a fit that only some of the seeds made.
        reach = 0.36 * fitted.to_numpy()
        axes.vlines(fitted.index, row - reach, row + reach, color=looks.colour(model), gid="fits")
    axes.set_yticks(range(len(fits)), [looks.label(model) for model in fits])
    axes.tick_params(axis="y", length=0, labelleft=False, labelright=True, pad=14)
    axes.set(ylabel="Fits", ylim=(len(fits) - 0.5, -0.5))
