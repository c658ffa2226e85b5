import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info

from labconsole.errors import LabError
from labconsole.learners.base import Context
from labconsole.learners.boosting.rounds import fitting_threads
from labconsole.learners.runtime import limit_threads, resolve_device, warm_up
from labconsole.tasks import column_types
from tests.experiment.limited import WINDOWED, Windowed
from tests.learners.synthetic import even, fitted


def limits():
    return [torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())]


@pytest.mark.parametrize("threads", [1, 2])
def test_the_limit_binds_every_library_in_a_worker_and_is_given_back(threads):
    def work():
        before = limits()
        with limit_threads(threads):
            inside = limits()
        return before, inside, limits()

    work()  # A limit that one thread has given back must not keep another from setting its own.
    with ThreadPoolExecutor(1) as worker:
        before, inside, after = worker.submit(work).result()
    assert inside[0] == max(inside) == threads
    assert after == before


def test_a_device_that_does_not_exist_is_refused():
    with pytest.raises(LabError, match="'cpu'"):
        resolve_device("tpu", network=True)


def test_a_warm_up_changes_no_later_result():
    rows = even(60)
    before = fitted("resnet", rows, epochs=1).predict_proba(rows.x)
    warm_up("resnet", Context(features=2000, classes=300), {"epochs": 100_000})
    np.testing.assert_array_equal(fitted("resnet", rows, epochs=1).predict_proba(rows.x), before)


def test_a_warm_up_pays_a_regressors_first_calls_on_columns_of_both_kinds(monkeypatch):
    seen = []
    monkeypatch.setattr(Windowed, "predict", lambda learner, x: seen.append((learner.context, x)))
    columns = [{"name": f"x{each}"} for each in range(100)] + [{"name": "c", "levels": range(90)}]
    warm_up(WINDOWED, Context(190, 0, column_types=column_types(columns)))
    [(context, x)] = seen
    assert x.shape[1] == context.features == sum(each.width for each in context.column_types) <= 64
    [categorical] = (each for each in context.column_types if each.kind == "categorical")
    assert set(x[:, categorical.features].sum(axis=1)) == {0, 1}


def test_a_warm_up_fits_and_predicts_but_cannot_fail_a_run(monkeypatch):
    calls = []
    predict = KNeighborsClassifier.predict_proba

    def watched(estimator, x):
        calls.append(estimator.n_samples_fit_)
        return predict(estimator, x)

    monkeypatch.setattr(KNeighborsClassifier, "predict_proba", watched)
    warm_up("sklearn.neighbors:KNeighborsClassifier", Context(6, 3), {"n_neighbors": 500})
    assert len(calls) == 1
    assert calls[0] < 500


def test_a_program_that_loads_a_model_itself_gets_threads_that_sleep():
    script = (
        "from labconsole.learners.registry import learner_class; learner_class('lightgbm-lean')"
    )
    chosen = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    shown = subprocess.run(
        [sys.executable, "-c", script],
        env=chosen | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown.stderr)) == {"0"}


@pytest.mark.parametrize(("rows", "threads"), [(1000, 1), (60_000, 2), (10**7, 4)])
def test_a_booster_takes_only_the_threads_that_its_rows_can_keep_busy(rows, threads):
    assert fitting_threads(Context(features=10, classes=2, threads=4), rows) == threads
