"""Files of format 1: read as they are, and upgraded by a resume."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

from labconsole.errors import LabError
from labconsole.session import views
from labconsole.session.format import FORMAT_1_SCORES, FORMAT_VERSION
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.start import bookmark_of, continue_recording
from tests.session.written import write_every_kind
from tests.support import ROOT, column

FIXTURES = ROOT / "tests" / "fixtures"
RELEASED_VIEWS = list(json.loads((FIXTURES / "format-1" / "surface.json").read_text())["views"])


@pytest.fixture
def old():
    for name in ("interrupted.duckdb", "interrupted.duckdb.wal"):
        shutil.copy(FIXTURES / "format-1" / name, name)
    return Path("interrupted.duckdb")


def as_a_plain_client(path, columns=None):
    """Every table and released view, by the file's own definitions."""
    with duckdb.connect(path, read_only=True) as plain:
        if columns is None:
            tables = [
                name for (name,) in plain.sql("SELECT table_name FROM duckdb_tables").fetchall()
            ]
            columns = {name: plain.sql(f"FROM {name}").columns for name in tables + RELEASED_VIEWS}
            # These scores move to `score_values`, and the view `segments` still has them.
            columns["segment_scores"] = sorted({*columns["segment_scores"]} - {*FORMAT_1_SCORES})
        return columns, {name: plain.sql(query(name, columns)).fetchall() for name in columns}


def query(name, columns, where="true"):
    return f"""SELECT "{'", "'.join(columns[name])}" FROM {name} WHERE {where} ORDER BY ALL"""


def assert_same_rows(found, expected):
    assert len(found) == len(expected)
    for row, other in zip(found, expected, strict=True):
        assert row == other or row == pytest.approx(other, rel=1e-12)


def resume(path):
    with open_sessions([path]) as sessions:
        bookmark = bookmark_of(sessions)
    return continue_recording(path, bookmark, lambda _: None)


def test_beside_a_newer_file_it_answers_as_its_own_views_do_and_is_not_changed(old):
    columns, expected = as_a_plain_client(old)
    before = [path.read_bytes() for path in sorted(Path().glob(f"{old}*"))]
    with open_sessions([write_every_kind(Path("new.duckdb")), old]) as sessions:
        for name in columns:
            rows = sessions.query(query(name, columns, f"session = '{old}'")).rows
            assert_same_rows(rows, expected[name])
        sql = f"SELECT protocol, retrain, split, test_size FROM queue WHERE session = '{old}'"
        assert sessions.query(sql).rows[:2] == [
            ("holdout", "always", 0, 0.15),
            ("holdout", None, 0, 0.15),
        ]
    assert [path.read_bytes() for path in sorted(Path().glob(f"{old}*"))] == before


def test_a_resume_upgrades_it_and_keeps_every_row(old):
    columns, expected = as_a_plain_client(old)
    scores = f"SELECT run_id, segment, {', '.join(FORMAT_1_SCORES)} FROM {{}} ORDER BY ALL"
    with duckdb.connect(old, read_only=True) as plain:
        stored = plain.sql(scores.format("segment_scores")).fetchall()
    [joules] = column(old, "SELECT joules FROM results WHERE run_id = 1")
    recorder = resume(old)
    assert recorder.totals(1).figures["joules"] == pytest.approx(joules)
    recorder.close()
    _, found = as_a_plain_client(old, columns)
    assert [version for version, _ in found["labconsole_format"]] == [FORMAT_VERSION]
    for name in columns.keys() - {"labconsole_format", "openings", "heartbeats"}:
        assert_same_rows(found[name], expected[name])
    with duckdb.connect(old, read_only=True) as plain:
        assert plain.sql(scores.format("segments")).fetchall() == stored != []
    assert set(column(old, "SELECT retrained FROM segments")) == {True}


def test_an_upgrade_that_fails_midway_leaves_format_1(old, monkeypatch):
    before, within_file = as_a_plain_client(old), views.within_file
    with monkeypatch.context() as patched:
        patched.setattr(views, "within_file", lambda v: "?" if v == "results" else within_file(v))
        with pytest.raises(LabError, match="What was stored is safe"):
            resume(old)
    assert as_a_plain_client(old) == before
    resume(old).close()
    assert column(old, "SELECT version FROM labconsole_format") == [FORMAT_VERSION]
