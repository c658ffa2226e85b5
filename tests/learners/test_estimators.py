import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from labconsole import IMLPClassifier, LabError
from labconsole.data.streams.splitting import segment_sizes, validation_split
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.estimators import IMLPRegressor
from labconsole.learners.registry import create_learner, full_settings
from labconsole.learners.runtime import limit_threads
from tests.learners.nets.streams import assert_same_state, blobs

SMALL = {"hidden": 8, "epochs": 3}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model", [IMLPClassifier(), IMLPRegressor(hidden=8, epochs=10, learning_rate=0.03)], ids=str
)
def test_passes_scikit_learns_checks(model):
    results = check_estimator(model)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("kind", [IMLPClassifier, IMLPRegressor])
def test_its_defaults_are_the_models_and_its_help_has_each_argument(kind):
    defaults, arguments = full_settings("imlp", {}), kind().get_params()
    assert {name: arguments[name] for name in defaults} == defaults
    described = [line.partition(" : ")[0] for line in kind.__doc__.splitlines() if " : " in line]
    assert set(arguments) < set(", ".join(described).split(", "))
    assert ("classes_" in kind.__doc__) == (kind is IMLPClassifier)


def test_the_regressor_learns_in_the_targets_units_and_goes_on_after_a_pickle():
    x = blobs(300).x
    y = 5e6 + 2e4 * x[:, 0].astype(float)
    settings = {"hidden": 16, "epochs": 10, "learning_rate": 0.02, "segment_size": 100}
    whole, stepwise = IMLPRegressor(**settings).fit(x, y), IMLPRegressor(**settings)
    for rows in np.split(np.arange(300), 3):
        stepwise = pickle.loads(pickle.dumps(stepwise.partial_fit(x[rows], y[rows])))
    assert_same_state(whole.learner_, stepwise.learner_)
    assert stepwise.score(x, y) > 0.9
    assert whole.fit(x[y.argsort()], np.sort(y)).score(x, y) > 0.9


@pytest.mark.parametrize(("y", "cause"), [(["a", "b"], "not all numbers"), ([1, None], "missing")])
def test_the_regressor_refuses_targets_that_are_no_numbers(y, cause):
    with pytest.raises(LabError, match=cause):
        IMLPRegressor().fit(blobs(2).x, y)


def test_learns_digits_in_a_pipeline_under_a_search():
    x, y = load_digits(return_X_y=True)
    model = IMLPClassifier(hidden=32, epochs=15, learning_rate=0.01, segment_size=400)
    grid = {"imlpclassifier__window": np.array([1, 5])}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, error_score="raise")
    assert search.fit(x, y).best_score_ > 0.85


@pytest.mark.parametrize("rows", [1, 5, 203])
def test_fit_and_partial_fit_are_the_stream_protocol(rows):
    x, y = blobs(rows)
    classes = np.unique(y)
    whole = IMLPClassifier(**SMALL, segment_size=50).fit(x, y)
    stepwise = IMLPClassifier(**SMALL)
    learner = create_learner("imlp", Context(x.shape[1], len(classes)), SMALL)
    edges = np.cumsum(segment_sizes(rows, 50))[:-1]
    for segment, part in enumerate(np.split(np.arange(rows), edges)):
        stepwise.partial_fit(x[part], y[part], classes=classes)
        sides = [part[side] for side in validation_split(y[part], segment)]
        with limit_threads(1):
            learner.fit(*(Rows(x[s], classes.searchsorted(y[s])) for s in sides), Monitor())
    assert whole.n_segments_ == stepwise.n_segments_ == len(edges) + 1
    assert_same_state(whole.learner_, learner)
    assert_same_state(stepwise.learner_, learner)


def test_a_pickled_model_goes_on_exactly():
    model = IMLPClassifier(**SMALL).partial_fit(*blobs(60, seed=0)).partial_fit(*blobs(60, seed=1))
    copy = pickle.loads(pickle.dumps(model))
    for each in (model, copy):
        each.partial_fit(*blobs(60, seed=2))
    assert_same_state(model.learner_, copy.learner_)


def test_text_labels_and_a_class_that_comes_late():
    x, y = blobs(300)
    frame, labels = pd.DataFrame(x).add_prefix("[/x] "), pd.Series(np.array(["b", "NA", "a"])[y])
    model = IMLPClassifier(hidden=16, learning_rate=0.02, epochs=10)
    model.partial_fit(frame[y < 2], labels[y < 2], classes=["b", "a", "NA"])
    assert model.predict_proba(frame).shape == (300, 3)
    assert model.partial_fit(frame, labels).score(frame, labels) > 0.9


def test_an_undeclared_class_is_refused_and_nothing_is_learnt():
    x, y = blobs(60)
    model = IMLPClassifier(**SMALL)
    with pytest.raises(ValueError, match="label 2 is not among"):
        model.partial_fit(x, y, classes=[0, 1])
    with pytest.raises(NotFittedError):
        model.predict(x)
    before = model.partial_fit(x[y < 2], y[y < 2]).predict_proba(x)
    with pytest.raises(ValueError, match="first call of partial_fit"):
        model.partial_fit(x, y)
    with pytest.raises(ValueError, match="differs from the first call"):
        model.partial_fit(x, y, classes=[0, 1, 2])
    np.testing.assert_array_equal(model.predict_proba(x), before)


@pytest.mark.parametrize(
    "bad",
    [{"window": 0}, {"segment_size": 0.5}, {"threads": 0}, {"device": "tpu"}, {"shuffle": "no"}],
    ids=str,
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))) as caught:
        IMLPClassifier(**bad).fit(*blobs(20))
    assert isinstance(caught.value, LabError)


def test_rows_sorted_by_class_are_shuffled_unless_that_is_turned_off():
    x, y = blobs(300)
    x, y = x[y.argsort()], np.sort(y)
    model = IMLPClassifier(hidden=16, learning_rate=0.02, epochs=10, segment_size=100)
    assert model.fit(x, y).score(x, y) > 0.9
    assert model.set_params(shuffle=False).fit(x, y).score(x, y) < 0.9


def test_predicting_between_segments_changes_no_later_answer():
    x, y = blobs(200)
    asked, unasked = IMLPClassifier(epochs=2), IMLPClassifier(epochs=2)
    for rows in np.split(np.arange(200), 4):
        asked.partial_fit(x[rows], y[rows]).predict(x[:1])
        unasked.partial_fit(x[rows], y[rows])
    reloaded = pickle.loads(pickle.dumps(unasked))
    np.testing.assert_array_equal(asked.predict_proba(x), reloaded.predict_proba(x))


def test_a_frame_of_one_row_gets_the_checks_and_the_answer_of_a_longer_one():
    x, y = blobs(100)
    frame = pd.DataFrame(x).add_prefix("c").assign(count=np.arange(100) % 3)
    model = IMLPClassifier(epochs=1).fit(frame, y)
    np.testing.assert_allclose(model.predict_proba(frame[:1]), model.predict_proba(frame)[:1], 1e-5)
    row = frame[:1]
    for bad in (row.iloc[:, ::-1], row.assign(c0=np.nan), row.assign(c0=1e39), row.assign(c0="a")):
        with pytest.raises(ValueError), np.errstate(over="ignore"):
            model.predict(bad)


def test_a_rows_answer_does_not_depend_on_its_neighbours():
    x, y = blobs(150)
    model = IMLPClassifier(epochs=1, segment_size=50).fit(x, y)
    together = model.predict_proba(x)
    for row in (0, 77, 149):
        np.testing.assert_allclose(model.predict_proba(x[[row]])[0], together[row], atol=1e-9)
