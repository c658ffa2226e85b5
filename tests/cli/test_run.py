import csv
import io
import os
import pty
import shutil
import subprocess
import sys
import termios
from pathlib import Path

import duckdb
import pytest

from tests.experiment.models import MEANS, REFIT
from tests.support import ROOT, records, spawn, write_blobs

QUICK = ("--models", MEANS)


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_the_run_its_replay_sql_and_a_plain_client_agree(labconsole):
    settings = ("--set", "imlp.epochs=3", "--set", "lightgbm.rounds=5", "--idle", 0.2)
    live = labconsole("run", "digits", *settings, "--meter", "emulated", "--format", "json").json()
    [path] = Path("sessions").iterdir()
    assert [(run["model"], run["energy_source"]) for run in live] == [
        ("imlp", "emulated"),
        ("lightgbm", "emulated"),
    ]
    assert all(run["balanced_accuracy"] > 0.7 and run["netscore_ba"] > 0 for run in live)
    with duckdb.connect(path, read_only=True) as plain:
        answer = plain.sql(f"SELECT '{path.name}' AS session, * FROM results")
        others = [[dict(zip(answer.columns, row, strict=True)) for row in answer.fetchall()]]
    others.append(labconsole("--replay", path, "--format", "json").json())
    others.append(labconsole("sql", "select * from results", "--format", "json").json())
    for rows in others:
        assert rows == [pytest.approx(run) for run in live]


def test_replay_derives_energy_from_the_samples(labconsole):
    shutil.copy(ROOT / "tests/fixtures/session-format-1.duckdb", "s.duckdb")
    before = labconsole("--replay", "s.duckdb", "--format", "json").json()
    with duckdb.connect("s.duckdb") as file:
        file.execute("UPDATE phase_energy SET joules = 0")
        file.execute("UPDATE channels SET reading_scale = reading_scale * 2")
    after = labconsole("--replay", "s.duckdb", "--format", "json", "--alpha", 10).json()
    assert [run["joules"] for run in after] == pytest.approx([2 * run["joules"] for run in before])


def test_an_estimate_is_labelled_beside_every_figure(labconsole, blobs):
    reply = labconsole("run", blobs, *QUICK, "--session", "s.duckdb")
    assert "Meter: estimate" in reply.err
    assert "700 rows" in reply.err
    course, _, results = labconsole("--replay", "s.duckdb", "-v").out.partition("\n\n")
    assert course.count(" J") == course.count(" J est.") > 0
    for out in (reply.out, results):
        heading, _, row = out.strip().splitlines()[:3]
        assert heading.index("estimated energy") + len("estimated energy") == row.index(" J") + 2
    assert (
        "estimated, not measured" in labconsole("sql", "select joules from results", "s.duckdb").err
    )


def test_a_setting_given_twice_keeps_both_values(labconsole, blobs):
    twice = ("--models", "knn", "--set", "knn.n_neighbors=1", "--set", "knn.n_neighbors=5")
    assert len(labconsole("run", blobs, *twice, "--dry-run", "--format", "json").json()) == 2


def test_a_failed_run_gives_exit_1(labconsole, blobs):
    reply = labconsole("run", blobs, "--models", f"{MEANS},{REFIT}", "--set", f"{MEANS}.fail_at=0")
    assert reply.status == 1
    assert (reply.out + reply.err).count("RuntimeError: it broke [/x] <b>") == 1
    assert any(row.startswith(MEANS) and row.endswith("failed") for row in reply.out.splitlines())


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("run", "No dataset"),
        ("run nothing.csv", "nothing.csv"),
        ("run blobs.csv digitz", "digits"),
        ("run blobs.csv --target lable", "label"),
        ("run blobs.csv --models lightgmb", "lightgbm"),
        ("run blobs.csv --models imlp --set imlp.windw=3", "window"),
        ("run blobs.csv --set window", "MODEL.PARAM=VALUE"),
        ("run blobs.csv --meter pmd:./no-port", "no-port"),
        ("run blobs.csv --meter rapl", "RAPL"),
        ("run blobs.csv --meter wall", "wall"),
        ("run blobs.csv --seeds a", "--seeds"),
        ("run blobs.csv --seeds -1", "seed"),
        ("run blobs.csv --threads 0", "--threads"),
        ("run blobs.csv --idle nan", "--idle"),
        ("run blobs.csv --order sorted", "--order"),
        ("run blobs.csv --workers 2", "--cluster"),
        ("run blobs.csv --session taken.duckdb", "never overwritten"),
        ("run blobs.csv --session blobs.csv/s.duckdb", "Cannot create"),
        ("run blobs.csv --save-models blobs.csv", "--save-models"),
        ("run blobs.csv --session what?.duckdb", "a ? in it"),
        ("run blobs.csv --colour", "--colour"),
        ("run missing.toml", "missing.toml"),
        ("run --resume missing.duckdb", "missing.duckdb"),
        ("run --resume taken.duckdb", "not a labconsole session"),
        ("run --resume taken.duckdb --decision balanced", "--decision"),
        ("--replay missing.duckdb", "missing.duckdb"),
        ("--replay blobs.csv", "not a labconsole session"),
        ("--replay .", "not a labconsole session"),
        ("taken.duckdb", "not a labconsole session"),
        ("sql select", "no sessions"),
        ("sql select missing.duckdb", "missing.duckdb"),
        ("plan taken.duckdb", "not a labconsole session"),
        ("tune blobs.csv --model knn", "no settings with a range"),
        ("tune blobs.csv --trials 0", "--trials"),
        ("measure -- no-such-program", "no-such-program"),
        ("rnu", "Did you mean 'run'"),
        ("", "needs a terminal"),
        ("--models imlpp", "Did you mean 'imlp'"),
        ("--set imlp.windw=3", "window"),
        ("--meter pdm", "pdm"),
        ("--session taken.duckdb", "not a labconsole session"),
        ("--meter estimate run blobs.csv", "after a command"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(labconsole, blobs, line, named):
    duckdb.connect("taken.duckdb").close()
    before = snapshot()
    reply = labconsole(*line.split())
    assert (reply.status, reply.out, reply.err.count("\n")) == (2, "", 1), reply.err
    assert named in reply.err
    assert snapshot() == before


def test_users_text_stays_text(labconsole):
    name = "=1+1 [red]it's \x1b[2J"
    data = write_blobs(f"{name}.csv", header='"distance, km",[a].[b],<script>')
    table = labconsole("run", data, *QUICK, "--session", "it's.duckdb")
    assert "=1+1 [red]it's \\x1b[2J" in table.err
    assert "\x1b" not in table.out + table.err + labconsole("--replay", "it's.duckdb").out
    query = "select dataset, -1 as \"=x\", '@a' as b, 'a\rb' as c, null as d from results"
    out = labconsole("sql", query, "it's.duckdb", "--format", "csv").out
    header, row = csv.reader(io.StringIO(out, newline=""))
    assert header == ["dataset", "'=x", "b", "c", "d"]
    assert row[0].startswith("'=1+1")
    assert row[1:] == ["-1", "'@a", "a\rb", ""]


def test_sql_unites_the_sessions_and_names_what_it_skipped(labconsole):
    Path("sessions").mkdir()
    for name in ("a", "b"):
        shutil.copy(ROOT / "tests/fixtures/session-format-1.duckdb", f"sessions/{name}.duckdb")
    Path("sessions/notes.duckdb").write_text("not a database")
    query = "select session, count(*) as n, 'nan'::double as n from results group by 1 order by 1"
    reply = labconsole("sql", query, "--format", "json")
    assert reply.json() == [{"session": f"{x}.duckdb", "n": 2, "n_1": None} for x in "ab"]
    assert "sessions/notes.duckdb" in reply.err
    assert labconsole("sql", "from results where false", "--format", "json").json() == []
    assert labconsole("sql", "drop table runs").status == 2


def test_options_override_a_plan_and_the_session_gives_it_back(labconsole, blobs):
    Path("plan.toml").write_text(
        f'datasets = ["blobs.csv"]\nmodels = ["{MEANS}", "knn"]\nseeds = [1, 2]\n'
        f'segment_size = 200\n[set]\n"{MEANS}.decay" = 0.1\nknn.n_neighbors = 3\n'
    )
    before = snapshot()
    listed = labconsole("run", "plan.toml", "--dry-run", "--format", "json").json()
    assert [(run["seed"], run["segments"]) for run in listed] == [(1, 2), (1, 2), (2, 2), (2, 2)]
    assert labconsole("run", "plan.toml", "--dry-run", "--meter", "rapl").status == 2
    assert snapshot() == before
    assert labconsole("run", "plan.toml", *QUICK, "--seeds", 7, "--session", "a.duckdb").status == 0
    Path("again.toml").write_text(labconsole("plan", "a.duckdb").out)
    assert labconsole("run", "again.toml", "--session", "b.duckdb").status == 0
    query = "SELECT variant, seed, segments, log_loss FROM results"
    [first] = records("a.duckdb", query)
    assert (first["variant"], first["seed"], first["segments"]) == (f"{MEANS} (decay=0.1)", 7, 2)
    assert records("b.duckdb", query) == [first]


def test_a_terminal_gets_a_progress_bar_and_a_table_that_fits(blobs):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 60))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERM", "xterm")
        process = spawn(
            "run", blobs, *QUICK, "--set", f"{MEANS}.seconds=1.2", stderr=theirs, stdout=theirs
        )
    os.close(theirs)
    drawn = b""
    with pytest.raises(OSError, match="Input/output"):
        while True:
            drawn += os.read(ours, 4096)
    os.close(ours)
    assert process.wait() == 0
    assert "━" in drawn.decode()
    results = drawn.decode().rpartition("\nmodel ")[2]
    assert " J" in results[: results.index("Answer:")]
    assert max(map(len, results.splitlines())) <= 60


@pytest.mark.parametrize(
    "arguments", [["--help"], ["--replay", "s.duckdb"], ["sql", "from results", "s.duckdb"]]
)
def test_reading_a_session_loads_no_heavy_library(arguments):
    shutil.copy(ROOT / "tests/fixtures/session-format-1.duckdb", "s.duckdb")
    command = [sys.executable, "-X", "importtime", "-m", "labconsole", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    heavy = {
        "torch",
        "textual",
        "sklearn",
        "lightgbm",
        "xgboost",
        "catboost",
        "matplotlib",
        "pandas",
    }
    assert "click" in loaded
    assert not loaded & (heavy | {"numpy", "duckdb"} if arguments == ["--help"] else heavy)
