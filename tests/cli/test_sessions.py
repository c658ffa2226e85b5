"""`labconsole sessions`, and what `--notify` is given."""

import shutil
from pathlib import Path

import pytest

from labconsole.session.reading import reader
from tests.experiment.models import MEANS
from tests.support import ROOT, column, records, spawn, wait_for, write_blobs
from tests.tui.gated import BROKEN

NOTIFY = '{ echo "$LABCONSOLE_EVENT $LABCONSOLE_SESSION"; cat; } > "$LABCONSOLE_EVENT.txt"'


def names(reply):
    return [Path(row["path"]).name for row in reply.json()]


def test_sessions_are_found_from_any_folder_and_searched(labconsole, blobs, monkeypatch):
    labconsole("run", blobs, "--models", "majority", "--session", "far/away/first.duckdb")
    labconsole("run", write_blobs("Other.csv"), "--models", MEANS, "--session", "second.duckdb")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    second, first = labconsole("sessions", "--format", "json").json()
    assert first["path"] == str(Path("../far/away/first.duckdb").resolve())
    assert (second["datasets"], second["state"], second["done"]) == ("Other", "finished", 1)
    with monkeypatch.context() as unchanged:  # Their summaries are kept, so no file is opened.
        unchanged.delattr(reader, "open_sessions")
        for words, found in (
            (["other.csv"], []),
            (["OTHER"], ["second"]),
            (["away", "major"], ["first"]),
        ):
            reply = labconsole("sessions", *words, "--format", "json")
            assert names(reply) == [f"{name}.duckdb" for name in found]
    labconsole("run", "--resume", first["path"], "--models", "linear")
    assert names(labconsole("sessions", "linear", "--format", "json")) == ["first.duckdb"]


def test_a_moved_or_older_session_is_listed_once_its_folder_is_added(labconsole, blobs):
    labconsole("run", blobs, "--models", "majority", "--session", "a/s.duckdb")
    Path("a").rename("b")
    shutil.copy(ROOT / "tests/fixtures/session-format-1.duckdb", "b/old.duckdb")
    Path("b/notes.duckdb").write_text("no session")
    assert names(labconsole("sessions", "--format", "json")) == []
    labconsole("sessions", "--add", ".")
    rows = labconsole("sessions", "--format", "json").json()
    states = {
        Path(row["path"]).stem: (row["state"] == "unreadable", row["done"] > 0) for row in rows
    }
    assert states == {"s": (False, True), "old": (False, True), "notes": (True, False)}


def test_a_running_plan_is_paused_and_stopped_from_the_command_line(labconsole, blobs):
    assert labconsole("sessions", "--stop").status == 2
    Path("halt").touch()
    plan = ("--models", MEANS, "--set", f"{MEANS}.halt_at=0", "--session", "s.duckdb")
    with spawn("run", blobs, *plan) as process:
        try:
            wait_for(Path("halt.reached").exists)
            assert labconsole("sessions", "no-such-word", "--stop").status == 2
            for request, state in (("--pause", "paused"), ("--unpause", "recording")):
                assert labconsole("sessions", request).status == 0
                assert state in labconsole("sessions").out.split()
            assert labconsole("sessions", "blobs", "--stop").status == 0
            assert process.wait(60) == 143
        finally:
            process.kill()
    assert column("s.duckdb", "SELECT status FROM endings") == ["interrupted"]


def test_notify_hears_of_a_failure_and_of_the_end_and_is_not_measured(labconsole, blobs):
    plan = ("--models", f"{BROKEN},{MEANS},majority", "--session", "s.duckdb")
    timed = f"date +%s%6N >> times; {NOTIFY}; sleep 0.3; date +%s%6N >> times; exit 7"
    reply = labconsole("run", "digits", *plan, "--notify", timed)
    failed, ended = (Path(f"{name}.txt").read_text().splitlines() for name in ("failed", "ended"))
    assert failed[0] == f"failed {Path('s.duckdb').absolute()}"
    assert any("no column" in line for line in failed)
    assert ended[-1] == reply.out.splitlines()[-1]
    assert (reply.status, reply.err.count("status 7")) == (1, 2)
    times = list(map(int, Path("times").read_text().split()))
    starts = "SELECT s.t_us - o.t_us + o.unix_us FROM phase_starts AS s, openings AS o"
    for began, returned in zip(times[::2], times[1::2], strict=True):
        assert not [start for start in column("s.duckdb", starts) if began < start < returned]


@pytest.mark.parametrize("arguments", [("plan.toml",), ("digits", "--notify", " ")])
def test_notify_is_never_taken_from_a_plan_nor_empty(labconsole, arguments):
    Path("plan.toml").write_text('datasets = ["digits"]\nnotify = "touch ran"\n')
    assert labconsole("run", *arguments).status == 2
    assert [path.name for path in Path().iterdir()] == ["plan.toml"]


def test_notify_before_a_command_is_refused_and_not_ignored(labconsole):
    assert labconsole("--notify", "true", "models").status == 2
    assert labconsole("models").status == 0


def test_notify_is_not_stored_for_a_resume(labconsole, blobs):
    labconsole("run", blobs, "--models", "majority", "--session", "s.duckdb", "--notify", NOTIFY)
    Path("ended.txt").unlink()
    assert labconsole("run", "--resume", "s.duckdb", "--models", MEANS).status == 0
    assert not Path("ended.txt").exists()
    assert "LABCONSOLE_EVENT" not in str(records("s.duckdb", "FROM plans"))


def test_sessions_that_are_read_together_keep_their_own_summaries(labconsole, blobs):
    labconsole("run", blobs, "--models", "majority", "--session", "a/s.duckdb")
    labconsole("run", blobs, "--models", "majority", "--seeds", "1,2", "--session", "b/s.duckdb")
    labconsole("annotate", "b/s.duckdb", "--note", "new fan")
    assert [row["runs"] for row in labconsole("sessions", "--format", "json").json()] == [2, 1]
    [noted] = labconsole("sessions", "new fan", "--format", "json").json()
    assert Path(noted["path"]).parent.name == "b"
