import pytest
from scipy import stats

from benchmarks import intervals as simulations
from labconsole.statistics.intervals import (
    Interval,
    Sample,
    Verdict,
    cost_interval,
    is_precise,
    paired_ratio,
    score_interval,
    t_quantile,
    unpaired_ratio,
    verdict_of,
)


@pytest.mark.parametrize("degrees", [1, 1.5, 2, 4, 9, 30, 1000])
def test_the_quantile_is_students(degrees):
    assert t_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=3e-5)


def test_too_little_gives_no_interval():
    assert cost_interval([Sample(None), Sample(float("nan"))]) == Interval()
    assert cost_interval([Sample(35.0), Sample(None)]) == Interval(35.0, None, None, 1)
    assert score_interval(Sample(0.9, seed) for seed in range(5)).low is None
    assert paired_ratio([2, None], [1, 1]) == Interval(2.0, None, None, 1)
    assert unpaired_ratio([2, 2.1], [1]).low is None
    assert paired_ratio([1, 2], [0, 0]).mean is None


def test_two_runs_far_apart_keep_the_low_end_above_zero_and_do_not_stop():
    interval = cost_interval([Sample(35.0), Sample(20.0)])
    assert 0 < interval.low < 20 < 35 < interval.high
    assert not is_precise(cost_interval([Sample(20.0), Sample(20.001)]), 0.5)


def test_repeats_add_nothing_to_a_score_or_to_seeds_that_differ():
    scores = [Sample(0.80, 0), Sample(0.82, 1), Sample(0.85, 2)]
    assert score_interval(scores * 10).low == pytest.approx(score_interval(scores).low)
    assert cost_interval(scores * 10).low == pytest.approx(cost_interval(scores).low)


def test_splits_share_rows_so_they_count_less_than_seeds():
    values = [0.80, 0.82, 0.85, 0.81] * 5
    by_seed = score_interval(Sample(value, seed=n) for n, value in enumerate(values))
    by_split = score_interval(Sample(value, split=n) for n, value in enumerate(values))
    assert by_split.precision == pytest.approx(by_seed.precision * (1 + 20 * 15 / 85) ** 0.5)


def test_pairing_finds_a_difference_under_a_drift_that_hides_it_otherwise():
    reference = [10 + round_ + 0.05 * (round_ % 2) for round_ in range(10)]
    costlier = [1.05 * (10 + round_) for round_ in range(10)]
    assert verdict_of(paired_ratio(costlier, reference)) is Verdict.HIGHER
    assert verdict_of(paired_ratio(reference, costlier)) is Verdict.LOWER
    assert verdict_of(unpaired_ratio(costlier, reference)) is Verdict.UNCLEAR


@pytest.mark.parametrize("design", [3, 10, 0.05])
def test_intervals_hold_under_skew_outliers_and_drift(design):
    assert simulations.cost_coverage("all three", design, 1000) >= 0.92
    assert simulations.twins_told_apart("all three", design, 1000) <= 0.07


def test_intervals_hold_over_seeds_and_splits():
    assert simulations.nested_cost_coverage(2, 1, 10, 1000) >= 0.92
    assert simulations.score_coverage(2, 5, 1000) >= 0.92
