"""`--dry-run` estimates a plan's time. The models here charge a clock of their own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import psutil
import pytest

from labconsole import Learner, Parameter
from labconsole.cli import dry_run
from labconsole.experiment.estimate import estimating, probe
from labconsole.experiment.estimate.estimating import Duration, estimate
from labconsole.experiment.estimate.workload import workloads
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.runner.preparing import prepare
from labconsole.progress import no_progress
from labconsole.session.reading.reader import open_sessions

spent = [0.0]


def clock():
    return spent[0]


class Even(Learner):
    uses_validation = False

    def fit(self, train, validation, monitor):
        spent[0] += len(train.y) / 100

    def predict_proba(self, x):
        return np.full((len(x), self.context.classes), 1 / self.context.classes)


class Square(Even):
    def fit(self, train, validation, monitor):
        spent[0] += (len(train.y) / 600) ** 2


class Epochs(Even):
    parameters: ClassVar = {
        "epochs": Parameter(50, "", 1, 99),
        "patience": Parameter(100, ""),
        "batch_size": Parameter(128, ""),
    }

    def fit(self, train, validation, monitor):
        for epoch in range(self.settings["epochs"]):
            spent[0] += len(train.y) / 100
            monitor.epoch(epoch)


class Raising(Even):
    def fit(self, train, validation, monitor):
        raise ValueError("a secret cell")


class Crashing(Even):
    def fit(self, train, validation, monitor):
        os.kill(os.getpid(), signal.SIGKILL)


class Hanging(Even):
    def fit(self, train, validation, monitor):
        time.sleep(600 * (len(train.y) != 160))  # The warm-up has 160 rows.


class Killing(Even):
    def fit(self, train, validation, monitor):
        Path("helper").write_text(str(os.getpid()))
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)


EVEN, SQUARE, EPOCHS, RAISING, CRASHING, HANGING = (
    f"{__name__}:{kind.__name__}" for kind in (Even, Square, Epochs, Raising, Crashing, Hanging)
)
DIGITS = ("digits", "--meter", "none", "--segment-size", 300)
SIZES = np.cumsum([306, 306, 305, 305, 305])


@pytest.fixture
def dry(labconsole, monkeypatch):
    monkeypatch.setattr(estimating, "MOST_SECONDS", 600)
    monkeypatch.setattr(dry_run, "estimate", partial(estimate, clock=clock))

    def ranges(*arguments):
        reply = labconsole(*arguments, "--dry-run", "--format", "json")
        assert reply.status == 0, reply.err
        ranges.said = reply.err
        return [(row["seconds_low"], row["seconds_high"]) for row in reply.json()]

    return ranges


def assert_near(ranges, seconds, width=5):
    for (low, high), true in zip(ranges, seconds, strict=True):
        assert low <= true <= high <= width * low


def test_the_range_holds_the_cost_of_each_kind_of_growth(dry):
    ranges = dry("run", *DIGITS, "--models", f"{EVEN},{SQUARE},{EPOCHS}")
    assert_near(ranges, [SIZES.sum() / 100, ((SIZES / 600) ** 2).sum(), SIZES.sum() / 2], width=3)
    assert sorted((SQUARE, EVEN, EPOCHS), key=dry.said.rindex) == [EPOCHS, EVEN, SQUARE]
    assert not list(Path().rglob("*.duckdb"))


def test_early_stopping_precision_and_a_time_limit_bound_the_range(dry):
    arguments = ("run", *DIGITS, "--models", EPOCHS, "--set", f"{EPOCHS}.patience=9")
    [(low, high)] = dry(*arguments)
    assert low < SIZES.sum() / 10 < SIZES.sum() / 2 < high
    more = ("--meter", "estimate", "--precision", "1%", "--max-repeats", 4, "--timeout", 100)
    assert dry(*arguments, *more) == [(100, 401)]


@pytest.mark.parametrize(
    "lines",
    [
        'retrain = "always,once,every:3,growth:0.5,drift"\nhistory = "all,2"',
        'protocol = "temporal"\ndelay = 2\nretrain = "always,every:2,drift"\nhistory = "3"',
    ],
)
def test_the_workload_has_the_fits_that_a_run_makes(labconsole, lines):
    plan = f'datasets = "drift"\nmodels = "{EVEN},majority"\nmeter = "none"\n{lines}'
    Path("plan.toml").write_text(plan)
    assert labconsole("run", "plan.toml", "--session", "s.duckdb").status == 0
    with open_sessions(["s.duckdb"]) as sessions:
        sql = "SELECT run_id, train_rows + validation_rows FROM segments WHERE retrained"
        fits = sessions.query(f"{sql} ORDER BY segment").rows
    for number, job in enumerate(prepare(plan_from_toml(plan), no_progress).jobs, 1):
        made = [rows for run_id, rows in fits if run_id == number]
        least, most = (work.fits.tolist() for work in workloads(job))
        if "drift" in job.run.variant:
            assert sum(least) <= sum(made) < sum(most)
        else:
            assert least == made == most


def test_a_model_that_fails_or_hangs_is_unknown_and_the_rest_are_timed(dry, monkeypatch):
    monkeypatch.setattr(probe, "FIT_SECONDS", 2)
    *failed, last = dry("run", *DIGITS, "--models", f"{RAISING},{CRASHING},{HANGING},{EPOCHS}")
    assert failed == [(None, None)] * 3
    assert last[0] > 0
    assert "unknown, but at least" in dry.said
    assert "ValueError" in dry.said
    assert "secret" not in dry.said


def test_a_killed_estimate_leaves_no_fit_running():
    command = [sys.executable, "-m", "labconsole", "run", *map(str, DIGITS), "--dry-run"]
    root = str(Path(__file__).parents[2])
    killed = subprocess.run(
        [*command, "--models", f"{__name__}:Killing"],
        env=os.environ | {"PYTHONPATH": root},
        check=False,
    )
    assert killed.returncode == -signal.SIGKILL
    deadline = time.monotonic() + 10
    with suppress(psutil.NoSuchProcess):
        helper = psutil.Process(int(Path("helper").read_text()))
        while helper.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_nothing_is_timed_beside_another_measurement(dry):
    code = (
        "from labconsole.power.turns import *; t = Turn(); t.take(id); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as other:
        other.stdout.readline()
        assert dry("run", *DIGITS, "--models", EVEN) == [(None, None)]
        other.communicate(b"\n")


def test_a_cluster_is_unknown_and_idle_time_is_counted():
    plan = 'datasets = ["digits", "drift"]\nmodels = "knn"\ncluster = "scheduler:1"\nidle = 30'
    result = estimate(prepare(plan_from_toml(plan), no_progress).jobs, no_progress)
    assert all(run.unknown for run in result.runs.values())
    assert (result.total.low, result.total.high) == (35, 35)


def test_a_resume_counts_only_what_is_left(dry, labconsole):
    assert labconsole("run", *DIGITS, "--models", EPOCHS, "--session", "s.duckdb").status == 0
    resume, before = ("run", "--resume", "s.duckdb"), Path("s.duckdb").read_bytes()
    assert labconsole(*resume, "--dry-run").out == ""
    ranges = dry(*resume, "--models", EPOCHS, "--seeds", "42,1,2")
    assert_near(ranges, [SIZES.sum() / 2] * 2)
    assert Path("s.duckdb").read_bytes() == before

    [job] = prepare(plan_from_toml('datasets = "digits"\nmodels = "imlp"'), no_progress).jobs
    whole, job.first_segment = workloads(job)[0], 2
    assert workloads(job)[0].fits.tolist() == whole.fits[2:].tolist()


def test_a_search_counts_the_trials_that_are_left(dry, labconsole):
    search = ("tune", *DIGITS, "--model", EPOCHS, "--space", f"{EPOCHS}.epochs=10..30")
    search += ("--set", f"{EPOCHS}.patience=100", "--set", f"{EPOCHS}.batch_size=128")
    trial = 20 * 0.85 * SIZES[-1] / 100
    assert_near(dry(*search, "--trials", 40), [40 * trial], width=8)
    assert not Path("tuning").exists()
    assert labconsole(*search, "--trials", 3).status == 0
    assert_near(dry(*search, "--trials", 4), [trial], width=8)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0.1, 59, "under a minute"),
        (21.7, 200, "22 s to 3 min"),
        (60, 61, "about 1 min"),
        (8_000, 123_456, "2 to 34 h"),
        (100_000, 1e6, "28 h to 12 days"),
    ],
)
def test_a_range_is_rounded(low, high, words):
    assert str(Duration(low, high)) == words
