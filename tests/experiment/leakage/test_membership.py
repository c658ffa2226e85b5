import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from labconsole.experiment.leakage.membership import Estimate, Side, attack


def side(losses, strata=None):
    losses = np.asarray(losses, float)
    strata = np.zeros(len(losses), np.intp) if strata is None else np.asarray(strata)
    return Side(losses, strata, np.ones(len(losses)))


@pytest.mark.parametrize("decimals", [0, 8])
def test_the_auc_is_scikit_learns_with_or_without_ties(decimals):
    random = np.random.default_rng(0)
    members, others = (random.normal(m, 1, n).round(decimals) for m, n in ((0, 900), (1, 200)))
    expected = roc_auc_score(np.arange(1100) < 900, -np.append(members, others))
    assert attack(side(members), side(others)).auc.value == pytest.approx(expected)


def test_a_tie_is_broken_at_random_and_never_for_the_attacker():
    # As for one nearest neighbour that is right on 800 of 999 other rows.
    found = attack(side(np.zeros(500)), side(np.arange(999) >= 800))
    assert found.detected.value == pytest.approx(10 / 801)
    assert attack(side(np.zeros(500)), side(np.zeros(150))).detected.value == pytest.approx(0.01)


def test_a_loss_that_follows_the_stratum_alone_tells_nothing_whatever_the_mix():
    members, others = np.repeat([0, 1, 2], [900, 90, 10]), np.repeat([0, 1, 3], [150, 150, 50])
    found = attack(side(members, members), side(others, others))
    assert (found.members, found.non_members, found.auc.value) == (990, 300, 0.5)
    assert found.detected.value == pytest.approx(0.01, abs=1e-4)


def test_too_few_rows_give_unknown():
    members = side(np.zeros(500))
    assert attack(members, side(np.ones(100))).detected.value == 1
    few = attack(members, side(np.ones(99)))
    assert (few.auc.value, few.detected) == (1, Estimate())
    assert 0.9 < few.auc.low < 1
    assert attack(members, side(np.ones(9))).auc == Estimate()
    assert attack(members, side(np.ones(200), np.ones(200, np.intp))) == (0, 0, *[Estimate()] * 2)


@pytest.mark.parametrize(("gap", "others"), [(0, 150), (1, 600), (3, 600)])
def test_the_intervals_cover_the_truth_and_are_not_needlessly_wide(gap, others):
    random = np.random.default_rng(gap)
    truth = np.array([norm.cdf(gap / np.sqrt(2)), norm.cdf(gap + norm.ppf(0.01))])

    def drawn(mean, rows):
        return side(random.normal(mean, 1, rows), random.integers(6, size=rows))

    found = np.array([attack(drawn(0, 1500), drawn(gap, others))[2:] for _ in range(200)])
    value, low, high = found.transpose(2, 0, 1)
    assert (((low <= truth) & (truth <= high)).mean(axis=0) >= 0.92).all()
    assert ((high - low).mean(axis=0) < 6.5 * value.std(axis=0)).all()
    assert value.mean(axis=0) == pytest.approx(truth, rel=0.02, abs=0.005)
