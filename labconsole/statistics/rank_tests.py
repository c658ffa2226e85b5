"""Comparing models over datasets (Demsar 2006).

A table of values has one row a dataset and one column a model, with nothing missing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from labconsole.statistics.levels import FEWEST_DATASETS as FEWEST_DATASETS
from labconsole.statistics.levels import LEVEL as LEVEL
from labconsole.statistics.levels import datasets_needed as datasets_needed

# Up to here Friedman's statistic is too coarse for the chi-squared curve.
_MOST_DATASETS_TO_PERMUTE = 10
_RESAMPLES = 9_999
_DIGITS = 12


@dataclass(frozen=True)
class Friedman:
    statistic: float
    p: float
    method: str


def settled(values: ArrayLike) -> NDArray[np.float64]:
    """Values rounded to 12 significant digits, so that rounding errors break no tie."""
    array = np.asarray(values, dtype=np.float64)
    sizes = np.where(np.isfinite(array) & (array != 0), np.abs(array), 1.0)
    scales = 10.0 ** np.minimum(_DIGITS - 1 - np.floor(np.log10(sizes)), 300)
    return np.round(array * scales) / scales


def average_ranks(values: pd.DataFrame, *, higher_is_better: bool) -> pd.Series:
    """Each model's mean rank. The best is 1, and ties share their ranks."""
    costs = settled(-values if higher_is_better else values)
    return pd.Series(stats.rankdata(costs, axis=1).mean(axis=0), index=values.columns)


def friedman(values: pd.DataFrame) -> Friedman | None:
    """Friedman's test with the tie correction, or None where the data cannot support it."""
    datasets, models = values.shape
    if datasets < FEWEST_DATASETS or models < 3:
        return None
    ranks = stats.rankdata(settled(values), axis=1)
    if np.ptp(ranks) == 0:
        return None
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
    """The gap in average rank that Nemenyi's test calls significant."""
    q = stats.studentized_range.ppf(1 - LEVEL, models, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(models * (models + 1) / (6 * datasets)))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's adjusted p-values, in the order given."""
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
    """Wins, effect size and Wilcoxon-Holm for `model` against `other`; by default every pair.

    The effect size is the rank-biserial correlation, positive when `model` is the better.
    `significant` is unknown, not false, where the datasets are too few for any pair to be so.
    """
    gains = dict(zip(values, settled(values if higher_is_better else -values).T, strict=True))
    testable = len(values) >= FEWEST_DATASETS
    rows = []
    for model, other in combinations(values.columns, 2) if pairs is None else pairs:
        leads = _differences(gains[model], gains[other])
        counts = [int(found.sum()) for found in (leads > 0, leads == 0, leads < 0)]
        p = _wilcoxon(leads) if testable else math.nan
        rows.append((model, other, *counts, _rank_biserial(leads), p))
    table = pd.DataFrame(
        rows, columns=["model", "other", "wins", "ties", "losses", "effect_size", "p"]
    )
    table["p_holm"] = holm(table["p"]) if testable else math.nan
    significant = (table["p_holm"] <= LEVEL).astype("boolean")
    table["significant"] = significant.mask(
        ~significant & (len(values) < datasets_needed(len(rows)))
    )
    return table


def cliques(ranked: Sequence[str], differ: Callable[[str, str], bool]) -> list[list[str]]:
    """The longest unbroken runs of the ranking in which no two models differ."""
    found: list[list[str]] = []
    end = 0
    for start in range(len(ranked)):
        reached = end = max(end, start + 1)
        while end < len(ranked) and not any(differ(m, ranked[end]) for m in ranked[start:end]):
            end += 1
        if end > reached:
            found.append(list(ranked[start:end]))
    return found


def mean_ratio(numerators: ArrayLike, denominators: ArrayLike) -> tuple[float, float, float]:
    """The geometric mean of the ratios, and its 95% bootstrap interval over the datasets.

    All is unknown if any value is not positive, and so is the interval of too few datasets.
    """
    above, below = np.asarray(numerators, float), np.asarray(denominators, float)
    if not len(above) or not ((above > 0) & (below > 0)).all():
        return math.nan, math.nan, math.nan
    logs = np.log(above / below)
    ratio = math.exp(logs.mean())
    if len(logs) < FEWEST_DATASETS:
        return ratio, math.nan, math.nan
    interval = stats.bootstrap(
        (logs,), np.mean, n_resamples=_RESAMPLES, method="percentile", random_state=0
    ).confidence_interval
    return ratio, math.exp(interval.low), math.exp(interval.high)


def _differences(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    # 0.33 - 0.32 and 0.31 - 0.30 must tie, though they differ in binary.
    largest = max(np.abs(first).max(), np.abs(second).max(), 1e-200)
    return np.round(first - second, _DIGITS + 1 - math.ceil(math.log10(largest)))


def _signed_ranks(leads: NDArray[np.float64]) -> NDArray[np.float64]:
    decided = leads[leads != 0]
    return np.sign(decided) * stats.rankdata(np.abs(decided))


def _rank_biserial(leads: NDArray[np.float64]) -> float:
    ranks = _signed_ranks(leads)
    return float(ranks.sum() / np.abs(ranks).sum()) if len(ranks) else 0.0


def _wilcoxon(leads: NDArray[np.float64]) -> float:
    """Two-sided, without the datasets that tie. Exact wherever that can be afforded."""
    decided = leads[leads != 0]
    if not len(decided):
        return 1.0
    if len(np.unique(np.abs(decided))) == len(decided) or len(decided) > 13:
        return float(stats.wilcoxon(decided).pvalue)
    # With equal ranks scipy tries every pattern of signs too, but takes seconds over each pair.
    ranks = _signed_ranks(decided)
    signs = 1 - 2 * (np.arange(2 ** len(ranks))[:, None] >> np.arange(len(ranks)) & 1)
    return float(np.mean(np.abs(signs @ ranks) >= abs(ranks.sum())))
