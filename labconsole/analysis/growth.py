"""Each model's cumulative energy along the stream, made ready for fitting."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.scaling import (
    FEWEST_SEGMENTS,
    UNCLEAR,
    GrowthFit,
    Trend,
    fit_scaling,
    trend_of,
)
from labconsole.metrics import ENERGY

Curve = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Growth:
    """One model's mean curve over the same `datasets` all along, and its fit."""

    datasets: int
    joules: Curve
    fit: GrowthFit
    trend: Trend


def energy_curves(comparison: Comparison) -> dict[tuple[str, str], Curve]:
    """Cumulative joules by dataset and model, wherever they are known."""
    return _curves(comparison, "cumulative_joules")


def mean_growth(comparison: Comparison) -> dict[str, Growth]:
    """Fits over the segments that at least half of the streams reach.

    A mean over whichever streams are left would bend each time one of them ended.
    """
    curves, grid = energy_curves(comparison), comparison.complete(ENERGY)
    # A user's own run may have energy and no segments.
    grid = grid[[m for m in grid if all((name, m) in curves for name in grid.index)]]
    if grid.empty:
        return {}
    lengths = {name: min(len(curves[name, model]) for model in grid) for name in grid.index}
    usable = sorted(length for length in lengths.values() if length >= FEWEST_SEGMENTS)
    if not usable:
        return {}
    reach = usable[len(usable) // 2]
    datasets = [name for name, length in lengths.items() if length >= reach]
    means = {m: np.mean([curves[name, m][:reach] for name in datasets], axis=0) for m in grid}
    rows = _curves(comparison, "train_rows")
    fits = {model: fit for model, joules in means.items() if (fit := fit_scaling(joules))}
    trends = {
        m: trend_of(means[m], np.mean([rows[name, m][:reach] for name in datasets], axis=0))
        for m in fits
    }
    trends = alike_for_like_variants(trends, comparison.kinds["family"].to_dict())
    return {m: Growth(len(datasets), means[m], fit, trends[m]) for m, fit in fits.items()}


def _curves(comparison: Comparison, column: str) -> dict[tuple[str, str], Curve]:
    curves = comparison.curves
    known = curves[column][curves["cumulative_joules"].notna()]
    values = known.to_numpy()
    places = known.groupby(["dataset", "model"]).indices
    return {key: values[rows] for key, rows in places.items()}


def alike_for_like_variants(trends: dict[str, Trend], family: dict) -> dict[str, Trend]:
    """Variants of one model that the data cannot tell apart share a verdict, or have none."""
    trends = dict(trends)

    def disagree(one: str, other: str) -> bool:
        a, b = trends[one], trends[other]
        alike = family[one] == family[other] and a.rows_grow == b.rows_grow
        return (
            alike and a.verdict not in (UNCLEAR, b.verdict) and a.low <= b.high and b.low <= a.high
        )

    while doubted := [m for m in trends if any(disagree(m, other) for other in trends)]:
        trends |= {model: replace(trends[model], verdict=UNCLEAR) for model in doubted}
    return trends
