"""Baselines that ignore the features. A model that cannot beat them has learnt nothing of use."""

from collections.abc import Mapping

import numpy as np

from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.info import BOTH_TASKS, Setting
from labconsole.learners.targets import TargetScaler
from labconsole.tasks import Answer


class _Baseline(Learner):
    incremental = True
    uses_validation = False
    takes = "nothing"


class _FixedAnswer(_Baseline):
    """Gives every row probabilities in proportion to `weights`, or the one number there."""

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.weights = np.zeros(context.task.outputs)

    def predict_proba(self, x: Features) -> Probabilities:
        weights = self.weights if self.weights.any() else np.ones_like(self.weights)
        return np.tile(weights / weights.sum(), (len(x), 1))

    def predict(self, x: Features) -> Answer:
        return np.full(len(x), self.weights[0])

    def state(self) -> State:
        return {"weights": self.weights.copy()}

    def load_state(self, state: State) -> None:
        self.weights = state["weights"].reshape(self.weights.shape).astype(np.float64)


class Majority(_FixedAnswer):
    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        self.weights += np.bincount(train.y, minlength=self.context.classes)


class LastLabel(_FixedAnswer):
    tasks = BOTH_TASKS

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        if len(train.y):
            last, context = train.y[-1], self.context
            self.weights[:] = last if context.regression else np.arange(context.classes) == last


class Mean(_Baseline):
    tasks = ("regression",)

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self._targets = TargetScaler()

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        self._targets.update(train.y)

    def predict_proba(self, x: Features) -> Probabilities:
        raise NotImplementedError("mean does not predict classes")

    def predict(self, x: Features) -> Answer:
        return np.full(len(x), self._targets.mean)

    def state(self) -> State:
        return self._targets.state()

    def load_state(self, state: State) -> None:
        self._targets.load_state(state)
