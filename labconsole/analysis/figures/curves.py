"""Chooses the figures of scores and costs along the streams, and gathers their values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas, lines
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.analysis.figures.series import CurveData, by_progress, over_datasets, over_seeds
from labconsole.analysis.figures.trade_off import distant_baselines, trivial_models
from labconsole.analysis.tables.table import with_source
from labconsole.metrics import AUC, LOG_LOSS, R2, Metric
from labconsole.results.wording import capitalised, typeset

_MOST_UNSMOOTHED = 30  # segments; beyond, their own scores are too noisy to read
_WINDOWS = 8  # of the moving mean, in a stream
_MOST_DATASETS_WITH_FITS = 6
_LOG_SCALE_FROM = 20  # times between the models, trivial baselines aside
_MEDIANS = "Lines are medians over {} of the seeds' means; bands span the quartiles."


@dataclass(frozen=True)
class _Quantity:
    key: str
    name: str
    unit: str = ""
    section: str = "stream"
    may_be_logarithmic: bool = False
    is_score: bool = False
    stepped: bool = False
    bounds: tuple[float, float] = (0, math.inf)


def _score(metric: Metric, section: str = "stream") -> _Quantity:
    unit = "target's units" if metric.in_target_units else "nats" if metric is LOG_LOSS else ""
    is_error = not metric.higher_is_better
    return _Quantity(metric.key, metric.name, unit, section, is_error, True, bounds=metric.bounds)


def pictures(comparison: Comparison, looks: Looks) -> Iterator[Picture]:
    measures, energy = comparison.measures, f"cumulative {comparison.energy_name}"
    headline, *errors = map(_score, measures.scores(len(comparison.shared_datasets)))
    crowded = len(comparison.models) > lines.MOST_IN_A_PANEL
    quantities = (
        headline,
        *errors,
        # A log scale bends rising costs downward, so only a crowd of models gets one.
        _Quantity("cumulative_joules", energy, "J", may_be_logarithmic=crowded),
        _Quantity("train_rows", "rows fitted", stepped=True),
        _Quantity("seconds", "time for the segment", "s", may_be_logarithmic=True, stepped=True),
        *([_score(measures.prequential, "continual")] if measures.prequential else []),
        _Quantity("forgetting", "forgetting", "accuracy lost", "continual", bounds=(-1, 1)),
        _Quantity("state_bytes", "kept state", "bytes", "continual", may_be_logarithmic=True),
    )
    for quantity in quantities:
        is_extra = quantity.key not in (headline.key, "cumulative_joules")
        for picture in _pictures(comparison, looks, quantity, comparison.shared_datasets):
            yield replace(picture, on_request=is_extra or picture.folded)
    # Fits fall on different segments in each dataset, so a median curve cannot show them.
    if len(comparison.shared_datasets) > 1:
        with_fits = [name for name in comparison.shared_datasets if _fits(comparison, name)]
        for number, dataset in enumerate(with_fits[:_MOST_DATASETS_WITH_FITS], 1):
            title = f"{capitalised(measures.word)} and fits on {comparison.named([dataset])}"
            for picture in _pictures(comparison, looks, headline, [dataset]):
                yield replace(picture, name=f"fits_{number}", title=title, on_request=True)


def _pictures(
    comparison: Comparison, looks: Looks, quantity: _Quantity, datasets: list[str]
) -> Iterator[Picture]:
    """Gives the figure against segment, after one against progress if the streams differ."""
    curves = comparison.curves
    curves = curves[curves.index.isin(datasets, level="dataset")]
    # Only a segment with one class has a log loss and no AUC. Guessing can score 1.0 on it.
    one_class = curves[AUC.key].isna() & curves[LOG_LOSS.key].notna()
    one_class &= comparison.temporal and quantity.is_score and quantity.key != LOG_LOSS.key
    curves = curves[~one_class]
    values, spread = _values(comparison, curves[quantity.key], len(datasets))
    if values.empty or values.index.unique("segment").size < 2:
        return
    scoring = ""
    if comparison.temporal and quantity.is_score:
        values, scoring = _as_scored_in_time(values, quantity)
    if one_class.any():
        scoring += " Segments that have only one class are left out."
    best = values.median().max()
    floor = canvas.score_floor(values.min(axis=None), best) if quantity.is_score else None
    fits = _fits(comparison, datasets[0]) if len(datasets) == 1 else {}
    name, uses_energy = capitalised(quantity.name), "joules" in quantity.key

    def picture(stem: str, series: CurveData, spread: str) -> Picture:
        caption = (
            spread
            + scoring
            + canvas.floor_note(floor if floor and series.low.min(axis=None) < floor else None)
        )
        if fits:
            caption += " Ticks mark the segments at which a model was fitted or updated."
        note = f"{caption} {comparison.energy_note}" if uses_energy else caption
        trivial = trivial_models(comparison)
        hidden = distant_baselines(series.middle, trivial) if quantity.is_score else []
        for model in hidden:
            level = typeset(text.score(series.middle[model].mean()))
            note += f" The baseline {looks.label(model)} is off the axes, at about {level}."
        peaks = series.middle.max().drop(list(trivial), errors="ignore")
        far_apart = series.low.min(axis=None) > 0 and peaks.max() > _LOG_SCALE_FROM * peaks.min()
        chart = lines.LineChart(
            series.in_view(floor, hidden),
            name,
            quantity.unit,
            note,
            comparison.reference,
            quantity.may_be_logarithmic and far_apart,
            fits,
            quantity.stepped,
            quantity.bounds,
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

    medians = partial(over_datasets, observed_only=quantity.stepped)
    series = medians(values) if "dataset" in values.index.names else over_seeds(values)
    if series.pieces.nunique() == 1:
        yield picture("segments", series, spread)
        return
    last_segments = curves.index.to_frame(index=False).groupby("dataset")["segment"].max()
    stretched = by_progress(values, last_segments)
    if len(stretched):
        whole = medians(stretched, "progress")
        how = " Each stream is stretched from its first value (0%) to its last (100%)."
        yield picture(
            "progress",
            whole,
            _MEDIANS.format(comparison.named(stretched.index.unique("dataset"))) + how,
        )
    spread += " A line breaks where the datasets change, and its pieces do not compare."
    yield replace(picture("segments", series, spread), folded=bool(len(stretched)))


def _as_scored_in_time(values: pd.DataFrame, quantity: _Quantity) -> tuple[pd.DataFrame, str]:
    """Smooths the scores if there are many, and words what the caption says of them."""
    caption = " Each segment is scored on its own rows, before it is learned."
    if quantity.key == R2.key:
        caption += " That is against the segment's own mean, which is harder than the stream's."
    if (segments := values.index.unique("segment").size) > _MOST_UNSMOOTHED:
        window = segments // _WINDOWS
        caption += f" Scores are moving means of {window} segments."
        values = values.groupby(level=0).transform(
            lambda scores: scores.rolling(window, min_periods=1, center=True).mean()
        )
    return values, caption


def _fits(comparison: Comparison, dataset: str) -> dict[str, pd.Series]:
    """Gives the share of each model's runs that fitted at each segment, if any model skips fits."""
    policies = comparison.runs["retrain"][comparison.runs["dataset"] == dataset]
    if (policies.fillna("always") == "always").all():
        return {}
    fitted = comparison.curves["retrained"].loc[dataset].unstack("model")
    return {model: fitted[model] for model in comparison.models if model in fitted}


def _values(comparison: Comparison, curve: pd.Series, datasets: int) -> tuple[pd.DataFrame, str]:
    """Gives a column for each model, and the caption's sentence on what the lines are.

    A row is one segment of a dataset, or of a seed if there is only one dataset.
    """
    values = curve.unstack("model")
    values = values.dropna(axis=1, how="all").dropna(how="all" if datasets == 1 else "any")
    if values.empty:
        return values, ""
    models = [model for model in comparison.models if model in values]
    names = values.index.unique("dataset")
    if len(names) != 1:
        return values[models], _MEDIANS.format(comparison.named(names))
    by_seed = comparison.seed_curves[curve.name].loc[names[0]].unstack("model")[models]
    by_seed = by_seed[by_seed.index.isin(values.index.unique("segment"), level="segment")]
    name = canvas.shorten(comparison.named(names), 56)
    caption = f"Lines are means over the seeds on {name}; bands span the lowest to the highest."
    if by_seed.index.unique("seed").size == 1:
        caption = f"One seed on {name}."
    if any(comparison.rows[names[0], model].splits > 1 for model in models):
        caption += " Splits are averaged."
    return by_seed.dropna(how="all"), caption
