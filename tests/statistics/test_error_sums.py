"""A regressor's block sums, against scikit-learn and exact arithmetic."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from sklearn import metrics

from labconsole.statistics.bootstrap import difference, resample, rows_interval
from labconsole.statistics.error_sums import ErrorSums
from labconsole.statistics.sums import read_sums


def predictions(rows, seed=0, noise=0.5):
    random = np.random.default_rng(seed)
    targets = np.linspace(0, 2, rows) + random.normal(size=rows)
    return targets, targets + noise * random.normal(size=rows)


def in_segments(targets, predicted, cuts):
    edges = [0, *cuts, len(targets)]
    place = {"total_rows": len(targets)}
    return read_sums(
        [
            ErrorSums.of(targets[a:b], predicted[a:b], first_row=a, **place).to_json()
            for a, b in pairwise(edges)
        ]
    )


@pytest.mark.parametrize(("rows", "unit"), [(2, 1), (7, 1e-9), (1003, 1), (1003, 1e12)])
def test_scores_equal_scikit_learns_however_the_rows_are_cut(rows, unit):
    targets, predicted = (unit * each for each in predictions(rows))
    expected = {
        "r2": metrics.r2_score(targets, predicted),
        "rmse": math.sqrt(metrics.mean_squared_error(targets, predicted)),
        "mae": metrics.mean_absolute_error(targets, predicted),
    }
    for cuts in ([], [1], range(1, rows, 13)):
        sums = in_segments(targets, predicted, cuts)
        assert sums.rows == rows
        assert sums.scores() == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_small_spread_around_a_huge_mean_is_kept():
    targets, predicted = (1e12 + 0.01 * each for each in predictions(500))
    exact = [Fraction(target) for target in targets]
    mean = sum(exact) / len(exact)
    error = sum((Fraction(p) - t) ** 2 for p, t in zip(predicted, exact, strict=True))
    expected = float(1 - error / sum((t - mean) ** 2 for t in exact))
    found = in_segments(targets, predicted, [3, 200]).scores()["r2"]
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("rows", [1, 300])
def test_r_squared_is_unknown_where_the_target_does_not_vary(rows):
    sums = in_segments(np.full(rows, 0.1), np.full(rows, 0.6), range(1, rows, 7))
    assert sums.scores() == pytest.approx({"r2": math.nan, "rmse": 0.5, "mae": 0.5}, nan_ok=True)
    assert resample([sums], "r2") is None


def test_a_resample_is_the_score_of_the_blocks_that_it_drew():
    targets, predicted = predictions(400)
    weights = np.random.default_rng(1).multinomial(40, np.full(40, 1 / 40))
    expected = metrics.r2_score(targets, predicted, sample_weight=np.repeat(weights, 10))
    assert ErrorSums.of(targets, predicted).score("r2", weights[None]) == pytest.approx(expected)


@pytest.mark.parametrize("key", ["r2", "rmse", "mae"])
def test_the_bootstrap_finds_a_real_lead_and_few_false_ones(key):
    def lead(seed, noise):
        targets, first = predictions(400, seed)
        second = targets + noise * np.random.default_rng(1000 + seed).normal(size=400)
        both = ({0: resample([ErrorSums.of(targets, each)], key)} for each in (first, second))
        return difference(*both)

    assert sum(lead(seed, 0.5).sure for seed in range(60)) <= 8
    assert all(lead(seed, 0.8).sure for seed in range(10))


def test_models_are_compared_only_on_the_same_rows():
    one, other = ({0: resample([ErrorSums.of(*predictions(300, seed))], "r2")} for seed in (0, 1))
    assert difference(one, other) is None
    low, high = rows_interval(one)
    assert low < one[0].by_seed[0] < high


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"rows":5', '"rows":0'),
        ('"block":0', '"block":99'),
        ('"spread":', '"spread":-'),
        ('"mean_offset"', '"other"'),
        ('"blocks":[', '"blocks":[3,'),
        ("]}", ""),
    ],
)
def test_damaged_sums_are_refused(old, new):
    text = ErrorSums.of(*predictions(20)).to_json()
    with pytest.raises(ValueError):
        read_sums([text, text.replace(old, new)])
