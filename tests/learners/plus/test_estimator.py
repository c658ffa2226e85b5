import pickle

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from labconsole import IMLPPlusClassifier
from labconsole.learners.registry import full_settings
from tests.learners.plus.streams import assert_same_state, taught
from tests.learners.synthetic import even

SMALL = {"hidden": 24, "bins": 4, "epochs": 3, "batch_size": 32}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_scikit_learns_checks():
    results = check_estimator(IMLPPlusClassifier(hidden=16, bins=0, epochs=4, learning_rate=0.02))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_its_defaults_are_the_models():
    defaults = full_settings("imlp-plus", {})
    assert {name: IMLPPlusClassifier().get_params()[name] for name in defaults} == defaults


def test_partial_fit_through_a_pickle_is_the_learner():
    segments, names = [even(60, seed=seed) for seed in range(2)], np.array(["NA", "a", "b"])
    model = IMLPPlusClassifier(**SMALL)
    for x, y in segments:
        model = pickle.loads(pickle.dumps(model.partial_fit(x, names[y])))
    assert_same_state(model.learner_, taught(segments))
    assert set(model.predict(segments[0].x)) == set(names)
