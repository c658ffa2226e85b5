"""Adding a model to a session, and what a plan can say of single models and datasets."""

from pathlib import Path

from tests.experiment.models import MEANS, REFIT
from tests.support import column, records, write_blobs

SMALL = ("--segment-size", 200, "--seeds", "0,1", "--decision", "balanced")
SCORES = "SELECT variant, seed, decision, segments, log_loss FROM results ORDER BY ALL"


def test_a_model_joins_a_finished_comparison_under_its_rules(labconsole, blobs):
    labconsole("run", blobs, "--models", f"{MEANS},{REFIT}", *SMALL, "--session", "both.duckdb")
    labconsole("run", blobs, "--models", MEANS, *SMALL, "--session", "s.duckdb")
    resume = ("run", "--resume", "s.duckdb", "--models", REFIT)
    assert labconsole(*resume).status == 0
    assert records("s.duckdb", SCORES) == records("both.duckdb", SCORES)
    assert f"{REFIT} is in the session already" in labconsole(*resume).err
    assert labconsole(*resume, "--retrain", "always,once").status == 0
    added = column("s.duckdb", "SELECT variant FROM results WHERE run_id > 4")
    assert added == [f"{REFIT} (retrain=once)"] * 2


def test_added_seeds_give_the_runs_of_a_plan_that_had_them(labconsole, blobs):
    plan = (blobs, "--segment-size", 200, "--splits", 2, "--repeats", 2, "--meter", "none")
    plan += ("--set", "linear.C=0.1,1")
    whole = ("--models", f"linear,decision-tree,{MEANS}", "--seeds", "0,1,2")
    labconsole("run", *plan, *whole, "--session", "whole.duckdb")
    labconsole("run", *plan, "--models", f"linear,{MEANS}", "--seeds", 0, "--session", "s.duckdb")
    resume = ("run", "--resume", "s.duckdb", "--models")
    assert labconsole(*resume[:-1], "--seeds", "1").status == 2  # The class must be named again.
    assert labconsole(*resume, MEANS, "--seeds", "0,1").status == 0
    assert labconsole(*resume, f"{MEANS},decision-tree", "--seeds", "2").status == 0
    assert records("s.duckdb", SCORES) == records("whole.duckdb", SCORES)
    assert column("s.duckdb", "SELECT runs FROM means") == [12] * 4
    before = Path("s.duckdb").read_bytes()
    assert labconsole(*resume, MEANS, "--seeds", "1,2").status == 0
    assert Path("s.duckdb").read_bytes() == before


def test_rounds_that_precision_adds_are_narrated(labconsole, blobs):
    precise = ("--precision", 1e-9, "--max-repeats", 2)
    reply = labconsole("run", blobs, "--models", MEANS, *precise, "--verbose")
    assert f"Run 2/2 done: {MEANS} on blobs, seed 42, repeat 1" in reply.err
    assert (reply.out + reply.err).count("was not reached in 2 repeats") == 1


def test_a_second_meter_is_recorded_beside_the_first(labconsole, blobs):
    meters = ("--meter", "emulated", "--also", "estimate", "--idle", 0)
    reply = labconsole("run", blobs, "--models", MEANS, *meters, "--session", "s.duckdb")
    assert "Second meter: estimate" in reply.err
    both = "SELECT DISTINCT energy_source, second_source FROM side_by_side WHERE ratio IS NOT NULL"
    assert records("s.duckdb", both) == [{"energy_source": "emulated", "second_source": "estimate"}]


def test_a_resume_refuses_what_it_would_have_to_ignore(labconsole, blobs):
    labconsole("run", blobs, "--models", "majority", "--session", "s.duckdb")
    before = Path("s.duckdb").read_bytes()
    for extra, named in (
        (("--models", "majorty"), "Did you mean"),
        (("--set", "knn.n_neighbors=3"), "--models"),
        (("--repeats", "2"), "--repeats"),
    ):
        reply = labconsole("run", "--resume", "s.duckdb", *extra)
        assert (reply.status, named in reply.err) == (2, True), reply.err
    assert Path("s.duckdb").read_bytes() == before


def test_a_model_has_a_display_name_and_a_dataset_its_own_target(labconsole, blobs):
    lines = (line.split(",") for line in Path(write_blobs("other.csv", seed=1)).read_text().split())
    Path("other.csv").write_text("\n".join(f"{label},{a},{b}" for a, b, label in lines))
    options = ("--models", MEANS, "--names", f"{MEANS}=ours", "--targets", "other.csv=label")
    reply = labconsole("run", blobs, "other.csv", *options, "--session", "s.duckdb")
    assert reply.status == 0, reply.err
    assert column("s.duckdb", "SELECT variant FROM results") == ["ours", "ours"]
    assert labconsole("run", "--resume", "s.duckdb", "--models", "majority").status == 0
    assert column("s.duckdb", "SELECT classes FROM datasets") == [3] * 4
    assert "not among the datasets" in labconsole("run", blobs, "--targets", "x.csv=a").err


def test_a_resume_takes_reading_options(labconsole):
    rows = "".join(f"{row % 7},{row % 3},{'pq'[row % 2]}\n" for row in range(60))
    Path("rows.csv").write_text(f"a,b,y\n{rows}")
    assert (
        labconsole("run", "rows.csv", "--models", "majority", "--session", "s.duckdb").status == 0
    )
    Path("rows.csv").write_text(f"a,b,y\n{rows}".replace(",", "~"))
    resume = ("run", "--resume", "s.duckdb", "--models", "linear", "--format", "json")
    assert "--delimiter" in labconsole(*resume).err
    runs = labconsole(*resume, "--delimiter", "~").json()
    assert [run["status"] for run in runs] == ["done", "done"]


def test_a_session_that_took_numbers_with_units_for_text_resumes(labconsole, monkeypatch):
    rows = "".join(f"{row / 4} cm,{row % 6} kg,{'pq'[row % 2]}\n" for row in range(60))
    Path("rows.csv").write_text(f"width,mass,y\n{rows}")
    with monkeypatch.context() as as_in_0_1_0:
        as_in_0_1_0.setattr("labconsole.data.readers.spelling.find_unit", lambda cells: "")
        labconsole("run", "rows.csv", "--models", "majority", "--session", "s.duckdb")
    runs = labconsole("run", "--resume", "s.duckdb", "--models", "linear", "--format", "json")
    assert [run["status"] for run in runs.json()] == ["done", "done"]
