"""Logistic regression for classes, and ridge regression for numbers."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge

from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.library import LibraryLearner


class Linear(LibraryLearner):
    tasks = BOTH_TASKS

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        with quietly():
            if self.context.regression:
                # The normal equations square the condition number, which float32 cannot bear.
                estimator = Ridge(1 / self.settings["C"]).fit(train.x.astype(np.float64), train.y)
            else:
                estimator = LogisticRegression(**self.settings).fit(train.x, train.y)
        weights, bias = np.atleast_2d(estimator.coef_), np.atleast_1d(estimator.intercept_)
        self._restore({"weights": weights, "bias": bias})

    def _predict(self, x: Features) -> NDArray[np.floating]:
        scores = (x @ self._weights.T + self._bias).astype(np.float64)
        if self.context.regression:
            return scores
        return expit(scores[:, 0]) if len(self._bias) == 1 else softmax(scores, axis=1)

    def _export(self) -> State:
        return {"weights": self._weights, "bias": self._bias}

    def _restore(self, state: State) -> None:
        self._weights, self._bias = np.ascontiguousarray(state["weights"]), state["bias"]
