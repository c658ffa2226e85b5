import shutil
import time
from pathlib import Path

import pytest

from labconsole.errors import LabError
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.power.settings import MeterSettings
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.start import bookmark_of, continue_recording
from labconsole.session.writing.store import Store
from tests.experiment.models import MEANS, REFIT
from tests.support import column, records, write_blobs

METRICS = (
    "SELECT model, segment, balanced_accuracy, f1_macro, log_loss, auc_roc, prequential_accuracy, "
    "backward_transfer, forgetting, train_rows FROM segments"
)


def interrupted(lab, *models, **options):
    lab.start_halted(*models, **options)
    assert lab.runner.close(30)
    Path("halt").unlink()
    return lab.runner.path


def resumed(lab, path, **options):
    assert lab.runner.resume(path, ResumeOverrides(models=(MEANS, REFIT), **options))
    return lab.finish()


@pytest.mark.parametrize("checkpoints", ["kept", "lost", "damaged"])
def test_a_resume_ends_with_the_metrics_of_an_unbroken_run(new_lab, checkpoints):
    unbroken = new_lab().run(MEANS, REFIT)
    path = interrupted(new_lab(), MEANS, REFIT)
    assert column(path, "SELECT status FROM queue") == ["interrupted", "queued"]
    folder = Path(f"{path}.checkpoints")
    if checkpoints == "lost":
        shutil.rmtree(folder)
    if checkpoints == "damaged":
        for file in folder.iterdir():
            file.write_bytes(file.read_bytes()[:-40])
    resumed(new_lab(), path)
    assert records(path, METRICS) == records(unbroken, METRICS)
    assert records(path, "SELECT segment, phase FROM phases WHERE superseded") == [
        {"segment": 2, "phase": "train"}
    ]
    refits = column(path, "SELECT billed FROM phases WHERE phase = 'restore'")
    assert refits == ([] if checkpoints == "kept" else [False, False])
    counted = (
        "SELECT sum(train_joules + infer_joules) FROM segments GROUP BY run_id ORDER BY run_id"
    )
    assert column(path, "SELECT joules FROM results") == pytest.approx(column(path, counted))
    assert not folder.exists()


@pytest.mark.parametrize("model", ["imlp", "lightgbm"])
def test_real_models_resume_exactly(new_lab, model):
    from labconsole.session.events import PhaseStarted

    settings = {"epochs": 3, "hidden": 16} if model == "imlp" else {"rounds": 5}
    unbroken = new_lab().run(model, settings=settings)
    lab = new_lab()
    lab.events = _StopAt(lab, lambda e: isinstance(e, PhaseStarted) and e.segment == 3)
    lab.runner._listener = lab.events.append
    path = lab.run(model, settings=settings)
    assert records(path, "SELECT status, segments FROM results") == [
        {"status": "interrupted", "segments": 3}
    ]
    assert records(resumed(new_lab(), path), METRICS) == records(unbroken, METRICS)


class _StopAt(list):
    def __init__(self, lab, due):
        self.lab, self.due = lab, due

    def append(self, event):
        if self.due(event):
            self.lab.runner._control.stop("interrupted")


def test_time_keeps_rising_when_the_clock_was_set_back(new_lab, monkeypatch):
    path = interrupted(new_lab())
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - 3600 * 10**9)
    resumed(new_lab(), path)
    for sql in ("SELECT t_start FROM phases", "SELECT t_us FROM samples"):
        times = column(path, sql)
        assert times == sorted(set(times))


def test_a_changed_dataset_is_refused_and_the_file_left_alone(new_lab, blobs):
    path = interrupted(new_lab())
    before = path.read_bytes()
    write_blobs(blobs, seed=5)
    with pytest.raises(LabError, match="fingerprint"):
        resumed(new_lab(), path)
    assert path.read_bytes() == before


def test_a_session_never_imports_code_or_writes_elsewhere_by_itself(new_lab):
    path = interrupted(new_lab(), save_models="somewhere")
    with pytest.raises(LabError, match=f"If you trust it, add --models {MEANS}"):
        new_lab().runner.resume(path, ResumeOverrides(save_models="here"))
    with pytest.raises(LabError, match="--save-models"):
        resumed(new_lab(), path)
    resumed(new_lab(), path, save_models="here")
    assert len(list(Path("here").iterdir())) == 1
    assert not Path("somewhere").exists()


def test_a_run_starts_over_rather_than_mix_two_kinds_of_meter(new_lab):
    path = resumed(new_lab(), interrupted(new_lab()), meter=MeterSettings("none"))
    assert column(path, "SELECT energy_source FROM segments") == ["none"] * 5
    assert column(path, "SELECT count(*) FROM retention") == [25]
    assert column(path, "SELECT count(*) FROM epochs") == [5]


def test_other_meter_settings_start_a_run_over_and_are_never_averaged_in(new_lab):
    from labconsole import report_tables

    path = resumed(new_lab(), interrupted(new_lab()), meter=MeterSettings(core_watts=150.0))
    assert column(path, "SELECT DISTINCT attempt FROM segments") == [2]
    assert column(path, "SELECT meter_settings FROM results") == ["core_watts=150"]
    messages = " ".join(report_tables([path, new_lab().run()])["warnings"]["message"])
    assert "different meter settings" in messages
    assert "ran again" not in messages


def test_a_log_that_is_a_link_is_never_written_through(new_lab):
    path = interrupted(new_lab())
    Path("victim").write_text("mine")
    Path(f"{path}.wal").symlink_to(Path("victim").resolve())
    for attempt in (lambda: resumed(new_lab(), path), lambda: Store(path)):
        with pytest.raises(LabError, match="link"):
            attempt()
    assert Path("victim").read_text() == "mine"


def test_a_resume_that_another_has_overtaken_is_refused(new_lab):
    path = interrupted(new_lab())
    with open_sessions([path]) as sessions:
        stale = bookmark_of(sessions)
    resumed(new_lab(), path)
    with pytest.raises(LabError, match="resumed elsewhere"):
        continue_recording(path, stale, print)


def test_a_finished_session_is_left_untouched_and_a_live_one_refused(new_lab):
    finished = new_lab().run()
    before = finished.read_bytes()
    assert not new_lab().runner.resume(finished)
    assert finished.read_bytes() == before
    live = new_lab()
    live.start_halted()
    with pytest.raises(LabError, match="still being recorded"):
        resumed(new_lab(), live.runner.path)
