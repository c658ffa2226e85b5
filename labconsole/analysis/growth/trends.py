"""Judges how cumulative energy grows, and finds where one curve passes under another."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from labconsole.statistics.intervals import t_quantile

SHAPES = ("linear", "quadratic", "cubic")
# A cubic passes through any four points, so four say nothing about the shape.
FEWEST_SEGMENTS = 5
_GAIN_THAT_COUNTS = 0.01

LINEAR, FASTER, UNCLEAR = "at most linear", "faster than linear", "unclear"
# A segment's cost may drift by this factor along a stream without that being growth.
MOST_DRIFT = 1.5
# The training rows still grow if the second half of the stream has this many times the first's.
_MORE_ROWS = 1.2
_FEWEST_FOR_A_TREND = 4


@dataclass(frozen=True)
class GrowthFit:
    shape: str
    r_squared: tuple[float, ...]  # of each of SHAPES


def fit_scaling(cumulative: ArrayLike) -> GrowthFit | None:
    """Finds the lowest degree that a cubic hardly improves on. A short or flat curve has none."""
    energy = np.asarray(cumulative, dtype=np.float64)
    if len(energy) < FEWEST_SEGMENTS or not np.isfinite(energy).all() or np.ptp(energy) == 0:
        return None
    segments = np.arange(len(energy))
    curves = [Polynomial.fit(segments, energy, degree) for degree in (1, 2, 3)]
    fits = tuple(float(1 - np.mean((energy - c(segments)) ** 2) / energy.var()) for c in curves)
    chosen = next(i for i, fit in enumerate(fits) if fits[-1] - fit < _GAIN_THAT_COUNTS)
    return GrowthFit(SHAPES[chosen], fits)


@dataclass(frozen=True)
class Trend:
    """Says whether segments get costlier along the stream, which bends the cumulative curve."""

    verdict: str
    rise: float = math.nan  # the fit's last segment over its first, with its 95% interval
    low: float = math.nan
    high: float = math.nan
    rows_grow: bool = False


def trend_of(cumulative: ArrayLike, train_rows: ArrayLike, fitted: ArrayLike = 1) -> Trend:
    """Fits a power law to each segment's energy. `fitted` is 0 where a policy made no fit.

    The curve's R² cannot tell: a fixed cost a fit makes a growing history look linear, and a
    costly first segment makes a constant cost look quadratic.
    """
    steps = np.diff(np.asarray(cumulative, dtype=np.float64), prepend=0.0)
    rows = np.nan_to_num(np.asarray(train_rows, dtype=np.float64))
    early, late = np.array_split(rows, 2)
    rows_grow = bool(late.max() > _MORE_ROWS * early.max())
    # A history of bounded length is judged from where it has filled.
    start = int(np.argmax(rows > 0 if rows_grow else rows * _MORE_ROWS >= np.median(late)))
    # Refits at only some segments make a sawtooth, which no power law describes.
    refits = np.nan_to_num(np.broadcast_to(fitted, steps.shape), nan=1.0)[start + 1 :]
    uneven = refits.any() and not (np.trim_zeros(refits, "b") == 1).all()
    steps, ages = steps[start:], np.log(np.arange(start, len(steps)) + 1.0)
    if uneven or len(steps) < _FEWEST_FOR_A_TREND or not (steps > 0).all():
        return Trend(UNCLEAR, rows_grow=rows_grow)
    ages, costs = ages - ages.mean(), np.log(steps) - np.log(steps).mean()
    slope, degrees = ages @ costs / (ages @ ages), len(steps) - 2
    error = math.sqrt(np.sum((costs - slope * ages) ** 2) / degrees / (ages @ ages))
    margins = np.array([0, -1, 1]) * t_quantile(degrees) * error
    rise, low, high = np.exp((slope + margins) * np.ptp(ages)).tolist()
    if round(low, 6) > 1 and (rows_grow or rise >= MOST_DRIFT):
        return Trend(FASTER, rise, low, high, rows_grow)
    verdict = LINEAR if high <= MOST_DRIFT and not rows_grow else UNCLEAR
    return Trend(verdict, rise, low, high, rows_grow)


def break_even(cumulative: ArrayLike, other: ArrayLike) -> int | None:
    """Finds the segment from which `cumulative` stays under `other` to the end, if there is one."""
    lower = np.asarray(cumulative) < np.asarray(other)
    if not lower[-1]:
        return None
    return 0 if lower.all() else int(np.flatnonzero(~lower)[-1]) + 1
