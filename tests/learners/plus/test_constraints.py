"""The study's constraints on an incremental model, and exact resumption."""

import io
import pickle
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

from labconsole.learners.cluster_memory import clusters
from labconsole.learners.cluster_memory.scaling import ColumnScaler
from tests.learners.constraints import assert_segments_are_let_go
from tests.learners.plus.streams import accuracy, assert_same_state, small, taught
from tests.learners.synthetic import blobs, even, learn

SEGMENTS = [even(60, seed=seed) for seed in range(4)]


def pickled(learner):
    """All that it holds, whether or not `state` lists it."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, value):  # torch would write a whole buffer for each view of it
            is_tensor = isinstance(value, torch.Tensor)
            return (np.array, (value.detach().numpy(),)) if is_tensor else NotImplemented

    Pickler(file := io.BytesIO()).dump(learner)
    return file.getvalue()


def test_a_segment_is_not_needed_once_it_is_learnt():
    assert_segments_are_let_go(small, SEGMENTS)


@pytest.mark.parametrize("rows", [1, 4, 6, 23, 60])
def test_no_value_of_any_row_is_kept(rows):
    segments = [blobs([0] * (rows - 1) + [1 + seed % 2], seed) for seed in range(3)]
    learner = taught(segments)
    x = np.concatenate([segment.x for segment in segments])
    everything = pickled(learner)
    values = np.concatenate([x, learner.scaling(x)]).ravel().astype(np.float64)
    assert not any(value.tobytes() in everything for value in values)
    # Four bytes can recur by chance, so single values are sought only among the summaries.
    assert not any(row.tobytes()[:8] in everything for row in (*x, *learner.scaling(x)))
    summaries = ("clusters.", "scaling.", "memory.")
    for name, array in learner.state().items():
        if name.startswith(summaries):
            assert not np.isin(array, values).any(), name


def test_a_class_of_four_rows_leaves_no_summary():
    learner = taught([blobs([0] * 30 + [1] * 5 + [2] * 4, seed) for seed in range(2)])
    state = learner.state()
    assert state["clusters.rows"].min() >= 5
    assert np.bincount(state["clusters.label"], state["clusters.rows"]).tolist() == [60, 10]


def test_a_stream_of_four_row_segments_leaves_no_summary():
    state, blank = taught([blobs([0] * 4, seed) for seed in range(3)]).state(), small().state()
    for name in state:
        if name.startswith(("clusters.", "scaling.", "memory.", "sharpness")):
            np.testing.assert_array_equal(state[name], blank[name], err_msg=name)


@given(st.integers(15, 120), st.integers(0, 8))
def test_the_scaling_averages_at_least_five_rows(rows, bins):
    """A statistic of one row would follow that row all the way."""
    x = np.linspace(-1, 1, rows, dtype=np.float32)[:, None]
    before = ColumnScaler(1, bins)
    before.update(x)
    step = 0.5 / rows
    for row in {0, rows // 4, rows // 2, rows - 1}:
        after = ColumnScaler(1, bins)
        after.update(x + step * (np.arange(rows) == row)[:, None].astype(np.float32))
        assert abs(after.centre - before.centre) <= step / 5 * 1.01
        assert abs(after.spread - before.spread) <= 2 * step / 5 * 1.01


class Work(TorchFunctionMode):
    """Counts the numbers that torch produces."""

    def __init__(self):
        super().__init__()
        self.numbers = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.numbers += result.numel() if isinstance(result, torch.Tensor) else 0
        return result


def test_memory_and_work_do_not_grow_with_the_stream(monkeypatch):
    distances = []
    cheapest_partners = clusters._cheapest_partners

    def counted(held, seekers):
        distances[-1] += len(seekers) * len(held.rows)
        return cheapest_partners(held, seekers)

    monkeypatch.setattr(clusters, "_cheapest_partners", counted)
    # 10 steps a segment, so that any 4 segments hold one refresh of the optimiser's bases.
    learner, sizes, numbers = small(clusters=6, epochs=5), [], []
    for seed in range(24):
        distances.append(0)
        with Work() as work:
            learn(learner, even(60, seed=seed))
        numbers.append(work.numbers)
        sizes.append((learner.state_bytes(), len(pickled(learner))))
    assert learner.state()["clusters.rows"].sum() == 24 * 60
    assert sizes[-1][0] == sizes[4][0]
    assert sizes[-1][1] <= sizes[4][1] + 8  # a larger count can take another byte
    assert sum(numbers[-4:]) == sum(numbers[4:8]) > 0
    assert 0 < sum(distances[-8:]) <= 1.25 * sum(distances[4:12])


@pytest.mark.parametrize("stop", [0, 1, 3])
@pytest.mark.parametrize("settings", [{}, {"optimiser": "adam", "clusters": 0, "bins": 0}])
def test_it_resumes_exactly(stop, settings):
    unbroken, resumed = small(**settings), small(**settings)
    for segment in SEGMENTS[:stop]:
        learn(unbroken, segment)
    saved = unbroken.state()
    for segment in SEGMENTS[stop:]:
        learn(unbroken, segment)
    resumed.load_state(saved)
    for segment in SEGMENTS[stop:]:
        resumed.predict_proba(segment.x)
        learn(resumed, segment)
    assert_same_state(unbroken, resumed)


def test_a_state_of_another_shape_or_version_is_refused():
    with pytest.raises(ValueError, match="reshape"):
        small(hidden=25).load_state(small().state())
    with pytest.raises(ValueError, match="not 2"):
        small().load_state(small().state() | {"version": np.array(2)})


def test_it_leaves_the_global_generators_alone():
    def states():
        return pickle.dumps(
            (random.getstate(), np.random.get_state(), torch.get_rng_state().numpy())
        )

    before = states()
    first = taught(SEGMENTS[:2])
    assert states() == before
    torch.rand(1), np.random.rand()
    assert_same_state(first, taught(SEGMENTS[:2]))


def test_every_tensor_is_made_on_the_learners_device():
    """With another default device, a tensor that was left to it would fail or hold nothing."""
    expected = taught(SEGMENTS[:2])
    with torch.device("meta"):
        learner = small()
        learner.load_state(taught(SEGMENTS[:1]).state())
        probabilities = learn(learner, SEGMENTS[1]).predict_proba(SEGMENTS[2].x)
    np.testing.assert_array_equal(probabilities, expected.predict_proba(SEGMENTS[2].x))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_it_learns_on_cuda_and_loads_on_the_cpu():
    learner, loaded, test = taught(SEGMENTS, device="cuda"), small(), even(300, seed=9)
    assert learner.weights.flat.is_cuda
    assert accuracy(learner, test) > 0.85
    loaded.load_state(learner.state())
    np.testing.assert_allclose(
        loaded.predict_proba(test.x), learner.predict_proba(test.x), atol=1e-3
    )
