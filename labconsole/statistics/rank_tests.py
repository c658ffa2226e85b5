"""Compares models over datasets (Demsar 2006).

A table of values has one row a dataset and one column a model, with nothing missing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from labconsole.statistics.levels import FEWEST_DATASETS as FEWEST_DATASETS
from labconsole.statistics.levels import LEVEL as LEVEL
from labconsole.statistics.levels import datasets_needed as datasets_needed

# Up to here Friedman's statistic is too coarse for the chi-squared curve.
_MOST_DATASETS_TO_PERMUTE = 10
# Beyond these, Wilcoxon's p comes from the normal curve, as in recent SciPy.
_MOST_EXACT, _MOST_EXACT_WITH_TIES = 50, 13
_RESAMPLES = 9_999
_DIGITS = 12


@dataclass(frozen=True)
class Friedman:
    statistic: float
    p: float
    method: str


def settled(values: ArrayLike) -> NDArray[np.float64]:
    """Rounds to 12 significant digits, so that rounding errors break no tie."""
    array = np.asarray(values, dtype=np.float64)
    sizes = np.where(np.isfinite(array) & (array != 0), np.abs(array), 1.0)
    scales = 10.0 ** np.minimum(_DIGITS - 1 - np.floor(np.log10(sizes)), 300)
    return np.round(array * scales) / scales


def average_ranks(values: pd.DataFrame, *, higher_is_better: bool) -> pd.Series:
    """Returns each model's mean rank. The best is 1, and ties share their ranks."""
    costs = settled(-values if higher_is_better else values)
    return pd.Series(_ranks(costs).mean(axis=0), index=values.columns)


def friedman(values: pd.DataFrame) -> Friedman | None:
    """Runs Friedman's test with the tie correction. Returns None if the data is too little."""
    datasets, models = values.shape
    if datasets < FEWEST_DATASETS or models < 3:
        return None
    ranks = _ranks(settled(values))
    if np.ptp(ranks) == 0:
        return None
    from scipy import stats  # This import takes a fifth of a small report's time.

    result = stats.friedmanchisquare(*ranks.T)
    if datasets > _MOST_DATASETS_TO_PERMUTE:
        return Friedman(float(result.statistic), float(result.pvalue), "chi-squared")
    # The statistic rises with the squared rank sums, and shuffling a row keeps its ties.
    shuffled = np.random.default_rng(0).permuted(np.tile(ranks, (_RESAMPLES, 1, 1)), axis=2)
    as_large = (shuffled.sum(axis=1) ** 2).sum(axis=1) >= (ranks.sum(axis=0) ** 2).sum()
    p = (int(as_large.sum()) + 1) / (_RESAMPLES + 1)
    return Friedman(float(result.statistic), p, "permutation")


@cache
def critical_difference(models: int, datasets: int) -> float:
    """Returns the gap in average rank that Nemenyi's test calls significant."""
    from scipy import stats

    q = stats.studentized_range.ppf(1 - LEVEL, models, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(models * (models + 1) / (6 * datasets)))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Returns holm's adjusted p-values, in the order given."""
    raw = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def compare_pairs(
    values: pd.DataFrame,
    *,
    higher_is_better: bool,
    pairs: Sequence[tuple[str, str]] | None = None,
) -> pd.DataFrame:
    """Compares `model` with `other`, or every pair, by wins, effect size and Wilcoxon-Holm.

    The effect size is the rank-biserial correlation, positive when `model` is the better.
    `significant` is unknown, not false, where the datasets are too few for any pair to be so.
    """
    gains = settled(values if higher_is_better else -values).T
    names = list(combinations(values.columns, 2) if pairs is None else pairs)
    models, others = ([pair[side] for pair in names] for side in (0, 1))
    leads = _differences(*(gains[values.columns.get_indexer(side)] for side in (models, others)))
    ranks = _signed_ranks(leads)
    testable = len(values) >= FEWEST_DATASETS
    table = pd.DataFrame(
        {
            "model": models,
            "other": others,
            "wins": (leads > 0).sum(axis=1),
            "ties": (leads == 0).sum(axis=1),
            "losses": (leads < 0).sum(axis=1),
            "effect_size": ranks.sum(axis=1) / np.maximum(np.abs(ranks).sum(axis=1), 1),
            "p": [_wilcoxon(row[row != 0]) if testable else math.nan for row in ranks],
        }
    )
    table["p_holm"] = holm(table["p"]) if testable else math.nan
    significant = (table["p_holm"] <= LEVEL).astype("boolean")
    table["significant"] = significant.mask(
        ~significant & (len(values) < datasets_needed(len(names)))
    )
    return table


def cliques(ranked: Sequence[str], differ: Callable[[str, str], bool]) -> list[list[str]]:
    """Returns the longest unbroken runs of the ranking in which no two models differ."""
    groups: list[list[str]] = []
    end = 0
    for start in range(len(ranked)):
        reached = end = max(end, start + 1)
        while end < len(ranked) and not any(differ(m, ranked[end]) for m in ranked[start:end]):
            end += 1
        if end > reached:
            groups.append(list(ranked[start:end]))
    return groups


def mean_ratio(numerators: ArrayLike, denominators: ArrayLike) -> tuple[float, float, float]:
    """Returns the ratios' geometric mean, and its 95% bootstrap interval over the datasets.

    All is unknown if any value is not positive, and so is the interval of too few datasets.
    """
    above, below = np.asarray(numerators, float), np.asarray(denominators, float)
    if not len(above) or not ((above > 0) & (below > 0)).all():
        return math.nan, math.nan, math.nan
    logs = np.log(above / below)
    ratio = math.exp(logs.mean())
    if len(logs) < FEWEST_DATASETS:
        return ratio, math.nan, math.nan
    low, high = np.exp(np.percentile(_resampling(len(logs)) @ logs, (2.5, 97.5))).tolist()
    return ratio, low, high


@lru_cache(maxsize=4)
def _resampling(count: int) -> NDArray[np.float64]:
    """Returns each value's share of each resample. The draws are the same as SciPy's."""
    drawn = np.random.RandomState(0).randint(0, count, (_RESAMPLES, count))
    cells = drawn + count * np.arange(_RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=drawn.size).reshape(drawn.shape) / count


def _differences(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns a row for each pair, rounded so that 0.33 - 0.32 ties with 0.31 - 0.30."""
    largest = np.maximum(np.abs(first), np.abs(second)).max(axis=1, initial=1e-200, keepdims=True)
    scales = 10.0 ** (_DIGITS + 1 - np.ceil(np.log10(largest)))
    return np.round((first - second) * scales) / scales


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Ranks each row from 1. Ties share their ranks."""
    return pd.DataFrame(values).rank(axis=1).to_numpy()


def _signed_ranks(leads: NDArray[np.float64]) -> NDArray[np.float64]:
    """Ranks each row's differences without the ties, which get 0."""
    if not leads.size:
        return leads
    ties = (leads == 0).sum(axis=1, keepdims=True)
    return np.sign(leads) * (_ranks(np.abs(leads)) - ties)


def _wilcoxon(ranks: NDArray[np.float64]) -> float:
    """Returns SciPy's two-sided p-values, without the milliseconds that SciPy takes a pair."""
    sizes = tuple(sorted(np.abs(2 * ranks).astype(int).tolist()))
    most_exact = _MOST_EXACT if len(set(sizes)) == len(sizes) else _MOST_EXACT_WITH_TIES
    if len(sizes) > most_exact:
        return math.erfc(abs(ranks.sum()) / math.sqrt(2 * (ranks @ ranks)))
    smaller = round(2 * min(ranks[ranks > 0].sum(), -ranks[ranks < 0].sum()))
    return min(1.0, 2 * float(_chance_of_at_most(sizes)[smaller]))


@lru_cache(maxsize=1024)
def _chance_of_at_most(sizes: tuple[int, ...]) -> NDArray[np.float64]:
    """Returns, for each total, the chance that a random subset of sizes sums to no more."""
    chances = np.zeros(sum(sizes) + 1)
    chances[0] = 1.0
    for size in sizes:
        chances = (chances + np.roll(chances, size)) / 2
    return np.cumsum(chances)
