"""What it learns. tests/learners/test_every_model.py has the awkward segments of every model."""

import numpy as np
import pytest

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.learners.base import Rows
from labconsole.learners.catalogue.plus import MODELS
from tests.learners.plus.streams import accuracy, assert_same_state, small, taught
from tests.learners.synthetic import NO_ROWS, Curve, blobs, even, learn

TEST = even(300, seed=99)
SORTED = [blobs([label] * 150, seed) for seed, label in enumerate([0, 1, 2, 2, 2])]


def test_rehearsal_keeps_the_classes_of_a_sorted_stream():
    assert accuracy(taught(SORTED), TEST) > 0.9
    assert accuracy(taught(SORTED, clusters=0), TEST) < 0.6


def test_it_learns_the_streams_class_shares_and_not_equal_ones():
    """The columns say nothing, so the right answer is the shares of all rows: 0.8 and 0.2."""
    segments = [blobs([label] * 200, seed, distance=0) for seed, label in enumerate([0] * 4 + [1])]

    def share(**settings):
        learner = taught(segments, classes=2, calibrate=False, **settings)
        return learner.predict_proba(blobs([0] * 300, 9, distance=0).x)[:, 1].mean()

    assert share() == pytest.approx(0.2, abs=0.1)
    assert share(stream_shares=False) > share() + 0.1


def test_on_a_sorted_stream_it_does_not_take_looking_real_for_the_newest_class():
    """Real rows here are zeros and ones, which synthetic rows never are."""

    def coins(labels, seed):
        y = np.array(labels)
        chances = np.where(np.arange(60) < 6, 0.3 + 0.4 * y[:, None], 0.1)
        return Rows(np.float32(np.random.default_rng(seed).random(chances.shape) < chances), y)

    segments = [coins([label] * 300, seed) for seed, label in enumerate([0, 0, 1, 1])]
    learner = taught(segments, classes=2, bins=12, epochs=6)
    recalls = [accuracy(learner, coins([label] * 500, 9)) for label in (0, 1)]
    assert min(recalls) > 0.78  # the best rule there is gets 0.84


def test_the_average_restarts_only_when_the_stream_changes():
    steady = [even(90, seed=seed) for seed in range(3)]
    moved = Rows(steady[2].x + np.float32([0, 0, 0, 0, 0, 2]), steady[2].y)
    lopsided = blobs([0] * 80 + [1, 2] * 5)
    steps = [taught([*steady[:2], last]).steps_averaged for last in (steady[2], moved, lopsided)]
    assert steps == [24 + 9 + 9, 9, 9]


def test_calibration_softens_a_model_that_learnt_noise_but_moves_no_decision():
    noise = [even(40, seed=seed, distance=0) for seed in range(3)]
    soft, sure = (
        taught(noise, epochs=15, calibrate=on).predict_proba(TEST.x) for on in (True, False)
    )
    assert np.log(soft).mean() > np.log(sure).mean()
    np.testing.assert_array_equal(soft.argmax(axis=1), sure.argmax(axis=1))


def test_a_column_that_is_constant_in_the_first_segment_is_used_later():
    def rows(seed, size):
        x, y = even(150, 2, seed=seed, distance=0)
        x[:, 0] = 7 + size * (2 * y - 1)
        return Rows(x, y)

    for size in (1e-4, 1e12):
        learner = taught([rows(0, 0), rows(1, size), rows(2, size)], classes=2)
        assert accuracy(learner, rows(3, size)) > 0.95


@pytest.mark.filterwarnings("error")
def test_huge_values_do_no_lasting_harm():
    wild = even(150, seed=1)
    wild.x[:4, :4] = np.diag([3e38, -3e38, 1e18, 1e-44])
    for segments in ([even(150), wild], [wild, even(150)]):
        learner = taught([*segments, even(150, seed=2)])
        assert accuracy(learner, TEST) > 0.9
        assert np.isfinite(learner.predict_proba(wild.x)).all()
        assert all(np.isfinite(array).all() for array in learner.state().values())


@pytest.mark.parametrize("rows", [1, 6, 15])
def test_a_tiny_first_segment_does_no_lasting_harm(rows):
    assert accuracy(taught([even(rows), even(200, seed=1), even(200, seed=2)]), TEST) > 0.9


def test_no_rows():
    learner = learn(small(), NO_ROWS)
    assert_same_state(learner, small())
    assert learner.predict_proba(NO_ROWS.x).shape == (0, 3)


def test_wide_data_is_learnt_without_square_matrices():
    learner = taught([even(60, seed=seed, features=700, distance=30) for seed in range(2)])
    assert max(array.size for array in learner.state().values()) < 700**2 / 10
    assert accuracy(learner, even(60, features=700, distance=30)) > 0.9


def test_more_classes_than_clusters():
    assert len(taught([even(60), even(60, seed=1)], clusters=2).state()["clusters.rows"]) == 2


def test_each_epoch_is_reported():
    curve, learner = Curve(), small()
    for seed in range(2):
        learn(learner, even(60, seed=seed), monitor=curve)
    assert curve.epochs == [*range(6), *range(3)]


@pytest.mark.parametrize("name", MODELS[0].parameters)
def test_every_setting_of_the_method_changes_the_answers(name):
    def answers(**settings):
        segments = [blobs([0, 1] * 20 + [2] * 40 * seed, seed, distance=0) for seed in range(2)]
        return taught(segments, **{"epochs": 2} | settings).predict_proba(TEST.x)

    default = MODELS[0].parameters[name].default
    other = {bool: False, int: 3, float: 0.001, str: "adam"}[type(default)]
    assert not np.allclose(answers(**{name: other}), answers(), atol=1e-6)


def test_at_its_defaults_it_learns_digits_sorted_by_class():
    stream = load_stream("digits", DataOptions(preprocess="first-segment"))
    parts = np.array_split(np.argsort(stream.y, kind="stable"), 3)
    defaults = {name: each.default for name, each in MODELS[0].parameters.items()}
    learner = taught(
        [Rows(stream.x[part], stream.y[part]) for part in parts], classes=10, **defaults
    )
    assert accuracy(learner, Rows(stream.x_test, stream.y_test)) > 0.93
