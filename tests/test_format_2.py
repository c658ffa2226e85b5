"""The files in `fixtures/format-2` open, resume, predict and go on learning."""

import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from platformdirs import user_state_path

from labconsole import load_model
from tests.support import ROOT, column, records

STORED = ROOT / "tests" / "fixtures" / "format-2"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture(autouse=True)
def stored(away_from_home, monkeypatch):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    monkeypatch.setattr(socket, "gethostname", lambda: "workstation")


@pytest.mark.parametrize(
    ("name", "statuses"),
    [("mid-policy", ["interrupted", "queued"]), ("mid-lean", ["done", "interrupted"])],
)
def test_a_temporal_session_opens_unchanged_and_resumes(labconsole, name, statuses):
    path = Path(f"{name}.duckdb")
    before = path.read_bytes()
    assert column(path, "SELECT status FROM queue") == statuses
    assert labconsole("--replay", path).status == 0
    assert path.read_bytes() == before
    runs = labconsole("run", "--resume", path, "--format", "json").json()
    assert [(run["status"], run["segments"]) for run in runs] == [("done", 12)] * 2
    assert column(path, "SELECT first_segment FROM attempts WHERE attempt = 2") == [7]
    for run in runs:
        for metric, value in EXPECTED["results"][run["model"]].items():
            assert run[metric] == pytest.approx(value, abs=0.005)


def test_a_session_of_commands_is_queried_reported_and_compared_against(labconsole):
    means = "SELECT variant, count(*) runs, avg(joules) joules FROM results GROUP BY ALL ORDER BY 1"
    assert records("commands.duckdb", means) == [pytest.approx(row) for row in EXPECTED["commands"]]
    assert labconsole("report", "commands.duckdb", "--out", "report").status == 0
    assert "seq 900000" in Path("report/index.html").read_text()
    against = ("--against", "commands.duckdb", "--meter", "estimate", "--format", "json")
    reference, _ = labconsole("compare", "true", "--repeats", 2, *against).json()
    assert reference["joules"] == pytest.approx(EXPECTED["commands"][0]["joules"])


def answers(model, rows):
    return (model.predict if model.task == "regression" else model.predict_proba)(rows[:5])


@pytest.mark.parametrize("name", EXPECTED["answers"])
def test_a_saved_model_predicts_as_it_did(name):
    found = answers(load_model(f"{name}.npz"), pd.read_csv("bookings.csv"))
    np.testing.assert_allclose(found, EXPECTED["answers"][name], rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("name", EXPECTED["answers_after_learning"])
def test_a_saved_model_goes_on_learning(name):
    rows = pd.read_csv("bookings.csv")
    load_model(f"{name}.npz").partial_fit(rows).save("updated.npz")
    found = answers(load_model("updated.npz"), rows)
    np.testing.assert_allclose(found, EXPECTED["answers_after_learning"][name], 2e-3, 5e-3)


def test_a_tuning_file_is_used_and_its_search_goes_on(labconsole):
    tuned = ("--models", "lightgbm-lean", "--tuned", "--format", "json")
    [run] = labconsole("run", "diabetes", *tuned).json()
    assert json.loads(run["settings"])["lambda_l1"] == 0.001
    search = ("--model", "lightgbm-lean", "--trials", 3, "--session", "t.duckdb")
    assert labconsole("tune", "diabetes", *search).status == 0
    assert column("t.duckdb", "SELECT trial FROM trials") == [2]
    models = yaml.safe_load(Path("tuning/diabetes.yaml").read_text())["models"]
    assert models["lightgbm-lean"]["trials"] == 3


def test_a_meter_check_applies_to_a_new_session(labconsole):
    shutil.copy("meter-checks.json", user_state_path("labconsole", ensure_exists=True))
    meter = ("--meter", "emulated", "--idle", 0, "--session", "new.duckdb")
    assert labconsole("run", "diabetes", "--models", "mean", *meter).status == 0
    assert column("new.duckdb", "SELECT shortest_phase FROM meters") == [0.24]
