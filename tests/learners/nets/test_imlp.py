import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, normalize

from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.registry import create_learner
from tests.learners.nets.literal import LiteralIMLP
from tests.learners.nets.streams import assert_same_state, blobs, flatten, small, stream


def remembering(vectors, features=16, classes=3, **settings):
    learner = create_learner("imlp", Context(features, classes), settings)
    learner.module.attention.memory = normalize(torch.rand(vectors, learner.settings["hidden"]))
    return learner, LiteralIMLP(learner.module)


def in_the_literal_layout(network, value):
    named = {name: value(parameter) for name, parameter in network.named_parameters()}
    first = "hidden_layers.0.weight"
    named[first] = torch.cat([named[first], named.pop("context_weight")], dim=1)
    return {
        name.removeprefix("attention.").removeprefix("hidden_"): tensor
        for name, tensor in named.items()
    }


def gradient_or_zeros(parameter):
    return torch.zeros_like(parameter) if parameter.grad is None else parameter.grad


def assert_same_gradients(network, literal):
    gradients = in_the_literal_layout(network, gradient_or_zeros)
    assert gradients.keys() == dict(literal.named_parameters()).keys()
    for name, parameter in literal.named_parameters():
        expected = gradient_or_zeros(parameter)
        # The query's gradient is itself under 1e-5, so small ones are held to their own scale.
        tolerance = min(1e-5, 1e-3 * expected.abs().max().item() + 1e-8)
        torch.testing.assert_close(gradients[name], expected, atol=tolerance, rtol=0)


def assert_same_function(learner, literal, rows):
    x = torch.randn(rows, learner.context.features)
    y = torch.randint(learner.context.classes, (rows,))
    expected = literal(x)
    loss = cross_entropy(expected, y)
    loss.backward()

    torch.testing.assert_close(learner.module(x), expected, atol=1e-5, rtol=0)
    learner.optimiser = learner.make_optimiser()
    learner.find_gradient(-x, y)  # none of which may linger in the gradient
    torch.testing.assert_close(learner.find_gradient(x, y), loss, atol=1e-5, rtol=0)
    assert_same_gradients(learner.module, literal)


@pytest.mark.parametrize("vectors", [0, 4, 10])
def test_the_fast_form_equals_the_literal_one(vectors):
    learner, literal = remembering(vectors)
    assert_same_function(learner, literal, rows=128)


@given(
    sizes=st.tuples(st.integers(0, 5), st.integers(1, 20), st.integers(1, 4)),
    hidden=st.integers(1, 9),
    depth=st.integers(1, 4),
    temperature=st.sampled_from([0.5, 1.0, 16.0]),
    rows=st.integers(1, 20),
)
def test_it_does_so_at_every_shape(sizes, hidden, depth, temperature, rows):
    torch.manual_seed(0)
    learner, literal = remembering(*sizes, hidden=hidden, depth=depth, temperature=temperature)
    assert_same_function(learner, literal, rows)


@pytest.mark.parametrize("vectors", [0, 3])
def test_training_follows_the_literal_form_under_torchs_own_adam(vectors):
    learner, literal = remembering(vectors, hidden=16, weight_decay=0.01)
    adam = torch.optim.Adam(literal.parameters(), lr=1e-3, weight_decay=0.01)
    learner.optimiser = learner.make_optimiser()
    clipped = set()
    for scale in (0.3, 30) * 5:
        x, y = scale * torch.randn(32, 16), torch.randint(3, (32,))
        literal.step(adam, x, y)
        learner.find_gradient(x, y)
        clipped.add(flatten(map(gradient_or_zeros, learner.module.parameters())).norm().item() > 1)
        learner.update_weights()
    assert clipped == {True, False}
    weights = in_the_literal_layout(learner.module, torch.Tensor.detach)
    torch.testing.assert_close(weights, dict(literal.state_dict()), atol=1e-5, rtol=0)


def test_the_default_shapes_are_the_studys():
    shapes = {name: tuple(p.shape) for name, p in remembering(0)[1].named_parameters()}
    assert {name: shape for name, shape in shapes.items() if name.endswith("weight")} == {
        "query.weight": (256, 16),
        "key.weight": (256, 256),
        "layers.0.weight": (512, 16 + 256),
        "layers.1.weight": (256, 512),
        "head.weight": (3, 256),
    }
    mlp = create_learner("mlp", Context(16, 3)).module
    assert [p.shape for p in mlp.parameters() if p.ndim == 2] == [(512, 16), (256, 512), (3, 256)]


@pytest.mark.parametrize("name", ["imlp", "imlp-c"])
def test_each_segments_mean_joins_the_memory_at_the_next_fit_and_the_oldest_leaves(name):
    learner, means = small(name, window=2), []
    for segment in range(4):
        train, validation = blobs(80, segment), blobs(20, 9 + segment, classes=[0])
        learner.fit(train, validation, Monitor())
        np.testing.assert_allclose(
            learner.state()["memory"], np.reshape(means[-2:], (-1, 8)), atol=1e-6
        )
        x = torch.tensor(np.concatenate([train.x, validation.x]))
        mean = learner.module.features(x).mean(dim=0).detach().numpy()
        means.append(mean / np.linalg.norm(mean))


def arrays_within(value, seen):
    if id(value) in seen:
        return
    seen[id(value)] = value
    if isinstance(value, torch.Tensor):
        yield value.detach().numpy()
        yield from arrays_within(value.grad, seen)
    elif isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from arrays_within(part, seen)
    elif hasattr(value, "__dict__"):
        yield from arrays_within(vars(value), seen)


@pytest.mark.parametrize(
    ("name", "keeps_rows"),
    [("imlp", False), ("imlp-c", False), ("ewc", False), ("lwf", False), ("replay", True)],
)
def test_no_row_is_kept_anywhere_in_the_learner(name, keeps_rows):
    learner, marker = stream(small(name), [0]), np.float32(1.2345678)
    for segment in (1, 2):
        x, y = blobs(80, segment)
        x[:, 5] = marker
        learner.fit(Rows(x[:60], y[:60]), Rows(x[60:], y[60:]), Monitor())
    assert any((array == marker).any() for array in arrays_within(learner, {})) == keeps_rows


def test_the_state_stops_growing_once_the_window_is_full():
    learner = stream(small("imlp", window=2), range(3))
    size = learner.state_bytes()
    assert stream(learner, range(3, 5), rows=300).state_bytes() == size


def test_without_attention_it_is_finetune():
    plain = stream(small("imlp", attention=False), range(3))
    assert_same_state(plain, stream(small("finetune"), range(3)))


@pytest.mark.parametrize(
    "changed",
    [
        {"window": 1},
        {"hidden": 9},
        {"depth": 3},
        {"attention": False},
        {"temperature": 16.0},
        {"learning_rate": 0.01},
        {"weight_decay": 0.0},
        {"batch_size": 16},
        {"epochs": 1},
    ],
    ids=str,
)
def test_every_setting_acts(changed):
    x = blobs(20).x
    usual, other = (stream(small("imlp", **each), range(3)) for each in ({}, changed))
    assert not np.array_equal(usual.predict_proba(x), other.predict_proba(x))
