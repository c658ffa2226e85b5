import sys
from pathlib import Path

import numpy as np
import pytest

from labconsole.experiment.streaming import serving
from labconsole.learners.base import Learner
from labconsole.learners.saving.model import SavedModel
from tests.support import column, records

METERS = """
import numpy as np
from labconsole.power.meter import Meter
from labconsole.power.readings import Channel, Layout, SampleBatch, monotonic_us


class Board(Meter):
    source = description = "board"
    sample_rate, poll_seconds = 200, 0.04  # slower than it says

    def __init__(self, request):
        self.layout = Layout((Channel("board", request.argument, scale=0.001),))

    def read(self):
        readings = np.array([[50_000]], np.int32)
        return [SampleBatch(self.layout, np.array([monotonic_us()]), readings, None)]
"""


class Picky(Learner):
    """Writes to its input, and cannot predict three rows."""

    def fit(self, train, validation, monitor):
        pass

    def predict_proba(self, x):
        if len(x) == 3:
            raise ValueError("not three")
        assert np.isfinite(x).all()
        x[:] = np.nan
        return np.full((len(x), self.context.classes), 1 / self.context.classes)


@pytest.fixture
def board(monkeypatch, tmp_path):
    """A plug-in meter at a steady 50 W, whose one channel has the role after the colon."""
    Path("board_meter.py").write_text(METERS)
    info = Path("board-1.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: board\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[labconsole.meters]\nboard = board_meter:Board\n")
    monkeypatch.syspath_prepend(tmp_path)
    return ("--idle", 0, "--meter")


def test_serving_loops_until_a_slow_meter_has_enough_samples(labconsole, blobs, board):
    options = ("--models", "majority", "--serve", 500, "--session", "s.duckdb", *board, "board:cpu")
    [run] = labconsole("run", blobs, *options, "--format", "json").json()
    [row] = records("s.duckdb", "SELECT * FROM serving")
    assert row["samples"] >= 0.8 * serving.ROUNDS * serving.SAMPLES_A_ROUND
    assert row["joules_per_prediction_low"] < row["joules_per_prediction"]
    rounds = "FROM serving_rounds JOIN phases USING (phase_id)"
    [known] = column("s.duckdb", f"SELECT avg(50 * seconds / calls / 500) {rounds}")
    assert row["joules_per_prediction"] == pytest.approx(known)
    assert 0 < row["latency_median"] <= row["latency_p99"]
    assert run["seconds"] == pytest.approx(run["train_seconds"] + run["infer_seconds"])


def test_a_batch_that_fails_is_a_warning_and_the_others_are_measured(
    labconsole, blobs, monkeypatch
):
    monkeypatch.setattr(serving, "LEAST_ROUND_SECONDS", 0.01)
    options = ("--models", f"{__name__}:Picky", "--serve", "3,1", "--session", "s.duckdb")
    assert labconsole("run", blobs, *options).status == 0
    assert column("s.duckdb", "SELECT batch FROM serving") == [1]
    [message] = column("s.duckdb", "SELECT message FROM warnings WHERE kind = 'not-served'")
    assert "batches of 3 was not measured: ValueError: not three" in message


def test_raw_rows_are_served_as_a_caller_gives_them_and_a_models_start_is_timed_once(
    labconsole, monkeypatch
):
    monkeypatch.setattr(serving, "LEAST_ROUND_SECONDS", 0.01)
    given, predict = set(), SavedModel.predict_proba
    monkeypatch.setattr(
        SavedModel, "predict_proba", lambda m, x: (given.add(type(x).__name__), predict(m, x))
    )
    rows = (
        f"{1 + row // 10}.02.2024;{row % 24}:30;{row % 7 or ''};{row},5 kg;"
        f"c{row // 9};{'ab'[row % 2]}"
        for row in range(200)
    )
    Path("raw.csv").write_text("\n".join(["day;clock;n;mass;code;label", *rows]))
    options = ("--time", "day,clock", "--period", "day", "--target", "label", "--serve", "1,8")
    models = ("--models", "lightgbm-lean", "--retrain", "every:4,once", "--meter", "estimate")
    assert labconsole("run", "raw.csv", *options, *models, "--session", "s.duckdb").status == 0
    assert column("s.duckdb", "SELECT batch FROM serving") == [1, 8, 1, 8]
    assert given == {"dict", "DataFrame"}
    [start] = records("s.duckdb", "FROM phases WHERE phase = 'start-up'")
    assert (start["billed"], start["joules"] > 0) == (False, True)
    asked = ("--predictions-per-day", 10, "--jobs-per-day", 2, "--format", "json")
    advice = labconsole("advise", "s.duckdb", *asked).json()
    assert max(row["start_up_kwh"] for row in advice) == pytest.approx(
        730 * start["joules"] / 3.6e6
    )


def test_a_meter_whose_only_channel_is_other_gets_one_answer(labconsole, blobs, board):
    meter = ("--format", "json", *board, "board:other")
    [run] = labconsole("run", blobs, "--models", "majority", *meter).json()
    [measured] = labconsole("measure", *meter, "--", sys.executable, "-IS", "-c", "").json()
    assert (run["joules"] is None) == (measured["joules"] is None)
