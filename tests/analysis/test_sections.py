"""What a default report holds for each kind of session. `--snapshot-update` renews its text."""

import csv
import math
import re
from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from labconsole.analysis.api import report_tables, write_report
from labconsole.analysis.report import Report
from labconsole.errors import LabError
from labconsole.results.options import ReportOptions
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import INFER_JOULES, SyntheticSession, block_sums
from tests.analysis.test_page import Page

OF_A_FILE = {"decided": {"target": "y"}}


class TextFile(SingleFileSnapshotExtension):
    _file_extension = "txt"
    _write_mode = WriteMode.TEXT


def record_policies():
    with SyntheticSession("s.duckdb", "emulated") as made:
        days = made.dataset("rooms", 8, order="original", protocol="temporal", **OF_A_FILE)
        runs = [
            ("lightgbm", 0.90, [4, 6, 8, 10, 12, 14, 16, 18], "always", None),
            ("lightgbm (retrain=every:4)", 0.895, [4, 0, 0, 0, 12, 0, 0, 0], "every:4", (0, 4)),
            ("imlp", 0.80, 2, None, None),
        ]
        for number, (model, score, joules, retrain, fits) in enumerate(runs):
            facts = {"protocol": "temporal", **({"retrain": retrain} if retrain else {})}
            sums = block_sums(score, seed=number)
            loss = -score * math.log(0.85) - (1 - score) * math.log(0.15)  # as the sums have it
            made.run(days, model, score, joules, loss=loss, fits=fits, sums=sums, **facts)
        made.run(days, "svm", status="failed", finished=1, protocol="temporal")
    return made.path


def record_holdout(datasets=1, summary=None, **conditions):
    with SyntheticSession("s.duckdb", "estimate") as made:
        for number in range(datasets):
            dataset = made.dataset(f"d{number}", 5, **summary or {})
            made.run(dataset, "imlp", 0.8, 3)
            made.run(dataset, "mlp", 0.9, [0.01, 0.01, 0.01, 0.01, 40], **conditions)
    return made.path


def files_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files if path.name[0] != ".")


def visible_text(page):
    """Gives the page's words by line, without its drawings and its version."""
    html = re.sub(r"<(svg|style|footer)\b.*?</\1>", "", page.read_text("utf-8"), flags=re.DOTALL)
    html = re.sub(r"\s*</t[dh]>\s*(?=<t[dh])", " | ", html)
    page.with_name("words.html").write_text(html, "utf-8")
    lines = "".join(Page(page.with_name("words.html")).texts).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def test_the_text_and_the_files_of_a_comparison_of_policies(snapshot):
    page = write_report(record_policies(), "out")
    text = "\n".join([*files_in("out"), "", visible_text(page), ""])
    assert text == snapshot(extension_class=TextFile)


@pytest.mark.parametrize(
    ("datasets", "summary", "options", "expected"),
    [
        (1, OF_A_FILE, {}, ""),
        (2, OF_A_FILE, {}, "datasets"),
        (6, OF_A_FILE, {}, "datasets ranks"),
        (1, OF_A_FILE, {"reference": "mlp"}, "reference"),
        (1, OF_A_FILE, {"tables": ["scaling"]}, "scaling"),
        (1, None, {}, "reference scaling"),
    ],
)
def test_a_section_needs_a_reason_or_a_request(datasets, summary, options, expected):
    page = write_report(record_holdout(datasets, summary), "out", **options)
    sections = re.findall(r'<section id="(\w+)"', page.read_text("utf-8"))
    assert sections[0] == "change"
    assert set(sections) - {"change", "stream", "setup", "more"} == set(expected.split())


def test_tables_and_formats_are_saved_on_request_and_removed_without_it():
    session = record_holdout(summary=OF_A_FILE)
    write_report(session, "out", tables=["Runs"], formats=["tex"])
    asked = set(files_in("out"))
    write_report(session, "out")
    added = {"runs.csv", "runs.tex", "means.tex", "warnings.tex", "all.tex"}
    assert asked - set(files_in("out")) == {f"tables/{name}" for name in added}
    write_report(session, "out", tables="all")
    assert {path.stem for path in Path("out/tables").iterdir()} == set(report_tables(session))
    with pytest.raises(LabError, match="Did you mean 'savings'"):
        write_report(session, "out", tables=["saving"])


@pytest.mark.parametrize(
    ("summary", "conditions", "shown"),
    [(None, {}, True), (OF_A_FILE, {}, False), (None, {"retrain": "every:4"}, False)],
)
def test_netscore_shows_only_under_the_study_s_protocol(summary, conditions, shown):
    session = record_holdout(6, summary, **conditions)
    page = write_report(session, "out", tables="all", figures="ranks")
    assert ("NetScore" in Page(page).text) is shown
    assert "netscore_ba" in Path("out/tables/means.csv").read_text().partition("\n")[0]
    assert Path("out/tables/netscore_ba.csv").exists()


def test_the_page_s_formula_for_netscore_gives_its_table():
    """Here the score over the log of the total energy would give the opposite order."""
    session = record_holdout()
    means = report_tables(session)["means"].set_index("model")
    for model, score, joules in (("imlp", 0.8, [3] * 5), ("mlp", 0.9, [0.01] * 4 + [40])):
        by_segment = [score / math.log10(spent + INFER_JOULES + 1) for spent in joules]
        assert means["netscore_ba"][model] == pytest.approx(sum(by_segment) / 5)
    from_totals = means["balanced_accuracy"] / (means["joules"] + 1).map(math.log10)
    assert (from_totals.idxmax(), means["netscore_ba"].idxmax()) == ("imlp", "mlp")
    assert "NetScore-T is the mean over segments" in Page(write_report(session, "out")).text


@pytest.mark.parametrize("datasets", [1, 2])
def test_scores_that_tie_have_intervals_that_overlap_even_if_the_seeds_agree(datasets):
    with SyntheticSession("s.duckdb") as made:
        for number in range(datasets):
            dataset = made.dataset(f"d{number}", 1)
            for seed in range(2):
                made.run(dataset, "svm", 0.86, seed=seed, sums=block_sums(0.86, 600, seed=1))
                score = 0.855 + seed / 5000
                made.run(dataset, "mlp", score, seed=seed, sums=block_sums(0.855, 600, seed=2))
    with open_sessions([made.path]) as sessions:
        report = Report(sessions, ReportOptions(), None, lambda *_: None)
    for table in (t for t in report.tables if t.name in ("means", "balanced_accuracy")):
        [part] = table.parts
        cells = [row[1] for row in part.rows] if part.headings[0] == "Model" else part.rows[0][1:]
        assert [cell.place for cell in cells] == ["tie", "tie"]
        lows, highs = zip(*(map(float, cell.interval.split(" to ")) for cell in cells), strict=True)
        assert max(lows) < min(highs)


def test_a_failed_model_is_counted_and_has_a_row_in_the_csv_file():
    page = write_report(record_policies(), "out")
    assert "4 models (1 without a result) on rooms" in Page(page).text
    rows = csv.DictReader(Path("out/tables/means.csv").read_text().splitlines())
    cells = {r["model"]: (r["unfinished"], r["fits"], bool(r["joules"])) for r in rows}
    assert cells["svm"] == ("failed", "", False)
    assert cells["lightgbm (retrain=every:4)"] == ("", "2.0", True)


def test_a_page_of_many_variants_draws_no_line_for_each_and_stays_small():
    with SyntheticSession("s.duckdb") as made:
        dataset = made.dataset("d", 2, **OF_A_FILE)
        for number in range(30):
            made.run(dataset, f"mlp (learning_rate=0.0{number})", 0.6 + number / 100, 1 + number)
    page = write_report(made.path, "out").read_text("utf-8")
    assert re.findall(r'<figure id="figure-(\w+)"', page) == ["pareto"]
    assert len(page) < 30 * 10_000
