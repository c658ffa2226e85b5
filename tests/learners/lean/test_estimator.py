import pickle

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from labconsole import IMLPLeanClassifier, IMLPLeanRegressor
from labconsole.learners.registry import full_settings
from tests.learners.lean.streams import SMALL, taught
from tests.learners.made_up import even, slope
from tests.learners.plus.streams import assert_same_state


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [IMLPLeanClassifier, IMLPLeanRegressor])
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator(**SMALL))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_its_defaults_are_the_models():
    defaults = full_settings("imlp-lean", {})
    assert {name: IMLPLeanClassifier().get_params()[name] for name in defaults} == defaults


def test_partial_fit_through_a_pickle_is_the_learner():
    segments, names = [even(60, seed=seed) for seed in range(2)], np.array(["NA", "a", "b"])
    model = IMLPLeanClassifier(**SMALL)
    for x, y in segments:
        model = pickle.loads(pickle.dumps(model.partial_fit(x, names[y])))
    assert_same_state(model.learner_, taught(segments))
    assert set(model.predict(segments[0].x)) == set(names)


def test_the_regressor_through_a_pickle_is_the_learner():
    segments, model = [slope(60, seed) for seed in range(2)], IMLPLeanRegressor(**SMALL)
    for x, y in segments:
        model = pickle.loads(pickle.dumps(model.partial_fit(x, y)))
    np.testing.assert_allclose(model.predict(x), taught(segments, classes=0).predict(x), 1e-5)
