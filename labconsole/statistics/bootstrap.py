"""Tests whether two models differ on one dataset, by a paired bootstrap over blocks of rows.

The bootstrap gives the standard error, and Student's t turns it into an interval. Percentiles of
so few blocks would be too narrow.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from labconsole.statistics.blocks import Floats
from labconsole.statistics.influence import Linearised
from labconsole.statistics.intervals import DEFAULT_TEST_SIZE, t_quantile
from labconsole.statistics.sums import Sums

RESAMPLES = 1_000
FEWEST_BLOCKS = 4
# Errors that are near in time are alike, so neighbouring blocks are merged into this many.
_BLOCKS_IN_TIME = 8
_DECIMALS = 12  # beyond which a difference is rounding error


@dataclass(frozen=True, eq=False)
class Resampled:
    """Holds one model's resampled score on one set of rows."""

    by_seed: Floats
    resamples: Floats  # of the mean over the seeds
    blocks: int
    rows: bytes  # two models were scored on the same rows only if these are equal

    @cached_property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    @cached_property
    def seed_variance(self) -> float:
        """The variance of the mean over seeds, which needs at least two."""
        return float(self.by_seed.var(ddof=1)) / len(self.by_seed)


@dataclass(frozen=True)
class Difference:
    """Holds the first model's score minus the second's, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def sure(self) -> bool:
        return self.low > 0 or self.high < 0


def resample(
    seeds: Sequence[Sums | Linearised], key: str, *, in_time: bool = False
) -> Resampled | None:
    """Resamples the score `key` of one model's runs on the same rows, one run for each seed.

    None if there are too few rows, if the runs' rows differ, or if a resample has no such score.
    """
    parts = [sums for sums in seeds if sums.blocks]
    rows = {part.rows_key for part in parts}
    if len(rows) != 1 or (stored := len(parts[0].blocks)) < FEWEST_BLOCKS:
        return None
    blocks = min(stored, _BLOCKS_IN_TIME) if in_time else stored
    scores = np.array([part.score(key, _weights(stored, blocks)) for part in parts])
    if not np.isfinite(scores).all():
        return None
    return Resampled(scores[:, 0], scores[:, 1:].mean(axis=0), blocks, rows.pop())


def difference(
    first: Mapping[int, Resampled],
    second: Mapping[int, Resampled],
    *,
    test_size: float = DEFAULT_TEST_SIZE,
) -> Difference | None:
    """Compares two models on the splits (the keys) where both were scored on the same rows.

    The interval covers the draw of the scored rows and, where there are several, of the seeds.
    Splits share rows, so each counts for less than a new sample (Nadeau and Bengio's correction).
    """
    pairs = [
        (first[s], second[s]) for s in first if s in second and first[s].rows == second[s].rows
    ]
    if not pairs:
        return None
    leads = np.array([one.mean - other.mean for one, other in pairs])
    variances, freedoms = zip(*(_variance(one, other) for one, other in pairs), strict=True)
    variance, freedom = sum(variances) / len(pairs), min(freedoms)
    if len(pairs) > 1:
        share = min(1.0, 1 / len(pairs) + test_size / (1 - test_size))
        variance = max(variance, float(leads.var(ddof=1))) * share
    value, error = float(leads.mean()), math.sqrt(variance)
    if not math.isfinite(value + error):
        return None
    value, margin = round(value, _DECIMALS), round(t_quantile(freedom) * error, _DECIMALS)
    return Difference(value, value - margin, value + margin)


def rows_interval(
    splits: Mapping[int, Resampled], *, test_size: float = DEFAULT_TEST_SIZE
) -> tuple[float, float] | None:
    """Returns the 95% interval of one model's score, or None if every block scored the same."""
    zero = {
        split: Resampled(np.zeros(1), np.zeros(RESAMPLES), scored.blocks, scored.rows)
        for split, scored in splits.items()
    }
    from_zero = difference(splits, zero, test_size=test_size)
    return (from_zero.low, from_zero.high) if from_zero and from_zero.low < from_zero.high else None


def _variance(one: Resampled, other: Resampled) -> tuple[float, float]:
    """Returns the variance of the difference, and its degrees of freedom by Welch's rule."""
    blocks, gaps = one.blocks, one.resamples - other.resamples
    gaps -= gaps.sum() / len(gaps)
    parts = [(float(gaps @ gaps) / len(gaps) * blocks / (blocks - 1), blocks - 1)]
    parts += [
        (side.seed_variance, len(side.by_seed) - 1)
        for side in (one, other)
        if len(side.by_seed) > 1
    ]
    total = sum(variance for variance, _ in parts)
    if not total:
        return total, blocks - 1
    return total, 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)


@cache
def _weights(stored: int, blocks: int) -> Floats:
    """Returns how often each block counts: once in the first row, then as each resample drew it."""
    drawn = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    counts = np.vstack([np.ones(blocks), drawn])
    return counts[:, np.arange(stored) * blocks // stored]
