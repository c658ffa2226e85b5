"""--retrain and --history, and that every run under them resumes exactly."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.policies import parse_history, parse_retrain
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.streaming import run as stream_run
from labconsole.session.events import PhaseStarted, SegmentFinished
from labconsole.session.reading.reader import open_sessions
from tests.experiment.models import MEANS, REFIT
from tests.experiment.timed import DRAWING, REFIT_DRAWING, timed_rows, write_rows
from tests.support import column, records

FIGURES = (
    "balanced_accuracy, f1_macro, log_loss, auc_roc, prequential_accuracy, brier_score, "
    "calibration_error, forgetting, state_bytes"
)


def on_time(protocol="temporal"):
    """Twelve segments of 100 rows, whose classes change places at the seventh."""
    rows = 1200 if protocol == "temporal" else 1412
    dataset = write_rows("rows.csv", *timed_rows(rows, flip_at=rows // 2))
    return {"datasets": (dataset,), "data": DataOptions(protocol=protocol, segment_size=100)}


def outcome(path):
    queries = (
        f"SELECT status, {FIGURES} FROM results",
        f"SELECT retrained, train_rows, {FIGURES} FROM segments ORDER BY segment",
        "SELECT sums FROM block_sums ORDER BY segment",
    )
    with open_sessions([path], only_for=queries) as sessions:
        return [sessions.query(sql).records() for sql in queries]


def by_variant(path, expression):
    sql = f"SELECT variant, list({expression} ORDER BY segment) AS v FROM segments GROUP BY ALL"
    return {row["variant"].removeprefix(REFIT): row["v"] for row in records(path, sql)}


@pytest.mark.parametrize(
    ("typed", "spelt"),
    [(" Every:04", "every:4"), ("growth:30%", "growth:0.3"), ("growth:1.0", "growth:1")],
)
def test_a_policy_has_one_spelling(typed, spelt):
    assert parse_retrain(typed) == parse_retrain(spelt) == spelt


@pytest.mark.parametrize(
    "typed",
    ["", "never", "every", "every:0", "every:1.5", "every:²", "growth:0", "growth:nan", "once:x"],
)
def test_a_bad_policy_is_refused(typed):
    with pytest.raises(LabError, match="--retrain cannot be"):
        parse_retrain(typed)
    with pytest.raises(LabError, match="--history cannot be"):
        parse_history(typed.partition(":")[2])
    assert parse_history("03") == "3"


@pytest.mark.parametrize("protocol", ["temporal", "holdout"])
def test_each_policy_fits_where_it_says_and_the_old_model_predicts_between(lab, protocol):
    retrain = ("always", "once", "every:5", "growth:0.5", "growth:0.1", "drift")
    path = lab.run(REFIT, MEANS, retrain=retrain, **on_time(protocol))
    fits = {name: np.flatnonzero(v).tolist() for name, v in by_variant(path, "retrained").items()}
    assert fits == {
        "": list(range(12)),
        " (retrain=once)": [0],
        " (retrain=every:5)": [0, 5, 10],
        " (retrain=growth:0.5)": [0, 1, 2, 4, 7, 11],
        " (retrain=growth:0.1)": list(range(11)),  # 1,100 is just enough, and then 1,200 is not
        " (retrain=drift)": [0, 6, 7, 8, 9],  # until its loss is back down
        MEANS: list(range(12)),
    }
    assert by_variant(path, "train_seconds > 0")[" (retrain=once)"] == [True] + [False] * 11
    assert all(by_variant(path, "infer_seconds > 0")[" (retrain=once)"][1:])
    assert all(by_variant(path, "train_seconds > 0")[" (retrain=drift)"])  # watching is billed
    if protocol == "holdout":
        losses = by_variant(path, "log_loss")[" (retrain=every:5)"]
        assert [s for s, (a, b) in enumerate(pairwise(losses), 1) if a != b] == [5, 10]
    sums = "SELECT sum(train_joules + infer_joules) FROM segments GROUP BY run_id ORDER BY run_id"
    assert column(path, "SELECT joules FROM results") == pytest.approx(column(path, sums))


def test_history_is_the_last_segments_and_helps_after_a_change(lab):
    path = lab.run(REFIT, history=("all", "2"), settings={"decay": 0.0}, **on_time())
    rows = by_variant(path, "train_rows + validation_rows")
    assert sorted(rows.values()) == [[100] + [200] * 11, list(range(100, 1300, 100))]
    whole, recent = column(path, "SELECT balanced_accuracy FROM results ORDER BY run_id")
    assert recent > whole + 0.1


@pytest.mark.parametrize(
    ("model", "protocol", "options", "at", "damage"),
    [
        (DRAWING, "temporal", {"delay": 2}, 7, None),
        (DRAWING, "temporal", {"delay": 2}, 1, None),
        (DRAWING, "temporal", {}, 7, "lost"),
        (DRAWING, "temporal", {"delay": 1}, 7, "cut"),
        (DRAWING, "temporal", {}, 7, "few"),
        (REFIT_DRAWING, "temporal", {"retrain": ("drift",), "delay": 1}, 7, None),
        (REFIT_DRAWING, "temporal", {"retrain": ("drift",), "delay": 2}, 9, "cut"),
        (REFIT_DRAWING, "temporal", {"retrain": ("growth:0.5",), "history": ("3",)}, 6, "lost"),
        (REFIT_DRAWING, "holdout", {"retrain": ("drift",)}, 6, None),
        (REFIT_DRAWING, "holdout", {"retrain": ("every:4",), "history": ("2",)}, 11, None),
    ],
)
def test_a_resume_ends_as_an_unbroken_run_does(
    new_lab, monkeypatch, model, protocol, options, at, damage
):
    lab = new_lab()
    options = options | on_time(protocol) | {"decision": "balanced"}
    unbroken = lab.run(model, **options)

    lab, work = new_lab(), stream_run.StreamRun._work

    def interrupting(run, segment, phases):
        if damage == "few" and segment == 3:
            run._checkpoint_seconds = np.inf
        if segment == at:
            run.running.control.stop("interrupted")
            run.running.control.check()
        return work(run, segment, phases)

    with monkeypatch.context() as patched:
        patched.setattr(stream_run.StreamRun, "_work", interrupting)
        path = lab.run(model, **options)
    assert len(lab.heard(SegmentFinished)) == at
    folder = Path(f"{path}.checkpoints")
    if damage == "lost":
        shutil.rmtree(folder)
    if damage == "cut":
        kept = (folder / "1-predictions").read_bytes()
        (folder / "1-predictions").write_bytes(kept[:-5000] + bytes(4096))
    lab = new_lab()
    assert lab.runner.resume(path, ResumeOverrides(models=(model,)))
    lab.finish()
    assert outcome(path) == outcome(unbroken)
    redone = [each.billed for each in lab.heard(PhaseStarted) if each.phase == "restore"]
    assert not any(redone)
    assert bool(redone) == (model == REFIT_DRAWING or damage is not None)
    assert not folder.exists()
