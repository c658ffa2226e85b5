"""Reports of measured commands and recorded runs say what `compare` and `run` would."""

import io
import time

import pytest

from labconsole import record
from labconsole.analysis.report import Report
from labconsole.cli.results import print_results
from labconsole.results.options import ReportOptions
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import IDLE_WATTS, WATTS, SyntheticSession, block_sums


def read(*paths, **options):
    """The answer, the warnings by kind, and the tables."""
    with open_sessions(list(paths)) as sessions:
        report = Report(sessions, ReportOptions(**options), None, lambda *_: None)
    tables = {table.name: table for table in report.tables}
    warnings = tables["warnings"].frame.groupby("kind")["message"].agg(" ".join)
    return " ".join(report.answer()), warnings, tables


def printed(path):
    out = io.StringIO()
    with open_sessions([path]) as sessions:
        print_results(sessions, "table", out)
    return out.getvalue()


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "a.duckdb"
    with SyntheticSession(path, "emulated") as made:
        for repeat, noise in enumerate((0.0, 0.1, -0.1)):
            made.command("old", 20 + noise, repeat, commit="aaa")
            made.command("new", 10 - noise, repeat, mark="under-sampled")
            made.command("broken", 1 + noise, repeat, status="failed" if repeat == 2 else "done")
    return path


def test_a_command_that_broke_does_not_win_and_commands_are_warned_of(commands):
    answer, warnings, _ = read(commands)
    assert answer.startswith("new is the cheapest.")
    assert "emulated energy (10.0 J against 20.0 J)" in answer
    assert printed(commands).splitlines()[-1] == f"Answer: {answer}"
    assert warnings["unmeasured"].startswith("Energy is emulated, not measured")
    assert warnings["under-sampled"].endswith("This concerns 3 runs (new).")
    assert "leave out 1 unfinished run (1 failed)" in warnings["unfinished"]
    assert "broken is not ranked, since its last run failed." in warnings["unfinished"]


def test_net_energy_applies_to_commands(commands):
    answer, _, tables = read(commands, net=True)
    share = 1 - IDLE_WATTS / WATTS
    assert f"emulated net energy ({10 * share:.2f} J against" in answer
    means = tables["command_means"].frame.set_index("command")["joules"]
    assert means["old"] == pytest.approx(20 * share)


def test_commands_of_other_commits_meters_and_machines_are_warned_of(commands, tmp_path):
    with SyntheticSession(tmp_path / "b.duckdb", "emulated", "laptop") as made:
        made.command("old", 21, commit="bbb")
        made.meter("estimate")
        made.command("other", 1)
    answer, warnings, _ = read(commands, made.path)
    assert answer.startswith("new is the cheapest.")
    assert "other is unknown or from another meter" in answer
    assert "old in a.duckdb and b.duckdb are averaged, although their commits" in warnings["mixed"]
    assert "different meters" in warnings["mixed"]
    assert "different machines (laptop and machine-1a2b3c4d)" in warnings["mixed"]


def test_a_recording_is_no_rival_of_the_runs_inside_it(tmp_path):
    with record(tmp_path / "r.duckdb", name="outer", meter="none") as recording:
        # Empty runs can agree to the microsecond, which leaves no spread to test a lead with.
        for milliseconds, name in enumerate(("a", "b") * 3):
            with recording.run(name):
                time.sleep(milliseconds / 1000)
    answer, _, tables = read(recording.path)
    assert "of the time" in answer
    assert "cannot be tested" not in answer
    unranked = tables["command_means"].frame.set_index("command")["unranked"].dropna()
    assert unranked.to_dict() == {"outer": "it holds the other runs"}


def test_a_failed_own_run_is_marked_in_its_own_part_only(tmp_path):
    with SyntheticSession(tmp_path / "b.duckdb") as made:
        dataset = made.dataset("d")
        made.run(dataset, "mlp")
        made.run(dataset, "svm", status="failed", finished=1)
    with record(tmp_path / "r.duckdb", meter="none") as recording:
        with recording.run("mine", dataset="news", seed=0) as run:
            run.log(balanced_accuracy=0.5)
        with pytest.raises(ValueError, match="no"), recording.run("mine", dataset="news", seed=1):
            raise ValueError("no")
    _, warnings, tables = read(made.path, recording.path)
    cells = {
        name: [list(map(str, row[:2])) for row in tables[name].parts[0].rows]
        for name in ("means_classification", "means_classification_your_own_data")
    }
    assert cells["means_classification"] == [["mlp", "0.800"], ["svm", "failed"]]
    assert cells["means_classification_your_own_data"] == [["mine", "0.500 [1 of 2 failed]"]]
    assert "leave out 2 unfinished runs" in warnings["unfinished"]


def test_scores_over_unlike_rows_are_warned_of(tmp_path):
    with SyntheticSession(tmp_path / "s.duckdb") as made:
        dataset = made.dataset("d")
        made.run(dataset, "mlp", sums=block_sums(0.8))
        made.run(dataset, "mlp", sums=block_sums(0.8), split=1)
        made.run(dataset, "svm", sums=block_sums(0.8, rows=400))
    _, warnings, _ = read(made.path)
    assert "different rows (1,000 for mlp; 400 for svm)" in warnings["rows"]
    assert "did not all finish the same splits on d" in warnings["splits"]
