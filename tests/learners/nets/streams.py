"""Synthetic segments, and small learners to feed them to."""

import numpy as np
import torch

from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.registry import create_learner

FEATURES, CLASSES = 6, 3
NO_ROWS = Rows(np.zeros((0, FEATURES), np.float32), np.zeros(0, np.int64))


def blobs(rows, seed=0, classes=(0, 1, 2)):
    """Class c lies three deviations out along feature c."""
    generator = np.random.default_rng(seed)
    y = generator.choice(np.array(classes, dtype=np.int64), rows)
    x = generator.standard_normal((rows, FEATURES)) + 3 * np.eye(FEATURES)[y]
    return Rows(x.astype(np.float32), y)


def small(name, seed=42, device="cpu", **settings):
    context = Context(FEATURES, CLASSES, seed, device=device)
    return create_learner(name, context, {"hidden": 8, "epochs": 3, "batch_size": 32} | settings)


def stream(learner, segments, rows=80, monitor=None):
    for segment in segments:
        learner.fit(blobs(rows, segment), blobs(20, 1000 + segment), monitor or Monitor())
    return learner


def accuracy(learner, rows):
    return (learner.predict_proba(rows.x).argmax(axis=1) == rows.y).mean()


def assert_same_state(one, other):
    first, second = one.state(), other.state()
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


class Curves(Monitor):
    def __init__(self):
        self.epochs = []

    def epoch(self, epoch, train_loss=None, validation_loss=None, validation_score=None):
        self.epochs.append((epoch, train_loss, validation_loss, validation_score))


def flatten(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def held_gradient(learner):
    return flatten(weight.grad for weight in learner.module.parameters())
