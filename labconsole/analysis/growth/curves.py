"""Averages each model's cumulative energy over the streams, and judges how it grows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labconsole.analysis.comparison import Comparison, cached
from labconsole.analysis.growth.trends import (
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
class MeanGrowth:
    """One model's mean curve over the same `datasets` all along, and its fit."""

    datasets: int
    joules: Curve
    fit: GrowthFit
    trend: Trend
    where: str  # the datasets, as a sentence names them

    @property
    def halves(self) -> tuple[float, float]:
        """The recorded joules of a mean segment, in the first half and in the second."""
        early, late = np.array_split(np.diff(self.joules, prepend=0.0), 2)
        return float(early.mean()), float(late.mean())


def energy_curves(comparison: Comparison) -> dict[tuple[str, str], Curve]:
    """Gives the cumulative joules by dataset and model, wherever they are known."""
    return _curves(comparison, "cumulative_joules")


@cached
def mean_growth(comparison: Comparison) -> dict[str, MeanGrowth]:
    """Judges each model over the segments that at least half of the streams reach.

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

    def mean(of: dict[tuple[str, str], Curve], model: str) -> Curve:
        return np.mean([of[name, model][:reach] for name in datasets], axis=0)

    rows, fitted = _curves(comparison, "train_rows"), _curves(comparison, "retrained")
    fits = {model: fit for model in grid if (fit := fit_scaling(mean(curves, model)))}
    trends = {m: trend_of(mean(curves, m), mean(rows, m), mean(fitted, m)) for m in fits}
    firsts = {model: comparison.rows[datasets[0], model].first for model in fits}
    kinds = {m: (run["model"], run["retrain"], run["history"]) for m, run in firsts.items()}
    trends, where = alike_for_like_variants(trends, kinds), comparison.named(datasets)
    return {m: MeanGrowth(len(datasets), mean(curves, m), fits[m], trends[m], where) for m in fits}


@cached
def _curves(comparison: Comparison, column: str) -> dict[tuple[str, str], Curve]:
    curves = comparison.curves
    known = curves[column][curves["cumulative_joules"].notna()]
    values = known.to_numpy()
    places = known.groupby(["dataset", "model"]).indices
    return {key: values[rows] for key, rows in places.items()}


def alike_for_like_variants(
    trends: Mapping[str, Trend], kinds: Mapping[str, Hashable]
) -> dict[str, Trend]:
    """Makes a verdict unclear if a variant that the data cannot tell apart has another."""
    judged = dict(trends)

    def disagree(one: str, other: str) -> bool:
        ours, theirs = judged[one], judged[other]
        overlap = ours.low <= theirs.high and theirs.low <= ours.high
        return (
            kinds[one] == kinds[other] and overlap and ours.verdict not in (UNCLEAR, theirs.verdict)
        )

    while conflicting := [m for m in judged if any(disagree(m, other) for other in judged)]:
        judged |= {model: replace(judged[model], verdict=UNCLEAR) for model in conflicting}
    return judged
