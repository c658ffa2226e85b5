"""What imlp-lean learns, and that its compiled path is its torch path."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labconsole import logs
from labconsole.learners.base import Monitor, Rows
from labconsole.learners.lean import compiled
from labconsole.learners.lean.memory import WeightedMemory
from labconsole.learners.runtime import implementation_of
from tests.learners.lean.streams import small, taught
from tests.learners.pretend_cuda import pretend_cuda
from tests.learners.synthetic import accuracy, blobs, even


def ruled(rule, rows, seed, features=8):
    x = np.random.default_rng(seed).standard_normal((rows, features)).astype(np.float32)
    return Rows(x, rule(x).astype(np.int64))


def boxes(x):
    return (x[:, 0] > 0.3) ^ ((x[:, 1] > -0.5) & (x[:, 2] < 0.8))


def slope(x):
    return x.sum(axis=1) > 0


@pytest.mark.parametrize("classes", [2, 5])
def test_a_row_alone_gets_the_answer_that_it_gets_among_many(classes):
    learner, test = taught([even(200, classes)], classes=classes), even(40, classes, seed=9).x
    alone = np.vstack([learner.predict_proba(row[None]) for row in test])
    assert alone == pytest.approx(learner.predict_proba(test), rel=1e-4)
    assert alone.sum(axis=1) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("classes", "features", "changed"), [(2, 6, {}), (3, 6, {"depth": 3}), (3, 270, {"depth": 1})]
)
def test_the_torch_path_learns_what_the_compiled_one_does(monkeypatch, classes, features, changed):
    segments = [even(130, classes, seed=seed, features=features) for seed in range(2)]
    options = {"classes": classes, "epochs": 2, "trees": 0, **changed}
    test = even(50, classes, seed=9, features=features).x
    on_cpu = taught(segments, **options)
    with pretend_cuda(monkeypatch) as gpu:
        on_gpu = taught(segments, device="cuda", **options)
        answers, state = on_gpu.predict_proba(test), on_gpu.state()
    assert gpu.operations_on_gpu > 100
    assert [implementation_of(each) for each in (on_cpu, on_gpu)] == ["hand-written", "autograd"]
    untrained = small(features, **options).predict_proba(test)
    assert np.abs(answers - untrained).max() > 0.02
    np.testing.assert_allclose(answers, on_cpu.predict_proba(test), atol=1e-3)
    on_cpu.load_state(state)
    np.testing.assert_allclose(answers, on_cpu.predict_proba(test), atol=1e-5)


@pytest.mark.parametrize(("rule", "trusted"), [(boxes, 1), (slope, 0)])
def test_the_blend_leans_to_the_part_that_suits_the_task(rule, trusted):
    segments = [ruled(rule, 500, seed) for seed in range(5)]
    learner = taught(segments, classes=2, trees=64, first_trees=24, hidden=64)
    assert np.argmax(learner.parts.blend.factors) == trusted
    assert accuracy(learner, ruled(rule, 1000, 9)) > 0.93


def test_the_memory_keeps_the_classes_of_a_sorted_stream():
    segments = [blobs([label] * 200, seed) for seed, label in enumerate([0, 0, 1, 1, 2, 2])]
    test = even(300, seed=9)
    assert accuracy(taught(segments), test) > 0.9
    assert accuracy(taught(segments, clusters=0), test) < 0.8


def with_shares(shares):
    """Segments whose one informative column is too weak to outweigh the classes' shares."""
    for seed, share in enumerate(shares):
        random = np.random.default_rng(seed)
        y = (random.random(400) < share).astype(np.int64)
        x = random.standard_normal((400, 4)).astype(np.float32)
        x[:, 0] += 0.5 * y
        yield Rows(x, y)


@pytest.mark.parametrize(
    ("later_share", "answered"), [(0.05, 0.05), (0.6, 0.6), (1.0, 0.25)], ids=str
)
def test_it_follows_a_rising_share_but_not_the_end_of_a_sorted_file(later_share, answered):
    *segments, ahead = with_shares([0.05] * 16 + [later_share] * 5)
    learner = taught(segments, classes=2)
    answer = learner.predict_proba(ahead.x)
    assert answer[:, 1].mean() == pytest.approx(answered, abs=0.15)
    resumed = small(4, classes=2)
    resumed.load_state(learner.state())
    np.testing.assert_array_equal(resumed.predict_proba(ahead.x), answer)


def test_a_column_that_starts_to_vary_late_is_used():
    segments = [ruled(lambda x: x[:, 0] > 0, 300, seed) for seed in range(6)]
    segments[0].x[:, 0] = 0
    assert accuracy(taught(segments[:5], classes=2, trees=64), segments[5]) > 0.95


def test_a_class_too_rare_for_a_cluster_is_still_learnt():
    segments = [blobs([0, 1] * 100 + [2] * 4, seed, distance=5.0) for seed in range(8)]
    learner = taught(segments, trees=64)
    assert 2 not in learner.parts.memory.clusters.label
    assert accuracy(learner, blobs([2] * 100, 9, distance=5.0)) > 0.8


def test_few_rows_reach_the_leaves_that_many_do():
    learner, x = taught([even(900, distance=0.5)]), even(200, seed=1).x
    positions, forest = learner.parts.grid.positions(learner.parts.scaling(x)), learner.parts.forest
    together = forest.route(positions).leaves[: forest.count]
    apart = [forest.route(part).leaves[: forest.count] for part in np.hsplit(positions, 40)]
    np.testing.assert_array_equal(np.hstack(apart), together)
    assert len(np.unique(together)) > 20 * forest.count


def test_it_answers_alike_for_any_number_of_rows():
    learner, x = taught([even(90)]), even(4200, seed=1).x
    np.testing.assert_allclose(learner.predict_proba(x)[-3:], learner.predict_proba(x[-3:]), 1e-4)
    assert learner.predict_proba(x[:0]).shape == (0, 3)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(15, 90), min_size=1, max_size=4), st.integers(1, 30), st.booleans())
def test_clusters_keep_each_class_s_count_mean_and_scatter(sizes, most, tied):
    memory = WeightedMemory(6, 3, most)
    segments = [even(size, seed=seed) for seed, size in enumerate(sizes)]
    segments = [Rows(np.sign(x - 1) if tied else x, y) for x, y in segments]
    for segment in segments:
        memory.add(*segment, Monitor())
    x, y = map(np.concatenate, zip(*segments, strict=True))
    label, rows, mean, scatter = memory.clusters
    assert rows.min() >= 5
    assert len(rows) <= max(most, 3)
    for each in range(3):
        own, real = label == each, x[y == each]
        assert rows[own].sum() == len(real)
        np.testing.assert_allclose(rows[own] @ mean[own], real.sum(axis=0), atol=1e-2)
        squares = scatter[own].sum(axis=0) + rows[own] @ mean[own] ** 2
        np.testing.assert_allclose(squares, (real**2).sum(axis=0), rtol=1e-3)


def test_a_full_memory_merges_near_clusters_and_not_far_ones():
    memory = WeightedMemory(6, 3, 8)
    for seed, place in enumerate([0, 0, 0, 50, 100]):
        x, y = blobs([0] * (10 if place else 100), seed)
        memory.add(x + place, y, Monitor())
    places = np.round(memory.clusters.mean.mean(axis=1) / 50).astype(int)
    assert np.bincount(places, memory.clusters.rows).tolist() == [300, 10, 10]


def test_a_kernel_compiles_where_it_cannot_be_cached_and_says_so_once(capfd):
    compiled._announce.cache_clear()
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # numba finds no folder for code without a file
    with logs.output_to_log():  # as in a run
        for _ in range(2):
            assert compiled.kernel("i8(i8)")(namespace["double"])(4) == 8
    logs.end_log()
    assert capfd.readouterr().err.count("NUMBA_CACHE_DIR") == 1
