"""The hand-written and the autograd gradients, the two forms of Adam, and tiny segments."""

import numpy as np
import pytest
import torch

from labconsole.learners import registry
from labconsole.learners.base import Context, Rows
from labconsole.learners.catalogue import deep, lean, networks, plus
from labconsole.learners.nets import backprop, flat_adam
from labconsole.learners.plus.network import EmbeddingNetwork
from labconsole.learners.runtime import implementation_of
from tests.learners.made_up import FEATURES, accuracy, even, fitted, learn

NETWORKS = (*networks.MODELS, *deep.MODELS, *plus.MODELS, *lean.MODELS)


@pytest.mark.parametrize(
    ("name", "threads", "settings", "implementation"),
    [
        ("imlp", 1, {}, "hand-written"),
        ("imlp", 2, {}, "autograd"),
        ("ewc", 1, {"autograd": True}, "autograd"),
        ("imlp-c", 1, {}, "autograd"),
        ("resnet", 1, {}, "autograd"),
        ("imlp-plus", 2, {}, "hand-written"),
        ("imlp-plus", 1, {"autograd": True}, "autograd"),
        ("knn", 1, {}, None),
    ],
)
def test_a_learner_says_how_it_finds_gradients(name, threads, settings, implementation):
    learner = registry.create_learner(name, Context(FEATURES, 3, threads=threads), settings)
    assert implementation_of(learner) == implementation


@pytest.mark.parametrize(
    ("name", "settings"), [("imlp", {}), ("lwf", {}), ("imlp-plus", {"optimiser": "adam"})]
)
def test_the_setting_forces_autograd_and_learns_the_same(monkeypatch, name, settings):
    def answers(**more):
        learner = fitted(name, even(90), epochs=2, hidden=16, **settings, **more)
        return learn(learner, even(90, seed=1)).predict_proba(even(20).x)

    written = answers()
    monkeypatch.delattr(backprop.Backprop, "find_gradient")
    monkeypatch.delattr(EmbeddingNetwork, "backward")
    np.testing.assert_allclose(answers(autograd=True), written, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "settings"), [("mlp", {}), ("mlp-c", {"use_weight_decay": True, "max_grad_norm": 0.1})]
)
@pytest.mark.parametrize("change", ["gone", "other arguments"])
def test_adam_works_without_torchs_private_kernel(monkeypatch, name, settings, change):
    def answers():
        flat_adam._fused_kernel.cache_clear()
        learner = fitted(name, even(90), epochs=8, hidden=16, learning_rate=0.01, **settings)
        flat_adam._fused_kernel.cache_clear()
        return learner.predict_proba(even(20).x)

    fused = answers()
    for kernel in ("_fused_adam_", "_fused_adamw_"):
        if change == "gone":
            monkeypatch.delattr(torch, kernel)
        else:
            monkeypatch.setattr(torch, kernel, lambda tensors: None)
    np.testing.assert_allclose(answers(), fused, atol=1e-5)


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
