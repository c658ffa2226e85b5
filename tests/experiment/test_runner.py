import json
import math
import os
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from labconsole import load_model
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.jobs import job as job_module
from labconsole.power.settings import MeterSettings
from labconsole.session import events as ev
from tests.experiment.models import CUMULATIVE_SPY, MEANS, REFIT, SPY, Spy
from tests.support import column, records, wait_for, write_blobs

MATRIX = DataOptions(segment_size=100, preprocess="stream")


def as_set(*arrays):
    return {row.tobytes() for array in arrays for row in array}


@pytest.mark.parametrize("model", [SPY, CUMULATIVE_SPY])
def test_no_test_row_or_later_segment_reaches_a_model(lab, model):
    Spy.calls.clear()
    path = lab.run(model, data=MATRIX)
    stream = load_stream(lab.dataset, MATRIX)
    real = as_set(stream.x, stream.x_test)
    calls = [call for call in Spy.calls if as_set(call[2]) <= real]  # not the warm-up's
    fits = [call for call in calls if call[0] == "fit"]
    assert len(fits) == stream.segments == 5
    for segment, (_, _, train, validation) in enumerate(fits):
        due = stream.x[stream.rows_of(segment, cumulative=model == CUMULATIVE_SPY)]
        assert as_set(train, validation) == as_set(due)
        assert len(validation) == math.ceil(0.15 * len(due)) == len(due) - len(train)
    assert len({id(learner) for _, learner, _, _ in fits}) == (1 if model == SPY else 5)
    assert [call[0] for call in calls] == (["predict", "fit", "predict"] * 5)[1:]
    assert column(path, "SELECT train_rows FROM segments") == [len(fit[2]) for fit in fits]


def test_prequential_accuracy_is_scored_before_training_and_never_billed(lab):
    path = lab.run(REFIT, "linear", data=MATRIX)
    stream = load_stream(lab.dataset, MATRIX)
    from sklearn.linear_model import LogisticRegression

    from labconsole.experiment.streaming.rows import training_rows

    before = LogisticRegression().fit(*training_rows(stream, stream.rows_of(0), 0)[0])
    expected = before.score(stream.x[stream.rows_of(1)], stream.y[stream.rows_of(1)])
    found = column(path, "SELECT prequential_accuracy FROM segments WHERE model = 'linear'")
    assert found[:2] == [None, pytest.approx(expected)]
    [run] = records(path, "SELECT * FROM results WHERE model = 'linear'")
    assert run["prequential_accuracy"] == pytest.approx(np.mean(found[1:]))
    assert None not in (run["backward_transfer"], run["forgetting"], run["state_bytes"])
    assert column(path, "SELECT phase FROM phases") == ["train", "infer"] * 10
    assert column(path, "SELECT count(*) FROM retention") == [2 * 5 * 5]


def test_a_model_that_raises_is_stored_as_failed_and_the_next_starts(lab):
    path = lab.run(MEANS, REFIT, settings={"fail_at": 2})
    failed, done = records(path, "SELECT * FROM results")
    assert (failed["status"], failed["segments"]) == ("failed", 2)
    assert failed["error"] == "RuntimeError: it broke [/x] <b>"
    assert (done["status"], done["segments"], done["error"]) == ("done", 5, None)
    assert list(Path("sessions").iterdir()) == [path]


def test_a_model_that_diverges_fails_rather_than_scores(lab):
    [run] = records(lab.run(settings={"diverge": True}), "SELECT * FROM results")
    assert (run["status"], run["log_loss"]) == ("failed", None)
    assert "not finite" in run["error"]


def test_lists_make_variants_and_models_rotate_from_seed_to_seed(lab):
    path = lab.run(settings={"decay": ("0.5", "0.25"), "deaf": ("off", "on")}, seeds=(1, 2))
    runs = records(path, "SELECT * FROM results")
    names = ["", " (deaf=on)", " (decay=0.25)", " (decay=0.25, deaf=on)"]
    assert [run["variant"].removeprefix(MEANS) for run in runs] == names + names[1:] + names[:1]
    assert [run["seed"] for run in runs] == [1] * 4 + [2] * 4
    assert json.loads(runs[2]["settings"])["decay"] == 0.25
    assert runs[0]["log_loss"] == runs[1]["log_loss"] != runs[2]["log_loss"]


def test_the_balanced_decision_changes_the_choices_and_not_the_probabilities(lab):
    lab.runner.submit(lab.plan("linear"))
    plain, balanced = records(lab.run("linear", decision="balanced"), "SELECT * FROM results")
    assert (plain["decision"], balanced["decision"]) == ("argmax", "balanced")
    assert balanced["balanced_accuracy"] != plain["balanced_accuracy"]
    assert balanced["log_loss"] == plain["log_loss"]


def test_skip_cancels_one_run_and_cancel_all_the_rest(lab):
    lab.start_halted(seeds=(1, 2, 3, 4))
    lab.runner.skip(3)
    lab.runner.skip()
    wait_for(lambda: [e for e in lab.heard(ev.PhaseStarted) if (e.run_id, e.segment) == (2, 2)])
    lab.runner.cancel_all()
    path = lab.finish()
    assert column(path, "SELECT status FROM queue") == ["cancelled"] * 4
    assert column(path, "SELECT segments FROM results") == [2, 2]


def test_no_run_starts_until_a_cancelled_fit_has_really_ended(lab):
    lab.start_halted(MEANS, REFIT, settings={"deaf": True})
    lab.runner.skip()
    beats = len(lab.heard(ev.Heartbeat))
    wait_for(lambda: len(lab.heard(ev.Heartbeat)) > beats)
    assert len(lab.heard(ev.RunStarted)) == 1
    Path("halt").unlink()
    assert column(lab.finish(), "SELECT status FROM results") == ["cancelled", "done"]


def test_a_pause_takes_hold_between_segments(lab):
    lab.start_halted()
    lab.runner.pause()
    Path("halt").unlink()
    wait_for(lambda: len(lab.heard(ev.SegmentFinished)) == 3)
    assert len(lab.heard(ev.PhaseStarted)) == 6
    lab.runner.unpause()
    assert column(lab.finish(), "SELECT segments FROM results") == [5]


def test_a_plan_added_mid_run_is_loaded_outside_the_measured_phases(lab):
    lab.start_halted()
    adding = threading.Thread(target=lab.runner.submit, args=[lab.plan(REFIT)])
    adding.start()
    wait_for(lambda: [each for each in lab.heard(ev.Activity) if "Waiting" in each.message])
    assert len(lab.heard(ev.RunQueued)) == 1
    Path("halt").unlink()
    adding.join()
    path = lab.finish()
    assert column(path, "SELECT status FROM results") == ["done", "done"]
    during = "SELECT 1 FROM plans JOIN phases ON t_us / 1e6 BETWEEN t_start AND t_end"
    assert not records(path, during)


def test_the_meter_cannot_change_mid_run(lab):
    lab.start_halted()
    with pytest.raises(LabError, match="before changing the meter"):
        lab.runner.watch(MeterSettings("none"))


def test_an_estimate_is_cpu_time_by_watts_and_says_so(lab):
    path = lab.run("random-forest", meter=MeterSettings("auto", core_watts=20.0))
    [run] = records(path, "SELECT * FROM results")
    assert (run["energy_source"], run["energy_note"], run["net_joules"]) == ("estimate", None, None)
    assert run["joules"] == pytest.approx(20 * run["cpu_seconds"], rel=0.05)


def test_without_a_meter_joules_are_unknown_and_never_zero(lab):
    [run] = records(lab.run(meter=MeterSettings("none")), "SELECT * FROM results")
    assert (run["joules"], run["netscore_ba"], run["energy_source"]) == (None, None, "none")
    assert run["seconds"] > 0


def test_a_cuda_run_on_a_meter_that_cannot_see_the_gpu_has_no_joules(lab, monkeypatch):
    monkeypatch.setattr(job_module, "resolve_device", lambda *_: "cuda")
    waits = []
    monkeypatch.setattr("labconsole.experiment.recording.run.wait_for_gpu", waits.append)
    monkeypatch.setattr("labconsole.experiment.jobs.context.warm_up", lambda *_: None)
    path = lab.run()
    for derive in (False, True):
        [run] = records(path, "SELECT * FROM results", derive=derive)
        assert (run["status"], run["device"], run["joules"]) == ("done", "cuda", None)
    assert "unseen" in column(path, "SELECT kind FROM warnings")
    assert waits == ["cuda"] * 20  # at both edges of each phase


def test_each_dataset_gets_an_idle_and_net_energy_uses_the_latest(lab):
    datasets = (lab.dataset, write_blobs("other.csv", seed=1))
    path = lab.run(datasets=datasets, meter=MeterSettings("emulated"), idle=0.2)
    idles = records(path, "SELECT * FROM phases WHERE phase = 'idle'")
    runs = records(path, "SELECT * FROM results")
    for idle, run in zip(idles, runs, strict=True):
        watts = idle["joules"] / idle["seconds"]
        assert run["net_joules"] == pytest.approx(run["joules"] - watts * run["seconds"])
        assert run["energy_source"] == "emulated"


def test_other_processes_using_the_cpu_are_warned_of(lab, machine_times):
    machine_times.unlink()
    # Through a shell that ends, since this process's own children count as a model's workers.
    spin = shlex.join(["timeout", "60", sys.executable, "-c", "while True: pass"])
    hog = int(subprocess.check_output(f"{spin} >/dev/null 2>&1 & echo $!", shell=True))
    try:
        path = lab.run(settings={"seconds": 0.25})
    finally:
        os.kill(hog, signal.SIGTERM)
    assert column(path, "SELECT run_id FROM warnings WHERE kind = 'busy'") == [1]
    assert column(path, "SELECT disturbed FROM results") == [True]


def test_the_fix_for_a_meter_that_was_passed_over_is_stored_once(lab):
    devices = Path(os.environ["LABCONSOLE_DEVICE_ROOT"], "dev")
    devices.mkdir()
    (devices / "nvidiactl").touch()  # a card, and no driver that NVML could talk to
    lab.runner.watch(MeterSettings())
    wait_for(lambda: lab.heard(ev.Warned))
    [stored] = column(
        lab.run(meter=MeterSettings()), "SELECT message FROM warnings WHERE kind = 'meter-unusable'"
    )
    assert "NVML" in stored


def test_the_session_holds_the_machine_and_the_recorders_cost(lab):
    path = lab.run(threads=(2,))
    [opening] = records(path, "SELECT * FROM openings")
    environment = json.loads(opening["environment"])
    assert {"cpu", "governor", "gpus", "memory_bytes"} <= environment.keys()
    assert environment["versions"]["numpy"] == np.__version__
    assert column(path, "SELECT threads FROM results") == [2]
    assert column(path, "SELECT max(recorder_cpu_seconds) FROM heartbeats")[0] > 0
    assert column(path, "SELECT DISTINCT validation_loss FROM epochs") == [None]


def test_two_files_of_one_name_stay_apart(lab):
    Path("other").mkdir()
    path = lab.run(datasets=(lab.dataset, write_blobs("other/blobs.csv", seed=1), lab.dataset))
    assert len(set(column(path, "SELECT dataset FROM results"))) == 2


def test_saved_models_load_and_predict_as_the_run_did(lab):
    path = lab.run("lightgbm", settings={"rounds": 5}, save_models="kept")
    [file] = Path("kept").iterdir()
    stream = load_stream(lab.dataset, lab.plan().data)
    test_rows = stream.x_test.to_pandas(stream.schema)
    of_truth = load_model(file).predict_proba(test_rows)[np.arange(105), stream.y_test]
    assert column(path, "SELECT log_loss FROM results") == [pytest.approx(-np.log(of_truth).mean())]
