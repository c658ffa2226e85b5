import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, ward

from labconsole.learners.base import Monitor
from labconsole.learners.cluster_memory.clusters import Clusters, absorb
from labconsole.learners.cluster_memory.memory import ClusterMemory

NONE = Clusters.of_rows(np.zeros((0, 2), np.float32), np.zeros(0, np.int64))
labels = st.lists(st.integers(0, 3), min_size=1, max_size=60).map(np.array)


@given(labels, st.integers(1, 12), st.booleans())
def test_a_cluster_is_the_count_mean_and_scatter_of_its_rows(y, most, ties):
    x = np.random.default_rng(len(y)).normal(size=(len(y), 2)).astype(np.float32)
    x = x.round() if ties else x
    clusters, homes = absorb(NONE, x, y, most, Monitor())
    assert len(clusters.rows) <= most
    for home, (label, rows, mean, scatter) in enumerate(zip(*clusters, strict=True)):
        members = x[homes == home]
        assert len(members) == rows >= 5
        assert set(y[homes == home]) == {label}
        np.testing.assert_allclose(mean, members.mean(axis=0), atol=1e-5)
        np.testing.assert_allclose(scatter, members.var(axis=0) * rows, atol=1e-4)
    if most >= 4:
        np.testing.assert_array_equal(homes == -1, np.bincount(y)[y] < 5)


def test_a_full_memory_merges_as_scipys_ward_does():
    random = np.random.default_rng(0)
    centres = random.normal(size=(9, 2)) * 50
    x = (np.repeat(centres, 5, axis=0) + random.normal(size=(45, 2)) / 100).astype(np.float32)
    homes = absorb(NONE, x, np.zeros(45, np.int64), 8, Monitor())[1]
    expected = fcluster(ward(x), 8, "maxclust")
    assert len(set(zip(homes, expected, strict=True))) == len(set(homes)) == 8


def test_copies_of_one_row_merge_in_a_few_rounds():
    class Rounds(Monitor):
        count = 0

        def check(self):
            self.count += 1

    x, y, rounds = np.ones((500, 2), np.float32), np.zeros(500, np.int64), Rounds()
    assert absorb(NONE, x, y, 1024, rounds)[0].rows.sum() == 500
    assert rounds.count < 20


def test_a_lone_row_joins_its_class():
    x = np.arange(10, dtype=np.float32).reshape(5, 2)
    old = absorb(NONE, x, np.zeros(5, np.int64), 9, Monitor())[0]
    new, homes = absorb(old, x[:2], np.array([0, 1]), 9, Monitor())
    assert (old.rows.tolist(), new.rows.tolist(), homes.tolist()) == ([5], [6], [0, -1])


def test_made_up_rows_have_the_real_shares_means_and_correlations():
    random = np.random.default_rng(0)
    y = (np.arange(4500) % 10 == 0).astype(np.int64)
    x = random.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], len(y)) + 5 * y[:, None]
    memory = ClusterMemory(2, 2, 2, correlated=True)
    memory.add(x.astype(np.float32), y, Monitor())
    drawn, classes = memory.draw(10_000, 1.0, random)
    assert np.bincount(classes).tolist() == [9000, 1000]
    for label in (0, 1):
        np.testing.assert_allclose(drawn[classes == label].mean(axis=0), 5 * label, atol=0.15)
        np.testing.assert_allclose(
            np.cov(drawn[classes == label].T), np.cov(x[y == label].T), atol=0.15
        )
