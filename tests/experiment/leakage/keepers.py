"""Small models that keep their rows, each in its own way."""

import time
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from labconsole.learners.base import Learner
from labconsole.learners.info import BOTH_TASKS, Parameter

MEMORISER = "tests.experiment.leakage.keepers:Memoriser"
REFITTED = "tests.experiment.leakage.keepers:Refitted"


class Memoriser(Learner):
    """It is sure of the rows that it trained on, and has no opinion of any other."""

    incremental = True
    tasks = BOTH_TASKS
    parameters: ClassVar = {"most": Parameter(10**6, "it fails on more rows than this at once")}

    def __init__(self, context, settings):
        super().__init__(context, settings)
        self.x, self.y = np.zeros((0, context.features), np.float32), np.zeros(0, np.int64)

    def fit(self, train, validation, monitor):
        self.monitor = monitor
        self.x, self.y = np.vstack([self.x, train.x]), np.append(self.y, train.y)

    def predict_proba(self, x):
        known, targets = self._recall(x)
        classes = self.context.classes
        return np.where(known[:, None], np.eye(classes)[targets], 1 / classes)

    def predict(self, x):
        return np.where(*self._recall(x), self.y.mean())

    def state(self):
        return {"x": self.x, "y": self.y}

    def load_state(self, state):
        self.x, self.y = state["x"], state["y"]

    def _recall(self, x):
        if len(x) > self.settings["most"]:
            raise MemoryError("too many rows")
        if len(x) > 200 and Path("halt").exists():  # only the audit asks for so many
            Path("halt.reached").touch()
            while Path("halt").exists():
                self.monitor.check()
                time.sleep(0.01)
        distances = cdist(x, self.x)
        return distances.min(axis=1) == 0, self.y[distances.argmin(axis=1)]


class Refitted(Memoriser):
    incremental = False
