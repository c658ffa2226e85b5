"""How each network finds its gradients, and segments of one row."""

import numpy as np
import pytest

from labconsole.learners import registry
from labconsole.learners.base import Context, Rows
from labconsole.learners.catalogue import deep, lean, networks, plus
from labconsole.learners.runtime import implementation_of
from tests.learners.synthetic import FEATURES, accuracy, even, fitted, learn

NETWORKS = (*networks.MODELS, *deep.MODELS, *plus.MODELS, *lean.MODELS)


@pytest.mark.parametrize(
    ("name", "settings", "implementation"),
    [
        ("imlp", {}, "autograd"),
        ("resnet", {}, "autograd"),
        ("imlp-plus", {}, "autograd"),
        ("imlp-lean", {}, "hand-written"),
        ("imlp-lean", {"autograd": True}, "autograd"),
        ("knn", {}, None),
    ],
)
def test_a_learner_says_how_it_finds_gradients(name, settings, implementation):
    learner = registry.create_learner(name, Context(FEATURES, 3), settings)
    assert implementation_of(learner) == implementation


def one_by_one(rows):
    return [Rows(rows.x[i : i + 1], rows.y[i : i + 1]) for i in range(len(rows.y))]


@pytest.mark.parametrize("info", NETWORKS, ids=lambda info: info.name)
def test_one_row_is_a_segment_and_a_loaded_network_goes_on(info):
    first, *rest = one_by_one(even(4))
    learner = fitted(info.name, first, first, **info.quick)
    loaded = registry.create_learner(info.name, learner.context, learner.settings)
    loaded.load_state(learner.state())
    for row in rest if info.incremental else ():
        learn(learner, row, row)
        learn(loaded, row, row)
    answers = learner.predict_proba(first.x)
    np.testing.assert_allclose(answers.sum(), 1)
    np.testing.assert_array_equal(loaded.predict_proba(first.x), answers)


def test_imlp_plus_learns_a_stream_of_single_rows():
    first, *rest = one_by_one(even(60))
    learner = fitted("imlp-plus", first, hidden=64)
    for row in rest:
        learn(learner, row, row)
    assert accuracy(learner, even(200, seed=1)) > 0.8
