"""The study's constraints on an incremental model, exact resumption, and untrusted state."""

import pickle

import numpy as np
import pytest

from labconsole.learners.base import Rows
from labconsole.learners.lean import trees
from labconsole.learners.lean.network import Network
from tests.learners.constraints import assert_segments_are_let_go
from tests.learners.lean.streams import small, taught
from tests.learners.plus.streams import assert_same_state
from tests.learners.synthetic import blobs, even, learn

SEGMENTS = [even(60, seed=seed) for seed in range(4)]
SORTED = [blobs([label] * 60, seed) for seed, label in enumerate([0, 0, 1, 2, 2, 1, 0])]


def test_a_segment_is_not_needed_once_it_is_learnt():
    assert_segments_are_let_go(small, SEGMENTS)


@pytest.mark.parametrize("rows", [1, 4, 6, 23, 60])
def test_no_value_of_any_row_is_kept(rows):
    segments = [blobs([0] * (rows - 1) + [1 + seed % 2], seed) for seed in range(3)]
    learner = taught(segments)
    x = np.concatenate([segment.x for segment in segments])
    scaled, everything = learner.parts.scaling(x), pickle.dumps(learner)
    positions = learner.parts.grid.positions(scaled)
    runs = (*x, *scaled, *positions.T, *(positions if rows > 1 else ()))
    assert not any(run.tobytes()[:12] in everything for run in runs)
    for name, array in learner.state().items():
        if name.startswith(("clusters.", "scaling.", "memory.")):
            assert not np.isin(array, np.concatenate([x, scaled])).any(), name


def test_a_class_of_four_rows_leaves_no_cluster():
    state = taught([blobs([0] * 30 + [1] * 5 + [2] * 4, seed) for seed in range(2)]).state()
    assert state["clusters.rows"].min() >= 5
    assert np.bincount(state["clusters.label"], state["clusters.rows"]).tolist() == [60, 10]


def test_four_row_segments_leave_no_summary_and_no_tree():
    state, blank = taught([blobs([0] * 4, seed) for seed in range(3)]).state(), small().state()
    for name in state:
        if name.startswith(("clusters.", "scaling.", "memory.", "blend.", "forest.", "class_")):
            np.testing.assert_array_equal(state[name], blank[name], err_msg=name)


def test_every_leaf_is_grown_from_at_least_five_rows():
    rows = even(300, distance=1.0)
    learner = taught([rows])
    routed = learner.parts.forest.route(learner.parts.grid.positions(learner.parts.scaling(rows.x)))
    counts = np.unique(routed.leaves[: learner.parts.forest.count], return_counts=True)[1]
    assert len(counts) > 10 * learner.parts.forest.count
    assert counts.min() == 5


@pytest.mark.parametrize("drift", [0, 2])
def test_memory_and_work_do_not_grow_with_the_stream(monkeypatch, drift):
    work, grow, backward = [], trees.grow, Network._backward

    def counted(function):
        def count(*arguments):
            work[-1] += 1
            return function(*arguments)

        return count

    monkeypatch.setattr(trees, "grow", counted(grow))
    monkeypatch.setattr(Network, "_backward", counted(backward))
    learner, sizes = small(clusters=6), []
    for seed in range(30):
        x, y = even(60, seed=seed)
        work.append(0)
        learn(learner, Rows(x + drift * seed, y))
        sizes.append(learner.state_bytes())
    assert learner.state()["clusters.rows"].sum() == 30 * 60
    assert sizes[-1] == sizes[4]
    assert 0 < sum(work[-8:]) <= sum(work[4:12])
    assert learner.parts.forest.count == 16
    assert (learner.parts.forest.grown > 16) == bool(drift)


@pytest.mark.parametrize("stop", [0, 1, 3, 5])
@pytest.mark.parametrize("settings", [{}, {"clusters": 0}, {"trees": 0}, {"hidden": 300}])
def test_it_resumes_exactly(stop, settings):
    segments = SORTED[: stop + 2]
    unbroken, resumed = small(epochs=2, **settings), small(epochs=2, **settings)
    for segment in segments[:stop]:
        learn(unbroken, segment)
    resumed.load_state(unbroken.state())
    for segment in segments[stop:]:
        answers = [each.predict_proba(segment.x) for each in (unbroken, resumed)]
        np.testing.assert_array_equal(*answers)
        learn(unbroken, segment)
        learn(resumed, segment)
    assert_same_state(unbroken, resumed)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("version", 3),
        ("counts", -1),
        ("spending", 0),
        ("forest.columns", 6),
        ("forest.grown", -3),
        ("network.steps", -3),
        ("shares.rows", -1),
        ("clusters.label", 3),
        ("clusters.rows", 0),
        ("clusters.mean", np.nan),
    ],
)
def test_a_state_that_compiled_code_could_not_trust_is_refused(name, value):
    state = taught(SEGMENTS[:1]).state()
    with pytest.raises(ValueError):
        small().load_state(state | {name: np.full_like(state[name], value)})


@pytest.mark.parametrize("rows", [1, 40])
def test_any_bytes_are_a_tree_that_ends_in_one_of_its_leaves(rows):
    learner, random = taught(SEGMENTS[:1]), np.random.default_rng(0)
    forest = learner.parts.forest
    forest.nodes[...] = random.integers(256, size=forest.nodes.shape)
    leaves = forest.route(learner.parts.grid.positions(even(rows).x)).leaves[: forest.count]
    assert (leaves // trees.LEAVES == np.arange(forest.count)[:, None]).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf, -3e38])
def test_no_value_leaves_the_grid(value):
    grid = taught(SEGMENTS[:1]).parts.grid
    positions = grid.positions(np.full((40, 6), value, dtype=np.float32))
    assert ((positions >= 0) & (positions <= grid.pieces[:, None])).all()
    with pytest.raises(ValueError, match="5 columns"):
        grid.positions(np.zeros((1, 5), dtype=np.float32))
