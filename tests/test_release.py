"""Programs written against an earlier release, and the files that it stored, go on working."""

import json
import pkgutil
import re
import shutil
import socket
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
import yaml

import labconsole as package
from labconsole.cli.main import _labconsole
from labconsole.experiment.plan.plan_file import read_plan
from labconsole.session.reading.reader import open_sessions
from tests.support import ROOT, column, records

STORED = ROOT / "tests" / "fixtures" / "format-1"
# The names that are promised. Add to this file when a command, flag, name or column is added.
SURFACE = json.loads((STORED.parent / "surface.json").read_text())
EXPECTED = json.loads((STORED / "expected.json").read_text())
# What the release's manual and examples import, or name as an interface.
RELEASED_PATHS = {
    "labconsole.analysis.api": "report_tables write_report",
    "labconsole.errors": "LabError",
    "labconsole.learners.base": "Context Features Learner Monitor Probabilities Rows State",
    "labconsole.learners.info": "ModelInfo Parameter Setting",
    "labconsole.power.meter": "Lost Meter MeterUnusable Request",
    "labconsole.power.readings": "Channel Layout SampleBatch monotonic_us",
}


@pytest.fixture
def stored():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.parametrize(("name", "flags"), SURFACE["commands"].items())
def test_every_command_keeps_its_flags(name, flags):
    command = _labconsole.get_command(click.Context(_labconsole), name) if name else _labconsole
    assert set(flags) <= {
        flag for each in command.params for flag in each.opts + each.secondary_opts
    }


def test_every_view_keeps_its_columns(labconsole):
    labconsole("run", "drift", "--models", "majority", "--session", "new.duckdb")
    for path in ("new.duckdb", shutil.copy(ROOT / "tests/fixtures/session-format-1.duckdb", ".")):
        with open_sessions([path]) as sessions:
            views = sessions.schema()
        for view, columns in SURFACE["views"].items():
            assert set(columns) <= {name for name, _ in views[view]}


def test_every_public_name_still_imports():
    assert set(SURFACE["names"]) == set(package.__all__)
    paths = [f"labconsole:{name}" for name in package.__all__]
    paths += [
        f"{module}:{name}" for module, names in RELEASED_PATHS.items() for name in names.split()
    ]
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.py")):
        for module, names in re.findall(
            r"from (labconsole[\w.]*) import ([\w, ]+)", page.read_text()
        ):
            paths += [f"{module}:{name.strip()}" for name in names.split(",")]
    assert all(pkgutil.resolve_name(path) is not None for path in paths)


def test_an_interrupted_session_opens_unchanged_and_resumes(stored, labconsole, monkeypatch):
    assert column("interrupted.duckdb", "SELECT status FROM queue") == ["done", "queued", "queued"]
    path = Path("mid-run.duckdb")
    before = path.read_bytes()
    assert column(path, "SELECT status FROM queue") == ["done", "interrupted", "queued"]
    assert labconsole("--replay", path).status == 0
    assert path.read_bytes() == before
    monkeypatch.setattr(socket, "gethostname", lambda: "workstation")
    runs = labconsole("run", "--resume", path, "--format", "json").json()
    assert [(run["status"], run["segments"]) for run in runs] == [("done", 5)] * 3
    # The run went on from its checkpoint: nothing was fitted again, and nothing started over.
    assert column(path, "SELECT first_segment FROM attempts WHERE attempt = 2") == [3]
    assert not records(path, "FROM phases WHERE phase = 'restore'")
    # This small imlp-plus magnifies a CPU's rounding, so only a run on this CPU can judge it.
    *_, unbroken = labconsole("run", "plan.toml", "--format", "json").json()
    expected = EXPECTED["results"] | {"imlp-plus": unbroken}
    for run in runs:
        for metric in ("balanced_accuracy", "log_loss"):
            assert run[metric] == pytest.approx(expected[run["model"]][metric], abs=0.02)


@pytest.mark.parametrize("name", ["imlp", "imlp-plus"])
def test_a_saved_network_predicts_as_it_did(name):
    found = package.load_model(STORED / f"{name}.npz").predict_proba(pd.DataFrame(EXPECTED["rows"]))
    np.testing.assert_allclose(found, EXPECTED["probabilities"][name], atol=1e-4)


def test_a_plan_means_what_it_did():
    plan = read_plan(STORED / "plan.toml")
    assert (plan.models, plan.seeds) == (("linear", "imlp", "imlp-plus"), (3,))
    assert (plan.data.drop, plan.data.segment_size, plan.meter.core_watts) == (("x9",), 1000, 12.5)
    assert (plan.decision, plan.settings["imlp.hidden"]) == ("balanced", (8,))


def test_a_tuning_file_is_used_and_its_search_goes_on(stored, labconsole):
    quick = ("--set", "lightgbm.rounds=2", "--segment-size", 2600, "--format", "json")
    [run] = labconsole("run", "drift", "--models", "lightgbm", "--tuned", *quick).json()
    assert json.loads(run["settings"])["num_leaves"] == 401
    search = ("tune", "drift", "--model", "lightgbm", "--trials", 3, "--session", "t.duckdb")
    assert labconsole(*search).status == 0
    assert column("t.duckdb", "SELECT trial FROM trials") == [2]
    assert (
        yaml.safe_load(Path("tuning/drift.yaml").read_text())["models"]["lightgbm"]["trials"] == 3
    )
