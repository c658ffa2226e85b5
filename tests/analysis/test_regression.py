"""One session with a classification dataset and three of regression, in very different units."""

import math

import numpy as np
import pytest

from labconsole.analysis.figures import canvas
from labconsole.analysis.report import Report
from labconsole.errors import LabError
from labconsole.metrics import ACCURACY, NETSCORE_R2, R2, RMSE
from labconsole.results.advice.advising import advice_rows, advise
from labconsole.results.differences import lead
from labconsole.results.groups import compare
from labconsole.results.load import read_runs
from labconsole.results.options import AdviceOptions, ReportOptions
from labconsole.results.parts import Part
from labconsole.results.ranking import Place
from labconsole.session.reading.reader import open_sessions
from labconsole.statistics.error_sums import ErrorSums
from tests.analysis.synthetic import SyntheticSession, block_sums, error_sums
from tests.results.runs import run

# By dataset: the target's standard deviation, and each model's R squared.
REGRESSION = {
    "price": (1e5, {"imlp": 0.70, "imlp (window=5)": 0.60, "lightgbm": 0.80, "mean": -0.01}),
    "load": (0.01, {"imlp": 0.90, "imlp (window=5)": -400.0, "lightgbm": 0.895, "mean": -0.01}),
}
JOULES = {"imlp": 10, "imlp (window=5)": 8, "lightgbm": 40, "mean": 1, "lightgbm (tuned)": 50}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with SyntheticSession(tmp_path_factory.mktemp("regression") / "s.duckdb") as made:
        for name, (spread, scores) in REGRESSION.items():
            dataset = made.dataset(name, 4, classes=0)
            made.search(dataset, name, 100, [0, 1], model="lightgbm", search=name)
            for seed, (model, r2) in enumerate({**scores, "lightgbm (tuned)": 0.85}.items()):
                figures = {"loss": spread * math.sqrt(1 - r2), "serving": {1: JOULES[model] / 1e3}}
                figures["tuning_uid"] = name if "tuned" in model else None
                sums = error_sums(r2, spread, seed=seed)
                made.run(dataset, model, [*[r2 - 0.1] * 3, r2], JOULES[model], sums=sums, **figures)
        flat, digits = made.dataset("flat", 4, classes=0), made.dataset("digits", 4)
        for model, joules in JOULES.items():
            made.run(flat, model, math.nan, joules, serving={1: 0.01})
        for model, accuracy in (("imlp", 0.95), ("lightgbm", 0.6)):
            made.run(digits, model, accuracy, sums=block_sums(accuracy), serving={1: 0.01})
    with open_sessions([made.path]) as sessions, canvas.house_style():
        report = Report(sessions, ReportOptions(), None, lambda *_: None)
        pictures = list(report.pictures(sessions))
        yield report, read_runs(sessions), {p.name: p for p in pictures}, sessions


@pytest.fixture(scope="module")
def tables(session):
    return {table.name: table.frame for table in session[0].tables}


@pytest.fixture(scope="module")
def ask(session):
    return lambda **asked: advise(session[3], AdviceOptions(predictions_per_day=100, **asked))


def test_groups_keep_the_tasks_apart_and_never_average_units(session):
    runs = [run for run in session[1] if run["dataset"] != "flat"]
    groups = compare(runs).groups
    rows = {(row.measures.task, row.label): row for group in groups for row in group.rows}
    assert [group.score for group in groups] == [ACCURACY, R2]
    assert rows["classification", "imlp"].mean(ACCURACY) == pytest.approx(0.95)
    ours, theirs = rows["regression", "imlp"], rows["regression", "lightgbm"]
    assert ours.mean(R2) == pytest.approx(0.8)
    assert ours.mean(RMSE) is lead(ours, theirs, RMSE).mean is None
    assert [row.label for row in groups[1].front(ours)][-2:] == ["lightgbm", "lightgbm (tuned)"]


def test_the_paired_bootstrap_tells_a_lead_from_a_tie(session):
    results = compare(run for run in session[1] if "tuned" not in run["variant"])
    for metric in (R2, RMSE):
        found = {(r.first["dataset"], r.label): results.place(r, metric) for r in results.rows}
        assert (found["price", "lightgbm"], found["price", "imlp"]) == (Place.BEST, None)
        assert found["load", "lightgbm"] is found["load", "imlp"] is Place.TIE


def test_r_squared_and_rmse_give_one_verdict_when_the_target_shifts():
    random = np.random.default_rng(0)
    targets = 20.0 * (np.arange(1000) > 870) + random.normal(size=1000)
    runs = []
    for model, error in (("good", 1.0), ("poor", 2.0)):
        sums = ErrorSums.of(targets, targets + random.normal(0, error, 1000))
        columns = {"task": "regression", "protocol": "temporal", "block_sums": [sums.to_json()]}
        runs.append(run(model, **sums.scores(), **columns))
    good, poor = compare(runs).rows
    r2, rmse = lead(good, poor, R2), lead(poor, good, RMSE)
    assert r2.mean == pytest.approx(runs[0]["r2"] - runs[1]["r2"])
    assert r2.low / r2.mean == pytest.approx(rmse.low / rmse.mean)
    assert r2.low > 0


def test_each_task_has_its_own_tables(tables):
    assert tables["means_classification"]["balanced_accuracy"].tolist() == pytest.approx(
        [0.95, 0.6]
    )
    assert tables["means_regression"].set_index("model")["r2"]["imlp"] == pytest.approx(0.8)
    assert set(tables["rmse_regression"]["dataset"]) == {"price", "load", "flat"}
    assert set(tables["confusion_classification"]["dataset"]) == {"digits"}
    errors = tables["errors_regression"].set_index(["dataset", "model"]).loc["price", "imlp"]
    assert errors["r2_low"] < 0.7 < errors["r2_high"]
    assert not {"calibration_regression", "recall_regression"} & set(tables)
    assert tables["datasets"].set_index("dataset")["task"]["flat"] == "regression"


def test_errors_in_a_targets_units_stand_only_beside_their_dataset(tables):
    with_errors = [
        frame
        for frame in tables.values()
        if {"rmse", "mae"} & {*frame.columns, *frame.get("measure", ())}
    ]
    assert len(with_errors) == 3
    assert all("dataset" in frame for frame in with_errors)


def test_variants_and_searches_are_judged_by_r_squared(tables):
    changes = tables["ablation_regression"].set_index("model")["r2_change"]
    assert changes["imlp (window=5)"] == pytest.approx(-200.5)
    gains = tables["tuning_regression"].set_index("dataset")["r2_gain"]
    assert gains["price"] == pytest.approx(0.05)
    assert tables["searches"]["best_validation_r2"].tolist() == pytest.approx([0.71, 0.71])


def test_the_reports_netscore_is_that_of_the_view(session, tables):
    ours = tables["runs"].set_index("uid")[NETSCORE_R2.key].dropna().to_dict()
    view = {run["uid"]: v for run in session[1] if (v := run[NETSCORE_R2.key]) is not None}
    assert len(ours) == 10
    assert ours == pytest.approx(view)


def test_findings_and_warnings_speak_of_each_task(session, tables):
    found = {heading: " ".join(sentences) for heading, sentences in session[0].findings()}
    assert "On digits, imlp has the highest balanced accuracy" in found["Classification"]
    assert "highest mean R squared of 5 models: 0.850" in found["Regression"]
    assert "accuracy" not in found["Regression"]
    warnings = tables["warnings"].groupby("kind")["message"].agg(" ".join)
    assert "imlp (window=5) (−400) fails to beat mean (−0.010) in R squared" in " ".join(warnings)
    assert "on flat" in warnings["unknown score"]
    assert "imlp (window=5) on load (−400)" in warnings["outlier"]
    assert "own units" in warnings["left out"]
    assert "unknown energy" not in warnings


def test_a_model_far_below_zero_does_not_flatten_the_figures(session):
    pictures = session[2]
    assert {"pareto_classification", "ranks_r2_regression", "ranks_joules_regression"} <= set(
        pictures
    )
    assert "segments_rmse_regression" not in pictures
    for name in ("pareto_regression", "segments_r2_regression"):
        figure = pictures[name].draw()
        assert "Scores under −1 are drawn at −1." in " ".join(figure.get_supxlabel().split())
    axes = pictures["pareto_regression"].draw().axes[0]
    assert -1.5 < axes.get_ylim()[0] < -1
    assert -1.5 < figure.axes[0].get_ylim()[0] < -1
    labels = [" ".join(label.get_text().split()) for label in axes.figure.legends[0].texts]
    assert "imlp (window=5) (−200)" in labels


def test_a_parts_file_names_depend_on_that_part_alone():
    later = Part(own_data=False, task="regression", protocol="temporal", wait="delay 2")
    assert later.file_name("ranks_r2") == "ranks_r2_regression_temporal_delay_2"
    assert Part(False, "classification", "holdout", 0).file_name("means") == "means_classification"


def recommended(answers):
    return {a.dataset.split()[0]: a.recommended and a.recommended.label for a in answers}


def test_a_floor_applies_to_each_tasks_headline(ask):
    answers = ask(at_least=0.75)
    assert recommended(answers) == {"digits": "imlp", "load": "imlp", "price": "lightgbm"}
    assert "reach an R squared of 0.75" in answers[1].sentences[1]
    assert "Left out: flat has no known R squared" in answers[-1].assumptions[-1]
    rows = advice_rows(answers)
    assert len({tuple(row) for row in rows}) == 1
    assert all((row["r2"] is None) == (row["task"] == "classification") for row in rows)
    assert recommended(ask(at_least=0))["price"] == "imlp (window=5)"
    assert recommended(ask())["price"] == "lightgbm (tuned)"
    low = ask(metric="mae", at_most=1e9)
    assert low[-1].sentences[1].startswith("mean is a baseline that ignores the features")


def test_an_error_can_be_limited_in_the_targets_units(ask):
    answers = ask(metric="mae", at_most=38_000)
    assert recommended(answers) == {"flat": "mean", "load": "mean", "price": "lightgbm"}
    assert "digits is classification, which has no mae" in answers[-1].assumptions[-1]
    [price] = [answer for answer in ask(at_most=100) if answer.dataset.startswith("price")]
    assert "an RMSE of 100 or less. The most accurate is lightgbm (tuned)" in price.sentences[0]


def test_a_metric_that_cannot_be_used_names_the_fix(session):
    digits = ReportOptions(datasets=("digits",))
    for asked, message in (
        ({"metric": "r2"}, "digits is classification, which has no r2.*balanced_accuracy"),
        ({"metric": "rmse", "at_least": 0.5}, "Give its limit to --at-most"),
        ({"metric": "r2", "at_most": 0.5}, "Give its limit to --at-least"),
        ({"at_least": 0.5, "at_most": 1}, "not both"),
        ({"metric": "joules"}, "--metric cannot be"),
    ):
        with pytest.raises(LabError, match=message):
            advise(session[3], AdviceOptions(predictions_per_day=1, **asked), digits)
