"""The scale of regression targets, and what incremental models do when it moves."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score

from labconsole.errors import Cancelled
from labconsole.learners.base import Monitor, Rows
from labconsole.learners.nets.ewc import fisher_diagonal
from labconsole.learners.runtime import limit_threads
from labconsole.learners.targets import TargetScaler
from tests.learners.synthetic import NO_ROWS, fitted, learn, r_squared, slope

EARLY, LATE = slope(90), slope(90, seed=1, centre=900, unit=300)
SMALL = {"hidden": 16, "epochs": 3, "batch_size": 32, "learning_rate": 0.01}


@pytest.fixture(autouse=True)
def one_thread():
    with limit_threads(1):
        yield


@given(st.lists(st.lists(st.integers(-1000, 1000), min_size=1, max_size=6), min_size=2, max_size=4))
def test_the_scale_is_that_of_all_targets_and_the_change_leads_to_it(segments):
    scaler, everything = TargetScaler(), np.concatenate(segments)
    for segment in segments[:-1]:
        scaler.update(segment)
    before = scaler.scale(segments[0])
    gain, shift = scaler.update(segments[-1])
    expected = everything.mean(), everything.std()
    assert (scaler.mean, scaler.deviation) == pytest.approx(expected, abs=1e-9)
    np.testing.assert_allclose(scaler.unscale(gain * before + shift), segments[0], atol=1e-9)


def test_a_small_spread_far_from_zero_is_kept():
    scaler = TargetScaler()
    scaler.update(1e15 + np.array([0.0, 2.0]), 1e15 + np.array([0.0, 2.0]))
    assert scaler.scale([1e15, 1e15 + 2]).tolist() == [-1, 1]


@pytest.mark.parametrize("stored", [[-1, 0, 1], [5, np.nan, 1], [5, 0, -1]])
def test_a_damaged_scale_is_refused(stored):
    with pytest.raises(ValueError, match="damaged"):
        TargetScaler().load_state({"targets": np.array(stored)})


class StopBeforeLearning(Monitor):
    def __init__(self, checks=0):
        self.checks = checks

    def check(self):
        self.checks -= 1
        if self.checks < 0:
            raise Cancelled

    def epoch(self, *_, **__):
        raise Cancelled


def rescaled(learner):
    """It has seen the late targets, and learnt nothing from them."""
    with pytest.raises(Cancelled):
        learn(learner, LATE, monitor=StopBeforeLearning(checks=not hasattr(learner, "device")))
    return learner


@pytest.mark.parametrize("name", ["finetune", "replay", "gem", "imlp-plus", "lightgbm-warm"])
def test_a_change_of_scale_moves_no_prediction_and_no_kept_target(name):
    learner = fitted(name, EARLY, classes=0, **({} if name == "lightgbm-warm" else SMALL))
    before = learner.predict(EARLY.x)
    assert r_squared(learner, EARLY) > 0.5
    scaler, state = TargetScaler(), rescaled(learner).state()
    scaler.load_state(state)
    assert scaler.mean > 400
    np.testing.assert_allclose(learner.predict(EARLY.x), before, atol=1e-2)
    for key in state.keys() & {"reservoir.y", "memory.y"}:
        np.testing.assert_allclose(np.sort(scaler.unscale(state[key])), np.sort(EARLY.y), atol=1e-2)
    if name == "imlp-plus":
        clusters = learner.memory.clusters
        kept = scaler.unscale(learner._recalled(clusters.mean, clusters.label)[1][0])
        assert np.average(kept, weights=clusters.rows) == pytest.approx(EARLY.y.mean(), abs=1e-2)


def test_ewcs_importance_is_what_the_new_scale_would_have_given():
    learner = rescaled(fitted("ewc", EARLY, classes=0, **SMALL))
    rows = learner._tensors(EARLY)
    fresh = fisher_diagonal(learner.module, learner.objective, rows, Monitor())
    torch.testing.assert_close(learner.importance, fresh, rtol=1e-2, atol=1e-12)


def test_epochs_report_r_squared_and_the_best_is_kept():
    class Scores(Monitor):
        def epoch(self, epoch, train_loss=None, validation_loss=None, validation_score=None):
            scores.append(validation_score)

    scores, held = [], slope(20, seed=5)
    settings = SMALL | {"epochs": 100, "patience": 2}
    learner = fitted("mlp", EARLY, held, classes=0, monitor=Scores(), **settings)
    assert np.argmax(scores) == len(scores) - 3
    assert max(scores) == pytest.approx(r2_score(held.y, learner.predict(held.x)), abs=1e-5)


@pytest.mark.parametrize("name", ["replay", "imlp-plus"])
def test_rehearsal_keeps_the_numbers_of_rows_that_no_longer_come(name):
    rows = slope(400)
    curved = Rows(rows.x, 100 + 20 * np.abs(rows.x[:, 0]).astype(float))
    left, right = (Rows(*(each[side * rows.x[:, 0] > 0] for each in curved)) for side in (-1, 1))

    def kept(name, **more):
        learner = fitted(name, left, classes=0, **SMALL | {"epochs": 6} | more)
        return r_squared(learn(learner, right, NO_ROWS), left)

    forgetful = kept("finetune") if name == "replay" else kept(name, clusters=0)
    assert kept(name) > 0.8 > forgetful


def test_the_baselines_answer_the_mean_and_the_last_target():
    mean, last = (learn(fitted(name, EARLY, classes=0), LATE) for name in ("mean", "last-label"))
    np.testing.assert_allclose(mean.predict(LATE.x), np.mean([EARLY.y, LATE.y]))
    np.testing.assert_array_equal(last.predict(LATE.x), LATE.y[-1])
