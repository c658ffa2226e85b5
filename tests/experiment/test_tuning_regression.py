"""A search for a regression: its score, its rows and its file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from sklearn.metrics import r2_score

from labconsole.data.options import DataOptions
from labconsole.data.streams.splitting import validation_split
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.tuning.search import prepare_search
from labconsole.experiment.tuning.trial import Configuration, try_settings
from labconsole.experiment.tuning.tuning_file import save_tuned, tuned_settings, tuning_path
from labconsole.learners.base import Context, Rows
from labconsole.learners.registry import model_info
from tests.data.tables import load, load_columns
from tests.learners.synthetic import fitted
from tests.support import column

LINEAR = ("--model", "linear", "--space", "linear.C=0.0001,1")


def tried(stream, model="linear", objective="whole", **more):
    trial = Configuration(model, {}, objective, "argmax", [], **more)
    return try_settings(trial, stream, Context(stream.x.shape[1], 0), lambda: None)


def searched(dataset, objective, model="lightgbm", **data):
    plan = Plan((dataset,), (model,), data=DataOptions(**data))
    return prepare_search(plan, lambda *_: None, objective=objective, trials=1).jobs[0]


def test_a_trial_is_scored_by_r_squared_on_validation_rows_and_has_no_test_row():
    stream = searched("diabetes", "whole").stream
    assert len(stream.y_test) == 0
    train, held = validation_split(stream.y, 0, stream.task)
    learner = fitted("linear", Rows(stream.x[train], stream.y[train]), classes=0)
    expected = r2_score(stream.y[held], learner.predict(stream.x[held]))
    assert tried(stream).error_rate == pytest.approx(1 - expected)


def test_a_temporal_trial_pools_its_predictions_of_the_first_segments():
    job = searched("drift-regression", "stream", protocol="temporal", segment_size=500)
    y = job.stream.y
    assert (job.segments, len(y)) == (3, 1500)
    expected = r2_score(y[500:], np.repeat([y[:500].mean(), y[:1000].mean()], 500))
    outcome = tried(job.stream, "mean", "stream", segments=3)
    assert outcome.error_rate == pytest.approx(1 - expected)


def test_rows_of_one_target_fail_the_trial_rather_than_tie():
    stream = load("diabetes")
    outcome = tried(replace(stream, y=np.ones_like(stream.y)))
    assert (outcome.state, outcome.error_rate) == ("failed", None)
    assert "one target" in outcome.problem


def test_a_group_or_a_model_without_a_regression_form_is_refused_before_the_search():
    with pytest.raises(LabError, match="boosters is a group"):
        searched("diabetes", "whole", "boosters")
    with pytest.raises(LabError, match="lwf has no regression form"):
        prepare_search(
            Plan(("diabetes",), ("lwf",)),
            lambda *_: None,
            objective="stream",
            trials=1,
            ranges=["lwf.hidden=8,16"],
        )


def test_a_search_writes_the_task_and_a_run_takes_its_best_settings(labconsole):
    search = labconsole("tune", "diabetes", *LINEAR, "--trials", 4, "--format", "json")
    assert "validation R squared 0." in search.err
    content = yaml.safe_load(Path("tuning/diabetes.yaml").read_text())
    assert (content["format"], content["task"]) == (2, "regression")
    values = column(Path("sessions", search.json()[0]["session"]), "SELECT value FROM trials")
    assert content["models"]["linear"]["validation_r2"] == pytest.approx(1 - min(values), abs=1e-6)
    tuned = tuned_settings(Plan(tuned=True), load("diabetes").summary, model_info("linear"))
    assert tuned.settings == {"C": 1.0}


def test_a_file_of_one_task_never_serves_the_other():
    plan, model = Plan(tuned=True), model_info("lightgbm")
    columns = {"x": np.arange(40).tolist(), "y": [0, 1, 2, 3] * 10}
    classes, numbers = (load_columns(columns, task=task).summary for task in ("auto", "regression"))
    entry = {"validation_balanced_accuracy": 0.5, "settings": {"num_leaves": 5}, "fixed": {}}
    save_tuned(plan, classes, "lightgbm", entry)
    with pytest.raises(LabError, match="not been tuned for this table data as regression"):
        tuned_settings(plan, numbers, model)

    entry = {"validation_r2": -0.5, "settings": {"num_leaves": 9}, "fixed": {}}
    save_tuned(plan, numbers, "lightgbm", entry)
    assert tuned_settings(plan, classes, model).settings == {"num_leaves": 5}
    assert tuned_settings(plan, numbers, model).settings == {"num_leaves": 9}

    copied = tuning_path(plan, classes).read_text()
    tuning_path(plan, numbers).write_text(copied.replace(classes.fingerprint, numbers.fingerprint))
    with pytest.raises(LabError, match="tuned for classification, and this run is regression"):
        tuned_settings(plan, numbers, model)
