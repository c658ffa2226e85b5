"""A scenario's stream is made of tasks, and its figures are those of a plain loop."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from labconsole.analysis.api import report_tables
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.learners.base import Learner
from tests.analysis.test_sweeps import report_pictures
from tests.experiment.models import MEANS
from tests.support import column, records

SCENARIOS = ("class:2", "permuted:3", "domain:site")
FIGURES = ("seen_accuracy", "mean_seen_accuracy", "forward_transfer", "backward_transfer")


class Newest(Learner):
    """This is naive Bayes on the newest two segments, so it both transfers and forgets."""

    incremental, uses_validation, parts = True, False, ()

    def fit(self, train, validation, monitor):
        self.parts = (*self.parts[-1:], train)
        self.model = GaussianNB().fit(*map(np.concatenate, zip(*self.parts, strict=True)))

    def predict_proba(self, x):
        answer = np.zeros((len(x), self.context.classes))
        answer[:, self.model.classes_] = self.model.predict_proba(x)
        return answer


@pytest.fixture
def table():
    """It has six classes, three sites, and a time that would choose the temporal protocol."""
    random = np.random.default_rng(0)
    labels, sites = np.sort(random.integers(6, size=900)), random.integers(3, size=900)
    x = random.normal(size=(900, 4)) + 1.5 * random.normal(size=(6, 4))[labels] + sites[:, None]
    frame = pd.DataFrame(x.round(4), columns=list("abcd"))
    frame["time"], frame["site"] = pd.date_range("2024-01-01", periods=900, freq="h"), sites
    frame.assign(label=labels).to_csv("t.csv", index=False)
    return frame.assign(label=labels)


def run(labconsole, scenario, *more, session="s.duckdb", models=f"{__name__}:Newest"):
    options = ("--scenario", scenario, "--models", models, "--meter", "estimate", *more)
    reply = labconsole("run", "t.csv", *options, "--session", session)
    assert reply.status == 0, reply.err
    return reply


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_figures_equal_a_plain_loops(labconsole, table, scenario):
    run(labconsole, scenario, "--preprocess", "stream")
    stream = load_stream("t.csv", DataOptions(scenario=scenario, preprocess="stream"))
    rows = table.iloc[stream.file_rows - 1]
    tested = np.arange(900) >= len(stream.y)
    x, y = np.concatenate([stream.x, stream.x_test]), rows["label"].to_numpy()
    tasks = {
        "class:2": y // 2,
        "permuted:3": np.concatenate([np.arange(765) // 255, np.arange(135) // 45]),
        "domain:site": rows["site"].to_numpy(),
    }[scenario]
    matrix, seen = np.zeros((3, 3)), []
    for now in range(3):
        learnt = ~tested & np.isin(tasks, [now - 1, now])
        right = GaussianNB().fit(x[learnt], y[learnt]).predict(x) == y
        matrix[now] = [right[tested & (tasks == task)].mean() for task in range(3)]
        seen.append(right[tested & (tasks <= now)].mean())
    forward = np.mean([matrix[0, 1], matrix[1, 2]]) - 1 / 6
    backward = np.mean(matrix[2, :2] - matrix.diagonal()[:2])

    [result] = records("s.duckdb", f"SELECT scenario, {', '.join(FIGURES)} FROM results")
    assert result.pop("scenario") == scenario
    assert list(result.values()) == pytest.approx([seen[-1], np.mean(seen), forward, backward])
    assert column("s.duckdb", "SELECT seen_accuracy FROM segments") == pytest.approx(seen)
    drawn = report_pictures("s.duckdb")["accuracy_matrix_1"].frame
    assert drawn["accuracy"].tolist() == pytest.approx(matrix.ravel())


def test_a_permutation_is_one_for_a_task_and_keeps_the_kinds_of_columns(table):
    table.assign(site=table["site"].map(["north", "south", "east"].__getitem__)).to_csv(
        "t.csv", index=False
    )
    plain = load_stream("t.csv", DataOptions(order="shuffled", preprocess="stream"))
    permuted = load_stream("t.csv", DataOptions(scenario="permuted:3"))
    orders = []
    for task in range(3):
        rows, tested = permuted.rows_of(task), permuted.test_segments == task
        before, after = (np.concatenate([s.x[rows], s.x_test[tested]]) for s in (plain, permuted))
        orders.append([before.T.tolist().index(feature) for feature in after.T.tolist()])
    assert orders[0] == list(range(6)) and len(set(map(tuple, orders))) == 3
    assert all(sorted(order[:4]) == [0, 1, 2, 3] for order in orders)


def test_each_split_has_its_own_class_order_and_they_are_averaged(labconsole, table):
    streams = [load_stream("t.csv", DataOptions(scenario="class:2"), split=n) for n in range(3)]
    orders = [[set(s.y[s.rows_of(task)].tolist()) for task in range(3)] for s in streams]
    assert orders[0] == [{0, 1}, {2, 3}, {4, 5}] != orders[1] != orders[2]
    run(labconsole, "class:2", "--splits", 3)
    [mean] = records("s.duckdb", "SELECT splits, mean_seen_accuracy AS score FROM means")
    scores = column("s.duckdb", "SELECT mean_seen_accuracy FROM results")
    assert mean == {"splits": 3, "score": pytest.approx(np.mean(scores))}


@pytest.mark.parametrize("scenario", ["class:1", "class:4"])
def test_a_class_incremental_stream_draws_no_question_and_no_warning(labconsole, table, scenario):
    run(labconsole, scenario, models="decision-tree")
    kinds = set(column("s.duckdb", "SELECT kind FROM warnings"))
    assert not kinds & {"data", "constant"}


def test_scenarios_are_never_averaged_together(labconsole, table):
    paths = [f"{number}.duckdb" for number in range(3)]
    for path, scenario in zip(paths, ("class:2", "permuted:3", " Permuted: 03"), strict=True):
        run(labconsole, scenario, session=path)
    tables = report_tables(paths)
    assert {name for name in tables if name.startswith("continual")} == {
        "continual_classification_scenario_class_2",
        "continual_classification_scenario_permuted_3",
    }
    assert set(FIGURES) < set(tables["continual_classification_scenario_class_2"])
    reply = labconsole("sql", "SELECT runs FROM means", *paths, "--format", "csv")
    assert reply.out.split() == ["runs", "1", "2"]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_resume_ends_with_the_figures_of_an_unbroken_run(new_lab, table, scenario):
    plan = {"datasets": ("t.csv",), "data": DataOptions(scenario=scenario)}
    unbroken, lab = new_lab().run(MEANS, **plan), new_lab()
    lab.start_halted(MEANS, **plan)
    assert lab.runner.close(30)
    Path("halt").unlink()
    again = new_lab()
    assert again.runner.resume(lab.runner.path, ResumeOverrides(models=(MEANS,)))
    query = f"SELECT scenario, {', '.join(FIGURES)} FROM results"
    assert records(again.finish(), query) == records(unbroken, query)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"scenario": "class"}, "class:2"),
        ({"scenario": "permuted:1"}, "permuted:5"),
        ({"scenario": "class:6"}, "class:5"),
        ({"scenario": "permuted:200"}, "135 tasks"),
        ({"scenario": "permuted:2", "drop": ("a,b,c,d",)}, "two features"),
        ({"scenario": "permuted:2", "preprocess": "running"}, "--preprocess"),
        ({"scenario": "domain:sight"}, "site"),
        ({"scenario": "domain:label", "target": "label"}, "--scenario"),
        ({"scenario": "class:2", "time": "time"}, "--time"),
        ({"scenario": "class:2", "segment_size": 50}, "--segment-size"),
        ({"scenario": "class:2", "task": "regression"}, "--task"),
    ],
)
def test_a_scenario_that_cannot_be_made_is_refused(table, options, named):
    with pytest.raises(LabError, match=named):
        load_stream("t.csv", DataOptions(**options))
