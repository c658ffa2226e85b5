import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from labconsole.data.sources import catalogue
from labconsole.data.streams.segments import arrange
from labconsole.data.streams.splitting import (
    default_segment_size,
    holdout_split,
    segment_sizes,
    validation_split,
)
from labconsole.tasks import held_out_rows

labelings = st.lists(st.integers(1, 60), min_size=1, max_size=8).map(
    lambda counts: np.random.default_rng(0).permutation(np.repeat(range(len(counts)), counts) * 2)
)


def test_the_segment_rule_gives_the_36_published_answers(shared):
    with (shared / "published" / "tasks.csv").open() as file:
        tasks = list(csv.DictReader(file))
    assert len(tasks) == 36
    for task, entry in zip(tasks, catalogue.TASKS, strict=True):
        rows = int(task["rows"])
        stream_rows = rows - held_out_rows(rows, 0.15)
        assert default_segment_size(stream_rows) == int(task["segment_size"]), task["name"]
        assert len(segment_sizes(stream_rows)) == int(task["segments"]), task["name"]
        for fact in ("task_id", "name", "rows", "features", "classes", "segments"):
            assert str(getattr(entry, fact) or "") == task[fact]


def test_the_segment_rule_gives_the_catalogues_counts():
    for entry in catalogue.TASKS:
        assert len(segment_sizes(entry.rows - held_out_rows(entry.rows, 0.15))) == entry.segments


@pytest.mark.parametrize(
    ("rows", "size", "sizes"),
    [
        (499, None, (499,)),
        (1000, None, (500, 500)),
        (1009, None, (505, 504)),
        (250, 100, (125, 125)),
        (50, 100, (50,)),
    ],
)
def test_segment_sizes(rows, size, sizes):
    assert segment_sizes(rows, size) == sizes


@given(st.integers(1, 200_000), st.none() | st.integers(2, 5_000))
def test_every_row_is_in_one_segment_and_the_first_take_the_remainder(rows, size):
    sizes = segment_sizes(rows, size)
    assert sum(sizes) == rows
    assert list(sizes) == sorted(sizes, reverse=True)
    assert sizes[0] - sizes[-1] <= 1
    assert sizes[-1] >= min(rows, size or 500)


@given(labelings.filter(lambda labels: len(labels) > 1), st.integers(0, 30))
def test_splits_are_scikit_learns(labels, segment):
    def expected(seed):
        rows = np.arange(len(labels))
        try:
            return train_test_split(rows, test_size=0.15, random_state=seed, stratify=labels)
        except ValueError:
            return train_test_split(rows, test_size=0.15, random_state=seed)

    np.testing.assert_equal(list(holdout_split(labels)), expected(42))
    np.testing.assert_equal(list(validation_split(labels, segment)), expected(42 + segment))


def test_a_lone_row_is_trained_and_validated_on():
    np.testing.assert_equal(validation_split([3], 0), ([0], [0]))


@given(
    labelings.filter(lambda labels: len(labels) >= 10),
    st.sampled_from(["original", "shuffled"]),
    st.integers(2, 40),
    st.booleans(),
)
def test_each_row_is_in_the_stream_or_the_test_set_and_has_a_segment(labels, order, size, grouped):
    groups = np.arange(len(labels)) * 7 % size if grouped else None
    found = arrange(labels, order, size, groups)
    assert sorted([*found.stream_rows, *found.test_rows]) == list(range(len(labels)))
    assert len(found.test_rows) == math.ceil(0.15 * len(labels))
    assert sum(found.sizes) == len(found.stream_rows)
    assert min(found.sizes) > 0
    segments = np.split(found.stream_rows, np.cumsum(found.sizes)[:-1])
    for row, segment in zip(found.test_rows, found.test_segments, strict=True):
        if grouped and groups[row] in groups[found.stream_rows]:
            assert set(groups[segments[segment]]) == {groups[row]}
        elif not grouped and order == "original":
            assert segment == 0 or row > segments[segment - 1][-1]
            assert segment == len(segments) - 1 or row < segments[segment][-1]
        else:
            assert 0 <= segment < len(segments)
