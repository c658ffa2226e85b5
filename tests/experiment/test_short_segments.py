"""Many short segments are measured in bursts, which changes neither scores nor what is billed."""

import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labconsole.cli.main import main
from labconsole.cli.narrating import Narrator
from labconsole.data.encoding.encoder import Encoder
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.experiment.plan.delay import Delay
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.streaming import holdout, run
from labconsole.experiment.streaming.model import StreamModel, unmeasured
from labconsole.experiment.streaming.pool import Pool
from labconsole.learners.base import Context, Monitor
from labconsole.power.readings import monotonic_us
from labconsole.session.live import fold
from labconsole.session.reading.playback import read_events
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing import bursts, recorder
from labconsole.session.writing.laps import Laps
from labconsole.session.writing.recorder import Recorder
from labconsole.statistics.sums import read_sums
from tests.experiment.models import MEANS
from tests.experiment.timed import timed_rows, write_rows
from tests.support import column, records

SCORES = "SELECT segment, pooled, name, value FROM score_values ORDER BY ALL"
METRICS = "SELECT segment, log_loss, auc_roc, forgetting, backward_transfer, epochs FROM segments"


def short_stream(protocol):
    rows = write_rows("rows.csv", *timed_rows(600))
    return {"datasets": (rows,), "data": DataOptions(protocol=protocol, segment_size=2)}


@pytest.mark.parametrize(
    ("protocol", "model"), [("temporal", "hoeffding-tree"), ("holdout", MEANS)]
)
def test_bursts_give_the_scores_and_phases_of_single_segments(
    new_lab, monkeypatch, protocol, model
):
    pytest.importorskip("river")
    timed, phase = set(), Laps.phase
    monkeypatch.setattr(Laps, "phase", lambda s, *a, **k: timed.add(s) or phase(s, *a, **k))
    together = new_lab().run(model, **short_stream(protocol))
    assert timed
    monkeypatch.setattr(run, "_MANY_SEGMENTS", 10**9)
    singly = new_lab().run(model, **short_stream(protocol))
    phases = "SELECT segment, phase, billed, energy_flags FROM phases ORDER BY t_start"
    for query in (SCORES, METRICS, phases):
        assert records(together, query) == records(singly, query)
    [totals] = records(together, "SELECT joules, cpu_seconds FROM results")
    assert totals["joules"] == pytest.approx(15 * totals["cpu_seconds"], rel=0.2)


def test_scoring_and_recording_lie_outside_the_billed_phases(lab, monkeypatch):
    moments = []

    def note(owner, name):
        original = getattr(owner, name)

        def noted(*arguments, **more):
            time.sleep(1e-5)  # The clock counts in microseconds.
            moments.append(monotonic_us() - lab.runner._recording.recorder.origin_us)
            return original(*arguments, **more)

        monkeypatch.setattr(owner, name, noted)

    for owner, name in (
        (Pool, "add_segments"),
        (run.StreamRun, "note_on"),
        (Recorder, "commit_before"),
    ):
        note(owner, name)
    path = lab.run("majority", **short_stream("temporal"))
    spans = records(path, "SELECT t_start, t_end FROM phases WHERE billed")
    assert len(spans) > 500 and len(moments) > 300
    assert not any(s["t_start"] < t_us / 1e6 < s["t_end"] for s in spans for t_us in moments)


def test_the_command_digests_its_events_between_bursts(monkeypatch):
    in_a_lap, heard_in, hear = [], [], Narrator.hear

    def slowly(laps):
        in_a_lap.append(laps)
        time.sleep(1e-3)  # Other threads run meanwhile.
        in_a_lap.clear()
        enter(laps)

    enter = Laps.__enter__
    monkeypatch.setattr(Laps, "__enter__", slowly)
    monkeypatch.setattr(Narrator, "hear", lambda *a: heard_in.append(bool(in_a_lap)) or hear(*a))
    monkeypatch.setattr(bursts, "_PATIENCE_SECONDS", 30)
    monkeypatch.setattr(recorder, "_COMMIT_SECONDS", 0.1)
    rows = write_rows("rows.csv", *timed_rows(300))
    with pytest.raises(SystemExit, match="0"):
        main(["run", rows, "--protocol=temporal", "--segment-size=1", "--models=majority"])
    assert len(heard_in) > 1000 and not any(heard_in)


def test_a_turn_that_never_ends_holds_up_no_recording(lab):
    with bursts.taking_turns():
        path = lab.run("majority", **short_stream("temporal"))
    assert column(path, "SELECT status FROM results") == ["done"]


def test_making_dicts_for_river_lies_outside_the_billed_phases(monkeypatch):
    pytest.importorskip("river")
    billed, encoded_in, finished = [], [], Encoder._finished
    monkeypatch.setattr(
        Encoder, "_finished", lambda *a: encoded_in.append(bool(billed)) or finished(*a)
    )

    @contextmanager
    def phases(name):
        billed.append(name)
        yield
        billed.pop()

    options = DataOptions(protocol="temporal", segment_size=1)
    stream = load_stream(write_rows("rows.csv", *timed_rows(30)), options)
    model = StreamModel("hoeffding-tree", {}, Context(2, 3), stream, Policy(), "argmax")
    for segment in range(stream.segments):
        model.predict_segment(segment, phases)
        model.update(segment, Monitor(), phases)
    assert encoded_in == [True] + [False] * 58  # The first fit builds the model and its encoder.


@pytest.mark.parametrize("levels", [3, 60])
def test_rows_that_are_converted_ahead_give_the_same_answers(levels):
    pytest.importorskip("river")
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=300), "k": random.integers(levels, size=300)})
    table["t"] = pd.date_range("2020-01-01", periods=300, freq="h")
    table["label"] = np.where(table["k"] % 2 + table["x"] > 0.5, "yes", "no")
    table.assign(k=[f"level{k}" for k in table["k"]]).to_csv("rows.csv", index=False)
    stream = load_stream("rows.csv", DataOptions(protocol="temporal", segment_size=2))

    def answers(ahead):
        model = StreamModel(
            "hoeffding-tree", {}, Context(2, 2), stream, Policy(), "argmax", Delay(3)
        )
        for segment in range(stream.segments):
            if ahead and segment % 10 == 0:
                model.convert_ahead(range(segment, segment + 10))
            if prediction := model.predict_segment(segment, unmeasured):
                yield prediction.answer.tolist()
            model.update(segment, Monitor(), unmeasured)

    assert list(answers(ahead=True)) == list(answers(ahead=False))


@pytest.mark.parametrize("history", [12, 3])
def test_the_balanced_decision_counts_the_labels_that_were_learnt(history):
    options = DataOptions(protocol="temporal", segment_size=5)
    stream = load_stream(write_rows("rows.csv", *timed_rows(60)), options)
    policy = Policy(history=str(history))
    model = StreamModel("decision-tree", {}, Context(2, 3), stream, policy, "balanced")
    for batch in (0, 1, 2, 5, 6, 4, 11):
        model.fit(batch, Monitor(), unmeasured)
        learnt = stream.y[: 5 * batch + 5][-5 * history :]
        assert model.class_counts().tolist() == np.bincount(learnt, minlength=3).tolist()


@pytest.mark.parametrize(
    ("protocol", "most_retention"), [("temporal", 10**6), ("holdout", 10**6), ("holdout", 10**4)]
)
def test_a_run_stopped_in_a_burst_resumes_exactly(new_lab, monkeypatch, protocol, most_retention):
    unbroken = new_lab().run(**short_stream(protocol))
    monkeypatch.setattr(holdout, "_MOST_RETENTION", most_retention)
    lab = new_lab()
    lab.start_halted(at=150, **short_stream(protocol))
    assert lab.runner.close(30)
    path = lab.runner.path
    assert column(path, "SELECT segments FROM results") == [150]
    Path("halt").unlink()
    lab = new_lab()
    assert lab.runner.resume(path, ResumeOverrides(models=(MEANS,)))
    assert records(lab.finish(), METRICS) == records(unbroken, METRICS)
    monkeypatch.setattr(fold, "_MOST_KEPT_SEGMENTS", 7)
    totals = fold.SessionTotals()
    with open_sessions([path]) as sessions:
        for event in read_events(sessions):
            totals.add(event)
            assert all(len(history.scores) < 7 for history in totals.runs.values())
        [stored], figures = (
            sessions.query("FROM results").records(),
            totals.runs[1].result().figures,
        )
    assert figures == pytest.approx({key: stored[key] for key in figures})
    resumed, whole = (read_sums(column(p, "SELECT sums FROM block_sums")) for p in (path, unbroken))
    assert (resumed.rows_key, resumed.confusion()) == (whole.rows_key, whole.confusion())
    assert column(path, "SELECT count(*) FROM retention")[0] <= 1.1 * most_retention
