"""Damaged logs and damaged rows. `python -m tests.session.fuzz` tries many more of them."""

import random
import shutil
from pathlib import Path

import duckdb
import pytest

from labconsole.notices.base import StoredText
from labconsole.session import events as ev
from labconsole.session.files import wal_path
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.start import bookmark_of, continue_recording
from labconsole.session.writing.store import Store
from tests.session.fuzz import try_one
from tests.session.written import write_every_kind
from tests.support import ROOT, column

COMMITS = 60


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A session whose commits are all still in its log."""
    folder = tmp_path_factory.mktemp("killed")
    store = Store.create(folder / "live.duckdb")
    for number in range(COMMITS):
        store.write([ev.Warned(number, "note", "x" * 99), ev.Heartbeat(number, 1, 0, 0, False)])
    found = store.path.read_bytes(), wal_path(store.path).read_bytes()
    store.close()
    return found


@pytest.mark.parametrize(
    ("damage", "least"),
    [
        (lambda log: log[:-4096] + bytes(4096), 45),
        (lambda log: log[:-4099], 45),
        (lambda log: log[:9000] + b"\xff" * 50 + log[9050:], 10),
        (lambda log: bytes(len(log)), 0),
    ],
    ids=["zeroed", "cut", "overwritten inside", "all zeros"],
)
def test_a_damaged_log_loses_only_its_end_and_says_so(killed, damage, least, labconsole):
    path, log = Path("s.duckdb"), damage(killed[1])
    path.write_bytes(killed[0])
    wal_path(path).write_bytes(log)
    notes = "SELECT t_us FROM notices WHERE kind = 'note'"
    reply = labconsole("sql", notes, path, "--format", "json")
    kept = [row["t_us"] for row in reply.json()]
    assert kept == list(range(len(kept)))
    assert least <= len(kept) < COMMITS
    assert "write-ahead log is damaged" in reply.err
    assert wal_path(path).read_bytes() == log

    with open_sessions([path]) as sessions:
        assert sessions.query("FROM warnings WHERE kind = 'damaged-log'").rows
        bookmark = bookmark_of(sessions)
    recorder = continue_recording(path, bookmark, lambda _: None)
    recorder.warn(StoredText("note", "after the resume"))
    recorder.sync()
    assert column(path, notes)[:-1] == kept
    recorder.close()
    [message] = column(path, "SELECT message FROM warnings WHERE kind = 'damaged-log'")
    assert message.endswith("s.duckdb.wal.damaged.")
    assert Path("s.duckdb.wal.damaged").read_bytes() == log


def test_a_sound_log_is_not_called_damaged(killed):
    path = Path("s.duckdb")
    path.write_bytes(killed[0])
    wal_path(path).write_bytes(killed[1])
    assert column(path, "SELECT kind FROM warnings") == ["note"] * COMMITS


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE openings SET t_us = NULL", "openings lacks a time"),
        ("UPDATE phase_starts SET t_us = NULL", "phase_starts lacks a time"),
        ("UPDATE samples SET t_us = NULL", "a sample lacks its time"),
        ("DELETE FROM datasets", "datasets lacks a row"),
        ("DELETE FROM stretches", "stretches lacks a row"),
        ("UPDATE runs SET settings = 'window=3'", "runs.settings is not a JSON object"),
    ],
)
def test_damaged_rows_give_one_line(change, cause, labconsole):
    path = shutil.copy(ROOT / "tests" / "fixtures" / "session-format-1.duckdb", "s.duckdb")
    with duckdb.connect(path) as file:
        file.execute(change)
    reply = labconsole("--replay", path)
    assert (reply.status, reply.err.count("\n")) == (2, 1)
    assert cause in reply.err
    assert column(path, "SELECT count(*) FROM runs") == [2]  # SQL can still look inside


def test_one_damaged_file_among_many_is_left_out(tmp_path):
    sound = write_every_kind(tmp_path / "00.duckdb")
    paths = [sound, *(shutil.copy(sound, f"{number:02}.duckdb") for number in range(1, 23))]
    with duckdb.connect(paths[3]) as file:
        file.execute("ALTER TABLE runs DROP COLUMN uid")
    with duckdb.connect(paths[21]) as file:
        file.execute("DELETE FROM meters")
    with open_sessions(paths, skip_bad=True) as sessions:
        assert [path.name for path, _ in sessions.skipped] == ["03.duckdb", "21.duckdb"]
        sql = "SELECT count(DISTINCT session), count(*), sum(joules) FROM results"
        assert sessions.query(sql).rows == [(21, 63, pytest.approx(21 * 322))]


def test_random_damage_gives_a_result_or_one_line(tmp_path):
    original = write_every_kind(tmp_path / "original.duckdb")
    outcomes = {try_one(original, tmp_path, random.Random(seed)) for seed in range(5)}
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_sql_escapes_control_characters_and_refuses_what_python_cannot_hold(
    output_format, labconsole
):
    given = (ROOT / "tests" / "fixtures" / "session-format-1.duckdb", "--format", output_format)
    odd = "chr(27) || chr(8238)"
    out = labconsole("sql", f'SELECT {odd} AS "a\u202e", [{odd}] AS b', *given).out
    assert out.isascii()
    assert ("\x1b" in out, out.count("\\u202e")) == (False, 3)
    for query in ("SELECT INTERVAL 100000000 YEARS", "FROM reslts", "SELECT '\udcff'"):
        reply = labconsole("sql", query, *given)
        assert (reply.status, reply.out, reply.err.count("\n")) == (2, "", 1)
