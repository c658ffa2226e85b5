"""The user's metric and the trivial baselines, from a plan to the answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from labconsole.analysis.api import AdviceOptions, report_tables, write_report
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.results.answer import unbeaten
from labconsole.results.differences import Method
from labconsole.results.printout import read_results
from labconsole.results.summary import summarise
from labconsole.session.reading.reader import open_sessions
from tests.experiment.models import MEANS
from tests.support import column, records

COST = "tests.experiment.test_metric:miss_cost"
IN_TIME = DataOptions(time="day", segment_size=100)


def miss_cost(truth, answer):
    return (5 * (truth > answer) + (truth < answer)).mean()


def write_rare(rows=800, spells=False):
    """Write a table whose rare class is "late". With `spells`, only the last label predicts it."""
    random = np.random.default_rng(0)
    late = np.arange(rows) // 50 % 16 >= 13 if spells else random.random(rows) < 0.15
    x = random.normal(size=(rows, 2)) + late[:, None] * (0 if spells else 1.5)
    days = pd.date_range("2020-01-01", periods=rows)
    frame = pd.DataFrame({"day": days, "a": x[:, 0], "b": x[:, 1]})
    frame["label"] = np.where(late, "late", "on time")
    frame.to_csv("rare.csv", index=False)
    return frame


def summary_of(path, metric=None):
    with open_sessions([path]) as sessions:
        [summary] = summarise(read_results(sessions, metric))
    return summary


def run_rare(lab, *models, **options):
    return lab.run(*models, **{"datasets": ("rare.csv",), "data": IN_TIME} | options)


def test_a_rare_class_is_ranked_by_auc_and_readers_can_choose_another(new_lab):
    write_rare()
    path = run_rare(new_lab(), "linear", "decision-tree", serve=(1,))
    assert column(path, "SELECT DISTINCT metric FROM results") == ["auc_roc"]
    for asked, key in ((None, "auc_roc"), ("AP", "average_precision"), ("log_loss", "log_loss")):
        ranking = summary_of(path, asked).ranking
        assert (ranking.metric.key, ranking.leader.label) == (key, "linear")
        assert (ranking.weakest[1].method, ranking.weakest[1].differ) == (Method.BOOTSTRAP, True)
    tables = report_tables(path, advice=AdviceOptions(at_least=0.85, predictions_per_day=10))
    assert tables["means"].columns[1] == "auc_roc"
    assert tables["advice"].query("recommended")["variant"].tolist() == ["linear"]
    assert tables["baselines"]["baseline"].tolist() == ["majority", "last-label"]
    pareto = report_tables(path, metric="brier_score")["pareto"].set_index("model")
    assert pareto.loc[pareto["brier_score"].idxmin(), "pareto"]
    with pytest.raises(LabError, match="auc_roc"):
        report_tables(path, metric=COST)


def test_a_function_ranks_in_its_direction_and_a_resume_asks_for_it_again(new_lab):
    write_rare()
    options = {"datasets": ("rare.csv",), "data": IN_TIME, "metric": COST, "positive": "LATE"}
    unbroken = new_lab().run(MEANS, "majority", **options)
    lab = new_lab()
    lab.start_halted(MEANS, "majority", at=4, **options)
    assert lab.runner.close(30)
    Path("halt").unlink()
    with pytest.raises(LabError, match=f"--metric {COST}"):
        new_lab().runner.resume(lab.runner.path, ResumeOverrides(models=(MEANS,)))
    again = new_lab()
    again.runner.resume(lab.runner.path, ResumeOverrides(models=(MEANS,), metrics=(COST,)))
    path = again.finish()
    for sql in (
        "SELECT custom_score, average_precision, positive FROM results",
        "SELECT sums FROM block_sums",
    ):
        assert records(path, sql) == records(unbroken, sql)
    late = (pd.read_csv("rare.csv")["label"][100:] == "late").mean()
    assert column(path, "SELECT custom_score FROM results")[1] == pytest.approx(5 * late)
    [ranking] = (group := summary_of(path).group).rankings(group.score)
    assert (ranking.metric.name, ranking.runner_up.label) == ("miss_cost", "majority")
    assert ranking.weakest[1].method is Method.BOOTSTRAP
    assert "miss_cost" in write_report(path, "report").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "auk"}, "--metric cannot be"),
        ({"metric": "mae"}, "which has no MAE"),
        ({"positive": "w"}, "no class 'w'"),
        ({"metric": "os:getcwd"}, "must take the truth"),
    ],
)
def test_a_metric_that_cannot_be_used_refuses_the_plan(new_lab, options, cause):
    lab = new_lab()
    with pytest.raises(LabError, match=cause):
        lab.runner.submit(lab.plan(**options))
    assert lab.runner.path is None


@pytest.mark.parametrize(
    ("dataset", "models", "options"),
    [
        ("rare.csv", ("majority", "last-label"), {"data": IN_TIME, "delay": 2}),
        ("rare.csv", ("majority", "last-label"), {"data": IN_TIME, "score_from": 4}),
        ("digits", ("majority",), {}),
        (
            "diabetes",
            ("mean", "last-label"),
            {"data": DataOptions(protocol="temporal", segment_size=50)},
        ),
    ],
)
def test_the_baselines_score_what_their_models_do(new_lab, dataset, models, options):
    write_rare()
    path = new_lab().run(*models, datasets=(dataset,), **options)
    scores = "balanced_accuracy, log_loss, average_precision, r2, mae"
    scored = records(path, f"SELECT baseline AS model, {scores} FROM baselines ORDER BY 1")
    ran = records(path, f"SELECT model, {scores} FROM results ORDER BY 1")
    assert scored == [pytest.approx(row) for row in ran]


def test_the_answer_says_when_no_model_beats_a_baseline(new_lab):
    write_rare(spells=True)
    path = run_rare(
        new_lab(),
        "linear",
        "decision-tree",
        data=DataOptions(time="day", segment_size=20, preprocess="first-segment"),
    )
    assert column(path, "SELECT model FROM results") == ["linear", "decision-tree"]
    summary = summary_of(path, "balanced_accuracy")
    assert (summary.choice, summary.baseline.label) == (None, "last-label")
    assert "last-label" in unbeaten(summary)


def fussy(truth, answer):
    return 1 / int(answer.sum())


def test_a_function_that_fails_on_a_run_s_answers_costs_only_its_score(new_lab):
    write_rare()
    path = run_rare(new_lab(), "linear", "majority", metric=f"{__name__}:fussy")
    rows = records(path, "SELECT status, custom_score IS NULL AS unknown FROM results")
    assert rows == [{"status": "done", "unknown": unknown} for unknown in (False, True)]
    assert column(path, "SELECT variant FROM warnings WHERE kind = 'metric'") == ["majority"]


def test_a_search_minimises_the_chosen_error(labconsole):
    write_rare()
    reply = labconsole(
        *("tune", "rare.csv", "--model", "lightgbm-lean", "--metric", COST, "--trials", "3"),
        *("--segment-size", "100", "--meter", "none", "--session", "s.duckdb"),
    )
    assert reply.status == 0, reply.err
    [entry] = yaml.safe_load(next(Path("tuning").glob("*.yaml")).read_text())["models"].values()
    best = min(column("s.duckdb", "SELECT value FROM trials"))
    assert (entry["metric"], entry["validation_score"]) == (COST, pytest.approx(best, abs=1e-6))
    searches = report_tables("s.duckdb")["searches"]
    assert searches["best_validation_custom_score"].tolist() == [best]
