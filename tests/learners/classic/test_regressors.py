import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from tests.learners.synthetic import fitted, slope

TREES = {"max_depth": 5, "min_samples_leaf": 4}


@pytest.mark.parametrize(
    ("name", "settings", "reference"),
    [
        ("linear", {"C": 0.05}, Ridge(20)),
        ("knn", {}, KNeighborsRegressor(9)),
        ("svm", {}, SVR()),
        ("svm", {"kernel": "poly", "C": 3.0}, SVR(kernel="poly", C=3)),
        ("decision-tree", TREES, DecisionTreeRegressor(**TREES, random_state=42)),
        ("random-forest", TREES, RandomForestRegressor(50, **TREES, random_state=42)),
    ],
)
def test_it_is_scikit_learns_regressor_on_standardised_targets(name, settings, reference):
    train, x = slope(120), slope(40, seed=1).x
    expected = TransformedTargetRegressor(reference, transformer=StandardScaler()).fit(*train)
    learner = fitted(name, train, classes=0, **settings)
    np.testing.assert_allclose(learner.predict(x), expected.predict(x), rtol=1e-3)
