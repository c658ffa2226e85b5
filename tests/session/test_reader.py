import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import pytest

from labconsole.errors import Cancelled, LabError
from labconsole.session.reading import snapshot
from labconsole.session.reading.deriving import open_derived
from labconsole.session.reading.reader import open_sessions
from labconsole.session.views import view_names
from labconsole.session.writing.store import Store
from tests.support import ROOT, column, records

FORMAT_1 = ROOT / "tests" / "fixtures" / "session-format-1.duckdb"
OLDEST_DUCKDB = ROOT / ".venv" / "oldest-duckdb"


@pytest.fixture
def session():
    return Path(shutil.copy(FORMAT_1, "it's.duckdb"))


def test_the_format_1_fixture_opens_whole(session):
    for derive in (False, True):
        runs = records(session, "SELECT * FROM results", derive=derive)
        assert [(run["model"], run["status"], run["segments"]) for run in runs] == [
            ("imlp", "done", 3),
            ("linear", "done", 3),
        ]
        assert [run["balanced_accuracy"] for run in runs] == pytest.approx(
            [0.970075, 0.966239], abs=1e-6
        )
        assert [run["joules"] for run in runs] == pytest.approx([19.46757, 2.7143], abs=1e-4)
    assert column(session, "SELECT count(*) FROM power") == [4946]


def test_the_oldest_duckdb_reads_every_view_of_a_new_session(scene):
    if not OLDEST_DUCKDB.is_dir():
        pytest.skip("needs DuckDB 1.2 in .venv/oldest-duckdb, where .ci/run installs it")
    scene.segment(0)
    script = (
        "import duckdb, sys; file = duckdb.connect(sys.argv[1], read_only=True)\n"
        "for view in sys.argv[2:]: file.sql(f'FROM {view}').fetchall()\n"
        "print(duckdb.__version__[:3], *file.sql('SELECT round(joules) FROM results').fetchone())"
    )
    arguments = [sys.executable, "-c", script, scene.end(), *view_names()]
    answer = subprocess.check_output(arguments, env={"PYTHONPATH": OLDEST_DUCKDB}, text=True)
    assert answer == "1.2 125.0\n"


def test_a_plain_client_sees_the_same_views_when_it_attaches_the_file(scene):
    scene.segment(0)
    path = scene.end()
    with duckdb.connect() as plain, open_sessions([path]) as sessions:
        plain.execute(f"ATTACH '{path}' AS night (READ_ONLY)")
        for view in view_names():
            ours = sessions.query(f"SELECT * EXCLUDE (session) FROM {view}").rows
            assert plain.sql(f"FROM night.{view}").fetchall() == ours


def test_reading_a_live_file_from_its_own_process_keeps_its_lock(scene):
    scene.segment(0)
    scene.recorder.sync()
    assert column(scene.path, "SELECT status FROM results") == ["running"]
    intruder = [sys.executable, "-c", f"import duckdb; duckdb.connect('{scene.path}')"]
    assert "lock" in subprocess.run(intruder, capture_output=True, text=True).stderr


def test_readers_see_whole_commits_while_the_recorder_checkpoints(scene):
    done = threading.Event()

    def record():
        for number in range(10_000):
            scene.segment(number, train=0.2, infer=0.2)
            scene.recorder.sync(checkpoint=number % 2 == 0)
            if done.wait(0.02):
                return

    writer = threading.Thread(target=record)
    writer.start()
    try:
        seen = [records(scene.path, "SELECT segments, joules FROM results") for _ in range(6)]
    finally:
        done.set()
        writer.join()
    runs = [run for found in seen for run in found if run["segments"]]
    assert runs
    assert [run["joules"] for run in runs] == pytest.approx([20 * run["segments"] for run in runs])
    assert scene.recorder.failure is None


def test_an_open_reader_does_not_stop_a_writer(session):
    with open_sessions([session]) as sessions:
        Store(session).close()
        assert sessions.query("FROM results", limit=1).truncated


@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE runs",
        "SELECT 1; DELETE FROM file_0.runs",
        "COPY results TO 'stolen.csv'",
        "EXPLAIN ANALYZE COPY results TO 'it''s.duckdb'",
        "COPY (PIVOT results ON model) TO 'stolen.csv'",
        "ATTACH 'other.duckdb'",
        "SET enable_external_access = true",
        "SELECT * FROM read_text('secret.txt')",
        "SELECT * FROM 'secret.csv'",
        "SELECT * FROM read_blob('it''s.duckdb')",
    ],
)
def test_a_query_changes_nothing_and_reads_no_other_file(session, query):
    for name in ("secret.txt", "secret.csv"):
        Path(name).write_text("a\n1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(LabError):
        records(session, query)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_pivot_is_a_query(session):
    rows = records(session, "PIVOT results ON model USING max(segments) GROUP BY dataset")
    assert rows == [{"dataset": "digits", "imlp": 3, "linear": 3}]


def test_a_query_that_never_ends_can_be_cancelled(session):
    with open_sessions([session]) as sessions:
        stopped = threading.Event()

        def keep_interrupting():
            while not stopped.wait(0.05):
                sessions.interrupt()

        threading.Thread(target=keep_interrupting, daemon=True).start()
        with pytest.raises(Cancelled):
            sessions.query("SELECT sum(hash(range)) FROM range(1000000000000000)")
        stopped.set()
        assert sessions.query("SELECT count(*) FROM results").rows == [(2,)]


def test_a_strangers_views_are_never_run(session):
    Path("secret.csv").write_text("a\n1\n")
    with duckdb.connect(session) as stranger:
        stranger.execute("CREATE OR REPLACE VIEW results AS FROM 'secret.csv'")
    assert column(session, "SELECT model FROM results") == ["imlp", "linear"]
    with duckdb.connect(session) as stranger:
        stranger.execute("DROP TABLE runs; CREATE VIEW runs AS FROM 'secret.csv'")
    with pytest.raises(LabError, match="not a labconsole session"):
        open_sessions([session])


def test_a_newer_format_is_refused_in_plain_words(session):
    with duckdb.connect(session) as future:
        future.execute("UPDATE labconsole_format SET version = 99; DROP TABLE samples")
    with pytest.raises(LabError, match=r"format 99.*Upgrade labconsole"):
        open_sessions([session])


@pytest.mark.parametrize("kept", [0, 10, 5000, 20_000, 500_000, -700_000])
def test_a_cut_off_file_is_refused(session, kept):
    os.truncate(session, kept % session.stat().st_size)
    with pytest.raises(LabError, match=r"cut off|not a labconsole session"):
        open_derived(session)


def test_files_of_one_name_are_told_apart_and_one_file_counts_once(session):
    Path("other").mkdir()
    paths = [session, Path(shutil.copy(session, "other")), session.absolute()]
    with open_sessions(paths) as sessions:
        counts = sessions.query("SELECT session, count(*) FROM results GROUP BY 1").rows
    assert sorted(count for _, count in counts) == [2, 2]


def test_a_copy_outlasts_any_number_of_checkpoints_that_come_between(session, monkeypatch):
    """A busy machine may let a checkpoint into every try for a long while."""
    copy_file, tries = snapshot._copy_file, []

    def interrupted(path, copy):
        copy_file(path, copy)
        tries.append(copy)
        if len(tries) <= 120:
            with session.open("r+b") as file:
                file.write(bytes([len(tries)]))

    monkeypatch.setattr(snapshot, "_copy_file", interrupted)
    monkeypatch.setattr(snapshot.time, "sleep", lambda _: None)
    snapshot._copy(str(session), "copy.duckdb")
    assert len(tries) > 120
    assert Path("copy.duckdb").read_bytes() == session.read_bytes()
    tries.clear()
    monkeypatch.setattr(snapshot, "_MOST_CPU_SECONDS", 1e-4)
    with pytest.raises(OSError, match="changes faster"):
        snapshot._copy(str(session), "copy.duckdb")
