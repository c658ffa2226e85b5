from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Lasso, PoissonRegressor
from sklearn.metrics import r2_score

from labconsole.errors import LabError
from labconsole.learners import registry
from labconsole.learners.base import Rows, answer_of
from tests.learners.plugins import forget_outside_code  # noqa: F401
from tests.learners.synthetic import fitted, learn

pytestmark = pytest.mark.usefixtures("forget_outside_code")

SGD = "sklearn.linear_model:SGDRegressor"
RIVERS = ["hoeffding-tree", "adaptive-forest", "river.linear_model:LinearRegression"]
OWN = """
import numpy as np
from labconsole import Learner

class Fits(Learner):
    def fit(self, train, validation, monitor):
        self.slope = np.polyfit(train.x[:, 0], train.y, 1)

class Undeclared(Fits):
    def predict(self, x):
        return np.polyval(self.slope, x[:, 0])

class Line(Undeclared):
    tasks = ("regression",)

class Unknown(Line):
    tasks = ["first", "second"]

class Bare(Line):
    tasks = "regression"

class Counted(Line):
    tasks = np.arange(2)

class Empty(Line):
    tasks = ()

class Unmet(Fits):
    tasks = ("regression",)

class Latest:
    def partial_fit(self, x, y):
        self.last = y[-1]
    def predict(self, x):
        return np.full(len(x), self.last)
"""


def line(rows, seed=0, offset=5e6, unit=1e4):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, 2)).astype(np.float32)
    return Rows(x, offset + unit * (3 * x[:, 0] + 0.3 * random.standard_normal(rows)))


TRAIN, TEST = line(300), line(50, seed=1)


def r2(learner):
    return r2_score(TEST.y, answer_of(learner, TEST.x))


def test_a_learner_with_only_predict_is_a_regressor_if_it_says_so():
    Path("own.py").write_text(OWN)
    assert registry.model_info("own:Line").tasks == ("regression",)
    assert r2(fitted("own:Line", TRAIN, classes=0)) > 0.95
    with pytest.raises(LabError, match=r'or predict with tasks = \("regression",\)'):
        registry.model_info("own:Undeclared")


@pytest.mark.parametrize("name", ["Unknown", "Bare", "Counted", "Empty", "Unmet"])
def test_tasks_that_a_class_cannot_do_are_refused(name):
    Path("own.py").write_text(OWN)
    with pytest.raises(LabError, match=f"{name}.*tasks"):
        registry.model_info(f"own:{name}")


@pytest.mark.parametrize("estimator", [Lasso, PoissonRegressor])
def test_a_penalty_or_a_loss_is_in_the_targets_own_units(estimator):
    rows = line(100, offset=50, unit=2)
    learner = fitted(f"sklearn.linear_model:{estimator.__name__}", rows, classes=0)
    np.testing.assert_array_equal(learner.predict(TEST.x), estimator().fit(*rows).predict(TEST.x))


def test_a_margin_gets_standard_targets_unless_that_is_turned_off():
    assert r2(fitted("sklearn.svm:SVR", TRAIN, classes=0)) > 0.9
    assert r2(fitted("sklearn.svm:SVR", TRAIN, classes=0, standardise_targets="off")) < 0.1


@pytest.mark.parametrize("name", [f"{SGD}:partial_fit", *RIVERS])
def test_an_incremental_regressor_learns_in_any_units_after_a_constant_start(name):
    if name in RIVERS:
        pytest.importorskip("river")
    info = registry.imported_info(name)
    assert info.incremental
    assert "regression" in info.tasks
    learner = fitted(name, Rows(TRAIN.x[:3], np.full(3, 5e6)), classes=0, **info.quick)
    assert (learner.predict(TEST.x) == 5e6).all()
    for seed in (2, 3):
        learn(learner, line(250, seed))
    assert r2(learner) > 0.7
    assert learner.predict(TEST.x[:0]).shape == (0,)


def test_a_later_segment_does_not_move_what_was_learnt():
    name = f"{SGD}:partial_fit"
    learner = fitted(name, TRAIN, classes=0, fit_intercept="off", penalty="none")
    before = learner.predict(TEST.x)
    learn(learner, Rows(np.zeros_like(TRAIN.x), TRAIN.y * 10))  # which has no gradient
    np.testing.assert_array_equal(learner.predict(TEST.x), before)


def test_a_plain_class_with_a_bare_predict_takes_either_task_in_its_own_units():
    Path("own.py").write_text(OWN)
    assert registry.model_info("own:Latest").tasks == ("classification", "regression")
    assert (fitted("own:Latest", TRAIN, classes=0).predict(TEST.x) == TRAIN.y[-1]).all()
