"""How cumulative energy grows along a stream, and where one curve passes under another."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

SHAPES = ("linear", "quadratic", "cubic")
# A cubic passes through any four points, so four say nothing about the shape.
FEWEST_SEGMENTS = 5
_GAIN_THAT_COUNTS = 0.01


@dataclass(frozen=True)
class GrowthFit:
    shape: str
    r_squared: tuple[float, ...]  # of each of SHAPES
    curve: Polynomial  # of the chosen shape, against the segment's number


def fit_scaling(cumulative: ArrayLike) -> GrowthFit | None:
    """The lowest degree that a cubic hardly improves on. None for a short or a flat curve."""
    energy = np.asarray(cumulative, dtype=np.float64)
    if len(energy) < FEWEST_SEGMENTS or not np.isfinite(energy).all() or np.ptp(energy) == 0:
        return None
    segments = np.arange(len(energy))
    curves = [Polynomial.fit(segments, energy, degree) for degree in (1, 2, 3)]
    fits = tuple(float(1 - np.mean((energy - c(segments)) ** 2) / energy.var()) for c in curves)
    chosen = next(i for i, fit in enumerate(fits) if fits[-1] - fit < _GAIN_THAT_COUNTS)
    return GrowthFit(SHAPES[chosen], fits, curves[chosen])


def break_even(cumulative: ArrayLike, other: ArrayLike) -> int | None:
    """The segment from which `cumulative` stays under `other` to the end, if there is one."""
    lower = np.asarray(cumulative) < np.asarray(other)
    if not lower[-1]:
        return None
    return 0 if lower.all() else int(np.flatnonzero(~lower)[-1]) + 1
