"""Settings that cannot differ on a plan's streams are run once."""

import pytest

from labconsole.experiment.runner.preparing import prepare
from labconsole.notices.runs import SameVariant
from tests.support import column, write_blobs


def prepared(lab, model, settings, **options):
    return prepare(lab.plan(model, settings=settings, **options), lambda *_: None)


def test_the_default_stands_for_the_windows_that_hold_every_segment(lab):
    plan = prepared(lab, "imlp", {"window": (20, 3, 4, 10)})
    assert [job.run.variant for job in plan.jobs] == ["imlp", "imlp (window=3)"]
    assert plan.notices == [SameVariant(f"imlp (window={w})", "imlp") for w in (20, 4)]


def test_a_window_that_matters_on_one_dataset_is_run_on_all(lab):
    datasets = (lab.dataset, write_blobs("long.csv", rows=1500))
    assert len(prepared(lab, "imlp", {"window": (10, 20)}, datasets=datasets).jobs) == 4


def test_gem_shares_its_rows_among_segments_so_each_size_is_run(lab):
    assert len(prepared(lab, "gem", {"memory_rows": (600, 1000)}).jobs) == 2


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [("imlp", "window", (3, 4, 20)), ("replay", "memory_rows", (100, 595, 5000))],
)
def test_the_values_that_count_as_one_do_give_one_model(new_lab, model, name, values):
    small = {"epochs": 2, "hidden": 8}
    assert len(prepared(new_lab(), model, {name: values}).jobs) == 2
    paths = [new_lab().run(model, settings={name: value, **small}) for value in values]
    short, whole, longer = (column(path, "SELECT log_loss FROM segments") for path in paths)
    assert short != whole == longer
