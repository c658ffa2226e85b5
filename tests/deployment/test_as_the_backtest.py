"""A deployment that is fed a period at a time does what one backtest over the whole does."""

import multiprocessing
import os
import random
import signal
import time

import numpy as np
import pandas as pd
import pytest

from labconsole import Deployment, deploy
from tests.deployment.shop import BY_DAY, DAYS, HALF, backtest, nightly_export, orders, rows_of
from tests.support import records

PLAN = (
    *(*BY_DAY, "--labelled-at", "known", "--decision", "balanced"),
    *("--models", "imlp-lean,lightgbm-lean", "--set", "lightgbm-lean.rounds=15"),
    *("--retrain", "always,once,every:3,growth:0.3,drift", "--history", "all,3"),
)
POLICIES = ("retrain=once", "retrain=every:3 history=3", "retrain=growth:0.3", "retrain=drift")
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["labconsole.deployment.updating", "pandas", "lightgbm"])


@pytest.fixture(scope="module")
def backtests(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("backtests"), orders()
    answers = folder / "answers.parquet"
    whole = backtest(table, folder / "whole.duckdb", *PLAN, "--save-predictions", answers)
    half = backtest(rows_of(table, 0, HALF), folder / "half.duckdb", *PLAN)
    return table, half, whole, pd.read_parquet(answers)


def variant_of(session, model, words):
    names = [run["variant"] for run in records(session, "FROM results") if run["model"] == model]
    return min((name for name in names if all(word in name for word in words.split())), key=len)


def updating(folder, file, ready=None):
    deployment = Deployment(folder)
    deployment.predict(file)
    if ready:
        os.setsid()
        ready.send(True)
    deployment.update(file, meter="none")


def kill_an_update(folder, file, seconds):
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=updating, args=(folder, file, theirs))
    process.start()
    assert ours.poll(120)
    process.join(seconds)
    if process.exitcode is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)


@pytest.mark.parametrize(
    ("model", "words"), [("imlp-lean", ""), *(("lightgbm-lean", w) for w in ("", *POLICIES))]
)
def test_the_predictions_and_the_fits_are_the_backtests(backtests, tmp_path, model, words):
    table, half, whole, answers = backtests
    variant, chance = variant_of(whole, model, words), random.Random(words)
    deployment = deploy(half, tmp_path / "live", model=variant)
    promised, took = answers[answers["variant"] == variant], 0.0
    killed = chance.sample(range(HALF + 1, DAYS), 1 if model == "imlp-lean" else 3)
    for day in range(HALF, DAYS):
        given = deployment.predict(rows_of(table, day).drop(columns=["late", "known"]))
        expected = rows_of(promised, day)
        assert given.answers.tolist() == expected["answer"].tolist()
        sought = given.classes.index(table["late"].value_counts().index[-1])
        # The last digit follows OpenBLAS's number of threads, which any thread here may change.
        rounding = 1e-6 if model == "imlp-lean" else 0
        np.testing.assert_allclose(
            given.probabilities[:, sought], expected["probability"], 0, rounding
        )
        nightly_export(table, day).to_csv(file := tmp_path / "export.csv", index=False)
        if day in killed:
            kill_an_update(tmp_path / "live", file, chance.uniform(0, 1.5 * took))
        began = time.monotonic()
        deployment.update(file, meter="none")
        took = time.monotonic() - began

    sql = "SELECT variant, retrained, train_rows, validation_rows FROM segments ORDER BY segment"
    fits = [row for row in records(whole, sql) if row["variant"] == variant][HALF:]
    assert records(deployment.session, sql) == fits
    assert [step.action != "kept" for step in deployment.status().state.steps] == [
        row["retrained"] for row in fits
    ]
    if "once" not in words:
        assert any(row["retrained"] for row in fits)


def test_two_updates_take_turns_while_predictions_go_on(backtests, tmp_path):
    table, half, whole, _ = backtests
    deployment = deploy(half, tmp_path / "live", model=variant_of(whole, "lightgbm-lean", ""))
    files = []
    for day in (HALF, HALF, HALF + 1):
        files.append(tmp_path / f"{len(files)}.csv")
        rows_of(table, day).drop(columns="known").to_csv(files[-1], index=False)
    processes = [PROCESSES.Process(target=updating, args=(tmp_path / "live", f)) for f in files]
    for process in processes:
        process.start()
    while any(process.is_alive() for process in processes):
        assert len(Deployment(tmp_path / "live").predict(files[0]).answers) == 80
        time.sleep(0.05)
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert [period["rows"] for period in deployment.status().periods] == [80, 80]
    assert len(records(deployment.session, "FROM segments")) == 2
