"""Every registered model, crossed with the checks that any model must pass."""

import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from labconsole.errors import Cancelled
from labconsole.learners import registry
from labconsole.learners.base import Context, Monitor, Rows, answer_of
from labconsole.learners.runtime import limit_threads, warm_up
from labconsole.learners.saving.files import load_model, read_state, save_model, write_state
from tests.learners.synthetic import FEATURES, NO_ROWS, blobs, even, learn, r_squared, slope

OUTSIDE = ["sklearn.linear_model:SGDClassifier", "sklearn.linear_model:SGDClassifier:partial_fit"]
MODELS = [info for info in registry.list_models() if not registry.missing_extra(info)]
CLASSIFIERS = [info.name for info in MODELS if "classification" in info.tasks] + OUTSIDE
REGRESSORS = [info.name for info in MODELS if "regression" in info.tasks]
CANNOT_BE_SAVED = {"hoeffding-tree", "adaptive-forest"}
TRAIN, VALIDATION, TEST = even(90), even(18, seed=1), even(30, seed=2)
LATER = even(90, seed=3)
NUMBERS, HELD_NUMBERS, NEW_NUMBERS = slope(90), slope(18, seed=1), slope(30, seed=2)
NARROW = {"hidden": 24}  # no check depends on a network's width


class StopAt(Monitor):
    def __init__(self, last=None):
        self.last, self.calls = last, 0

    def check(self):
        self.calls += 1
        if self.calls == self.last:
            raise Cancelled


def known(name, settings):
    parameters = registry.model_info(name).parameters
    return {key: value for key, value in settings.items() if key in parameters}


def new(name, classes=3, seed=42, features=FEATURES, **settings):
    settings = known(name, NARROW | registry.model_info(name).quick | settings)
    return registry.create_learner(name, Context(features, classes, seed), settings)


def trained(name, train=TRAIN, validation=VALIDATION, **options):
    return learn(new(name, **options), train, validation)


@cache
def usual(name):
    """One fit for the checks that only look at it: the learner, its monitor and its rows."""
    given, monitor = [Rows(rows.x.copy(), rows.y.copy()) for rows in (TRAIN, VALIDATION)], StopAt()
    return learn(new(name), *given, monitor), monitor, given


def assert_probabilities(learner, x=TEST.x):
    probabilities = learner.predict_proba(x)
    assert probabilities.shape == (len(x), learner.context.classes)
    assert probabilities.dtype == np.float64
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=0, atol=1e-6)


def assert_same(one, other):
    np.testing.assert_array_equal(answer_of(one, TEST.x), answer_of(other, TEST.x))


def is_what_the_catalogue_says(name):
    info = registry.model_info(name)
    assert registry.learner_class(name).incremental == info.incremental
    assert name in OUTSIDE or registry.learner_class(name).tasks == info.tasks
    defaults = registry.full_settings(name, {})
    assert registry.full_settings(name, defaults) == defaults


def gives_probabilities(name):
    learner = usual(name)[0]
    for x in (TEST.x, TEST.x[:1], TEST.x[::-2], TEST.x * 1e6):
        assert_probabilities(learner, x)
    # An outside estimator's size is unknown, since finding it means writing the estimator out.
    assert (not learner.state_bytes()) == (name in CANNOT_BE_SAVED or name.startswith("sklearn."))


def predicts_each_row_alone(name):
    learner = usual(name)[0]
    together = learner.predict_proba(TEST.x)
    np.testing.assert_allclose(learner.predict_proba(TEST.x[:2]), together[:2], atol=1e-4)
    np.testing.assert_array_equal(learner.predict_proba(TEST.x), together)


def same_seed_same_result(name):
    # A private model's noise also follows the user's secret, and each test is another user.
    first = trained(name) if registry.model_info(name).private else usual(name)[0]
    other = trained(name, seed=2**32 - 1)
    assert_same(first, trained(name))
    if registry.model_info(name).network or name in ("catboost", "random-forest"):
        assert not np.array_equal(first.predict_proba(TEST.x), other.predict_proba(TEST.x))


def survives_saving(name):
    learner = usual(name)[0]
    offered = save_model("model.npz", name, learner, ["a", "b", "c"])
    assert offered == Path("model.npz").exists() == (name not in CANNOT_BE_SAVED)
    assert offered == registry.imported_info(name).savable
    if offered:
        assert_same(learner, load_model("model.npz", allow_import=name))


def resumes_exactly(name):
    unbroken = learn(trained(name), blobs([0, 2] * 30, seed=4), VALIDATION)
    write_state("state.npz", unbroken.state(), {})
    resumed = new(name)
    resumed.load_state(read_state("state.npz")[0])
    unbroken.predict_proba(LATER.x)  # predicting must not move it either
    assert_same(learn(unbroken, LATER, VALIDATION), learn(resumed, LATER, VALIDATION))


def can_be_cancelled(name):
    whole = usual(name)[1]
    assert whole.calls > bool({"epochs", "rounds"} & set(registry.model_info(name).parameters))
    for last in {1, (whole.calls + 1) // 2}:
        monitor = StopAt(last)
        with pytest.raises(Cancelled):
            learn(new(name), TRAIN, VALIDATION, monitor)
        assert monitor.calls == last


def leaves_its_rows_alone(name):
    learner, _, given = usual(name)
    given = [*given, Rows(TEST.x.copy(), TEST.y)]
    learner.predict_proba(given[2].x)
    for rows, original in zip(given, (TRAIN, VALIDATION, TEST), strict=True):
        for array, before in zip(rows, original, strict=True):
            np.testing.assert_array_equal(array, before)
            assert array.flags.writeable


def keeps_to_one_thread(name):
    rows, info = even(384, features=24), registry.model_info(name)
    # A library starts no threads for a narrow network.
    wide = {key: info.quick.get(key, info.parameters[key].default) for key in known(name, NARROW)}
    wide["epochs"] = 1

    def share_of_other_threads():
        process, thread = time.process_time(), time.thread_time()
        learn(new(name, features=24, **wide), rows, Rows(rows.x[:60], rows.y[:60])).predict_proba(
            rows.x
        )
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
        one, other = (trained(name, each, NO_ROWS, epochs=1) for each in (train, relabelled))
        assert not np.allclose(one.predict_proba(TEST.x), other.predict_proba(TEST.x))

    return check


def copes_with(train, validation=VALIDATION, classes=3):
    def check(name):
        learner = trained(name, train, validation, classes=classes, epochs=1)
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


def regressor(name, train=NUMBERS, validation=HELD_NUMBERS, **settings):
    return trained(name, train, validation, classes=0, **settings)


def assert_numbers(learner, x=TEST.x):
    numbers = learner.predict(x)
    assert (numbers.shape, numbers.dtype) == ((len(x),), np.float64)
    assert np.isfinite(numbers).all()
    return numbers


def learns_a_number(name):
    """With more steps than the other checks take, and more again only if it needs them."""
    info = registry.model_info(name)
    tries = [{"rounds": 8, "learning_rate": 0.3, "grace_period": 20}]
    if info.network:
        tries = [
            {"epochs": epochs, "patience": epochs, "batch_size": 32, "learning_rate": rate}
            for epochs, rate in ((6, 0.01), (25, 0.03))
        ]
    for settings in tries:
        learner = regressor(name, **settings)
        if learnt := r_squared(learner, NEW_NUMBERS) > 0.5:
            break
    assert learnt != info.trivial
    for x in (TEST.x[:1], TEST.x[::-2], TEST.x * 1e6):
        assert_numbers(learner, x)


def repeats_saves_and_resumes_numbers(name):
    first, second = regressor(name), regressor(name)
    assert_same(first, second)
    assert save_model("model.npz", name, first, []) == (name not in CANNOT_BE_SAVED)
    if name in CANNOT_BE_SAVED:
        return
    assert_same(first, load_model("model.npz"))
    if first.incremental:
        later = slope(60, seed=3, centre=130, unit=50)
        learn(first, later, HELD_NUMBERS)
        resumed = new(name, classes=0)
        resumed.load_state(first.state())
        assert_same(*(learn(each, NUMBERS, HELD_NUMBERS) for each in (first, resumed)))


def takes_targets_in_any_unit(name):
    """Powers of 2 change no digit, so the answers must be the same to the last one."""
    small, huge = (
        assert_numbers(regressor(name, Rows(TEST.x, NEW_NUMBERS.y * unit), NO_ROWS, epochs=1))
        / unit
        for unit in (2.0**-600, 2.0**600)
    )
    np.testing.assert_allclose(small, huge, rtol=1e-12)


def copes_with_odd_numbers(name):
    one, constant_target = Rows(TEST.x[:1], np.array([-7.1])), Rows(TEST.x, np.full(30, -7.1))
    outlier = Rows(TEST.x, np.append(NEW_NUMBERS.y[1:], 1e30))
    learner = regressor(name, one, one, epochs=1)
    np.testing.assert_allclose(assert_numbers(learner), -7.1)
    for rows in (constant_target, outlier):
        if not learner.incremental:
            learner = new(name, classes=0, epochs=1)
        numbers = assert_numbers(learn(learner, rows, Rows(rows.x[:4], rows.y[:4])))
        assert rows is outlier or np.allclose(numbers, -7.1)


REGRESSION_CHECKS = {
    check.__name__: check
    for check in (
        learns_a_number,
        repeats_saves_and_resumes_numbers,
        takes_targets_in_any_unit,
        copes_with_odd_numbers,
    )
}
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
    for name in CLASSIFIERS
    for check in CHECKS
    if check != "resumes_exactly"
    or (registry.model_info(name).incremental and name not in CANNOT_BE_SAVED)
]
CASES += [(name, check) for name in REGRESSORS for check in REGRESSION_CHECKS]


@pytest.fixture(scope="module", autouse=True)
def loaded_and_on_one_thread():
    for name in (*CLASSIFIERS, *REGRESSORS):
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
        (CHECKS | REGRESSION_CHECKS)[check](name)
    assert [str(warning.message) for warning in warned] == []
    assert tuple(capfd.readouterr()) == ("", "")
    assert {path.name for path in tmp_path.iterdir()} <= {"model.npz", "state.npz"}
