"""Rows for the models' tests, and a short way to fit a model to them."""

import numpy as np

from labconsole.learners import registry
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.runtime import limit_threads

FEATURES = 6


def blobs(labels, seed=0, features=FEATURES, distance=3.0):
    """A row for each label. Class c stands out in feature c, and the rest is noise."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.asarray(labels, dtype=np.int64))
    x = random.standard_normal((len(y), features)).astype(np.float32)
    x[np.arange(len(y)), y] += distance
    return Rows(x, y)


def even(rows, classes=3, **options):
    return blobs(np.arange(rows) % classes, **options)


def slope(rows, seed=0, features=FEATURES, centre=100.0, unit=20.0):
    """A number that follows the first feature, with a little noise."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, features)).astype(np.float32)
    return Rows(x, centre + unit * (x[:, 0] + 0.1 * random.standard_normal(rows)))


NO_ROWS = blobs([])


class Curve(Monitor):
    """Keeps each epoch's number and validation loss."""

    def __init__(self):
        self.epochs, self.losses = [], []

    def epoch(self, epoch, train_loss=None, validation_loss=None, validation_score=None):
        self.epochs.append(epoch)
        self.losses.append(validation_loss)


def learn(learner, train, validation=NO_ROWS, monitor=None):
    if not learner.uses_validation or not len(validation.y):
        validation = Rows(train.x[:0], train.y[:0])
    learner.fit(train, validation, monitor or Monitor())
    return learner


def fitted(name, train, validation=NO_ROWS, *, classes=3, seed=42, monitor=None, **settings):
    context = Context(train.x.shape[1], classes, seed)
    learner = registry.create_learner(name, context, settings)
    with limit_threads(1):  # the libraries' own pools crawl when tests share the cores
        return learn(learner, train, validation, monitor)


def accuracy(learner, rows):
    return (learner.predict_proba(rows.x).argmax(axis=1) == rows.y).mean()


def r_squared(learner, rows):
    return 1 - np.square(learner.predict(rows.x) - rows.y).mean() / rows.y.var()
