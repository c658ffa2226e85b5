import pytest

from labconsole.analysis.figures.canvas import Looks
from labconsole.analysis.figures.leakage import pictures
from labconsole.analysis.report import Report
from labconsole.analysis.tables.writers import to_markdown
from labconsole.results.options import ReportOptions
from labconsole.session.events import LeakageMeasured
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import SyntheticSession


def audit(session, run_id, auc, kept, attempt=1):
    for ages in ((None, None), (0, 0), (2, 3)):
        figures = (auc, auc - 0.02, auc + 0.02, None, None, None, kept, kept, 0, kept and 50)
        figures += ("too few", *((50, 0.4, 0.3, 0.5) if kept else ()))
        session.events.append(
            LeakageMeasured(session.now, run_id, attempt, *ages, 500, 90, *figures)
        )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    with SyntheticSession(tmp_path_factory.mktemp("audit") / "s.duckdb", "estimate") as session:
        wine, load = session.dataset("wine"), session.dataset("load", classes=0)
        for seed, auc in enumerate((0.7, 0.8)):
            audit(session, session.run(wine, "knn", 0.9, seed=seed), auc, 1.0)
        resumed = session.run(wine, "imlp", 0.8)
        audit(session, resumed, 0.9, None)
        audit(session, resumed, 0.51, None, attempt=2)
        session.run(wine, "mlp")
        audit(session, session.run(load, "lightgbm", 0.6), 0.5, 0.0)
    with open_sessions([session.path]) as sessions:
        return Report(sessions, ReportOptions(), None, lambda *_: None)


def test_leakage_stands_beside_the_score_and_the_labelled_energy(report):
    tables = {table.name: table for table in report.tables}
    written = to_markdown(tables["leakage_classification"])
    assert "| imlp | 0.800 | 55.0 | 0.510 (0.490 to 0.530) | n/a | n/a | n/a | too few |" in written
    assert "| knn | 0.900 | 55.0 | 0.750 (0.730 to 0.770) | n/a | 100% | 40.0% (" in written
    assert "| mlp" not in written
    assert "Estimated energy (J)" in written
    assert "| knn | 2 to 3 | 90 | 0.750" in to_markdown(tables["leakage_by_age_classification"])
    assert tables["leakage_regression"].frame[["model", "r2"]].to_numpy().tolist() == [
        ["lightgbm", 0.6]
    ]


def test_the_findings_name_only_sure_leaks_and_promise_nothing(report):
    first, second = (s for _, own in report.findings() for s in own if "membership AUC" in s)
    assert "better than chance for knn. " in first
    assert "kept state of knn (100%)" in first
    assert "unseen ones for knn (40.0%)" in first
    assert "for no model" in second
    assert "no guarantee" in second


def test_the_figure_has_a_line_for_each_audited_model(report):
    part = report.comparison.parts[0]
    table = next(table for table in report.tables if table.name == "leakage_classification")
    [picture] = pictures(part, Looks(part.models), table.frame)
    first, _, auc, _ = picture.draw().axes
    assert [label.get_text() for label in first.get_yticklabels()] == ["imlp", "knn"]
    assert [line.get_xdata()[0] for line in auc.lines] == pytest.approx([0.5, 0.51, 0.75])
