"""Marked values go into every command, and none may come out in a file that is shared."""

import base64
import json
import os
import re
import shutil
import socket
import zipfile
import zlib
from pathlib import Path
from typing import ClassVar

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import labconsole as package
from labconsole import logs
from labconsole.cli.main import _COMMANDS
from labconsole.experiment.recording.run import new_run
from labconsole.experiment.streaming.checkpoints import Checkpoints
from labconsole.files import keep_as_private
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.info import Parameter
from labconsole.learners.registry import create_learner
from tests.experiment.models import MEANS, Means
from tests.support import ROOT, column, records, write_blobs

REMOTE = "tests.test_leaks:Remote"
PROJECT = "planted-folder"
DATA = ("patients.csv", "--meter", "estimate")
SECRET = ("--set", f"{REMOTE}.api_key=planted-key")
SHELL = "true -pplanted1 planted2 --token planted3 https://hooks.example.org/planted4"

# Each command's uses, in order, with their statuses. A new command needs a line here.
# `{here}` is the project's folder. What `sql`, `plan` and `advise` print counts as an export.
USES = {
    "run": [
        (1, "{here}/patients.csv", "--meter", "estimate", "--session", "run.duckdb", *SECRET,
         "--models", f"majority,{REMOTE}", "--set", f"{REMOTE}.fail=off,on", "--serve", "1",
         "--set", f"{REMOTE}.server=db://ann:planted-login@db", "--save-models", "{here}/models",
         "--set", f"{REMOTE}.halt={{here}}/halt", "--debug"),
        (0, *DATA, "--session", "time.duckdb", "--time", "seen", "--models", "majority",
         "--segment-size", "100"),
        (1, *DATA, "--session", "frame.duckdb", "--models", "tests.test_leaks:Quoting:frame"),
        *((0, *DATA, "--session", f"{name}/run.duckdb", "--models", "majority")
          for name in ("again", "more")),
        (2, *DATA, "--target", "email", "--debug"),
    ],
    "tune": [
        (0, *DATA, "--session", "tune.duckdb", "--model", REMOTE, *SECRET, "--trials", "2",
         "--space", f"{REMOTE}.decay=0.1..0.9", "--tuning-dir", "{here}/tuning"),
    ],
    "measure": [
        (0, "--session", "measure.duckdb", "--meter", "estimate", "--", *SHELL.split(),
         "{here}/patients.csv"),
    ],
    "compare": [
        (1, "--session", "compare.duckdb", "--meter", "estimate", "--repeats", "1", SHELL,
         "echo planted5 >&2; false"),
        (0, "--session", "against.duckdb", "--meter", "estimate", "--repeats", "1", SHELL,
         "--against", "{here}/measure.duckdb"),
    ],
    "annotate": [(0, "run.duckdb", "--run", "1", "--note", "A note", "--rename", "plain")],
    "verify": [(0, "{here}/time.duckdb")],
    "plan": [(0, "run.duckdb"), (0, "tune.duckdb")],
    "sql": [(0, "FROM results", ".", "--format", "csv")],
    "advise": [(0, "run.duckdb", "--predictions-per-day", "100", "--format", "json")],
    "table": [(0, "{here}/more/run.duckdb", "--by-dataset")],
    "report": [
        (0, *(f"{name}.duckdb" for name in ("run", "tune", "compare", "against", "python")),
         "{here}/again/run.duckdb", "{here}/more/run.duckdb", "--out", "report",
         "--tables", "all", "--formats", "tex,md"),
    ],
    "deploy": [(0, "time.duckdb", "--out", "{here}/live", "--model", "majority")],
    "predict": [(0, "live", "patients.csv", "--out", "live/answers.csv")],
    "update": [(0, "live", "{here}/later.csv", "--meter", "estimate")],
    "status": [(0, "live", "--format", "json")],
    "datasets": [(0, "{here}/patients.csv")],
    "sessions": [(0, "--format", "csv")],
    "models": [(0,)],
    "meter": [(0, "--meter", "estimate", "--seconds", "0.1")],
}  # fmt: skip
EXPORTING = ("plan", "sql", "advise", "status", "table")


class Remote(Means):
    parameters: ClassVar = {
        **Means.parameters,
        "api_key": Parameter("none", "a secret"),
        "server": Parameter("none", "a secret under a plain name"),
        "fail": Parameter(False, "raises"),
    }
    quick: ClassVar = {**Means.quick, "fail": False}

    def fit(self, train, validation, monitor):
        if self.settings["fail"]:
            key, token = self.settings["api_key"], os.environ["REMOTE_TOKEN"]
            raise RuntimeError(
                f"{key} and {token} with password=planted-word were refused on "
                f"{socket.gethostname()} in {Path.cwd()}"
            )
        Path(os.environ["SEEN_KEYS"]).write_text(self.settings["api_key"])
        super().fit(train, validation, monitor)


class Quoting(DummyClassifier):
    def fit(self, x, y):
        if len(x) > 200:  # The warm-up's rows are synthetic.
            raise ValueError(f"I cannot use {x.iloc[0].to_dict()}")
        return super().fit(x, y)


@pytest.fixture(autouse=True)
def project(away_from_home, tmp_path, monkeypatch):
    (tmp_path / PROJECT).mkdir()
    monkeypatch.chdir(tmp_path / PROJECT)
    monkeypatch.setenv("REMOTE_TOKEN", "planted-variable")
    monkeypatch.setenv("SEEN_KEYS", str(tmp_path / "seen"))
    monkeypatch.setattr(socket, "gethostname", lambda: "planted-host")
    random, rows = np.random.default_rng(0), range(300)
    table = {
        "email": [f"planted{row}@example.org" for row in rows],
        "seen": pd.date_range("1987-06-05 04:03", periods=300, freq="h")[random.permutation(300)],
        "doctor": random.choice(["Dr Planted", "dr planted.", "Dr Planted Too"], 300),
        "weight": (weight := random.normal(size=300)),
        "class": np.where(weight + random.normal(size=300) > 0, "ill", "well"),
    }
    pd.DataFrame(table).to_csv("patients.csv", index=False)
    Path("patients.csv").chmod(0o600)
    before = os.umask(0o022)
    yield
    os.umask(before)


def readable(path):
    """Return all that can be read from a file, with whatever is packed in it."""
    if path.suffix == ".duckdb":
        with duckdb.connect(str(path), read_only=True) as file:
            tables = file.execute("SELECT table_name FROM duckdb_tables()").fetchall()
            return str([file.execute(f"FROM {table}").fetchall() for (table,) in tables])
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return str([archive.read(name).replace(b"\0", b"") for name in archive.namelist()])
    parts = [path.read_bytes()]
    for encoded in re.findall(rb"base64,([\w+/=]+)", parts[0]):
        raw = base64.b64decode(encoded)
        parts.append(zlib.decompress(raw, 31) if raw.startswith(b"\x1f\x8b") else raw)
    return str(parts)


def leaks_in(folder):
    leaks = {}
    for path in (path for path in Path(folder).rglob("*") if path.is_file()):
        text = f"{path.relative_to(folder)} {readable(path)}"
        if path.suffix == ".npz":  # A saved model needs the categories that it was fitted on.
            text = re.sub(r"(?i)dr planted", "", text)
        if marks := re.findall(r"(?i)(?:planted|1987-06-05).{0,30}", text):
            leaks[str(path.relative_to(folder))] = marks[:3]
    return leaks


def mode(path):
    return Path(path).stat().st_mode & 0o777


def test_every_command_is_searched_for_leaks():
    assert set(USES) == set(_COMMANDS)


def test_no_command_stores_a_marked_value(labconsole, monkeypatch):
    monkeypatch.setenv(logs.PATH_VARIABLE, "debug.log")
    with (
        pytest.raises(ValueError, match="planted"),
        package.record("python.duckdb", meter="estimate", tags={"key": "planted6"}) as recording,
    ):
        with recording.run("nothing", dataset=recording.dataset("patients.csv")):
            pass
        float(pd.read_csv("patients.csv")["email"][0].partition("@")[0])
    later = pd.read_csv("patients.csv", parse_dates=["seen"])
    later.assign(seen=later["seen"] + pd.Timedelta(days=20)).to_csv("later.csv", index=False)
    for command, uses in USES.items():
        for number, (status, *words) in enumerate(uses):
            reply = labconsole(command, *(word.format(here=Path.cwd()) for word in words))
            assert reply.status == status, reply.err
            if command in EXPORTING:
                Path(f"{command}-{number}.txt").write_text(reply.out)
    Path("later.csv").unlink()
    for rows in Path("live").glob("learnt-*"):  # A retrained model keeps its rows, privately.
        assert mode(rows) == 0o600
        rows.unlink()
    assert leaks_in(".").keys() == {"patients.csv"}, leaks_in(".")
    assert "machine 1" in Path("report/tables/machines.csv").read_text()
    made = [
        path for name in ("models", "tuning", "report", "live") for path in Path(name).rglob("*.*")
    ]
    assert {path.suffix for path in made} >= {".npz", ".yaml", ".sqlite", ".html"}
    assert [path for path in (*made, "run.duckdb", "python.duckdb") if mode(path) != 0o600] == []
    assert mode("measure.duckdb") == 0o644
    assert "I cannot use" in column("frame.duckdb", "SELECT error FROM queue")[0]
    [saved] = Path("models").glob("*Remote*")
    with pytest.raises(package.LabError, match="settings="):
        package.load_model(saved, allow_import=REMOTE)
    secrets = {"api_key": "again", "server": "again"}
    model = package.load_model(saved, allow_import=REMOTE, settings=secrets)
    assert model.settings["halt"] == str(Path("halt").absolute())
    model.save("copy.npz")
    assert mode("copy.npz") == 0o600


def test_a_report_masks_what_an_old_session_stored(labconsole):
    for name in ("mid-policy", "commands"):
        shutil.copy(ROOT / f"tests/fixtures/format-2/{name}.duckdb", ".")
    warnings = [
        "Left out 'name': it looks like an id or free text, with 9 values such as 'Ann Planted'. "
        "--categorical keeps such a column.",
        "Column 'doctor' has 'Planted' and 'planted', which are kept apart.",
    ]
    with duckdb.connect("mid-policy.duckdb") as file:
        for message in warnings:
            file.execute("INSERT INTO notices VALUES (1, 'data', ?, NULL, 1)", [message])
        file.execute("UPDATE runs SET variant = 'net (api_key=planted1)' WHERE run_id = 1")
        file.execute("UPDATE runs SET settings = ?", [json.dumps({"api_key": "planted1"})])
        file.execute("UPDATE meters SET host = 'planted-elsewhere'")
        file.execute("INSERT INTO endings VALUES (1e9, 1, 1, 'failed', 'bad planted1', NULL)")
    with duckdb.connect("commands.duckdb") as file:
        file.execute("UPDATE runs SET variant = variant || ' -pplanted2'")
        file.execute("UPDATE runs SET model = variant")
    reply = labconsole(
        "report",
        "mid-policy.duckdb",
        "commands.duckdb",
        "--out",
        "report",
        "--tables",
        "all",
        "--formats",
        "tex,md",
    )
    assert reply.status == 0, reply.err
    assert leaks_in("report") == {}
    assert "Left out 'name'" in Path("report/tables/warnings.csv").read_text()


def test_a_moved_project_resumes_once_the_secret_is_given_again(labconsole, monkeypatch, tmp_path):
    write_blobs("labelled.csv")
    run = ("--models", REMOTE, "--targets", "labelled.csv=label", "--session", "sessions/s.duckdb")
    monkeypatch.setenv("SEEN_KEYS", "missing/seen")  # The run fails until this is put right.
    assert labconsole("run", "labelled.csv", *run, *SECRET, "--meter", "estimate").status == 1
    monkeypatch.setenv("SEEN_KEYS", "seen")
    monkeypatch.chdir(tmp_path)
    Path("deeper").mkdir()
    Path(PROJECT).rename("deeper/moved")
    resume = ("run", "--resume", "deeper/moved/sessions/s.duckdb", "--retry-failed", *run[:2])
    refused = labconsole(*resume)
    assert (refused.status, f"--set {REMOTE}.api_key=" in refused.err) == (2, True)
    assert [run["status"] for run in labconsole(*resume, *SECRET, "--format", "json").json()] == [
        "done"
    ]
    assert Path("seen").read_text() == "planted-key"
    Path("plan.toml").write_text(labconsole("plan", resume[2]).out)
    assert '"deeper/moved/labelled.csv"' in Path("plan.toml").read_text()
    assert labconsole("run", "plan.toml").status == 2
    assert labconsole("run", "plan.toml", *SECRET).status == 0


def test_a_model_that_cannot_be_written_fails_the_command_and_a_resume_writes_it(
    labconsole, monkeypatch
):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    options = ("--models", MEANS, "--save-models", "models")
    with monkeypatch.context() as patch:
        patch.setattr(zipfile.ZipFile, "writestr", full)
        first = labconsole("run", write_blobs("b.csv"), "--session", "s.duckdb", *options)
    assert (first.status, list(Path("models").iterdir())) == (1, [])
    results = "SELECT status, balanced_accuracy, joules, segments FROM results"
    before = records("s.duckdb", results)
    assert before[0]["status"] == "done"
    assert labconsole("run", "--resume", "s.duckdb", *options).status == 0
    assert len(list(Path("models").glob("*.npz"))) == 1
    assert records("s.duckdb", results) == [pytest.approx(before[0])]
    assert labconsole("run", "--resume", "s.duckdb", *options).status == 0
    assert column("s.duckdb", "SELECT attempts FROM queue") == [2]


def test_checkpoints_are_the_owners_alone():
    run = new_run("stream", "replay", "replay", {})
    Checkpoints(Path("s.duckdb"), run).save(0, {"rows": np.zeros(3)}, stored=0)
    folder = Path("s.duckdb.checkpoints")
    assert [mode(path) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_an_outside_catboost_obeys_the_run_and_leaves_no_folder():
    x, y = np.random.default_rng(0).normal(size=(20, 2)).astype(np.float32), np.arange(20) % 2
    context = Context(features=2, classes=2, seed=7, threads=1)
    learner = create_learner("catboost:CatBoostClassifier", context, {})
    learner.fit(Rows(x, y), Rows(x[:0], y[:0]), Monitor())
    assert learner.predict_proba(x).shape == (20, 2)
    assert (learner.estimator.random_seed_, learner.estimator.get_param("thread_count")) == (7, 1)
    assert not Path("catboost_info").exists()


@pytest.mark.parametrize(
    ("file", "folder", "expected"),
    [(0o644, 0o755, 0o644), (0o640, 0o755, 0o640), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600)],
)
def test_a_file_is_as_private_as_its_source_and_the_folders_around_that(file, folder, expected):
    Path("data").mkdir(folder)
    Path("data/source").touch(file)
    Path("made").touch()
    keep_as_private(Path("made"), Path("data/source"))
    assert mode("made") == expected


def test_a_full_log_stops_growing_and_keeps_what_it_had(monkeypatch):
    monkeypatch.setenv(logs.PATH_VARIABLE, "mine.log")
    monkeypatch.setattr(logs, "_MOST_BYTES", 100)
    log, sizes = Path("mine.log"), set()
    log.write_text("mine\n" * 50)
    logs.start_log()
    for _ in range(3):
        with log.open("a") as file:
            file.write("noise" * 100)
        logs.limit_log()
        sizes.add(log.stat().st_size)
    logs.end_log()
    assert log.read_text().startswith("mine\n" * 50)
    assert len(sizes) == 1
    assert "noise" not in log.read_text()
