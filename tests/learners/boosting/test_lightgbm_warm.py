import lightgbm
import numpy as np
import pytest
from sklearn.metrics import log_loss

from labconsole.learners.boosting.lightgbm import library_parameters
from tests.learners.synthetic import accuracy, blobs, even, fitted, learn


@pytest.mark.parametrize("classes", [2, 3])
def test_equals_lightgbms_own_continued_training(classes):
    segments = [even(180, classes, seed=seed, distance=1.5) for seed in range(3)]
    warm = fitted("lightgbm-warm", segments[0], classes=classes, rounds=8)
    first_trees = warm.state()["stage.0"].copy()
    for segment in segments[1:]:
        learn(warm, segment)

    parameters = library_parameters(warm.context, warm.settings, classes, rows=180)
    booster = None
    for segment in segments:
        booster = lightgbm.train(parameters, lightgbm.Dataset(*segment), 8, init_model=booster)
    test = even(60, classes, seed=9)
    expected = booster.predict(test.x).reshape(60, -1)[:, -1]
    np.testing.assert_allclose(warm.predict_proba(test.x)[:, -1], expected, atol=1e-6)
    np.testing.assert_array_equal(warm.state()["stage.0"], first_trees)
    assert [stage.current_iteration() for stage in warm.stages] == [8, 8, 8]
    assert all(stage.best_iteration == -1 for stage in warm.stages)  # read back, without buffers


@pytest.mark.parametrize(("classes", "early"), [(2, [0]), (3, [0, 1]), (3, [2])])
def test_learns_a_class_that_comes_late(classes, early):
    warm = fitted("lightgbm-warm", blobs(early * 150), blobs(early * 20, seed=1), classes=classes)
    test = even(150, classes, seed=4)
    assert accuracy(warm, test) < 0.7
    learn(warm, even(300, classes, seed=2), even(60, classes, seed=3))
    assert accuracy(warm, test) > 0.88
    assert log_loss(test.y, warm.predict_proba(test.x)) < 0.4


def test_goes_on_learning_from_a_segment_of_one_class():
    warm = fitted("lightgbm-warm", even(200, 2, distance=1), classes=2, rounds=10)
    only_ones = blobs([1] * 200, seed=1, distance=1)
    before = accuracy(warm, only_ones)
    assert accuracy(learn(warm, only_ones), only_ones) > before + 0.05
