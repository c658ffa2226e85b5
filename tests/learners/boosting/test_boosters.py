import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.metrics import log_loss

from tests.learners.synthetic import Curve, accuracy, blobs, even, fitted

BOOSTERS = ("lightgbm", "xgboost", "catboost")


def noisy(classes):
    return [even(rows, classes, seed=rows, distance=1.5) for rows in (300, 90, 120)]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", BOOSTERS)
def test_stops_ten_rounds_after_its_best_and_predicts_with_that_round(name, classes):
    train, validation, _ = noisy(classes)
    curve = Curve()
    learner = fitted(name, train, validation, classes=classes, monitor=curve)
    assert curve.epochs == list(range(np.argmin(curve.losses) + 11))
    kept = log_loss(validation.y, learner.predict_proba(validation.x))
    assert kept == pytest.approx(min(curve.losses), abs=1e-6)


@pytest.mark.parametrize("name", BOOSTERS)
def test_patience_0_runs_every_round(name):
    train, validation, _ = noisy(2)
    curve = Curve()
    fitted(name, train, validation, monitor=curve, rounds=40, patience=0, learning_rate=0.9)
    assert curve.losses == [None] * 40


def library_lightgbm(train, validation):
    model = lightgbm.LGBMClassifier(
        num_leaves=512, reg_alpha=1e-3, reg_lambda=1e-3, learning_rate=0.08, n_estimators=500
    ).set_params(verbose=-1, n_jobs=1)
    stop = lightgbm.early_stopping(10, verbose=False)
    return model.fit(*train, eval_set=[tuple(validation)], callbacks=[stop])


def library_xgboost(train, validation):
    model = xgboost.XGBClassifier(
        max_depth=5, reg_alpha=1e-4, reg_lambda=1e-4, learning_rate=0.08, n_estimators=500
    ).set_params(early_stopping_rounds=10, n_jobs=1)
    return model.fit(*train, eval_set=[tuple(validation)], verbose=False)


def library_catboost(train, validation):
    model = catboost.CatBoostClassifier(
        max_depth=5, l2_leaf_reg=5, learning_rate=0.08, iterations=500, random_seed=42
    ).set_params(thread_count=1, allow_writing_files=False, verbose=False)
    return model.fit(*train, eval_set=tuple(validation), early_stopping_rounds=10)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "library"),
    list(zip(BOOSTERS, (library_lightgbm, library_xgboost, library_catboost), strict=True)),
)
def test_equals_its_library_at_tabzillas_settings(name, library, classes):
    train, validation, test = noisy(classes)
    ours = fitted(name, train, validation, classes=classes).predict_proba(test.x)
    np.testing.assert_allclose(ours, library(train, validation).predict_proba(test.x), atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_lightgbm_can_be_set_to_its_library_defaults():
    train, validation, test = noisy(3)
    defaults = {"num_leaves": 31, "learning_rate": 0.1, "lambda_l1": 0, "lambda_l2": 0}
    ours = fitted("lightgbm", train, validation, rounds=100, patience=0, **defaults)
    library = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(*train)
    np.testing.assert_allclose(ours.predict_proba(test.x), library.predict_proba(test.x), atol=1e-9)


@pytest.mark.parametrize("name", BOOSTERS)
def test_an_absent_class_keeps_its_column(name):
    learner = fitted(name, blobs([0, 2] * 100), even(30, seed=1), rounds=20)
    test = blobs([0, 2] * 50, seed=2)
    assert accuracy(learner, test) > 0.9
    assert not learner.predict_proba(test.x)[:, 1].any()
