import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from labconsole.statistics.blocks import block_numbers
from labconsole.statistics.bootstrap import difference, resample
from labconsole.statistics.influence import Linearised, jackknife, rank_scores

SKLEARN = {"auc_roc": roc_auc_score, "average_precision": average_precision_score}


def sample(random, rows):
    """Return rare positives and two models' scores, which share noise and have ties."""
    positive, shared = random.random(rows) < 0.15, random.normal(size=rows)
    return positive, [(positive * s + shared + random.normal(size=rows)).round(1) for s in (1.5, 1)]


@pytest.mark.parametrize("key", SKLEARN)
def test_a_score_and_its_influences_equal_scikit_learn_s(key):
    positive, (scores, _) = sample(np.random.default_rng(0), 600)
    blocks = block_numbers(600, 0, None)
    value, by_block = rank_scores(scores, positive, blocks)[key]
    assert value == pytest.approx(SKLEARN[key](positive, scores), abs=1e-12)
    nudged = [
        SKLEARN[key](positive, scores, sample_weight=1 + 1e-6 * (blocks == b)) for b in range(40)
    ]
    assert by_block == pytest.approx((np.array(nudged) - value) / 1e-6, abs=1e-6)
    assert rank_scores(scores, positive & False, blocks) == {}


def test_the_jackknife_of_a_mean_is_each_block_s_share_of_it():
    values, blocks = np.random.default_rng(0).normal(size=400), block_numbers(400, 0, None)
    _, by_block = jackknife(values.mean(), lambda kept: values[kept].mean(), blocks)
    assert by_block == pytest.approx(np.bincount(blocks, values - values.mean()) / 400)


@pytest.mark.parametrize("in_time", [False, True])
@pytest.mark.parametrize("key", SKLEARN)
def test_the_paired_interval_covers_the_true_gap(key, in_time):
    random, rows, trials = np.random.default_rng(1), 1500, 300
    positive, models = sample(random, 400_000)
    truth = SKLEARN[key](positive, models[0]) - SKLEARN[key](positive, models[1])
    covered, blocks = 0, block_numbers(rows, 0, None)
    for _ in range(trials):
        positive, models = sample(random, rows)
        kept = (Linearised(rank_scores(scores, positive, blocks)[key], b"") for scores in models)
        gap = difference(*({0: resample([one], key, in_time=in_time)} for one in kept))
        covered += gap.low <= truth <= gap.high
    assert 0.92 <= covered / trials <= 0.985
