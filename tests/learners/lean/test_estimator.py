import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from labconsole import IMLPLeanClassifier, IMLPLeanRegressor
from labconsole.learners.registry import full_settings
from tests.learners.lean.streams import SMALL, taught
from tests.learners.plus.streams import assert_same_state
from tests.learners.synthetic import even, slope

AS_ESTIMATOR = {"unscaled": True}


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
    assert_same_state(model.learner_, taught(segments, context=AS_ESTIMATOR))
    assert set(model.predict(segments[0].x)) == set(names)


def test_the_regressor_through_a_pickle_is_the_learner():
    segments, model = [slope(60, seed) for seed in range(2)], IMLPLeanRegressor(**SMALL)
    for x, y in segments:
        model = pickle.loads(pickle.dumps(model.partial_fit(x, y)))
    np.testing.assert_allclose(model.predict(x), taught(segments, classes=0).predict(x), 1e-5)


def orders(rows, seed, shops=200):
    """Return a frame, and a number to which a shop, a weekend and a gap each add."""
    random = np.random.default_rng(seed)
    shop, gap = random.integers(shops, size=rows), random.random(rows) < 0.3
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(14 * (seed + np.arange(rows) / rows), "D")
    frame = pd.DataFrame(
        {
            "when": when.tz_localize("Europe/Rome"),
            "shop": pd.Categorical([f"shop {number}" for number in shop]),
            "weight": np.where(gap, np.nan, random.standard_normal(rows)),
            "gift": pd.array(random.choice([True, False, None], rows), "boolean"),
            "due": [None if missing else day for missing, day in zip(gap, when.date, strict=True)],
        }
    )
    return frame, (shop % 2) + 1.0 * (when.day_of_week >= 5) + gap


def test_a_frame_may_have_gaps_categories_and_dates():
    model = IMLPLeanRegressor(**SMALL)
    for seed in range(5):
        model = pickle.loads(pickle.dumps(model.partial_fit(*orders(600, seed))))
    frame, y = orders(600, 5)
    assert model.score(frame, y) > 0.85
    assert list(model.feature_names_in_) == list(frame)
    with pytest.raises(ValueError, match="'weight'"):
        model.predict(frame.assign(weight="heavy"))
    with pytest.raises(ValueError, match="'when'"):
        model.predict(frame.assign(when="soon"))


def test_a_gap_in_an_array_is_a_branch_of_its_own():
    x = np.random.default_rng(0).standard_normal((1500, 2))
    x[::3, 0] = np.nan
    y = np.isnan(x[:, 0])
    assert IMLPLeanClassifier(**SMALL).fit(x[:1000], y[:1000]).score(x[1000:], y[1000:]) > 0.99


@pytest.mark.parametrize(("first", "keep_rows"), [(1, 0), (2, 0), (2, 500), (4, 0)])
def test_it_gains_a_class_that_comes_late(first, keep_rows):
    def labelled(seed, classes):
        frame, _ = orders(500, seed, shops=4 * classes)
        return frame, np.array(list("edcba"))[[int(shop[5:]) // 4 for shop in frame["shop"]]]

    model = IMLPLeanClassifier(**SMALL, keep_rows=keep_rows)
    for seed in range(3):
        model.partial_fit(*labelled(seed, first))
    frame, y = labelled(9, first + 1)
    model.partial_fit(frame[y == min(y)][:1], [min(y)])
    assert list(model.classes_) == sorted(set(y))
    assert model.score(*labelled(8, first)) > 0.95
    for seed in range(3, 6):
        model = pickle.loads(pickle.dumps(model.partial_fit(*labelled(seed, first + 1))))
    assert model.score(frame, y) > 0.95


def test_a_typed_frames_rows_get_the_same_answers_one_at_a_time():
    random, rows = np.random.default_rng(0), 120
    frame = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "count": pd.array(random.choice([1, 2, None], rows), "Int64"),
            "town": random.choice(["Ede", "ede ", "NA", "7", None], rows),
            "grade": pd.Categorical(random.choice([1, 2, 3], rows)),
            "open": random.random(rows) < 0.5,
            "at": pd.date_range("2024-01-01", periods=rows, freq="5h", tz="Europe/Paris"),
        }
    )
    frame.loc[100:, "town"] = ["Best", "EDE"] * 10
    y = (frame["town"] == "Ede") ^ frame["open"]
    model = IMLPLeanClassifier(**SMALL)
    for learnt in (slice(0, 100), slice(100, None)):
        model.partial_fit(frame[learnt], y[learnt])
        singly = np.vstack([model.predict_proba(frame[row : row + 1]) for row in range(rows)])
        np.testing.assert_allclose(singly, model.predict_proba(frame), atol=1e-5)
    assert "_row_reader" not in model.__getstate__()
