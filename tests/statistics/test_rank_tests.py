from importlib.resources import files
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from labconsole.analysis.growth.trends import break_even, fit_scaling
from labconsole.statistics import rank_tests

PUBLISHED = files("labconsole.analysis") / "published"


@pytest.fixture(scope="module")
def joules():
    return pd.read_csv(PUBLISHED / "joules.csv", index_col="task_id")


@pytest.mark.parametrize("name", ["joules.csv", "log_loss.csv"])
def test_the_packaged_figures_are_the_published_ones(shared, name):
    assert (PUBLISHED / name).read_text() == (shared / "published" / name).read_text()


def test_friedman_and_the_critical_difference_of_the_study(joules):
    result = rank_tests.friedman(joules)
    assert round(result.statistic, 2) == 490.98
    assert f"{result.p:.2e}" == "2.66e-94"
    assert round(rank_tests.critical_difference(17, 36), 2) == 4.12


def test_win_counts_of_the_study(joules):
    pairs = [("imlp", other) for other in ("mlp", "lightgbm", "catboost", "xgboost")]
    table = rank_tests.compare_pairs(joules, higher_is_better=False, pairs=pairs)
    assert list(table["wins"]) == [35, 7, 7, 13]
    assert table["p"][0] == pytest.approx(stats.wilcoxon(joules["imlp"], joules["mlp"]).pvalue)


def test_holm_by_hand():
    # Sorted: 0.005 x 4, 0.01 x 3, 0.03 x 2, and 0.04 x 1 raised to the one before it.
    assert rank_tests.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert list(rank_tests.holm([0.6, 0.9])) == [1.0, 1.0]


@pytest.mark.parametrize(
    ("differing", "expected"),
    [
        ("", ["abcd"]),
        ("ab ac ad bc bd cd", []),
        ("ac ad bd", ["ab", "bc", "cd"]),
        ("ad", ["abc", "bcd"]),
        ("bc", ["ab", "cd"]),  # a bar from a to d would join b and c, which differ
        ("ab ac ad", ["bcd"]),
    ],
)
def test_cliques_by_hand(differing, expected):
    found = rank_tests.cliques("abcd", lambda first, second: first + second in differing)
    assert ["".join(clique) for clique in found] == expected


@given(st.sets(st.sampled_from(list(combinations("abcdef", 2)))))
def test_cliques_are_all_the_longest_runs_without_a_difference(differing):
    runs = ["abcdef"[start:end] for start in range(6) for end in range(start + 2, 7)]
    alike = [run for run in runs if not differing & set(combinations(run, 2))]
    longest = [run for run in alike if not any(run != other and run in other for other in alike)]
    found = rank_tests.cliques("abcdef", lambda first, second: (first, second) in differing)
    assert ["".join(clique) for clique in found] == longest


def test_ranks_share_ties_that_rounding_would_break():
    values = pd.DataFrame({"a": [0.1 + 0.2, 0.9], "b": [0.3, 0.5], "c": [0.2, 0.7]})
    ranks = rank_tests.average_ranks(values, higher_is_better=True)
    assert ranks.to_dict() == {"a": 1.25, "b": 2.25, "c": 2.5}


def test_effect_size_by_hand_and_no_p_value_from_five_datasets():
    values = pd.DataFrame({"a": [4, 3, 0, 9, 1], "b": [1, 2, 2, 5, 1], "c": [0, 0, 0, 0, 0]})
    table = rank_tests.compare_pairs(values, higher_is_better=True)
    # Leads of 3, 1, -2 and 4 have those ranks: (8 - 2) / 10.
    assert table.loc[0, ["wins", "ties", "losses", "effect_size"]].tolist() == [3, 1, 1, 0.6]
    assert table[["p", "p_holm", "significant"]].isna().all(axis=None)
    assert rank_tests.friedman(values) is None


def test_equal_ranks_get_the_exact_p_value():
    first = np.array([0.33, 0.31, 0.52, 0.40, 0.75, 0.20, 0.6])
    second = np.array([0.32, 0.30, 0.50, 0.41, 0.70, 0.15, 0.6])
    table = rank_tests.compare_pairs(pd.DataFrame({"a": first, "b": second}), higher_is_better=True)
    exact = stats.wilcoxon([1, 1, 2, -1, 5, 5], method=stats.PermutationMethod())
    assert table["p"][0] == pytest.approx(exact.pvalue)


def test_identical_models_do_not_differ():
    values = pd.DataFrame({name: np.arange(8.0) for name in "abc"})
    table = rank_tests.compare_pairs(values, higher_is_better=True)
    assert (table["p_holm"] == 1).all()
    assert (table["effect_size"] == 0).all()
    assert rank_tests.friedman(values) is None


def test_friedman_on_few_datasets_agrees_with_its_exact_table():
    # Rank sums of 8, 11 and 17 give 7.0, which 2.9% of the 6^6 arrangements reach.
    rows = [[1, 2, 3]] * 3 + [[2, 1, 3]] * 2 + [[1, 3, 2]]
    result = rank_tests.friedman(pd.DataFrame(rows))
    assert (result.statistic, result.method) == (pytest.approx(7.0), "permutation")
    assert result.p == pytest.approx(0.029, abs=0.005)


@pytest.mark.parametrize("models", [2, 3, 5])
def test_datasets_needed_is_where_a_clean_sweep_starts_to_count(models):
    needed = rank_tests.datasets_needed(models * (models - 1) // 2)
    values = pd.DataFrame(np.outer(np.arange(1, needed + 1), np.arange(1, models + 1)))
    for rows, expected in ((values, True), (values[:-1], False)):
        table = rank_tests.compare_pairs(rows, higher_is_better=True)
        assert table["significant"].any() == expected


def test_mean_ratio_is_geometric_and_its_interval_needs_datasets():
    ratio, low, high = rank_tests.mean_ratio([1, 4, 1, 4, 1, 4, 1, 4], [1] * 8)
    assert ratio == pytest.approx(2)
    assert 1 < low < ratio < high < 4
    assert rank_tests.mean_ratio([1, 4], [1, 1]) == pytest.approx((2, np.nan, np.nan), nan_ok=True)
    assert np.isnan(rank_tests.mean_ratio([1, -4], [1, 1])).all()


def test_scaling_shapes():
    t = np.arange(12.0)
    assert fit_scaling(3 * t + 1).shape == "linear"
    assert fit_scaling(np.cumsum(t + 1)).shape == "quadratic"
    assert fit_scaling((t - 4) ** 3).shape == "cubic"
    assert fit_scaling(t[:4] ** 2) is None
    assert fit_scaling(np.ones(9)) is None


def test_break_even_is_the_last_crossing():
    assert break_even([1, 2, 3], [2, 3, 4]) == 0
    assert break_even([1, 5, 6, 7], [2, 4, 6, 9]) == 3
    assert break_even([1, 2, 9], [2, 3, 9]) is None


@pytest.mark.parametrize(("datasets", "decimals"), [(7, 9), (36, 9), (36, 1), (60, 9)])
def test_all_pairs_at_once_get_scipys_p(datasets, decimals):
    values = pd.DataFrame(np.random.default_rng(0).random((datasets, 4)).round(decimals))
    for pair in rank_tests.compare_pairs(values, higher_is_better=True).itertuples():
        leads = (values[pair.model] - values[pair.other]).round(decimals)
        leads = leads[leads != 0]
        # Named, since what SciPy chooses by itself for tied sizes differs between its versions.
        method = "exact" if len(leads) <= 50 and leads.abs().is_unique else "approx"
        assert pair.p == pytest.approx(stats.wilcoxon(leads, method=method).pvalue)
