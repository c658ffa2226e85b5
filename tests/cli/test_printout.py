"""What `run` prints by default. `pytest --snapshot-update` renews the snapshot."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from labconsole.cli import progress
from labconsole.experiment.plan.defaults import MODELS_FOR_FILES
from labconsole.notices.runs import Busy, NotAudited
from tests.analysis.synthetic import SyntheticSession
from tests.experiment.models import MEANS, REFIT


class TextFile(SingleFileSnapshotExtension):
    _file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr("labconsole.cli.output.terminal_width", lambda _: 80)


@pytest.fixture
def orders():
    x = np.random.default_rng(0).normal(size=(900, 3)).round(3)
    late = np.where(x.sum(axis=1) > 0, "yes", "no")
    days = pd.date_range("2024-01-01", periods=len(x), freq="h")
    frame = pd.DataFrame({"date": days, "amount": x[:, 0], "distance": x[:, 1], "late": late})
    frame.to_csv("orders.csv", index=False)
    return frame


def record(path, datasets=("orders",), retrain="growth:0.3"):
    plan = [
        ("imlp-lean", 0.86, 2, {}),
        ("lightgbm-lean", 0.9, 30, {}),
        (f"lightgbm-lean (retrain={retrain})", 0.899, 9, {"retrain": retrain}),
    ]
    with SyntheticSession(path, "emulated") as made:
        for dataset in map(made.dataset, datasets):
            for seed, noise in enumerate((-0.001, 0, 0.001)):
                for variant, score, joules, policy in plan:
                    figures = (score + noise, joules * (1 + noise))
                    made.run(dataset, variant, *figures, seed=seed, sampled=True, **policy)
            made.run(dataset, "svm", status="failed")
        made.run(dataset, "imlp-lean", seed=3, status="failed")
    return path


def test_the_default_output(labconsole, orders, narrow, snapshot):
    options = ("--models", "majority", "--meter", "estimate", "--session", "live.duckdb")
    opening = labconsole("run", "orders.csv", *options).err.partition("live.duckdb\n")
    screens = ["".join(opening[:2])]
    for datasets in (["orders"], ["orders", "churn", "fraud"]):
        screens.append(labconsole("--replay", record(f"{len(datasets)}.duckdb", datasets)).out)
    assert max(len(line) for screen in screens for line in screen.splitlines()) <= 80
    assert "\n".join(screens) == snapshot(extension_class=TextFile)


def test_a_first_run_of_two_models_takes_about_120_words(labconsole, orders):
    reply = labconsole("run", "orders.csv", "--models", f"{MODELS_FOR_FILES[1]},linear")
    # A busy or slow machine adds a warning and lines of progress, which are counted apart.
    passing = ("Warning: Other processes", "[")
    lines = [line for line in (reply.err + reply.out).splitlines() if not line.startswith(passing)]
    assert reply.status == 0
    assert 80 <= len(" ".join(lines).split()) <= 135
    assert all(fact in reply.err for fact in ("'late'", "'date'", "time order", ".duckdb"))


def test_a_guess_about_the_file_is_said(labconsole, orders):
    rows = orders.assign(order_id=range(len(orders)))[["order_id", *orders]].to_csv(index=False)
    Path("titled.csv").write_text(f"Orders of 2024\n{rows}")
    said = labconsole("run", "titled.csv", "--models", "majority", "--dry-run").err
    assert all(fact in said for fact in ("'order_id'", "header on line 2"))
    assert "Read as" not in labconsole("run", "orders.csv", "--models", "majority", "--dry-run").err


@pytest.mark.parametrize(("retrain", "shown"), [("always", True), ("growth:0.3", False)])
def test_netscore_needs_verbose_and_a_fit_at_every_segment(labconsole, retrain, shown):
    path = record("s.duckdb", retrain=retrain)
    assert "NS-BA" not in labconsole("--replay", path).out
    assert ("NS-BA" in labconsole("--replay", path, "--verbose").out) == shown
    assert "netscore_ba" in labconsole("--replay", path, "--format", "json").json()[0]


@pytest.mark.parametrize("options", [(), ("--verbose",), ("--format", "csv")])
def test_a_stored_warning_is_said_once(labconsole, options):
    with SyntheticSession("s.duckdb") as made:
        run = made.run(made.dataset("d"), "mlp", disturbed=True)
        for notice in (Busy(2.0, "run"), NotAudited("no rows")):
            made.warn(notice, run_id=run)
    reply = labconsole("--replay", "s.duckdb", *options)
    assert [(reply.out + reply.err).count(words) for words in ("cores busy", "no rows")] == [1, 1]


@pytest.mark.parametrize("output_format", ["table", "csv"])
def test_a_failed_run_is_said_once_and_again_on_a_resume(labconsole, blobs, output_format):
    plan = ("--models", f"{MEANS},{REFIT}", "--set", f"{MEANS}.fail_at=0", "--seeds", "1,2")
    for arguments in ((blobs, *plan, "--session", "s.duckdb"), ("--resume", "s.duckdb")):
        reply = labconsole("run", *arguments, "--format", output_format)
        messages = reply.err + (reply.out if output_format == "table" else "")
        assert (reply.status, messages.count("it broke")) == (1, 1)


def test_a_night_takes_few_lines_of_a_log(monkeypatch, capsys):
    now = 0.0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    with progress.bar("Starting") as bar:
        for now in range(0, 8 * 3600, 5):
            bar("working", now / (8 * 3600))
    assert 10 <= len(capsys.readouterr().err.splitlines()) <= 25
