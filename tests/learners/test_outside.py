import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import SGDClassifier

from labconsole.errors import LabError
from labconsole.learners import registry
from labconsole.learners.base import Context
from labconsole.learners.plugins import importing
from labconsole.learners.saving.files import load_model, save_model
from tests.learners.plugins import forget_outside_code, install  # noqa: F401
from tests.learners.synthetic import accuracy, blobs, even, fitted, learn

ROOT = Path(__file__).parents[2]
EXAMPLE = "nearest_mean:NearestMean"
EXTRA_TREES = "sklearn.ensemble:ExtraTreesClassifier"
TRAIN, TEST = even(120), even(60, seed=1)

OWN_CLASSIFIERS = """
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

class Scaled(Pipeline):
    def __init__(self):
        super().__init__([("scale", MinMaxScaler()), ("sgd", SGDClassifier())])

class Loudest(ClassifierMixin, BaseEstimator):
    def __init__(self, columns=3):
        self.columns = columns

    def fit(self, x, y):
        x[:] = 0
        return self

    def predict(self, x):
        return x[:, : self.columns].argmax(axis=1)
"""


pytestmark = pytest.mark.usefixtures("forget_outside_code")


def test_a_scikit_learn_class_takes_settings_and_the_runs_seed_and_threads():
    changed = {"n_estimators": "7", "max_depth": "3", "max_features": "0.5", "bootstrap": "on"}
    learner = learn(registry.create_learner(EXTRA_TREES, Context(6, 3, 5, 2), changed), TRAIN)
    expected = ExtraTreesClassifier(
        7, max_depth=3, max_features=0.5, bootstrap=True, random_state=5, n_jobs=2
    )
    assert learner.estimator.get_params() == expected.get_params()
    np.testing.assert_allclose(
        learner.predict_proba(TEST.x), expected.fit(*TRAIN).predict_proba(TEST.x)
    )
    assert not {"random_state", "n_jobs"} & set(registry.model_info(EXTRA_TREES).parameters)


def test_a_setting_may_spell_a_tuple():
    name = "sklearn.neural_network:MLPClassifier"
    assert registry.full_settings(name, {})["hidden_layer_sizes"] == "(100,)"
    learner = fitted(name, TRAIN, hidden_layer_sizes="(5, 4)", max_iter=2)
    assert [len(bias) for bias in learner.estimator.intercepts_] == [5, 4, 3]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [({"n_estimator": 5}, "Did you mean 'n_estimators'"), ({"max_depth": "deep"}, "'max_depth'")],
)
def test_a_bad_outside_setting_is_refused_before_any_fit(changed, cause):
    with pytest.raises(LabError, match=cause):
        registry.full_settings(EXTRA_TREES, changed)


@pytest.mark.parametrize("labels", [[0, 2], [0, 1, 2]])
def test_margins_stand_in_for_probabilities(labels):
    learner = fitted("sklearn.svm:LinearSVC", blobs(labels * 40))
    test = blobs(labels * 20, seed=1)
    probabilities = learner.predict_proba(test.x)
    assert accuracy(learner, test) > 0.9
    assert len(np.unique(probabilities[:, 0])) == len(test.y)


def test_a_pipelines_steps_take_settings_and_the_seed():
    Path("own.py").write_text(OWN_CLASSIFIERS)
    learner = fitted("own:Scaled", TRAIN, seed=5, sgd__alpha="0.01")
    assert (learner.estimator["sgd"].alpha, learner.estimator["sgd"].random_state) == (0.01, 5)
    assert accuracy(learner, TEST) > 0.85


def test_a_class_in_the_current_folder_needs_only_predict_and_cannot_spoil_the_rows():
    Path("own.py").write_text(OWN_CLASSIFIERS)
    learner = fitted("own:Loudest", TRAIN)
    assert accuracy(learner, TEST) > 0.9
    assert set(learner.predict_proba(TEST.x).flat) == {0, 1}
    assert TRAIN.x.all()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nowhere:Model", "No module named 'nowhere'"),
        ("own:Model", r"ZeroDivisionError: two\\nlines"),
        ("sklearn.svm:SVCC", "Did you mean 'SVC'"),
        ("sklearn.svm:", "does not name a class"),
        ("./own.py:Model", "does not name a class"),
        ("sklearn.cluster:KMeans", "is not a classifier or a regressor"),
        ("sklearn.preprocessing:StandardScaler", "is not a classifier"),
        ("sklearn.svm:SVC:partial_fit", "SVC has no partial_fit"),
        ("sklearn.svm:SVC:fit", "does not name a class"),
        ("sklearn.svm:l1_min_c", "cannot be built without arguments"),
        ("math:pi", "is not a model"),
        ("pathlib:Path", "neither a scikit-learn estimator nor a Learner"),
        ("sklearn.ensemble:VotingClassifier", "cannot be built without arguments"),
        ("labconsole.learners.base:Learner", "Give it fit and predict_proba"),
    ],
)
def test_what_is_no_model_is_refused_in_one_line(name, cause):
    Path("own.py").write_text(r"raise ZeroDivisionError('two\nlines')")
    with pytest.raises(LabError, match=cause) as refusal:
        registry.model_info(name)
    assert "\n" not in str(refusal.value)


def test_the_example_learns_segment_by_segment_and_loads_only_by_consent():
    shutil.copy(ROOT / "examples/models/nearest_mean.py", ".")
    assert registry.model_info(EXAMPLE).incremental
    learner = fitted(EXAMPLE, blobs([0, 1] * 40), temperature="5")
    assert accuracy(learn(learner, blobs([2] * 40)), TEST) > 0.9

    save_model("model.npz", EXAMPLE, learner, "abc")
    del sys.modules["nearest_mean"]
    importing.as_learner.cache_clear()
    with pytest.raises(LabError, match="allow_import"):
        load_model("model.npz")
    assert "nearest_mean" not in sys.modules
    loaded = load_model("model.npz", allow_import=EXAMPLE)
    np.testing.assert_array_equal(loaded.predict_proba(TEST.x), learner.predict_proba(TEST.x))


def test_entry_points_add_models_and_a_broken_one_only_warns(monkeypatch):
    shutil.copy(ROOT / "examples/models/nearest_mean.py", ".")
    Path("lab_models.py").write_text(
        "from labconsole.learners.info import ModelInfo\n"
        "BAYES = ModelInfo('x', 'sklearn.naive_bayes:GaussianNB', 'Naive Bayes')\n"
    )
    install(
        monkeypatch,
        f"nearest-mean = {EXAMPLE}\nextra-trees = {EXTRA_TREES}\n"
        f"bayes = lab_models:BAYES\nbroken = nowhere:Model\nlightgbm = {EXAMPLE}\n",
    )

    added = ["bayes", "extra-trees", "nearest-mean"]
    assert set(added) <= {info.name for info in registry.list_models()}
    assert all(accuracy(fitted(name, TRAIN), TEST) > 0.9 for name in added)
    broken, taken = registry.plugin_warnings()
    assert "'broken' is left out" in broken
    assert "name is taken" in taken
    assert not registry.model_info("lightgbm").incremental
    with pytest.raises(LabError, match="No module named 'nowhere'"):
        registry.model_info("broken")


def test_a_plug_in_cannot_take_the_name_of_a_built_in_model_or_group(monkeypatch):
    install(monkeypatch, f"boosters = {EXTRA_TREES}\nmean = {EXTRA_TREES}\nall = {EXTRA_TREES}\n")
    assert len(registry.plugin_warnings()) == 3
    assert "lightgbm" in registry.expand_models(["boosters"])
    assert [info.trivial for info in registry.list_models() if info.name == "mean"] == [True]
    assert len(registry.expand_models(["all"])) == 15


def test_partial_fit_is_used_only_under_its_own_spelling():
    name = "sklearn.linear_model:SGDClassifier"
    plain, updated = registry.model_info(name), registry.model_info(f"{name}:partial_fit")
    assert (plain.incremental, updated.incremental, updated.notice) == (False, True, None)
    assert f"{name}:partial_fit" in plain.notice
    segments = blobs([0, 1] * 40), blobs([0, 1, 2] * 30, seed=3)
    learner = learn(fitted(updated.name, segments[0], seed=5, loss="log_loss"), segments[1])
    expected = SGDClassifier(loss="log_loss", random_state=5)
    for rows in segments:
        expected.partial_fit(*rows, classes=[0, 1, 2])
    np.testing.assert_allclose(learner.predict_proba(TEST.x), expected.predict_proba(TEST.x))


def test_a_plain_class_needs_only_partial_fit_and_predict():
    Path("own.py").write_text(
        "class Counter:\n"
        "    def __init__(self, columns=2, random_state=None):\n"
        "        self.columns, self.random_state, self.rows = columns, random_state, 0\n"
        "    def partial_fit(self, x, y):\n"
        "        self.rows += len(y)\n"
        "    def predict(self, x):\n"
        "        return x[:, : self.columns].argmax(axis=1)\n"
    )
    learner = learn(fitted("own:Counter", TRAIN, seed=9, columns="3"), TRAIN)
    assert (learner.estimator.rows, learner.estimator.random_state) == (240, 9)
    assert accuracy(learner, TEST) > 0.9


def test_rivers_classifiers_take_settings_and_the_seed():
    pytest.importorskip("river")
    forest = fitted("river.forest:ARFClassifier", TRAIN, seed=5, n_models="3")
    assert (forest.model.seed, len(forest.model.models)) == (5, 3)
    assert accuracy(fitted("river.naive_bayes:GaussianNB", TRAIN), TEST) > 0.9
    binary = "river.linear_model:LogisticRegression"
    assert accuracy(fitted(binary, even(300, 2), classes=2), even(60, 2, seed=1)) > 0.9
    assert registry.model_info(binary).limits.classes == 2
    with pytest.raises(LabError, match="is not a classifier or a regressor"):
        registry.model_info("river.preprocessing:StandardScaler")


RIVER_PARTS = """
from river import base, compose, ensemble, forest, linear_model, multiclass, preprocessing

def pipeline(last):
    class Steps(compose.Pipeline):
        def __init__(self):
            super().__init__(preprocessing.StandardScaler(), last())
    return Steps

class Own(base.Classifier):
    def learn_one(self, x, y): ...
    def predict_proba_one(self, x): return {}

class Derived(linear_model.LogisticRegression): ...

Forest = pipeline(lambda: forest.ARFClassifier(n_models=2))
Logistic = pipeline(linear_model.LogisticRegression)
Bagged = pipeline(lambda: ensemble.BaggingClassifier(linear_model.LogisticRegression()))
BaggedOwn = pipeline(lambda: ensemble.BaggingClassifier(Own()))
Rest = pipeline(lambda: multiclass.OneVsRestClassifier(linear_model.LogisticRegression()))
"""


def test_the_seed_reaches_the_parts_of_a_river_pipeline():
    pytest.importorskip("river")
    Path("own.py").write_text(RIVER_PARTS)
    first, again, other = (
        fitted("own:Forest", TRAIN, seed=seed).predict_proba(TEST.x) for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_a_river_model_that_ends_in_a_binary_classifier_takes_two_classes():
    pytest.importorskip("river")
    Path("own.py").write_text(RIVER_PARTS)
    binary, others = ["Derived", "Logistic", "Bagged"], ["Own", "BaggedOwn", "Forest", "Rest"]
    limits = [registry.model_info(f"own:{name}").limits.classes for name in binary + others]
    assert limits == [2] * len(binary) + [None] * len(others)
    assert accuracy(fitted("own:Logistic", even(300, 2), classes=2), even(60, 2, seed=1)) > 0.9


def test_without_river_its_models_are_refused_with_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "river", None)
    with pytest.raises(LabError, match=r"pip install -e '.\[river\]'"):
        registry.expand_models(["hoeffding-tree"])


def test_the_fingerprint_follows_the_code_and_its_helpers_but_not_their_layout():
    def fingerprint(model, helper):
        Path("own.py").write_text(model)
        Path("lab_models.py").write_text(helper)
        sys.modules.pop("own", None)
        importing.as_learner.cache_clear()
        return registry.imported_info("own:Loudest").code

    model = OWN_CLASSIFIERS + "\n    def late(self):\n        from lab_models import RATE\n"
    first = fingerprint(model, "RATE = 1")
    assert fingerprint(f"# a comment\n{model}\n\n", "RATE=1  # too") == first
    assert fingerprint(model.replace("argmax", "argmin"), "RATE = 1") != first
    assert fingerprint(model, "RATE = 2") != first
    assert registry.imported_info("linear").code is None


def test_a_river_model_that_raises_stop_iteration_fails_rather_than_skips_rows():
    pytest.importorskip("river")
    Path("own.py").write_text(RIVER_PARTS.replace("y): ...", "y): next(iter(()))"))
    with pytest.raises(StopIteration):
        fitted("own:Own", TRAIN)
