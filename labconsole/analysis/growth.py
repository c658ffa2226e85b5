"""Each model's cumulative energy along the stream, made ready for fitting."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.scaling import FEWEST_SEGMENTS, GrowthFit, fit_scaling
from labconsole.metrics import ENERGY

Curve = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Growth:
    """One model's mean curve over the same `datasets` all along, and its fit."""

    datasets: int
    joules: Curve
    fit: GrowthFit


def energy_curves(comparison: Comparison) -> dict[tuple[str, str], Curve]:
    """Cumulative joules by dataset and model, wherever they are known."""
    known = comparison.curves["cumulative_joules"].dropna()
    values = known.to_numpy()
    places = known.groupby(["dataset", "model"]).indices
    return {key: values[rows] for key, rows in places.items()}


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
    return {
        model: Growth(len(datasets), joules, fit)
        for model, joules in means.items()
        if (fit := fit_scaling(joules))
    }
