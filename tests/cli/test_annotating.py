"""Annotations change what is shown and averaged, and nothing that was recorded."""

import shutil
from pathlib import Path

import duckdb
import pytest

from labconsole import LabError, report_tables
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.runner.runner import Runner
from labconsole.metrics import ACCURACY
from labconsole.session.annotating import AnnotationRequest
from labconsole.session.format import tables
from labconsole.session.reading.reader import open_sessions
from tests.support import ROOT, column, records, wait_for
from tests.tui.driving import assert_agrees_with_sql, console, preferences_of

FILE = "night.duckdb"
REASON = "A <b>backup</b> ran"


@pytest.fixture
def scores(labconsole, blobs):
    """The balanced accuracy of each run of a tree, by its number."""
    plan = ("--models", "decision-tree,majority", "--seeds", "0,1,2", "--splits", 2)
    runs = labconsole("run", blobs, *plan, "--session", FILE, "--format", "json").json()
    return {run["run_id"]: run["balanced_accuracy"] for run in runs if run["model"] != "majority"}


async def test_an_excluded_run_is_in_no_mean_until_that_is_undone(labconsole, scores):
    first = [number for number in scores if number <= 6]  # the runs on the first split
    kept = [score for number, score in scores.items() if number not in first]
    mean = sum(kept) / len(kept)
    assert abs(mean - sum(scores.values()) / len(scores)) > 0.002
    runs = ",".join(map(str, first))
    shutil.copy(FILE, "backup.duckdb")
    assert labconsole("annotate", FILE, "--run", runs, "--exclude", REASON).status == 0
    assert labconsole("annotate", FILE, "--run", 1, "--rename", "ours").status == 0

    sql = "SELECT runs, balanced_accuracy FROM means WHERE model = 'decision-tree'"
    with duckdb.connect(FILE, read_only=True) as plain:
        assert plain.execute(sql).fetchall() == [(3, pytest.approx(mean))]
    assert labconsole("sql", sql, FILE, "backup.duckdb", "--format", "json").json()[0]["runs"] == 3
    means = labconsole("--replay", FILE).out.partition("Means over")[2]
    assert f"{mean:.3f}" in next(line for line in means.splitlines() if "ours" in line)
    report = report_tables(["backup.duckdb", FILE])
    assert list(report["excluded"]["run_id"]) == first
    assert set(report["excluded"]["exclusion"]) == {REASON}
    by_model = report_tables(FILE)["means"].set_index("model")["balanced_accuracy"]
    assert by_model["ours"] == pytest.approx(mean)

    async with console(session=Path(FILE), size=(120, 40)) as user:
        await user.sees("excluded")
        assert_agrees_with_sql(user.results, FILE)
        await user.press("a")
        await user.sees("means of")
        rows = {row.label: row for row in user.main.pages.results.table.rows}
        assert rows["ours"].interval(ACCURACY).mean == pytest.approx(mean)
        await user.press("T")
        await user.sees(REASON)
        user.app.screen.inputs["undo"].value = "1,2,3,4"
        await user.press("enter")
        await user.until(lambda: set(user.statuses) == {"done"})
        assert {run.variant for run in user.results} == {"decision-tree", "majority"}
    assert column(FILE, "SELECT runs FROM means") == [6, 6]
    assert column(FILE, "SELECT undone FROM annotations") == [True] * 4


def test_notes_are_searched_names_last_and_bad_requests_change_nothing(labconsole, scores):
    def found(word):
        return len(labconsole("sessions", word, "--format", "json").json())

    assert found("paper") == 0
    labconsole("annotate", FILE, "--note", "It's the new fan", "--tag", "paper,draft")
    assert (found("paper"), found("FAN")) == (1, 1)
    labconsole("annotate", FILE, "--undo", 2, "--run", 1, "--rename", "ours")
    assert (found("paper"), found("draft")) == (0, 1)
    before = Path(FILE).read_bytes()
    for bad in (
        ("--exclude", "no run"),
        ("--run", 99, "--note", "x"),
        ("--run", 1, "--exclude", " "),
        ("--run", 1, "--note", "x", "--rename", "majority"),
        ("--run", "1,2", "--rename", "both"),
        ("--undo", 2),
        ("--run", "one"),
    ):
        assert labconsole("annotate", FILE, *bad).status == 2
    assert Path(FILE).read_bytes() == before
    assert labconsole("run", "--resume", FILE, "--seeds", 7).status == 0
    assert records(FILE, "SELECT variant, runs FROM means ORDER BY 1") == [
        {"variant": "majority", "runs": 8},
        {"variant": "ours", "runs": 8},
    ]


@pytest.mark.parametrize("name", ["format-1/interrupted", "format-2/mid-lean"])
def test_an_older_session_loses_nothing_and_still_resumes(labconsole, name):
    shutil.copytree(ROOT / "tests/fixtures" / Path(name).parent, ".", dirs_exist_ok=True)
    path = f"{Path(name).name}.duckdb"
    kept = [table for table in tables() if table not in ("annotation_events", "labconsole_format")]

    def everything():
        with open_sessions([path]) as sessions:
            return [sessions.query(f"FROM {each} ORDER BY ALL").rows for each in (*kept, "queue")]

    before = everything()
    assert labconsole("annotate", path, "--run", 1, "--note", "Old", "--tag", "a").status == 0
    assert everything() == before
    assert labconsole("annotate", path, "--run", 1, "--exclude", "Noisy").status == 0
    runs = labconsole("run", "--resume", path, "--format", "json").json()
    assert [run["status"] for run in runs] == ["excluded"] + ["done"] * (len(runs) - 1)
    assert column(path, "SELECT text FROM annotations") == ["Old", "a", "Noisy"]


async def test_the_console_annotates_its_own_session_and_records_on(blobs):
    async with console(preferences_of([blobs], ["majority"]), size=(120, 40)) as user:
        await user.press("r")
        await user.finished(1)
        await user.until(lambda: not user.main.feeds.live.recording)
        await user.press("T")
        await user.sees("Exclude since")
        user.app.screen.inputs["exclude"].value = REASON
        await user.press("enter")
        await user.until(lambda: user.statuses == ["excluded"])
        await user.press("r")
        await user.finished(2)
        assert_agrees_with_sql(user.results, user.main.feeds.live.path)


def test_only_the_recording_process_annotates_an_open_session(labconsole, blobs):
    runner = Runner(lambda _: None)
    try:
        runner.pause()
        runner.submit(Plan((blobs,), ("majority",), session=FILE))
        runner.annotate(AnnotationRequest(run="1", note="Waiting", rename="ours"))
        with pytest.raises(LabError):
            runner.annotate(AnnotationRequest(run="1", exclude="It has not ended"))
        assert labconsole("annotate", FILE, "--note", "From outside").status == 2
        runner.unpause()
        wait_for(lambda: not runner.busy)
    finally:
        runner.close()
    assert records(FILE, "SELECT variant, status FROM results") == [
        {"variant": "ours", "status": "done"}
    ]
