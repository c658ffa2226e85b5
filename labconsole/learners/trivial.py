"""Baselines that ignore the features. A model that cannot beat them has learnt nothing of use."""

from collections.abc import Mapping

import numpy as np

from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.info import Setting


class _FixedAnswer(Learner):
    """Gives every row the same probabilities, in proportion to `weights`."""

    incremental = True
    uses_validation = False

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.weights = np.zeros(context.classes)

    def predict_proba(self, x: Features) -> Probabilities:
        weights = self.weights if self.weights.any() else np.ones_like(self.weights)
        return np.tile(weights / weights.sum(), (len(x), 1))

    def state(self) -> State:
        return {"weights": self.weights.copy()}

    def load_state(self, state: State) -> None:
        self.weights = state["weights"].reshape(self.weights.shape).astype(np.float64)


class Majority(_FixedAnswer):
    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        self.weights += np.bincount(train.y, minlength=self.context.classes)


class LastLabel(_FixedAnswer):
    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        if len(train.y):
            self.weights[:] = np.arange(self.context.classes) == train.y[-1]
