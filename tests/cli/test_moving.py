"""A project's folder moves, and its sessions and plans still know their data."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import duckdb
import pytest

from tests.experiment.models import MEANS
from tests.support import ROOT, column, write_blobs

FILE = "sessions/night.duckdb"


@pytest.fixture
def moved(labconsole, tmp_path, monkeypatch):
    (tmp_path / "old/data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "old")
    data = Path(write_blobs("data/blobs.csv")).absolute()
    models = ("--models", "decision-tree,linear", "--seeds", "0,1", "--segment-size", 200)
    assert labconsole("run", data, *models, "--session", FILE).status == 0
    (tmp_path / "far/away").mkdir(parents=True)
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "far/away/new"))


def test_a_moved_folder_resumes_and_verifies_until_a_score_or_the_data_changes(labconsole, moved):
    assert labconsole("run", "--resume", FILE, "--models", "majority").status == 0
    before = Path(FILE).read_bytes()
    rows = labconsole("verify", FILE, "--format", "json").json()
    assert [row["verdict"] for row in rows] == ["agrees"] * 6
    assert Path(FILE).read_bytes() == before
    with duckdb.connect(FILE) as file:
        file.execute(
            "UPDATE score_values SET value = value + 0.01 WHERE run_id = 2 AND name = 'log_loss'"
        )
    reply = labconsole("verify", FILE, "--format", "json")
    wrong = [row for row in json.loads(reply.out) if row["verdict"] != "agrees"]
    assert (reply.status, [(row["run_id"], row["score"]) for row in wrong]) == (
        1,
        [(2, "log_loss")],
    )
    write_blobs("data/blobs.csv", seed=1)
    reply = labconsole("verify", FILE)
    assert reply.status == 2
    assert "fingerprint" in reply.err


def test_a_plan_carries_fingerprints_and_versions_and_refuses_other_data(labconsole, moved):
    written = labconsole("plan", FILE).out
    plan = tomllib.loads(written)
    assert list(plan["fingerprints"].values()) == column(FILE, "SELECT fingerprint FROM datasets")
    assert {"labconsole", "python", "numba", "scikit-learn"} <= plan["versions"].keys()
    Path("plan.toml").write_text(written.replace('numba = "', 'numba = "0.0.'))
    assert labconsole("run", "plan.toml", "--seeds", 0, "--session", "b.duckdb").status == 0
    [details] = column("b.duckdb", "SELECT details FROM warnings WHERE kind = 'versions'")
    assert len(json.loads(details)["changes"]) == 1
    assert labconsole("run", "plan.toml", "--drop", "a", "--dry-run").status == 0
    lines = Path("data/blobs.csv").read_text().splitlines(keepends=True)
    Path("data/blobs.csv").write_text("".join(lines[:-50]))
    reply = labconsole("run", "plan.toml", "--segment-size", 100, "--session", "c.duckdb")
    assert (reply.status, Path("c.duckdb").exists()) == (2, False)
    assert "fingerprint" in reply.err


def test_verify_imports_only_the_code_that_the_user_names(labconsole, blobs):
    labconsole("run", blobs, "--models", MEANS, "--session", "own.duckdb")
    assert labconsole("verify", "own.duckdb").status == 2
    assert labconsole("verify", "own.duckdb", "--models", MEANS).status == 0
    shutil.copy(ROOT / "tests/fixtures/format-2/commands.duckdb", ".")
    assert labconsole("verify", "commands.duckdb").status == 2


def test_a_plan_has_the_commit_and_late_labels_verify(labconsole, blobs):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (("init",), (*identity, "commit", "--allow-empty", "-m", "First")):
        subprocess.run(["git", *words], check=True, capture_output=True)
    temporal = ("--protocol", "temporal", "--segment-size", 70, "--delay", 1)
    policies = ("--models", "linear", "--retrain", "drift,every:3")
    assert labconsole("run", blobs, *temporal, *policies, "--session", "t.duckdb").status == 0
    commit = tomllib.loads(labconsole("plan", "t.duckdb").out)["versions"]["commit"]
    assert commit == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert labconsole("verify", "t.duckdb").status == 0
