"""The drift policy fits when the loss rises, goes on until it is back, and is quiet otherwise."""

import numpy as np
import pytest

from labconsole.data.options import DataOptions
from labconsole.experiment.streaming.drift import LossWatch
from labconsole.tasks import Classification, Regression
from tests.experiment.timed import timed_rows, write_rows
from tests.support import records


def fits(task, batches, *, reloading=False):
    """Return the batches after the first at which a fit is due."""
    watch, due = LossWatch(), []
    for number, (targets, answer) in enumerate(batches):
        watch = LossWatch.from_state(watch.state()) if reloading else watch
        due += [number] if watch.update(task, targets, answer if number else None) else []
    return due[1:]


def two_classes(random, rows, shares, believed):
    """One feature sets a row's chance, and the model believes in one share of the rare class."""
    for share in shares:
        feature = random.choice([0.1, 1.9], rows)
        chance = believed * feature
        yield (
            (random.random(rows) < share * feature).astype(int),
            np.column_stack([1 - chance, chance]),
        )


@pytest.mark.parametrize(("rows", "share"), [(60, 0.4), (500, 0.05), (200, 0.4), (5000, 0.01)])
def test_a_calm_stream_hardly_ever_gets_a_fit(rows, share):
    random = np.random.default_rng(0)
    streams = (two_classes(random, rows, [share] * 50, share) for _ in range(100))
    assert sum(bool(fits(Classification(2), stream)) for stream in streams) <= 3


def test_a_rare_class_that_grows_is_noticed_and_lasting_loss_gets_ever_fewer_fits():
    batches = list(two_classes(np.random.default_rng(0), 500, [0.03] * 10 + [0.1] * 200, 0.03))
    due = fits(Classification(2), batches)
    assert due[0] in (10, 11)
    assert len(due) < 25
    assert due == fits(Classification(2), batches, reloading=True)


@pytest.mark.parametrize("noise", ["standard_normal", "standard_cauchy"])
@pytest.mark.parametrize("rows", [10, 200])
def test_a_regression_is_watched_in_any_unit(noise, rows):
    draw = getattr(np.random.default_rng(0), noise)

    def first_fit(before, after):
        sizes = [before] * 20 + [after] * 20
        signal = np.resize([-50.0, 50.0], rows) * max(before, after)
        due = fits(Regression(), ((signal + size * draw(rows), signal) for size in sizes))
        return due[0] if due else None

    assert sum(first_fit(1e6, 1e6) is not None for _ in range(60)) <= 1
    assert first_fit(3, 1) is first_fit(0, 0) is None
    assert all(20 <= first_fit(1e-6, 8e-6) <= 20 + 200 // rows for _ in range(10))


def test_a_model_that_is_no_better_than_the_base_rate_is_fitted_as_the_rows_double():
    batches = [(np.arange(100) % 2, np.tile([0.8, 0.2], (100, 1)))] * 20
    assert fits(Classification(2), batches) == [1, 3, 7, 15]


def test_a_new_class_gets_a_fit():
    batches = [
        (np.arange(100) % classes, np.eye(3)[np.arange(100) % classes]) for classes in (2, 2, 3, 3)
    ]
    assert fits(Classification(3), batches) == [2]


def test_after_a_reversal_it_ends_near_always_with_fewer_fits(lab):
    dataset = write_rows("rows.csv", *timed_rows(2000, flip_at=400))
    data = DataOptions(protocol="temporal", segment_size=100)
    options = {"retrain": ("drift", "always"), "history": ("all", "2")}
    path = lab.run("linear", datasets=(dataset,), data=data, **options)
    rows = records(
        path,
        "SELECT retrain, r.history, avg(s.prequential_accuracy) FILTER (segment > 16) AS score, "
        "count(*) FILTER (retrained) AS fits FROM segments AS s JOIN results AS r USING (run_id) "
        "GROUP BY ALL",
    )
    runs = {(row["retrain"], row["history"]): row for row in rows}
    for history in options["history"]:
        drift, always = runs["drift", history], runs["always", history]
        assert drift["score"] > always["score"] - 0.05 > 0.6
        assert drift["fits"] <= always["fits"] / 2
