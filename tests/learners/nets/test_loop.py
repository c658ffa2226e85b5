import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, log_loss

from labconsole.learners.base import Monitor
from labconsole.learners.nets import loop
from labconsole.learners.nets.loop import (
    shuffled_batches,
    train_epochs,
)
from labconsole.learners.nets.objectives import CrossEntropy, ValidationScore
from labconsole.learners.nets.tensors import TensorRows


class Counter:
    """Its one weight, and its one buffer, count the epochs."""

    def __init__(self):
        self.module = torch.nn.BatchNorm1d(1)
        self.module.bias.requires_grad_(False)
        self.epochs = 0

    def step_on(self, train, batch):
        self.module.bias.add_(1)
        self.module.running_mean.add_(1)
        return torch.zeros(())

    def after_epoch(self, epoch, score):
        self.epochs += 1


def run(monkeypatch, scores, validation_rows=2):
    """The epochs run and the epoch restored, when validation gives these scores."""
    script = iter(scores)
    monkeypatch.setattr(loop, "validate", lambda *_: ValidationScore(*next(script)))
    counter = Counter()
    train, validation = (TensorRows(torch.ones(n, 1), torch.ones(n)) for n in (4, validation_rows))
    train_epochs(
        counter, train, validation, Monitor(), epochs=len(scores), patience=3, batch_size=4
    )
    assert counter.module.running_mean == counter.module.bias
    return counter.epochs, counter.module.bias.item() - 1


@pytest.mark.parametrize(
    ("scores", "epochs", "restored"),
    [
        pytest.param([(0.5, 1), (0.8, 1), *[(0.7, 0.1)] * 9], 5, 1, id="accuracy first"),
        pytest.param([(0.5, 3), (0.5, 2), (0.5, 1), *[(0.5, 2)] * 9], 4, 2, id="then log loss"),
        pytest.param([(0.5, 1)] * 3 + [(0.6, 1)] * 9, 7, 3, id="a gain renews patience"),
        pytest.param([(0.1 * n, 1) for n in range(6)], 6, 5, id="the epoch limit"),
        pytest.param([(0.5, 1), *[(0.9, math.nan)] * 9], 4, 0, id="divergence never wins"),
    ],
)
def test_stopping_and_the_best_epoch(monkeypatch, scores, epochs, restored):
    assert run(monkeypatch, scores) == (epochs, restored)


def test_without_validation_rows_every_epoch_runs_and_the_last_stays(monkeypatch):
    assert run(monkeypatch, [None] * 8, validation_rows=0) == (8, 7)


@given(st.integers(1, 300), st.integers(2, 130))
def test_batches_cover_each_row_once_and_none_has_one_row(rows, size):
    batches = list(shuffled_batches(rows, size, torch.device("cpu")))
    assert sorted(torch.cat(batches).tolist()) == (list(range(rows)) if rows > 1 else [0, 0])
    assert all(len(batch) == size for batch in batches[:-1])
    assert 2 <= len(batches[-1]) <= size + 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.integers(0, 4), min_size=1, max_size=40))
def test_the_score_equals_scikit_learns(labels):
    logits = torch.randn(len(labels), 5)
    probabilities = logits.double().softmax(dim=1).numpy()
    expected = (
        balanced_accuracy_score(labels, np.argmax(probabilities, axis=1)),
        log_loss(labels, probabilities, labels=range(5)),
    )
    assert CrossEntropy().score(logits, torch.tensor(labels)) == pytest.approx(expected, abs=1e-5)
