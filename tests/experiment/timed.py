"""Streams in time order, and models that tell what they were given."""

import random
from pathlib import Path
from typing import ClassVar

import numpy as np

from labconsole.learners.base import Learner
from tests.experiment.models import Means

DRAWING = "tests.experiment.timed:Drawing"
REFIT_DRAWING = "tests.experiment.timed:RefitDrawing"


def timed_rows(rows=600, flip_at=None, seed=0, classes=3):
    """Two features and a label. From `flip_at` on, each class takes another's place."""
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, rows)
    x = (random.normal(size=(rows, 2)) + y[:, None] * [2.0, -1.5]).round(4)
    if flip_at is not None:
        y[flip_at:] = (y[flip_at:] + 1) % classes
    return x, y


def write_rows(path, x, y):
    lines = (f"{a},{b},c{label}" for (a, b), label in zip(x, y, strict=True))
    Path(path).write_text("\n".join(["a,b,label", *lines]) + "\n")
    return str(Path(path).resolve())


class Drawing(Means):
    """Its fits and its answers depend on the global generators."""

    def fit(self, train, validation, monitor):
        super().fit(train, validation, monitor)
        self.means += np.random.normal(size=self.means.shape) * 0.1 + random.random() * 0.1

    def predict_proba(self, x):
        return super().predict_proba(x + np.random.normal(size=x.shape) * 0.1)


class RefitDrawing(Drawing):
    incremental = False


class TorchDrawing(Learner):
    draws: ClassVar = []

    def fit(self, train, validation, monitor):
        import torch

        self.draws.append((float(torch.rand(1)), np.random.rand(), random.random()))

    def predict_proba(self, x):
        return np.full((len(x), self.context.classes), 1 / self.context.classes)
