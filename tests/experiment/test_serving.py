import sys
from pathlib import Path

import numpy as np
import pytest

from labconsole.experiment.streaming import serving
from labconsole.learners.base import Learner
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


def test_a_meter_whose_only_channel_is_other_gets_one_answer(labconsole, blobs, board):
    meter = ("--format", "json", *board, "board:other")
    [run] = labconsole("run", blobs, "--models", "majority", *meter).json()
    [measured] = labconsole("measure", *meter, "--", sys.executable, "-IS", "-c", "").json()
    assert (run["joules"] is None) == (measured["joules"] is None)
