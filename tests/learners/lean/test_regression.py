"""What imlp-lean learns of a number, on awkward targets, and under the study's constraints."""

import pickle

import numpy as np
import pytest

from labconsole.learners.base import Rows
from tests.learners.constraints import assert_segments_are_let_go
from tests.learners.lean.streams import small, taught
from tests.learners.plus.streams import assert_same_state
from tests.learners.pretend_cuda import pretend_cuda
from tests.learners.synthetic import learn, r_squared, slope

ROOMY = {"classes": 0, "hidden": 32, "batch_size": 128, "trees": 96, "first_trees": 24}


def curve(rows, seed, features=6):
    """A line, a wave, and a slope that a threshold switches on. There is no noise."""
    x = np.random.default_rng(seed).standard_normal((rows, features)).astype(np.float32)
    return Rows(x, (2 * x[:, 0] + np.sin(2 * x[:, 1]) + 2 * (x[:, 2] > 0) * x[:, 3]).astype(float))


def cut(x, y, size=300):
    return [Rows(x[at : at + size], y[at : at + size]) for at in range(0, len(y), size)]


X, Y = curve(2400, 0)
TEST = curve(500, 1)
NOISE = np.random.default_rng(2).standard_normal(len(Y))
ROW = np.arange(len(Y))
# Calm, then shifted, then surprising, then sorted, then constant.
EVENTFUL = [
    *(slope(60, seed) for seed in range(2)),
    Rows(X[:60] + 3, slope(60, 2).y),
    slope(60, 3, centre=900),
    Rows(X[:60], np.sort(slope(60, 4).y)),
    Rows(X[:60], np.full(60, 200.0)),
    slope(60, 5),
]


@pytest.mark.parametrize(("unit", "centre"), [(1, 1e12), (1e200, 0), (1e-200, 0)])
def test_the_targets_units_do_not_matter(unit, centre):
    answers = taught(cut(X, centre + unit * Y), **ROOMY).predict(TEST.x)
    assert np.square((answers - centre) / unit - TEST.y).mean() < 0.05 * TEST.y.var()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 40])
def test_a_constant_target_is_answered_exactly(size):
    learner = taught(cut(X[: 3 * size], np.full(3 * size, 0.1), size), classes=0)
    assert (learner.predict(TEST.x) == 0.1).all()


@pytest.mark.parametrize(
    ("y", "least"),
    [
        pytest.param(Y + np.random.default_rng(3).standard_t(2, len(Y)), 0.8, id="heavy tails"),
        pytest.param(np.where(ROW % 1000 == 7, 1e9, Y), 0.9, id="wild values"),
        pytest.param(np.where(ROW < 300, 7, Y), 0.85, id="constant at first"),
        pytest.param(Y + 1e4 * (ROW < 600), 0.85, id="the level leaps"),
        pytest.param(Y * np.where(ROW < 600, 1000, 1), 0.85, id="the scale drops"),
        pytest.param(Y * np.where(ROW < 600, 0.001, 1), 0.85, id="the scale leaps"),
        pytest.param(np.where(ROW < 1200, -Y, Y), 0.85, id="the rule turns round"),
        pytest.param(Y + 0.001 * (ROW - ROW[-1]), 0.85, id="the level drifts"),
    ],
)
def test_it_finds_the_present_rule(y, least):
    assert r_squared(taught(cut(X, y), **ROOMY), TEST) > least


def test_a_skewed_target_is_answered_with_its_mean_and_not_its_median():
    y = np.exp(NOISE)
    answers = taught(cut(X, y), **ROOMY).predict(TEST.x)
    assert answers.mean() == pytest.approx(y.mean(), rel=0.1)
    assert answers.std() < 0.25 * y.std()  # the columns say nothing


def test_the_memory_keeps_a_stream_that_is_sorted_by_its_target():
    segments = cut(X[np.argsort(Y)], np.sort(Y))
    assert r_squared(taught(segments, **ROOMY), TEST) > 0.75
    assert r_squared(taught(segments, clusters=0, **ROOMY), TEST) < 0


def test_it_learns_from_one_row_at_a_time():
    learner = taught(cut(*slope(250), size=1), classes=0, hidden=64, epochs=2)
    assert r_squared(learner, slope(200, seed=1)) > 0.3


def test_a_table_may_be_wider_than_a_segment_is_long():
    learner = taught([slope(200, seed, features=300) for seed in range(4)], **ROOMY)
    assert r_squared(learner, slope(200, seed=9, features=300)) > 0.8


def test_the_torch_path_learns_what_the_compiled_one_does(monkeypatch):
    segments, options = [slope(130), slope(130, 1, centre=120)], {"classes": 0, "trees": 0}
    on_cpu = taught(segments, epochs=1, **options).predict(TEST.x)
    with pretend_cuda(monkeypatch) as gpu:
        on_gpu = taught(segments, epochs=1, device="cuda", **options).predict(TEST.x)
    assert gpu.operations_on_gpu > 100
    assert on_cpu.std() > 0.5
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.05)


def test_a_segment_is_not_needed_once_it_is_learnt():
    assert_segments_are_let_go(lambda: small(classes=0), EVENTFUL)


@pytest.mark.parametrize("rows", [4, 7, 23, 60])
def test_no_target_is_kept_and_no_cluster_is_small(rows):
    segments = [slope(rows, seed) for seed in range(3)]
    learner = taught(segments, classes=0)
    y, everything = np.concatenate([each.y for each in segments]), pickle.dumps(learner)
    assert not any(value.tobytes() in everything for value in y)
    state = learner.state()
    scaled = learner.parts.targets.scale(y).astype(np.float32)
    assert not np.isin(state["clusters.mean"], scaled).any()
    assert state["clusters.rows"].min(initial=5) >= 5
    assert state["clusters.rows"].sum() == (3 * rows if rows >= 5 else 0)
    assert state["blend.products"].any() == (rows >= 15)


def test_the_clusters_follow_the_targets_scale():
    segments = [slope(60, seed, centre=100 * seed, unit=1 + seed) for seed in range(4)]
    clusters = taught(segments, classes=0).parts.memory.clusters
    mean, scatter = clusters.mean[:, -1], clusters.scatter[:, -1]
    assert clusters.rows @ mean == pytest.approx(0, abs=1e-2)
    assert scatter.sum() + clusters.rows @ mean**2 == pytest.approx(240, rel=1e-3)


def test_memory_does_not_grow_with_a_drifting_stream():
    learner, sizes = small(classes=0, clusters=8), []
    for seed in range(20):
        sizes.append(learn(learner, slope(60, seed, centre=30 * seed)).state_bytes())
    assert sizes[-1] == sizes[4]
    assert learner.parts.forest.grown > learner.parts.forest.count == 16


@pytest.mark.parametrize("settings", [{}, {"clusters": 0}, {"trees": 0}])
def test_it_resumes_exactly_after_every_segment(settings):
    unbroken = small(classes=0, epochs=1, **settings)
    for segment in EVENTFUL:
        resumed = small(classes=0, epochs=1, **settings)
        resumed.load_state(unbroken.state())
        np.testing.assert_array_equal(resumed.predict(segment.x), unbroken.predict(segment.x))
        assert_same_state(learn(unbroken, segment), learn(resumed, segment))


@pytest.mark.parametrize("value", [np.nan, -1e9])
def test_a_damaged_blend_is_refused(value):
    state = small(classes=0).state() | {"blend.products": np.full((3, 4), value)}
    with pytest.raises(ValueError):
        small(classes=0).load_state(state)
