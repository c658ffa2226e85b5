"""Regression runs: their scores, the drift detector, and that they resume exactly."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from sklearn import metrics

from labconsole.data.options import DataOptions
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.streaming import run as stream_run
from labconsole.learners.base import Learner
from labconsole.session import events as ev
from labconsole.tasks import Regression

LINE = "tests.experiment.test_regression:Line"
REFIT_LINE = "tests.experiment.test_regression:RefitLine"


class Line(Learner):
    """Least squares on decaying sums. It notes each answer, and gives them all in one array."""

    incremental, uses_validation, tasks = True, False, ("regression",)
    answers: ClassVar = []

    def __init__(self, context, settings):
        super().__init__(context, settings)
        self.sums = np.zeros((context.features + 1, context.features + 2))
        self.answer = np.zeros(1000)

    def fit(self, train, validation, monitor):
        rows = np.column_stack([np.ones(len(train.y)), train.x, train.y])
        self.sums = 0.5 * self.sums + rows[:, :-1].T @ rows

    def predict(self, x):
        weights = np.linalg.lstsq(self.sums[:, :-1], self.sums[:, -1], rcond=None)[0]
        self.answer[: len(x)] = weights[0] + x @ weights[1:]
        self.answers.append(self.answer[: len(x)].copy())
        return self.answer[: len(x)]

    def predict_proba(self, x):
        raise NotImplementedError

    def state(self):
        return {"sums": self.sums}

    def load_state(self, state):
        self.sums = state["sums"]


class RefitLine(Line):
    incremental = False


def write_load(constant=slice(0)):
    """1,200 rows, whose slope changes sign half way."""
    random = np.random.default_rng(0)
    x = random.normal(size=1200).round(4)
    y = 5000 + np.where(np.arange(1200) < 600, 30, -30) * x + 5 * random.normal(size=1200)
    y[constant] = 4321.1
    lines = (f"{a},{b!r}" for a, b in zip(x, y.tolist(), strict=True))
    Path("load.csv").write_text("\n".join(["x,load", *lines]) + "\n")
    return y


def on_load(protocol="temporal"):
    data = DataOptions(protocol=protocol, segment_size=100)
    return {"datasets": (str(Path("load.csv").resolve()),), "data": data}


def expected(targets, predicted):
    return {
        "r2": metrics.r2_score(targets, predicted) if np.ptp(targets) else None,
        "rmse": metrics.mean_squared_error(targets, predicted) ** 0.5,
        "mae": metrics.mean_absolute_error(targets, predicted),
    }


def test_segments_and_the_pooled_run_have_scikit_learns_scores(lab):
    y = write_load(constant=slice(900, 1000))
    lab.run(LINE, delay=1, **on_load())
    answers, segments = Line.answers[-10:], lab.heard(ev.SegmentFinished)
    assert [set(each.scores) for each in segments[:2]] == [{"state_bytes"}] * 2
    kept = {"state_bytes": 48 + 168}  # The second part is its encoder's.
    for segment, targets, answer in zip(segments[2:], np.split(y[200:], 10), answers, strict=True):
        assert segment.scores == pytest.approx(expected(targets, answer) | kept)
    assert segments[9].scores["r2"] is None
    assert segments[-1].pooled == pytest.approx(expected(y[200:], np.concatenate(answers)))


def test_a_model_that_has_learnt_one_value_is_marked(lab):
    write_load(constant=slice(0, 100))
    lab.run("mean", REFIT_LINE, retrain=("once",), **on_load())
    notes = {(each.run_id, each.note) for each in lab.heard(ev.SegmentFinished) if each.segment}
    assert notes == {(1, None), (2, "constant prediction")}  # a baseline is meant to be


@pytest.mark.parametrize(
    ("model", "protocol", "options"),
    [
        (LINE, "holdout", {}),
        (REFIT_LINE, "temporal", {"retrain": ("drift",), "history": ("1",), "delay": 1}),
    ],
)
def test_a_resume_ends_as_an_unbroken_run_does(new_lab, monkeypatch, model, protocol, options):
    def outcome(*labs):
        segments = [each for lab in labs for each in lab.heard(ev.SegmentFinished)]
        sums = [each.sums for lab in labs for each in lab.heard(ev.BlocksSummed)]
        return [(each.retrained, each.scores, each.pooled) for each in segments], sums

    write_load()
    options = options | on_load(protocol)
    unbroken, cut, resumed = new_lab(), new_lab(), new_lab()
    unbroken.run(model, **options)
    work = stream_run.StreamRun._work

    def interrupting(run, segment, phases):
        if segment == 5:
            run.running.control.stop("interrupted")
            run.running.control.check()
        return work(run, segment, phases)

    with monkeypatch.context() as patched:
        patched.setattr(stream_run.StreamRun, "_work", interrupting)
        path = cut.run(model, **options)
    assert resumed.runner.resume(path, ResumeOverrides(models=(model,)))
    resumed.finish()
    assert outcome(cut, resumed) == outcome(unbroken)
    if model == REFIT_LINE:  # once at the start, and once when the labels show the change
        fits = [each.segment for each in unbroken.heard(ev.SegmentFinished) if each.retrained]
        assert fits == [1, 7]


@pytest.mark.parametrize("answer", [[1.0, np.nan], [1.0, -1e60], [1.0], [[0.5, 0.5]] * 2])
def test_an_answer_that_cannot_be_scored_is_refused(answer):
    with pytest.raises(ValueError, match="predictions"):
        Regression().checked(answer, 2)
