"""Intervals, ties, protocols, meters and users' own runs, as the report and `run` tell them."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from labconsole import record
from labconsole.analysis.api import AdviceOptions, report_tables
from labconsole.analysis.figures import curves, trade_off
from labconsole.analysis.figures.canvas import Looks
from labconsole.analysis.page import Contents, to_page
from labconsole.analysis.report import Report
from labconsole.analysis.tables.latex import to_latex
from labconsole.analysis.tables.writers import to_csv, to_markdown
from labconsole.cli.results import print_results
from labconsole.errors import LabError
from labconsole.notices.flags import Flag
from labconsole.results.notices import meaning_of
from labconsole.results.options import ReportOptions
from labconsole.session.reading.reader import open_sessions
from labconsole.text import printable
from tests.analysis.synthetic import SyntheticSession, block_sums
from tests.support import records

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "session-format-1.duckdb"
STEERING = "\x1b[2J\u202e"
CHECK = {
    "verdict": "doubtful",
    "checked_at": "2025-01-02T03:04:05",
    "lag_seconds": 0.04,
    "problems": ["EPS2 is dead."],
}


class Told:
    """One session, as the report and as `run` tell it."""

    def __init__(self, path):
        out = io.StringIO()
        with open_sessions([path]) as sessions:
            self.report = Report(sessions, ReportOptions(), None, lambda *_: None)
            self.means = sessions.frame("SELECT * FROM means")
            print_results(sessions, "table", out, verbose=True)
        self.printed = out.getvalue()
        self.tables = {table.name: table for table in self.report.tables}
        self.findings = " ".join(line for _, own in self.report.findings() for line in own)
        self.warnings = " ".join(self.frame("warnings")["message"])

    def frame(self, name):
        return self.tables[name].frame


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    path = tmp_path_factory.mktemp("certainty") / "s.duckdb"
    with SyntheticSession(path, also="estimate", check_outcome=json.dumps(CHECK)) as made:
        plain = made.dataset("d", 2, order="original", class_names=["no", f"yes{STEERING}"])
        models = [("imlp", 0.9, 9), ("mlp", 0.895, 40), ("linear", 0.8, 9.1)]
        for number, (model, accuracy, joules) in enumerate(models):
            for repeat, noise in enumerate((0.95, 1.05, 1.0)):
                made.run(
                    plain,
                    model,
                    accuracy,
                    joules * noise,
                    sums=block_sums(accuracy, seed=number),
                    mark="stuck channel" if model == "linear" else None,
                    repeat=repeat,
                    disturbed=(model, repeat) == ("mlp", 1),
                )
        timed = made.dataset("d", 4, order="original", protocol="temporal")
        for delay in (0, 2):
            rules = {"protocol": "temporal", "delay": delay}
            made.run(timed, "last-label", 0.7, 1, **rules)
            made.run(timed, "svm", 0.75, 20, retrain="always", **rules)
            made.run(timed, "svm", 0.6, 5, retrain="every:3", fits=(0, 3), **rules)
        made.warn(f"odd{STEERING}")
        made.run(plain, f"svm{STEERING}", status="failed")
    return Told(path)


def test_the_report_run_and_the_view_give_the_same_interval(told):
    view = told.means.query("model == 'mlp'").iloc[0]
    row = told.frame("means_classification").set_index("model").loc["mlp"]
    keys = ["joules", "joules_low", "joules_high"]
    assert row[keys].tolist() == pytest.approx(view[keys].tolist())
    assert "82.0 J ({:.3g} to {:.3g})".format(*view[keys[1:]]) in told.printed
    assert row[["balanced_accuracy_low", "balanced_accuracy_high"]].isna().all()
    assert not any("±" in to_markdown(table).partition("|")[2] for table in told.tables.values())


def test_a_tie_is_called_a_tie(told):
    verdicts = told.frame("differences_classification").set_index(["measure", "model", "other"])[
        "verdict"
    ]
    assert verdicts["balanced_accuracy"].tolist() == ["tie", "better", "better"]
    # One of mlp's runs was disturbed, so no verdict on its energy is sure.
    assert verdicts["joules"].tolist() == ["tie", "not sure", "not sure"]
    for words in (told.findings, told.printed):
        assert "It is a tie with mlp (95% paired bootstrap: a gap of −0.0" in words
        assert "It is a tie with linear (95% t interval over runs: " in words
    assert "| **★ 0.895 (0.8" in to_markdown(told.tables["means_classification"])


def test_samples_are_counted_by_kind_and_disturbed_runs_stay(told):
    row = told.frame("samples_classification").set_index("model").loc["mlp"]
    assert row[["runs", "seeds", "splits", "repeats", "disturbed"]].tolist() == [3, 1, 1, 3, 1]
    assert "0.5 A" in row["stated_error"]
    assert "Stated error of pmd-usb" in told.printed
    for words in (told.warnings, told.printed):
        assert "busy during 1 run. Time and energy may be too high there" in words
        assert "This concerns mlp on d." in words


def test_confusions_and_recall_come_from_the_sums(told):
    counts = told.frame("confusion_classification").query("model == 'linear'")
    assert counts["rows"].tolist() == pytest.approx([400, 100, 100, 400], abs=1)
    assert counts["true_class"].tolist()[:2] == ["no", "no"]
    recalls = told.frame("recall_classification").query("model == 'linear'")["recall"]
    assert recalls.tolist() == pytest.approx([0.8, 0.8], abs=0.003)
    scores = told.frame("calibration_classification").set_index("model").loc["linear"]
    assert 0.74 < scores["balanced_accuracy_low"] < 0.8 < scores["balanced_accuracy_high"] < 0.86


def test_protocols_delays_and_policies_are_never_pooled(told):
    models = told.frame("means_classification")["model"].tolist()
    assert models == ["imlp", "mlp", "linear", f"svm{STEERING}"]
    expected = {"svm [retrain always]": 0.75, "svm [retrain every:3]": 0.6, "last-label": 0.7}
    for name in ("means_classification_temporal", "means_classification_temporal_delay_2"):
        assert told.frame(name).set_index("model")["balanced_accuracy"].to_dict() == expected
    assert len(told.frame("runs")) == 15
    assert "pareto_classification_temporal_delay_2" in told.tables


def test_what_holds_for_every_part_is_said_once(told):
    left_out = told.frame("warnings").query("kind == 'left out'")["message"]
    assert [line[:26] for line in left_out if "p-values" in line] == ["With fewer than 6 datasets"]
    assert told.printed.splitlines()[-1] == printable(f"Answer: {' '.join(told.report.answer())}")
    assert ["svm" in line and "failed" in line for line in told.report.answer()].count(True) == 1
    assert len(told.report.answer()) == 4


def test_misleading_rankings_are_warned_of(told):
    for words in (told.warnings, told.printed):
        assert "(0.600) fails to beat last-label" in words
        assert "(0.750) fails" not in words


def test_the_check_the_marks_and_the_second_meter_are_quoted(told):
    assert "check of 2025-01-02 was doubtful: lag 40 ms. EPS2 is dead." in told.warnings
    [stuck] = told.frame("warnings").query("kind == 'stuck channel'")["message"]
    assert "includes a phase in which one of the meter's channels" in stuck
    assert stuck.endswith("3 runs (linear on d).")
    rows = told.frame("second_meter").set_index(["model", "phase"])
    assert rows.loc["mlp", "train"][["joules", "ratio"]].tolist() == pytest.approx([240, 1.5])
    assert "estimate (J, est.)" in to_markdown(told.tables["second_meter"])
    assert told.report.comparison.energy_note.startswith("Energy is measured")


@pytest.mark.parametrize("mark", list(Flag))
def test_every_flag_is_explained(mark):
    assert meaning_of(mark) != meaning_of("new").replace("new", mark)


def test_no_output_can_steer_a_terminal_or_turn_text_round(told):
    report = told.report
    outputs = [told.printed, to_page(report, Contents(report.tables, {}, {}, ()))]
    outputs += [write(t) for t in report.tables for write in (to_csv, to_markdown, to_latex)]
    assert not any(character in output for output in outputs for character in "\x1b\u202e")
    assert all("\\x1b[2J\\u202e" in output for output in outputs[:2])


def test_figures_show_intervals_and_fits(told):
    plain, timed, _ = told.report.comparison.parts
    [pareto, _] = trade_off.pictures(
        plain, Looks(plain.models), told.frame("pareto_classification")
    )
    bars = pareto.draw().axes[0].collections[0].get_segments()
    ends = told.frame("pareto_classification")[["joules_low", "joules_high"]]
    assert [list(bar[:, 0]) for bar in bars] == ends.to_numpy().tolist()
    strip = next(curves.pictures(timed, Looks(timed.models))).draw().axes[-1]
    fits = [[tick[0, 0] for tick in row.get_segments()] for row in strip.collections]
    assert [1, 4] in fits and len(fits) == len(timed.models)


def test_splits_are_one_dataset_even_if_their_segments_differ():
    with SyntheticSession("s.duckdb", "estimate+nvml") as made:
        for split, accuracy in enumerate((0.8, 0.82, 0.84)):
            dataset = made.dataset("d", 2, split=split, segment_sizes=[500 + split, 500 - split])
            made.run(dataset, "imlp", accuracy, split=split)
    tables = report_tables(made.path)
    [cell] = tables["balanced_accuracy"].to_dict("records")
    assert cell["low"] < 0.8 < 0.84 < cell["high"]
    assert "Energy is partly estimated" in tables["warnings"]["message"][0]


def test_a_session_of_format_1_reports_beside_a_new_one():
    old = shutil.copy(FORMAT_1, "old.duckdb")
    with SyntheticSession("new.duckdb") as made:
        dataset = made.dataset("d", 2, protocol="temporal")
        made.run(dataset, "imlp", protocol="temporal", sums=block_sums(0.8))
    mixed = report_tables([old, made.path])
    expected = records(old, "SELECT variant, avg(joules) AS joules FROM results GROUP BY ALL")
    assert mixed["means_classification"].set_index("model")["joules"].to_dict() == pytest.approx(
        {row["variant"]: row["joules"] for row in expected}
    )
    assert "confusion_classification_temporal" in mixed
    with pytest.raises(LabError, match=r"Measure it with `labconsole run .*--serve 1`"):
        report_tables(old, advice=AdviceOptions(predictions_per_day=1))


def test_own_runs_stand_beside_the_built_in_models(labconsole):
    labconsole(
        "run", "digits", "--models", "majority", "--meter", "estimate", "--session", "b.duckdb"
    )
    with record("own.duckdb", meter="estimate") as recording:
        data = recording.dataset("digits")
        with recording.run("mine", dataset=data, tags={"lr": 1}) as run:
            for _ in data.segments:
                with run.segment(), run.phase("infer"):
                    run.score(np.eye(10)[data.y_test])
        with recording.run("translator", dataset="news") as run:
            run.log(bleu=0.3)
    with open_sessions([Path("b.duckdb"), Path("own.duckdb")]) as sessions:
        report = Report(sessions, ReportOptions(), None, lambda *_: None)
    tables = {table.name: table.frame for table in report.tables}
    won, own = report.answer()
    assert all(words in won for words in ("Use mine [lr=1]", "1.000", "often means a leak"))
    assert all(words in own for words in ("translator", "news", "estimated energy"))
    means = tables["means_classification"].set_index("model")["balanced_accuracy"]
    assert means.to_dict() == pytest.approx({"mine [lr=1]": 1.0, "majority": 0.1})
    assert tables["differences_classification"]["verdict"][0] == "better"
    assert tables["means_classification_your_own_data"]["model"].tolist() == ["translator"]
    assert tables["logged_scores"].set_index("score")["mean"]["bleu"] == 0.3


def test_temporal_totals_and_netscore_equal_the_views(labconsole):
    words = "run digits --protocol temporal --delay 1 --models last-label --meter estimate -v"
    reply = labconsole(*words.split(), "--segment-size", "400", "--session", "s.duckdb")
    assert "pooled over all predicted rows" in reply.out, reply.err
    [run] = report_tables("s.duckdb")["runs"].to_dict("records")
    [view] = records("s.duckdb", "SELECT * FROM results")
    keys = ("balanced_accuracy", "log_loss", "joules", "netscore_ba", "netscore_ll")
    assert [run[key] for key in keys] == pytest.approx([view[key] for key in keys])


def test_no_finding_sets_one_meter_s_joules_against_another_s():
    with SyntheticSession("s.duckdb", "emulated") as made:
        dataset = made.dataset("d")
        made.run(dataset, "imlp", 0.8, 100)
        made.run(dataset, "mlp", 0.7, 200)
        made.meter("estimate")
        made.run(dataset, "svm", 0.9, 1)
    told = Told(made.path)
    assert "imlp has the lowest emulated energy on its meter" in told.findings
    assert "On d, the estimated energy of svm is 10.0 J." in told.findings
    assert "Against svm, the most accurate of the others" in told.findings
    for absent in ("times the emulated", "Pareto set", "under that of", "by costing less"):
        assert absent not in told.findings
    assert told.tables["pareto"].energy_note.endswith("meter settings do not compare.")
