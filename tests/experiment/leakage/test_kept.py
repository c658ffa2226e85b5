from collections import deque
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer
from sklearn.svm import SVC

from labconsole.experiment.leakage.kept import Census, copies_in
from labconsole.experiment.leakage.matching import RowIndex
from labconsole.learners.base import Context, Learner, Monitor

RANDOM = np.random.default_rng(0)
ROWS = (RANDOM.normal(size=(1200, 12)) + RANDOM.exponential(size=(1200, 12))).astype(np.float32)
MEMBERS = 1000
SOME, LABELS = ROWS[:100], np.arange(MEMBERS) % 2
SPREAD, CENTRE = RANDOM.uniform(2, 9, (2, 12))


class Holder(Learner):
    fit = predict_proba = None

    def __init__(self, features, state, attribute):
        super().__init__(Context(features, 2), {})
        self._state, self.attribute = state, attribute

    def state(self):
        return self._state


@dataclass(slots=True)
class Slotted:
    row: object


def kept(state=None, attribute=None, rows=ROWS):
    """The first MEMBERS of the rows are the stream, and the others the test set."""
    index = RowIndex(rows, np.arange(MEMBERS))
    holder = Holder(rows.shape[1], state, attribute)
    copies = copies_in(holder, index, lambda: None, whole_state=False)
    stream, test = np.split(index.numbers, [MEMBERS])
    everyone = np.ones(MEMBERS, bool)
    return copies and Census(copies, stream, stream, np.setdiff1d(test, stream)).kept(
        everyone, everyone
    )


EXACT = {
    "rows": {"x": SOME},
    "doubles": {"x": SOME.astype(np.float64)},
    "columns": {"x": SOME.T},
    "flat": {"x": SOME.ravel()},
    "bytes": {"x": np.frombuffer(SOME.tobytes(), np.uint8)},
    "with labels": {"x": np.column_stack([SOME, LABELS[:100]])},
    "by class": {"x": SOME.reshape(2, 50, 12)},
    "twice": {"x": SOME, "again": SOME},
    "room to spare": {"x": np.vstack([SOME, np.zeros((50, 12)), np.full((50, 12), np.nan)])},
}
NEAR = {
    "half precision": {"x": SOME.astype(np.float16)},
    "noise": {"x": SOME + RANDOM.normal(0, 0.02, SOME.shape)},
    "scaled": {"x": (SOME - CENTRE) / SPREAD},
    "scaled in parts": {f"x.{n}": SOME[n::20] * SPREAD for n in range(20)},
    "eight bits": {"x": ((SOME - SOME.min(0)) / np.ptp(SOME, axis=0) * 255).round().astype("u1")},
}


@pytest.mark.parametrize("name", [*EXACT, *NEAR])
def test_copies_are_found_however_they_are_stored(name):
    assert kept((EXACT | NEAR)[name]) == (0.1, 0.1 * (name in EXACT), 0, 100)


def test_a_centre_of_one_row_is_found_and_a_centre_of_several_is_not():
    centres = np.vstack([ROWS[:3], ROWS[100:600].reshape(100, 5, 12).mean(axis=1)])
    assert kept({"centres": centres}).rows == 3
    assert kept({"c": (centres - CENTRE) / SPREAD, "mean": CENTRE, "var": SPREAD**2}).rows == 3


@pytest.mark.parametrize("columns", [1, 2, 3, 12])
def test_weights_are_not_taken_for_rows(columns):
    weights = np.random.default_rng(1).normal(1, 1, (512, columns))
    found = kept({"weights": weights, "bias": np.zeros(columns)}, rows=ROWS[:, :columns].copy())
    assert found.rows == 0


def test_what_matches_test_rows_as_often_is_put_down_to_chance():
    found = kept({"x": ROWS[::4]})
    assert (found.share, found.by_chance, found.rows) == (0, 0.25, 0)
    assert kept({"x": ROWS}) == (None, None, 1, None)  # and not "none are kept"


def test_one_copy_stands_for_one_of_many_equal_rows():
    rows = (ROWS[:, :4] > 1).astype(np.float32)  # 16 distinct rows
    assert kept({"x": rows[:100]}, rows=rows) == (pytest.approx(0.1),) * 2 + (None, 100)
    assert kept({"x": rows[:MEMBERS]}, rows=rows).share == 1
    assert kept({"moments": np.zeros((256, 4))}, rows=rows).share == 0


ATTRIBUTES = {
    "lists": SOME.tolist(),
    "keys": {row.tobytes(): 1 for row in SOME},
    "tuples": {tuple(row): 1 for row in SOME},
    "dicts": deque((dict(enumerate(row.tolist())), 1) for row in SOME),
    "slots": [Slotted(row) for row in SOME],
    "sparse": sparse.csr_matrix(SOME),
    "pipeline": make_pipeline(MinMaxScaler(), KNeighborsClassifier()).fit(SOME, LABELS[:100]),
    "bent and mixed": make_pipeline(
        QuantileTransformer(n_quantiles=20), PCA(8), KNeighborsClassifier()
    ).fit(SOME, LABELS[:100]),
}


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_a_model_without_a_state_is_searched_through_its_attributes(name):
    assert kept(attribute=ATTRIBUTES[name]).rows == 100


def test_support_vectors_are_found():
    machine = SVC().fit(ROWS[:300], ROWS[:300, 0] > 1)
    assert kept(attribute=machine).rows == len(machine.support_) < 300


def test_without_a_state_nothing_found_is_unknown():
    monitor = Monitor()
    monitor.run_data = ROWS  # the run's own monitor leads to the whole stream
    assert kept(attribute=[monitor, np.ones(5)]) is None
    assert kept({"weights": np.ones(5)}).share == 0
