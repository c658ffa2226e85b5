"""A small imlp-plus, and short ways to teach and score it."""

import numpy as np

from labconsole.learners.base import Context
from labconsole.learners.registry import create_learner
from tests.learners.synthetic import FEATURES, learn


def small(features=FEATURES, classes=3, seed=42, device="cpu", **settings):
    settings = {"hidden": 24, "bins": 4, "epochs": 3, "batch_size": 32} | settings
    return create_learner("imlp-plus", Context(features, classes, seed, device=device), settings)


def taught(segments, **options):
    learner = small(features=segments[0].x.shape[1], **options)
    for segment in segments:
        learn(learner, segment)
    return learner


def accuracy(learner, rows):
    return np.mean(learner.predict_proba(rows.x).argmax(axis=1) == rows.y)


def assert_same_state(one, other):
    ours, theirs = one.state(), other.state()
    assert ours.keys() == theirs.keys()
    for name, array in ours.items():
        np.testing.assert_array_equal(array, theirs[name], err_msg=name, strict=True)
