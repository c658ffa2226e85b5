"""What `run` prints by default. `pytest --snapshot-update` renews the snapshot."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from labconsole.cli import output, progress
from labconsole.experiment.plan.defaults import MODELS_FOR_FILES
from labconsole.metrics import EPSILON, MEAN_SEEN
from labconsole.notices.flags import Flag
from labconsole.notices.runs import Busy, NotAudited
from labconsole.session.events import PhaseMarked
from labconsole.session.live import fold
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
    assert [(reply.out + reply.err).count(words) for words in (" busy ", "no rows")] == [1, 1]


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


def rows_under(title, printed):
    """Return the cells of the table whose title starts so, by heading."""
    lines = printed.partition(f"\n{title}")[2].partition("\n\n")[0].splitlines()
    headings, _, *rows = (re.split(r"  +", line.strip()) for line in lines[1:])
    return [dict(zip(headings, row, strict=False)) for row in rows]


def test_every_figure_of_leakage_is_shown(labconsole, narrow):
    printed = labconsole("run", "digits", "--models", "knn,decision-tree", "--leakage").out
    [knn] = (row for row in rows_under("Leakage", printed) if row["model"] == "knn")
    assert "100%" in printed.partition("Answer:")[2]
    assert ({"mem.AUC", "found", "kept", "rebuilt"} <= set(knn), float(knn["kept"])) == (True, 1)
    assert max(map(len, printed.splitlines())) <= 80


def test_a_scenario_shows_its_score(labconsole):
    options = ("--models", "linear", "--scenario", "class:5", "--session", "s.duckdb")
    printed = labconsole("run", "digits", *options).out
    [run] = labconsole("--replay", "s.duckdb", "--format", "json").json()
    assert MEAN_SEEN.short in printed
    assert MEAN_SEEN.show(run[MEAN_SEEN.key]) in printed


def test_serving_is_shown_and_a_busy_machine_is_said_briefly(labconsole):
    with SyntheticSession("s.duckdb") as made:
        dataset = made.dataset("d")
        made.run(dataset, "svm")
        for model in ("mlp", "knn"):
            run = made.run(dataset, model, disturbed=True, serving={1: 0.5, 4: 0.25}, sampled=True)
            for period in ("run", "serving"):
                made.warn(Busy(2.0, period), run_id=run)
    brief, full = (labconsole("--replay", "s.duckdb", *more).out for more in ((), ("--verbose",)))
    served = [
        (row["rows"], float(row["energy"].split()[0])) for row in rows_under("Serving", brief)
    ]
    assert served == [("1", pytest.approx(0.5, 0.05)), ("4", pytest.approx(0.25, 0.05))] * 2
    warnings = [re.findall("Warning: Other.*", printed)[0] for printed in (brief, full)]
    assert [warning.count("knn") for warning in warnings] == [1, 1]
    assert len(warnings[0].partition("This concerns")[0].split()) <= 24
    assert "2.0 cores" in warnings[1]


def test_advise_keeps_the_assumptions_that_an_option_changes(labconsole):
    with SyntheticSession("s.duckdb") as made:
        made.run(made.dataset("d"), "imlp", serving={1: 0.01}, start_up=1.0)
    asked = ("advise", "s.duckdb", "--predictions-per-day", "10")
    brief, full = (
        re.findall("^- .*", labconsole(*asked, *more).out, re.M) for more in ((), ("--verbose",))
    )
    named = [re.findall("--[a-z-]+", line) for line in brief]
    assert named == [["--batch"], ["--rows-per-day"], ["--jobs-per-day"], ["--time"]]
    assert len(full) > len(brief)


def test_an_error_wraps_only_in_a_terminal_and_keeps_a_path_whole(labconsole, monkeypatch):
    path = "the orders of last year/as they came from the shop/orders in the north.duckdb"
    monkeypatch.setattr(sys, "argv", ["labconsole", "--replay", path])
    [piped] = labconsole("--replay", path).err.splitlines()
    monkeypatch.setattr("labconsole.cli.output.terminal_width", lambda _: 30)
    lines = labconsole("--replay", path).err.splitlines()
    assert " ".join(lines) == piped
    assert [path in line for line in lines if len(line) > 30] == [True]
    for command in ("`labconsole run a.csv --serve 1`", "pip install -e '.[networks,privacy]'"):
        assert command in output.wrapped(f"To go on from here, run {command}", None)


def test_a_late_flag_in_a_long_stream_is_shown(labconsole, monkeypatch):
    monkeypatch.setattr(fold, "_MOST_KEPT_SEGMENTS", 2)
    with SyntheticSession("s.duckdb") as made:
        made.run(made.dataset("d", 9), "imlp", mark=Flag.SUSPENDED, sampled=True)
        flags = [event for event in made.events if isinstance(event, PhaseMarked)]
        *early, ending = (event for event in made.events if event not in flags)
        made.events[:] = [*early, *flags, ending]
    assert "energy*" in labconsole("--replay", "s.duckdb").out
    totals = fold.SessionTotals()
    for event in made.events:
        totals.add(event)
    [kept] = (run.result() for run in totals.runs.values())
    assert (kept.status, kept.cost.joules) == ("done", pytest.approx(99))  # Repeats read these.


def test_a_private_model_shows_its_epsilon(labconsole):
    pytest.importorskip("opacus")
    options = ("--models", "imlp-dp", "--session", "s.duckdb")
    printed = labconsole("run", "digits", *options).out
    [run] = labconsole("--replay", "s.duckdb", "--format", "json").json()
    headings, _, row = printed.splitlines()[:3]
    assert ("epsilon" in headings, EPSILON.show(run["epsilon"]) in row) == (True, True)
