"""`labconsole.record` with phases' joules, several runs, threads and forks."""

import doctest
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import labconsole as package
from labconsole.experiment.own_code import record as module
from labconsole.metrics import ACCURACY
from labconsole.results.groups import compare
from labconsole.results.run import Run
from labconsole.session.reading.reader import open_sessions
from tests.support import ROOT, column, records

FORKS = """
import os, sys, time
import labconsole

with labconsole.record("own.duckdb", meter="emulated", idle=0) as recording:
    for _ in range(3):
        with recording.phase("fork"):
            if (pid := os.fork()) == 0:
                try:
                    with recording.phase("child"):
                        pass
                except labconsole.LabError:
                    sys.exit(5)
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    with recording.phase("after"):
        time.sleep(0.2)
"""


def test_the_docstrings_example():
    assert doctest.testmod(module) == (0, 3)


def test_a_finished_phase_gives_the_joules_that_are_stored():
    with package.record("own.duckdb", meter="emulated", idle=0.1) as recording:
        with recording.phase("work") as phase:
            sum(range(1_000_000))
            with pytest.raises(package.LabError, match="still open"):
                _ = phase.joules
        early = (phase.joules, phase.net_joules, phase.seconds)
    _, total, work = records("own.duckdb", "SELECT * FROM phases")
    assert early == pytest.approx((work["joules"], work["net_joules"], work["seconds"]))
    assert recording.total.joules == total["joules"] > 0
    assert "J emul." in repr(phase)


def test_the_manuals_runs_stand_beside_a_built_in_model(labconsole):
    page = (ROOT / "docs" / "your-code.md").read_text()
    for example in re.findall("```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    assert column("fit.duckdb", "SELECT phase FROM phases") == ["total", "build", "sum"]
    labconsole("run", "digits", "--models", "majority", "--session", "built-in.duckdb")
    with open_sessions(["own.duckdb", "built-in.duckdb"]) as sessions:
        runs = sessions.query("SELECT * FROM results WHERE dataset NOT NULL").records()
    [group] = compare(map(Run.of, runs)).groups
    assert len(group.rivals(group.rows[0], ACCURACY)) == 3
    own = [run for run in runs if run["model"] == "logistic"]
    assert [run["tags"] for run in own] == ["C=0.001", "C=1.0"]
    assert 0.5 < own[0]["balanced_accuracy"] < own[1]["balanced_accuracy"]
    assert own[0]["segments"] == own[0]["planned_segments"]
    assert own[0]["joules"] == pytest.approx(own[0]["train_joules"] + own[0]["infer_joules"])


def test_own_runs_can_predict_numbers():
    with package.record("own.duckdb", meter="none") as recording:
        data = recording.dataset("diabetes")
        with recording.run("zero", dataset=data) as run, run.segment(), run.phase("infer"):
            run.score([0] * len(data.y_test))
        with recording.run("logged", dataset="mine") as run:
            run.log(r2=-0.5)
    zero, logged = records("own.duckdb", "SELECT * FROM results WHERE dataset NOT NULL")
    assert zero["mae"] == pytest.approx(data.y_test.mean())
    assert (zero["task"], zero["decision"]) == ("regression", None)
    assert (logged["task"], logged["r2"]) == ("regression", -0.5)


def test_logged_scores_tags_and_the_commit_are_stored():
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    Path("code.py").write_text("1")
    for words in (["init"], ["add", "."], ["commit", "-m", "first"], ["rev-parse", "HEAD"]):
        commit = subprocess.run([*git, *words], capture_output=True, text=True, check=True).stdout
    Path("code.py").write_text("2")
    with package.record("own.duckdb", tags={"api_key": "hunter2"}) as recording:
        for seed in range(2):
            with recording.run("mine", dataset="clicks", seed=seed, tags={"lr": 0.1}) as run:
                with run.segment(rows=10), run.phase("train"):
                    run.log(balanced_accuracy=0.5, odd=float("nan"))
                run.log({"balanced_accuracy": 0.8 + seed / 100, "bleu": 31})
        with pytest.raises(KeyError), recording.run("broken"):
            raise KeyError
    whole, mine = records("own.duckdb", "SELECT * FROM means")
    assert whole["tags"][:-8] == "api_key=***"
    assert (mine["dataset"], mine["seeds"], mine["tags"]) == ("clicks", 2, "lr=0.1")
    assert mine["balanced_accuracy"] == pytest.approx(0.805)
    assert mine["joules"] > mine["train_joules"] >= 0
    assert column("own.duckdb", "SELECT value FROM scores WHERE name = 'bleu'") == [31, 31]
    assert column("own.duckdb", "SELECT balanced_accuracy FROM segments") == [0.5, 0.5]
    assert set(column("own.duckdb", "SELECT commit FROM results")) == {f"{commit.strip()}-dirty"}
    assert column("own.duckdb", "SELECT status FROM results WHERE model = 'broken'") == ["failed"]


def test_misuse_is_refused_in_a_line(blobs):
    def refused(cause):
        return pytest.raises(package.LabError, match=cause)

    with package.record("own.duckdb") as recording:
        with refused("no option 'size'"):
            recording.dataset(blobs, size=3)
        with refused("whole number"), recording.run("a", seed=0.5):
            pass
        with recording.run("a", dataset=recording.dataset(blobs)) as run:
            with refused("still open"), recording.run("b"):
                pass
            with refused("inside `run.segment"):
                run.score([[1, 0, 0]])
            with refused("cannot be scored"), run.segment():
                run.score([[1, 0, 0]])
            for scores in ({"joules": 1}, {"loss": "low"}, {"balanced_accuracy": 97}):
                with refused(next(iter(scores))):
                    run.log(scores)
        with refused("has ended"):
            run.log(late=1)
    assert "unbilled" in column("own.duckdb", "SELECT kind FROM warnings")


def test_phases_from_many_threads_all_get_their_joules():
    with package.record("own.duckdb") as recording:

        def work(index):
            with recording.phase(f"part {index}") as phase:
                sum(range(10_000))
            return phase.joules

        with ThreadPoolExecutor(8) as pool:
            given = list(pool.map(work, range(64)))
    stored = records("own.duckdb", "SELECT phase, joules FROM phases")
    stored = {row["phase"]: row["joules"] for row in stored}
    assert None not in given
    assert given == [stored[f"part {index}"] for index in range(64)]


def test_a_forked_child_is_refused_and_leaves_the_parent_unharmed():
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{FORKS}"],
        capture_output=True,
        text=True,
        timeout=90,
        check=False,
    )
    assert (done.returncode, done.stdout.split()) == (0, ["5"] * 3)
    [closing_line] = done.stderr.splitlines()  # Only the parent prints one.
    assert closing_line.endswith("own.duckdb")
    phases = records("own.duckdb", "SELECT * FROM phases")
    assert [row["phase"] for row in phases] == ["total", "fork", "fork", "fork", "after"]
    assert phases[-1]["coverage"] == 1
    assert column("own.duckdb", "SELECT status FROM results") == ["done"]
