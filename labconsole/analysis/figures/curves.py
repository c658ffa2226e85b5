"""Scores and costs along the streams, with their spread and the datasets behind each point."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas, lines
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.figures.series import Series, by_progress, over_datasets, over_seeds
from labconsole.analysis.tables.results import with_source
from labconsole.analysis.wording import capitalised
from labconsole.metrics import LOG_LOSS, R2, Metric

_MOST_UNSMOOTHED = 30  # segments; beyond, their own scores are too noisy to read
_WINDOWS = 8  # of the moving mean, in a stream
_MOST_DATASETS_WITH_FITS = 6
_MEDIANS = "Lines are medians over {} of the seeds' means; bands span the quartiles."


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
        yield from _pictures(comparison, looks, quantity, comparison.shared_datasets)
    # Fits fall on different segments in each dataset, so a median curve cannot show them.
    if len(comparison.shared_datasets) > 1:
        with_fits = [name for name in comparison.shared_datasets if _fits(comparison, name)]
        for number, dataset in enumerate(with_fits[:_MOST_DATASETS_WITH_FITS], 1):
            title = f"{capitalised(measures.word)} and fits on {comparison.named([dataset])}"
            for picture in _pictures(comparison, looks, headline, [dataset]):
                yield replace(picture, name=f"fits_{number}", title=title)


def _pictures(
    comparison: Comparison, looks: Looks, quantity: _Quantity, datasets: list[str]
) -> Iterator[Picture]:
    """Against segment, and before that against progress if the streams differ in length."""
    values, spread = _values(comparison, quantity.key, datasets)
    if values.empty or values.index.unique("segment").size < 2:
        return
    scoring = ""
    if comparison.temporal and quantity.is_score:
        values, scoring = _as_scored_in_time(values, quantity)
    best = values.median().max()
    floor = canvas.score_floor(values.min(axis=None), best) if quantity.is_score else None
    fits = _fits(comparison, datasets[0]) if len(datasets) == 1 else {}
    name, uses_energy = capitalised(quantity.name), "joules" in quantity.key

    def picture(stem: str, series: Series, spread: str) -> Picture:
        caption = (
            spread
            + scoring
            + canvas.floor_note(floor if floor and series.low.min(axis=None) < floor else None)
        )
        caption += " Ticks mark the segments at which a model was fitted." * bool(fits)
        note = f"{caption} {comparison.energy_note}" if uses_energy else caption
        chart = lines.Chart(
            series.clipped(floor),
            name,
            quantity.unit,
            note,
            comparison.reference,
            quantity.may_be_logarithmic,
            fits,
        )
        frame = series.frame(quantity.key)
        return Picture(
            f"{stem}_{quantity.key}",
            quantity.section,
            f"{name} against {series.axis}",
            caption,
            partial(lines.draw, chart, looks),
            with_source(frame, comparison) if uses_energy else frame,
        )

    series = over_datasets(values) if "dataset" in values.index.names else over_seeds(values)
    if series.pieces.nunique() == 1:
        yield picture("segments", series, spread)
        return
    stretched = by_progress(values, comparison.segments.groupby("dataset")["segment"].max())
    if len(stretched):
        whole = over_datasets(stretched, "progress")
        how = " Each stream is stretched from its first figure (0%) to its last (100%)."
        yield picture(
            "progress",
            whole,
            _MEDIANS.format(comparison.named(stretched.index.unique("dataset"))) + how,
        )
    spread += " A line breaks where the datasets change, and its pieces do not compare."
    yield replace(picture("segments", series, spread), folded=bool(len(stretched)))


def _as_scored_in_time(values: pd.DataFrame, quantity: _Quantity) -> tuple[pd.DataFrame, str]:
    """The scores, smoothed if there are many, and what the caption says of them."""
    said = " Each segment is scored on its own rows, before it is learned."
    if quantity.key == R2.key:
        said += " That is against the segment's own mean, which is harder than the stream's."
    if (segments := values.index.unique("segment").size) > _MOST_UNSMOOTHED:
        window = segments // _WINDOWS
        said += f" Scores are moving means of {window} segments."
        values = values.groupby(level=0).transform(
            lambda own: own.rolling(window, min_periods=1, center=True).mean()
        )
    return values, said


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
        return values[models], _MEDIANS.format(comparison.named(datasets))
    values = comparison.seed_curves[key].loc[datasets[0]].unstack("model")[models].dropna(how="all")
    name = canvas.shorten(comparison.named(datasets), 56)
    said = f"Lines are means over the seeds on {name}; bands span the lowest to the highest."
    if values.index.unique("seed").size == 1:
        said = f"One seed on {name}."
    splits = any(comparison.rows[datasets[0], model].splits > 1 for model in models)
    return values, said + " Splits are averaged." * splits
