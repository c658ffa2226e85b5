import numpy as np
import pytest
import torch
from scipy.optimize import nnls

from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.nets.gem import EpisodicMemory, dual_solution
from labconsole.learners.registry import create_learner
from tests.learners.nets.streams import FEATURES, NO_ROWS, blobs, flatten, held_gradient, small


def unrelated(segment, classes, rows=16):
    """Targets by a rule of the segment's own, so that the segments pull against each other."""
    x = blobs(rows, segment).x
    scores = x @ np.random.default_rng(segment).standard_normal((FEATURES, 3))
    return Rows(x, scores.argmax(axis=1) if classes else scores[:, 0])


def ready(segments, classes=3, **settings):
    """About to step, with this many segments in its memory."""
    learner = create_learner("gem", Context(FEATURES, classes), {"hidden": 8} | settings)
    learner.objective.observe(unrelated(0, classes).y)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for segment in range(segments):
            learner.memory.add(*learner._tensors(unrelated(segment, classes)))
    learner.optimiser = learner.make_optimiser()
    return learner


def gradient(learner, x, y):
    parts = torch.autograd.grad(learner.loss(x, y), list(learner.module.parameters()))
    return flatten(parts).double().numpy()


def earlier_gradients(learner):
    memory = learner.memory
    segments = zip(memory.x.split(memory.sizes), memory.y.split(memory.sizes), strict=True)
    return np.array([gradient(learner, x, y) for x, y in segments])


@pytest.mark.parametrize("classes", [3, 0])
@pytest.mark.parametrize(("segments", "memory_rows"), [(6, 96), (40, 80)], ids=["few", "many"])
def test_a_step_is_the_nearest_that_opposes_no_earlier_segment(classes, segments, memory_rows):
    learner = ready(segments, classes, memory_rows=memory_rows)
    earlier = earlier_gradients(learner)
    directions = earlier / np.linalg.norm(earlier, axis=1, keepdims=True)
    assert len(earlier) == segments
    most_opposed = 0
    for segment in range(100, 105):
        batch = learner._tensors(unrelated(segment, classes))
        plain = gradient(learner, *batch)
        learner.find_gradient(*batch)
        used = held_gradient(learner).double().numpy()
        tolerance = 1e-3 * np.linalg.norm(plain)
        most_opposed = max(most_opposed, (directions @ plain < -10 * tolerance).sum())
        assert (directions @ used > -tolerance).all()
        nearest = plain + earlier.T @ nnls(earlier.T, -plain)[0]
        assert np.linalg.norm(used - nearest) < 5 * tolerance
    assert most_opposed >= 2


def test_a_gradient_that_opposes_nothing_is_left_alone():
    learner = ready(1, margin=0.5)
    batch = learner.memory.x + 0.01, learner.memory.y
    learner.find_gradient(*batch)
    np.testing.assert_allclose(held_gradient(learner), gradient(learner, *batch), atol=1e-6)


def test_the_margin_is_the_least_multiplier_and_degenerate_gradients_are_solved():
    earlier = np.array([[1.0, 0], [0, 1], [0, 1], [0, 0]])
    plain = np.array([-2.0, 1])
    multipliers = dual_solution(earlier @ earlier.T, earlier @ plain, margin=0.5)
    np.testing.assert_allclose(multipliers, [2, 0.5, 0.5, 0.5], atol=1e-4)


def test_segments_share_the_rows_equally_until_the_oldest_must_go():
    memory = EpisodicMemory(12, 1, torch.device("cpu"))
    for segment in range(15):
        memory.add(torch.full((9, 1), float(segment)), torch.full((9,), segment))
        held = np.arange(segment + 1)[-12:]
        assert memory.sizes == [min(9, 12 // len(held))] * len(held)
        assert memory.y.tolist() == memory.x[:, 0].tolist() == held.repeat(memory.sizes).tolist()


def test_a_memory_that_does_not_add_up_is_refused():
    state = ready(2).state()
    with pytest.raises(ValueError, match="do not add up"):
        ready(0).load_state(state | {"memory.sizes": state["memory.sizes"] + 1})


def test_it_keeps_each_earlier_class_where_finetune_forgets():
    def least_recall(name):
        learner = small(name, epochs=12, learning_rate=0.01)
        for label in range(3):
            learner.fit(blobs(96, label, (label,)), NO_ROWS, Monitor())
        test = blobs(300, 9)
        chosen = learner.predict_proba(test.x).argmax(axis=1)
        return min((chosen[test.y == label] == label).mean() for label in range(3))

    assert least_recall("gem") > least_recall("finetune") + 0.3
