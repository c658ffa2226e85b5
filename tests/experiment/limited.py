"""Models with limits, and one with pretrained weights."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from labconsole import Learner, Limits, Parameter, PretrainedLearner
from labconsole.learners.info import BOTH_TASKS

NARROW, WINDOWED, UPDATED, ENCODED = (
    f"{__name__}:{name}" for name in ("Narrow", "Windowed", "Updated", "Encoded")
)


class Windowed(Learner):
    tasks = BOTH_TASKS
    limits = Limits(rows=250)
    uses_validation = False

    def fit(self, train, validation, monitor):
        pass

    def predict(self, x):
        return np.zeros(len(x))

    def predict_proba(self, x):
        return np.full((len(x), self.context.classes), 1 / self.context.classes)


class Narrow(Windowed):
    limits = Limits(classes=2)


class Thin(Windowed):
    limits = Limits(features=1)


class Updated(Windowed):
    limits = Limits(rows=85)
    incremental = True
    uses_validation = True


def pretrain(path, x):
    """Keeps the rows' first principal component."""
    np.save(path, np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[2][0])


class Encoded(PretrainedLearner):
    """The nearest class mean along a pretrained direction. It logs each load beside the file."""

    parameters: ClassVar = {
        "checkpoint": Parameter("", "the file from `pretrain`"),
        "temperature": Parameter(1.0, "softens the probabilities"),
    }
    weights_settings = ("checkpoint",)
    limits = Limits(rows=250)

    @classmethod
    def load_weights(cls, settings, task, device):
        direction = np.load(settings["checkpoint"])
        with Path(settings["checkpoint"]).with_suffix(".log").open("a") as log:
            print(task, device, file=log)
        return direction

    def fit(self, train, validation, monitor):
        along = train.x @ self.weights
        self.means = np.array([along[train.y == c].mean() for c in range(self.context.classes)])

    def predict_proba(self, x):
        distances = np.abs((x @ self.weights)[:, None] - self.means)
        scores = np.exp(-distances / self.settings["temperature"])
        return scores / scores.sum(axis=1, keepdims=True)
