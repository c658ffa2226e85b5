"""Every registered model, crossed with the checks that any model must pass."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

from labconsole.errors import Cancelled
from labconsole.learners import registry
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.runtime import limit_threads, warm_up
from labconsole.learners.saving import load_model, read_state, save_model, write_state
from tests.learners.made_up import FEATURES, NO_ROWS, blobs, even, learn

OUTSIDE = ["sklearn.linear_model:SGDClassifier", "sklearn.linear_model:SGDClassifier:partial_fit"]
NAMES = [
    info.name
    for info in registry.list_models()
    if not registry.missing_extra(info) and "classification" in info.tasks
] + OUTSIDE
CANNOT_BE_SAVED = {*OUTSIDE, "hoeffding-tree", "adaptive-forest"}
TRAIN, VALIDATION, TEST = even(90), even(18, seed=1), even(30, seed=2)
LATER = even(90, seed=3)


def new(name, classes=3, seed=42, features=FEATURES):
    context = Context(features, classes, seed)
    return registry.create_learner(name, context, registry.model_info(name).quick)


def trained(name, train=TRAIN, validation=VALIDATION, **options):
    return learn(new(name, **options), train, validation)


def assert_probabilities(learner, x=TEST.x):
    probabilities = learner.predict_proba(x)
    assert probabilities.shape == (len(x), learner.context.classes)
    assert probabilities.dtype == np.float64
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=0, atol=1e-6)


def assert_same(one, other):
    np.testing.assert_array_equal(one.predict_proba(TEST.x), other.predict_proba(TEST.x))


def is_what_the_catalogue_says(name):
    info = registry.model_info(name)
    assert registry.learner_class(name).incremental == info.incremental
    defaults = registry.full_settings(name, {})
    assert registry.full_settings(name, defaults) == defaults


def gives_probabilities(name):
    learner = trained(name)
    for x in (TEST.x, TEST.x[:1], TEST.x[::-2], TEST.x * 1e6):
        assert_probabilities(learner, x)
    assert learner.state_bytes() or name in CANNOT_BE_SAVED


def predicts_each_row_alone(name):
    learner = trained(name)
    together = learner.predict_proba(TEST.x)
    np.testing.assert_allclose(learner.predict_proba(TEST.x[:2]), together[:2], atol=1e-4)
    np.testing.assert_array_equal(learner.predict_proba(TEST.x), together)


def same_seed_same_result(name):
    first = trained(name, seed=7)
    other = trained(name, seed=2**32 - 1)
    assert_same(first, trained(name, seed=7))
    if registry.model_info(name).network or name in ("catboost", "random-forest"):
        assert not np.array_equal(first.predict_proba(TEST.x), other.predict_proba(TEST.x))


def survives_saving(name):
    learner = trained(name)
    offered = save_model("model.npz", name, learner, ["a", "b", "c"])
    assert offered == Path("model.npz").exists() == (name not in CANNOT_BE_SAVED)
    assert offered == registry.imported_info(name).savable
    if offered:
        assert_same(learner, load_model("model.npz"))


def resumes_exactly(name):
    unbroken = learn(trained(name), blobs([0, 2] * 30, seed=4), VALIDATION)
    write_state("state.npz", unbroken.state(), {})
    resumed = new(name)
    resumed.load_state(read_state("state.npz")[0])
    unbroken.predict_proba(LATER.x)  # predicting must not move it either
    assert_same(learn(unbroken, LATER, VALIDATION), learn(resumed, LATER, VALIDATION))


class StopAt(Monitor):
    def __init__(self, last=None):
        self.last, self.calls = last, 0

    def check(self):
        self.calls += 1
        if self.calls == self.last:
            raise Cancelled


def can_be_cancelled(name):
    whole = StopAt()
    learn(new(name), TRAIN, VALIDATION, whole)
    assert whole.calls > bool({"epochs", "rounds"} & set(registry.model_info(name).parameters))
    for last in {1, (whole.calls + 1) // 2}:
        monitor = StopAt(last)
        with pytest.raises(Cancelled):
            learn(new(name), TRAIN, VALIDATION, monitor)
        assert monitor.calls == last


def leaves_its_rows_alone(name):
    given = [Rows(rows.x.copy(), rows.y.copy()) for rows in (TRAIN, VALIDATION, TEST)]
    trained(name, *given[:2]).predict_proba(given[2].x)
    for rows, original in zip(given, (TRAIN, VALIDATION, TEST), strict=True):
        for array, before in zip(rows, original, strict=True):
            np.testing.assert_array_equal(array, before)
            assert array.flags.writeable


def keeps_to_one_thread(name):
    rows = even(384, features=24)

    def share_of_other_threads():
        process, thread = time.process_time(), time.thread_time()
        trained(name, rows, Rows(rows.x[:60], rows.y[:60]), features=24).predict_proba(rows.x)
        thread = time.thread_time() - thread
        return (time.process_time() - process - thread) / thread

    # More than one try, since a pool that an earlier test used may still be winding down.
    assert any(share_of_other_threads() < 0.1 for _ in range(20))


def takes_a_single_feature(name):
    train, validation = (Rows(rows.x[:, :1], rows.y) for rows in (TRAIN, VALIDATION))
    assert_probabilities(trained(name, train, validation, features=1), TEST.x[:, :1])


def learns_from(rows):
    def check(name):
        train = blobs(np.arange(rows) % 4 % 3)
        relabelled = Rows(train.x, (train.y + 1) % 3)
        one, other = (trained(name, each, NO_ROWS) for each in (train, relabelled))
        assert not np.allclose(one.predict_proba(TEST.x), other.predict_proba(TEST.x))

    return check


def copes_with(train, validation=VALIDATION, classes=3):
    def check(name):
        learner = trained(name, train, validation, classes=classes)
        assert_probabilities(learner)
        if learner.incremental:
            assert_probabilities(learn(learner, even(48, classes), validation))
        elif (state := learner.state()) is not None:
            restored = new(name, classes)
            restored.load_state(state)
            assert_same(learner, restored)

    return check


def constant(rows):
    return Rows(np.zeros_like(rows.x), rows.y)


CHECKS = {
    **{
        check.__name__: check
        for check in (
            is_what_the_catalogue_says,
            gives_probabilities,
            predicts_each_row_alone,
            same_seed_same_result,
            survives_saving,
            resumes_exactly,
            can_be_cancelled,
            leaves_its_rows_alone,
            keeps_to_one_thread,
            takes_a_single_feature,
        )
    },
    "100_rows": learns_from(100),
    "129_rows": learns_from(129),
    "one_class": copes_with(blobs([1] * 48), blobs([1] * 8)),
    "one_class_of_two": copes_with(blobs([1] * 48), even(8, 2), classes=2),
    "classes_0_and_2": copes_with(blobs([0, 2] * 24), blobs([0, 2] * 4)),
    "a_class_only_in_validation": copes_with(blobs([0, 1] * 24), blobs([2] * 3)),
    "a_class_of_one_row": copes_with(blobs([0, 1] * 24 + [2])),
    "one_row_of_each_class": copes_with(blobs([0, 1, 2])),
    "one_row": copes_with(blobs([2]), blobs([2])),
    "constant_features": copes_with(constant(TRAIN), constant(VALIDATION)),
}
CASES = [
    (name, check)
    for name in NAMES
    for check in CHECKS
    if check != "resumes_exactly"
    or (registry.model_info(name).incremental and name not in CANNOT_BE_SAVED)
]


@pytest.fixture(scope="module", autouse=True)
def loaded_and_on_one_thread():
    for name in NAMES:
        registry.learner_class(name)
    with limit_threads(1):
        warm_up("resnet", Context(FEATURES, 3))  # importing torch's optimisers makes a cache folder
        yield


@pytest.mark.parametrize(("name", "check"), CASES)
def test_model(name, check, capfd, tmp_path, monkeypatch):
    """Whatever the check, the model is silent and leaves no file."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        CHECKS[check](name)
    assert [str(warning.message) for warning in warned] == []
    assert tuple(capfd.readouterr()) == ("", "")
    assert {path.name for path in tmp_path.iterdir()} <= {"model.npz", "state.npz"}
