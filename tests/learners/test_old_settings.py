"""Files of 0.1.0 that have the retired setting `autograd`, or the flat optimiser's layout."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import yaml

from labconsole import IMLPClassifier, load_model
from labconsole.errors import LabError
from labconsole.learners.registry import full_settings
from tests.learners.synthetic import even

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
PLAN = """
datasets = ["drift"]
models = ["imlp"]
meter = "estimate"
segment_size = 2600
tuned = true

[set]
imlp.autograd = [true, false]
imlp.epochs = 1
"""


def test_a_plan_and_a_tuning_file_with_the_setting_run_once(labconsole):
    Path("plan.toml").write_text(PLAN)
    stored = yaml.safe_load((STORED / "tuning/drift.yaml").read_text())
    stored["models"] = {"imlp": {"settings": {"hidden": 4, "autograd": True}}}
    Path("tuning").mkdir()
    Path("tuning/drift.yaml").write_text(yaml.safe_dump(stored))
    [run] = labconsole("run", "plan.toml", "--format", "json").json()
    settings = json.loads(run["settings"])
    assert (run["status"], settings["hidden"], "autograd" in settings) == ("done", 4, False)


def test_a_model_that_never_had_the_setting_refuses_it():
    with pytest.raises(LabError, match="no setting 'autograd'"):
        full_settings("lightgbm", {"autograd": True})


def test_a_saved_ewc_predicts_and_goes_on_learning_as_it_did():
    """Release 0.1.0 made the file from the first 60 of these rows, and gave these answers."""
    x = np.random.default_rng(0).standard_normal((120, 3)).astype(np.float32)
    model = load_model(Path(__file__).parent / "fixtures" / "format-1-ewc.npz")
    np.testing.assert_allclose(model.predict_proba(x[:1]), [[0.35992, 0.22924, 0.41084]], atol=1e-4)
    model.partial_fit(x[60:], np.array(list("bca"))[x[60:].argmax(axis=1)])
    np.testing.assert_allclose(model.predict_proba(x[:1]), [[0.35877, 0.23522, 0.40601]], atol=1e-3)


def test_a_pickled_estimator_with_the_setting_goes_on_learning():
    model = IMLPClassifier(hidden=4, epochs=1).partial_fit(*even(30))
    model.autograd = model.learner_.settings["autograd"] = False
    assert pickle.loads(pickle.dumps(model)).partial_fit(*even(30, seed=1)).n_segments_ == 2
