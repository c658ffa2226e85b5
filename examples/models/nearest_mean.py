"""An incremental model of your own. From this folder:

labconsole run digits --models nearest_mean:NearestMean
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from labconsole import Learner, Parameter
from labconsole.learners.base import Context, Features, Monitor, Probabilities, Rows, State
from labconsole.learners.info import Setting


class NearestMean(Learner):
    """Keeps each class's running mean, and predicts the nearest."""

    incremental = True
    uses_validation = False
    parameters: ClassVar = {"temperature": Parameter(2.0, "softens the probabilities", low=1e-6)}

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.sums = np.zeros((context.classes, context.features))
        self.counts = np.zeros(context.classes)

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        np.add.at(self.sums, train.y, train.x)
        np.add.at(self.counts, train.y, 1)

    def predict_proba(self, x: Features) -> Probabilities:
        means = self.sums / np.maximum(self.counts, 1)[:, None]
        scores = -cdist(x, means, "sqeuclidean") / self.settings["temperature"]
        return softmax(np.where(self.counts > 0, scores, -np.inf), axis=1)

    def state(self) -> State:
        return {"sums": self.sums.copy(), "counts": self.counts.copy()}

    def load_state(self, state: State) -> None:
        self.sums, self.counts = state["sums"].copy(), state["counts"].copy()
