"""Logistic regression."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.seen_classes import SeenClassesLearner


class Linear(SeenClassesLearner):
    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        with quietly():
            estimator = LogisticRegression(**self.settings).fit(train.x, train.y)
        self._restore({"weights": estimator.coef_, "bias": estimator.intercept_})

    def _predict(self, x: Features) -> NDArray[np.floating]:
        scores = (x @ self._weights.T + self._bias).astype(np.float64)
        return expit(scores[:, 0]) if len(self._bias) == 1 else softmax(scores, axis=1)

    def _export(self) -> State:
        return {"weights": self._weights, "bias": self._bias}

    def _restore(self, state: State) -> None:
        self._weights, self._bias = np.ascontiguousarray(state["weights"]), state["bias"]
