"""A user's file, run with no options: its models, its answer, its plan and its resume."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import column

QUICK = ("--meter", "none", "--session", "s.duckdb")


@pytest.fixture
def files():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2)).round(3)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(sold=(x[:, 0] + x[:, 1] > 0).astype(int))
    frame.sort_values("sold").reset_index(drop=True).reset_index().to_csv("sorted.csv", index=False)
    frame.insert(0, "day", pd.date_range("2024-01-01", periods=300))
    frame.to_csv("dated.csv", index=False)
    return frame


def variants(labconsole, *arguments):
    runs = labconsole("run", *arguments, "--dry-run", "--meter", "none", "--format", "json").json()
    return [run["variant"] for run in runs]


def test_a_file_gets_the_lean_models_unless_something_else_is_said(labconsole, files):
    lean = variants(labconsole, "dated.csv")
    assert [name.split()[0] for name in lean] == ["imlp-lean", "lightgbm-lean", "lightgbm-lean"]
    assert "growth:0.3" in lean[2]
    assert variants(labconsole, "dated.csv", "--retrain", "always") == lean[:2]
    Path("new.toml").write_text('datasets = ["dated.csv"]')
    Path("old.toml").write_text('format = 1\ndatasets = ["dated.csv"]')
    assert variants(labconsole, "new.toml") == lean
    for arguments in (["old.toml"], ["dated.csv", "--study"], ["digits"]):
        assert variants(labconsole, *arguments) == ["imlp", "lightgbm"]


@pytest.mark.parametrize("datasets", [["sorted.csv"], ["sorted.csv", "dated.csv"]])
def test_the_plan_has_the_decisions_and_a_resume_keeps_them(labconsole, files, datasets):
    assert labconsole("run", *datasets, "--models", "linear", *QUICK).status == 0
    Path("plan.toml").write_text(labconsole("plan", "s.duckdb").out)
    plan = tomllib.loads(Path("plan.toml").read_text())
    decided = plan["dataset"]["sorted.csv"] if datasets[1:] else plan
    assert (decided["order"], decided["drop"], decided["target"]) == ("shuffled", ["index"], "sold")
    assert labconsole("run", "plan.toml", "--session", "again.duckdb").status == 0
    assert tomllib.loads(labconsole("plan", "again.duckdb").out) == plan
    assert str(Path.cwd()) not in column("again.duckdb", "SELECT plan FROM plans")[0]
    overridden = labconsole("run", "plan.toml", "--target", "a", "--dry-run")
    assert overridden.status
    assert "'a'" in overridden.err
    scores = "SELECT log_loss FROM results ORDER BY run_id"
    assert column("again.duckdb", scores) == column("s.duckdb", scores)

    assert labconsole("run", "--resume", "s.duckdb", "--models", "majority").status == 0
    stored = [json.loads(text) for text in column("s.duckdb", "SELECT summary FROM datasets")]
    decisions = [summary["decided"] for summary in stored]
    assert decisions == decisions[: len(datasets)] * 2


def test_the_plan_of_an_old_session_decides_nothing(labconsole):
    shutil.copy(Path(__file__).parents[1] / "fixtures/format-1/interrupted.duckdb", "old.duckdb")
    plan = tomllib.loads(labconsole("plan", "old.duckdb").out)
    assert (plan["format"], plan["study"]) == (2, True)


def test_the_answer_names_the_target_and_questions_a_perfect_score(labconsole, files):
    files.assign(a=files.a + 20 * files.sold).to_csv("easy.csv", index=False)
    for name, perfect in (("easy.csv", True), ("dated.csv", False)):
        reply = labconsole("run", name, "--models", "decision-tree", "--meter", "none")
        answer = (reply.out + reply.err).partition("Answer:")[2]
        assert "'sold'" in answer
        assert ("perfect" in answer) == perfect


def test_tuned_settings_are_refused_under_another_split(labconsole, files):
    search = ("sorted.csv", "--meter", "none")
    assert labconsole("tune", *search, "--model", "lightgbm", "--trials", 1).status == 0
    run = ("run", *search, "--models", "lightgbm", "--tuned", "--dry-run")
    assert labconsole(*run).status == 0
    for other in (("--splits", 2), ("--test-size", "30%")):
        reply = labconsole(*run, *other)
        assert reply.status
        assert "would test on" in reply.err
