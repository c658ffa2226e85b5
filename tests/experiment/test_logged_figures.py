from typing import ClassVar

from labconsole.analysis.report import Report
from labconsole.learners.info import Parameter
from labconsole.results.options import ReportOptions
from labconsole.session.events import Stored
from labconsole.session.live.history import SessionHistory
from labconsole.session.reading.reader import open_sessions
from labconsole.tui.results.rows import metrics_of
from tests.experiment.models import MEANS, Means
from tests.support import records

COUNTING = "tests.experiment.test_logged_figures:Counting"


class Counting(Means):
    parameters: ClassVar = Means.parameters | {"name": Parameter("fits", "what it logs")}

    def fit(self, train, validation, monitor):
        super().fit(train, validation, monitor)
        monitor.log(self.settings["name"], self.fits)


def test_a_models_figure_reaches_sql_the_console_and_the_report(lab):
    path = lab.run(COUNTING, MEANS)
    logged = records(path, "SELECT value FROM scores WHERE name = 'fits' ORDER BY segment")
    assert [row["value"] for row in logged] == [1, 2, 3, 4, 5]
    history = SessionHistory()
    for event in lab.heard(Stored):
        history.add(event)
    runs = [run.result() for run in history.runs.values()]
    assert metrics_of(runs)[0].key == "fits"
    assert [run.figures.get("fits") for run in runs] == [5, None]
    with open_sessions([path]) as sessions:
        tables = Report(sessions, ReportOptions(), None, lambda *_: None).tables
    [table] = (table for table in tables if table.name == "logged_scores")
    assert table.frame[["score", "mean"]].to_numpy().tolist() == [["fits", 5]]


def test_a_model_cannot_log_its_own_accuracy(lab):
    path = lab.run(COUNTING, settings={"name": "balanced_accuracy"})
    [run] = records(path, "SELECT status, balanced_accuracy FROM results")
    assert run == {"status": "failed", "balanced_accuracy": None}
