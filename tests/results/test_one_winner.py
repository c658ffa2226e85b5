"""The answer line, the console and the report name one winner when a model lacks a dataset."""

import html
import io

import pytest

from labconsole.analysis.api import write_report
from labconsole.analysis.report import Report
from labconsole.cli.results import print_results
from labconsole.metrics import ACCURACY
from labconsole.results.groups import compare
from labconsole.results.load import read_runs
from labconsole.results.options import ReportOptions
from labconsole.results.ranking import Place
from labconsole.results.summary import summarise
from labconsole.session.reading.reader import open_sessions
from labconsole.tui.results.rows import Grouping, ResultTable
from tests.analysis.synthetic import SyntheticSession
from tests.tui.recorded import folded

# Over all that it ran, knn has the best mean. On the dataset that has the most models, mlp wins.
ONE_LACKS_A_DATASET = {
    "d1": {"mlp": 0.8, "knn": 0.78, "svm": 0.7},
    "d2": {"mlp": 0.6, "knn": 0.9},
}
NO_DATASET_HAS_ALL = {
    "d1": {"mlp": 0.8, "knn": 0.78, "svm": 0.7},
    "d2": {"imlp": 0.95, "knn": 0.9},
}


@pytest.mark.parametrize("scores", [ONE_LACKS_A_DATASET, NO_DATASET_HAS_ALL])
def test_every_front_end_names_the_same_winner(scores):
    with SyntheticSession("s.duckdb") as made:
        for name, models in scores.items():
            dataset = made.dataset(name)
            for model, score in models.items():
                for seed in range(3):
                    made.run(dataset, model, score + (seed - 1) / 1000, seed=seed)
    printed = io.StringIO()
    with open_sessions([made.path]) as sessions:
        [summary] = summarise(compare(read_runs(sessions)))
        print_results(sessions, "table", printed)
        report = Report(sessions, ReportOptions(), None, lambda *_: None)
    assert (summary.choice.label, list(summary.choice.datasets)) == ("mlp", ["d1"])
    assert report.answer()[0] in " ".join(printed.getvalue().split())

    console = ResultTable()
    console.update(folded(made.events).at().results, Grouping.OVER_DATASETS)
    places = {row.label: console.place(row, ACCURACY) for row in console.rows}
    assert places.keys() == {model for models in scores.values() for model in models}
    assert {label: place for label, place in places.items() if place} == {"mlp": Place.BEST}

    assert report.comparison.places(ACCURACY) == {"mlp": Place.BEST, "knn": None, "svm": None}
    assert [s.choice.label for s in summarise(report.comparison.results)] == ["mlp"]
    [means] = (table.frame for table in report.tables if table.name == "means")
    assert means.set_index("model")["balanced_accuracy"]["knn"] == pytest.approx(0.78)
    page = write_report(made.path, "out", figures=["all"], reference=next(iter(scores["d2"])))
    assert report.answer()[0] in html.unescape(page.read_text(encoding="utf-8"))
