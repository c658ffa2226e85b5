"""Computes 95% intervals of means and ratios, and decides when to stop repeating.

The `means` and `serving` views do the same arithmetic in SQL, and a test holds them to this file.
docs/uncertainty.md explains the method. No NumPy is imported.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple, TypeVar

# Student's t covers about 80% of the time on skewed, drifting measurements. These factors were
# chosen with benchmarks/intervals.py. A disturbance only ever adds cost, so a few runs that met
# none understate the mean, and a cost's interval reaches further up than down.
WIDENING = 1.2
UPPER_WIDENING = 1.8
# The high end also allows for one run that costs this much more, in case a few agree by chance.
UNSEEN_OUTLIER = 0.1
MOST_CORRELATION = 0.8
LEAST_RUNS_TO_STOP = 3
DEFAULT_TEST_SIZE = 0.15
# A half-width under this share of the mean is rounding: the values are all the same.
ROUNDING = 1e-9
NORMAL_QUANTILE = 1.959964
# A least-squares fit of log(t / normal quantile) in powers of 1 / degrees of freedom.
T_SERIES = (1.210451, 0.704932, 0.176444, -0.328282, 0.105647)

_Key = TypeVar("_Key", bound=Hashable)


class Sample(NamedTuple):
    """Holds one run's figure. Runs with the same seed and split are repeats of each other."""

    value: float | None
    seed: int | None = None
    split: int | None = None


@dataclass(frozen=True)
class Interval:
    """Holds a mean of `runs` values. The ends are None if its error cannot be estimated."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    runs: int = 0

    @property
    def precision(self) -> float | None:
        """Half the width, as a share of the mean."""
        if not self.mean or self.low is None or self.high is None:
            return None
        return (self.high - self.low) / 2 / abs(self.mean)


class Verdict(StrEnum):
    REFERENCE = "reference"
    LOWER = "lower"
    HIGHER = "higher"
    UNCLEAR = "unclear"


def cost_interval(samples: Iterable[Sample]) -> Interval:
    """Returns the mean of energies or times, given in the order in which they were measured.

    Repeats tell how noisy the machine is, seeds and splits how much the work itself varies. The
    wider of the two decides, so many repeats of two seeds still count as two seeds.
    """
    known = _known(samples)
    if not known:
        return Interval()
    cells = _means_by(known)
    mean, across_cells = _across_cells(cells, overlap=0.0)
    residuals = [value - cells[cell] for cell, value in known]
    half = max(across_cells, _across_repeats(residuals, len(known) - len(cells)))
    if half <= ROUNDING * abs(mean):
        return Interval(mean, runs=len(known))
    down, up = WIDENING * half, UPPER_WIDENING * half + UNSEEN_OUTLIER * abs(mean) / len(known)
    # Dividing keeps the low end of a positive cost above zero.
    low = mean / (1 + down / mean) if mean > 0 else mean - down
    return Interval(mean, low, mean + up, len(known))


def score_interval(
    samples: Iterable[Sample],
    test_size: float | None = None,
    bounds: tuple[float | None, float | None] = (None, None),
) -> Interval:
    """Averages scores over seeds and splits. Repeats are averaged, and add no certainty.

    With one split the interval is about the seeds alone, on those test rows. If they all give the
    same score there is no interval. `test_size` is the share of the rows that a split holds out,
    and `bounds` are the least and the most that the score can be.
    """
    known = _known(samples)
    if not known:
        return Interval()
    share = test_size or DEFAULT_TEST_SIZE
    mean, half = _across_cells(_means_by(known), overlap=share / (1 - share))
    if half <= ROUNDING * abs(mean):
        return Interval(mean, runs=len(known))
    low, high = mean - WIDENING * half, mean + WIDENING * half
    least, most = bounds
    low = low if least is None else max(low, least)
    return Interval(mean, low, high if most is None else min(high, most), len(known))


def paired_ratio(values: Sequence[float | None], reference: Sequence[float | None]) -> Interval:
    """Returns the ratio of two mean costs, from rounds that each measured both, in order.

    What a round's two measurements share, such as the machine's temperature, cancels. A round
    that lacks either is left out.
    """
    pairs = [
        (a, b) for a, b in zip(values, reference, strict=False) if a is not None and b is not None
    ]
    top, bottom = (_mean([pair[side] for pair in pairs]) if pairs else 0.0 for side in (0, 1))
    if top <= 0 or bottom <= 0:
        return Interval(top / bottom if bottom > 0 else None, runs=len(pairs))
    residuals = [a / top - b / bottom for a, b in pairs]
    return _ratio(top / bottom, _across_repeats(residuals, len(pairs) - 1), len(pairs))


def unpaired_ratio(values: Sequence[float | None], reference: Sequence[float | None]) -> Interval:
    """Returns the ratio of two mean costs that were measured at different times."""
    sides = [[value for value in side if value is not None] for side in (values, reference)]
    runs = min(map(len, sides))
    top, bottom = means = [_mean(side) if runs else 0.0 for side in sides]
    if top <= 0 or bottom <= 0 or runs < 2:
        return Interval(top / bottom if bottom > 0 else None, runs=runs)
    halves = (
        _across_repeats([value / mean - 1 for value in side], len(side) - 1)
        for side, mean in zip(sides, means, strict=True)
    )
    return _ratio(top / bottom, math.hypot(*halves), runs)


def verdict_of(ratio: Interval) -> Verdict:
    """Returns whether the whole interval lies below 1, or above it."""
    if ratio.high is not None and ratio.high < 1:
        return Verdict.LOWER
    if ratio.low is not None and ratio.low > 1:
        return Verdict.HIGHER
    return Verdict.UNCLEAR


def is_precise(interval: Interval, precision: float) -> bool:
    """Applies the stopping rule of `--precision`, which is a share such as 0.02.

    Two runs agree by chance too often to stop on.
    """
    reached = interval.precision
    return interval.runs >= LEAST_RUNS_TO_STOP and reached is not None and reached <= precision


def t_quantile(degrees: float) -> float:
    """Returns Student's 97.5% quantile to 0.003%, by a formula that SQL can repeat."""
    return NORMAL_QUANTILE * math.exp(sum(c / degrees**n for n, c in enumerate(T_SERIES, start=1)))


def _across_repeats(residuals: Sequence[float], degrees: int) -> float:
    """Returns the half-width from repeats. Correlated neighbours, as under drift, count less."""
    squares = sum(residual**2 for residual in residuals)
    if degrees < 1 or not squares:
        return 0.0
    steps = sum((later - earlier) ** 2 for earlier, later in pairwise(residuals))
    correlation = min(max(1 - steps / (2 * squares), 0.0), MOST_CORRELATION)
    variance = squares / degrees / len(residuals) * (1 + correlation) / (1 - correlation)
    return t_quantile(degrees) * math.sqrt(variance)


def _across_cells(
    cells: dict[tuple[int, int | None], float], overlap: float
) -> tuple[float, float]:
    """Returns the mean and half-width from one value for each split and seed.

    Splits share rows, so `overlap` of their variance never averages out (Nadeau and Bengio's
    correction). Seeds add only what they move alike in every split: the rest of their scatter is
    already in the splits' means.
    """
    splits = _means_by((split, value) for (split, _), value in cells.items())
    centred = [(seed, value - splits[split]) for (split, seed), value in cells.items()]
    seeds = _means_by(centred)
    of_splits = _variance(list(splits.values())) * (1 / len(splits) + overlap)
    left_over = sum((value - seeds[seed]) ** 2 for seed, value in centred)
    left_over /= max(len(cells) - len(splits) - len(seeds) + 1, 1) * len(cells)
    of_seeds = max(_variance(list(seeds.values())) / len(seeds) - left_over, 0.0)
    mean, variance = _mean(list(splits.values())), of_splits + of_seeds
    if not variance:
        return mean, 0.0
    # Satterthwaite's degrees of freedom for a sum of two variances.
    degrees = 1 / (
        (of_splits / variance) ** 2 / max(len(splits) - 1, 1)
        + (of_seeds / variance) ** 2 / max(len(seeds) - 1, 1)
    )
    return mean, t_quantile(degrees) * math.sqrt(variance)


def _ratio(ratio: float, half: float, runs: int) -> Interval:
    if half <= ROUNDING:
        return Interval(ratio, runs=runs)
    factor = math.exp(WIDENING * half)
    return Interval(ratio, ratio / factor, ratio * factor, runs)


def _known(samples: Iterable[Sample]) -> list[tuple[tuple[int, int | None], float]]:
    return [
        ((split or 0, seed), value)
        for value, seed, split in samples
        if value is not None and math.isfinite(value)
    ]


def _means_by(keyed: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    groups: dict[_Key, list[float]] = defaultdict(list)
    for key, value in keyed:
        groups[key].append(value)
    return {key: _mean(values) for key, values in groups.items()}


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def _variance(values: Sequence[float]) -> float:
    mean = _mean(values)
    return sum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1)
