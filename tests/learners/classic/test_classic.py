from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from labconsole.learners.base import Rows
from labconsole.learners.classic.pairwise import couple
from labconsole.learners.classic.svm import stratified_folds
from tests.learners.synthetic import accuracy, even, fitted

TABZILLA = {
    "knn": KNeighborsClassifier(9, algorithm="kd_tree", leaf_size=30),
    "decision-tree": DecisionTreeClassifier(max_depth=5, random_state=42),
    "random-forest": RandomForestClassifier(50, max_depth=5, random_state=42),
    "linear": LogisticRegression(),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", TABZILLA)
def test_equals_scikit_learn_at_tabzillas_settings(name, classes):
    train, test = even(200, classes, distance=1.5), even(50, classes, seed=1)
    expected = TABZILLA[name].fit(*train).predict_proba(test.x)
    ours = fitted(name, train, classes=classes).predict_proba(test.x)
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def rings(seed):
    x = np.random.default_rng(seed).standard_normal((300, 2)).astype(np.float32)
    return Rows(x, (np.hypot(*x.T) > 1.18).astype(np.int64))


def test_svm_is_an_rbf_machine_on_all_the_rows():
    train, test = rings(0), rings(1)
    svm = fitted("svm", train, classes=2)
    assert accuracy(svm, test) > 0.95
    assert accuracy(fitted("svm", train, classes=2, kernel="linear"), test) < 0.7
    by_margin = np.argsort(SVC().fit(*train).decision_function(test.x))
    assert (np.diff(svm.predict_proba(test.x)[by_margin, 1]) >= 0).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("classes", [2, 4])
def test_svm_margins_are_libsvms(kernel, classes):
    train, test = even(120, classes), even(30, classes, seed=1)
    svm = fitted("svm", train, classes=classes, kernel=kernel)
    expected = (
        SVC(kernel=kernel, decision_function_shape="ovo").fit(*train).decision_function(test.x)
    )
    np.testing.assert_allclose(
        svm._margins(svm.state(), test.x), expected.reshape(30, -1), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif("probability" not in SVC().get_params(), reason="scikit-learn has dropped it")
@pytest.mark.parametrize("classes", [2, 4])
def test_svm_probabilities_are_libsvms_but_for_the_folds(classes, monkeypatch):
    monkeypatch.setattr("labconsole.learners.classic.svm._CELLS_AT_ONCE", 5000)
    train, test = even(800, classes, distance=2), even(100, classes, seed=1, distance=2)
    expected = SVC(probability=True, random_state=0).fit(*train).predict_proba(test.x)
    ours = fitted("svm", train, classes=classes).predict_proba(test.x)
    assert np.abs(ours - expected).mean() < 0.01


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=6))
def test_coupling_recovers_probabilities_from_their_own_odds(weights):
    shares = np.array(weights) / sum(weights)
    odds = np.log([[a / b for a, b in combinations(shares, 2)]])
    np.testing.assert_allclose(couple(odds, len(shares))[0], shares, atol=1e-9)


@given(st.lists(st.integers(0, 4), min_size=2, max_size=30), st.integers(2, 6))
def test_svm_folds_hold_out_each_row_once_and_train_on_every_class(labels, count):
    y = np.array(labels)
    folds = stratified_folds(y, count, seed=0)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(y)))
    for train, held in folds:
        assert len(held)
        assert set(y[train]) == set(labels)
        assert all(labels.count(y[row]) == 1 for row in set(train) & set(held))


def test_a_fit_that_does_not_converge_says_nothing(recwarn):
    fitted("linear", even(60), max_iter=1)
    assert not recwarn.list


def test_depth_0_grows_the_whole_tree():
    train = even(300, distance=0)
    assert accuracy(fitted("decision-tree", train, max_depth=0), train) == 1
    assert accuracy(fitted("decision-tree", train), train) < 0.8
