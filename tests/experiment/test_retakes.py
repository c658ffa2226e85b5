"""Runs that other programs disturbed are measured again."""

import json

import pytest

from labconsole.experiment.recording.interference import OtherProcesses
from labconsole.experiment.recording.retakes import Retakes
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.power.settings import MeterSettings
from labconsole.results.load import live_runs
from labconsole.results.notices import merge_warnings
from labconsole.session.events import Stored
from labconsole.session.live.history import SessionHistory
from tests.experiment.models import MEANS
from tests.support import column, records

EMULATED = {"meter": MeterSettings("emulated"), "idle": 0.0}
COMPARE = ("--meter", "emulated", "--idle", 0, "--warmup", 0, "--session", "s.duckdb")


@pytest.fixture
def disturb(monkeypatch):
    """Takes the numbers of the attempts to disturb, in the order in which they end."""

    def only(*numbers):
        watchers = {}
        disturbed = property(lambda self: watchers.setdefault(self, len(watchers) + 1) in numbers)
        monkeypatch.setattr(OtherProcesses, "disturbed", disturbed)

    return only


def test_a_disturbed_command_is_replaced_by_its_next_attempt(labconsole, machine_times):
    # Its second run books a minute of other programs' time, and is slow.
    disturbance = f"echo cpu 6000 0 0 > {machine_times}; sleep 1"
    line = f"echo >> log; if [ $(wc -l < log) = 2 ]; then {disturbance}; fi"
    [row] = labconsole("compare", line, "--repeats", 3, *COMPARE, "--format=json").json()
    assert (row["runs"], row["disturbed_runs"]) == (3, 0)
    assert column("s.duckdb", "SELECT attempts FROM queue") == [1, 2, 1]
    [means] = records("s.duckdb", "FROM means")
    assert (means["runs"], means["disturbed_runs"]) == (3, 0)
    assert means["joules"] == pytest.approx(row["joules"])
    [slow] = column("s.duckdb", "SELECT seconds FROM phases WHERE superseded")
    assert column("s.duckdb", "SELECT seconds FROM results")[1] < slow
    assert column("s.duckdb", "SELECT run_id FROM warnings WHERE kind = 'measured-again'") == [2]


def test_a_machine_that_stays_busy_ends_the_retakes_and_the_gate_fails(labconsole, disturb):
    disturb(*range(100))
    gate = ("--repeats", 4, "--fail-above", "5%", "--format=json")
    reply = labconsole("compare", "sleep 0.1", "true", *gate, *COMPARE)
    row = json.loads(reply.out)[1]
    assert (reply.status, row["verdict"], row["doubt"]) == (1, "unclear", "disturbed")
    assert sum(column("s.duckdb", "SELECT attempts FROM queue")) == 8 + 4


@pytest.mark.parametrize(("disturbed", "attempts"), [((1,), [2, 1]), ((1, 3, 4), [3, 1])])
def test_a_model_is_measured_again_at_most_twice(lab, disturb, disturbed, attempts):
    disturb(*disturbed)
    path = lab.run(seeds=(0, 1), **EMULATED)
    assert column(path, "SELECT attempts FROM queue") == attempts
    stored = records(path, "SELECT status, segments, disturbed, joules FROM results")
    assert [run["disturbed"] for run in stored] == [attempts[0] == 3, False]
    assert {(run["status"], run["segments"]) for run in stored} == {("done", 5)}
    merged = merge_warnings(records(path, "FROM warnings"), records(path, "FROM results"))
    kinds = {warning.notice.kind for warning in merged}
    assert "measured-again" in kinds
    assert ("disturbed" in kinds) == (attempts[0] == 3)
    history = SessionHistory()
    for event in lab.heard(Stored):
        history.add(event)
    for live, run in zip(live_runs(history.at().results), stored, strict=True):
        assert {name: live[name] for name in run} == pytest.approx(run)


def test_an_estimate_is_not_measured_again(lab, disturb):
    disturb(1)
    assert column(lab.run(), "SELECT attempts FROM queue") == [1]


def test_a_resume_takes_up_the_retakes(new_lab, disturb, monkeypatch):
    disturb(1)
    with monkeypatch.context() as patch:
        patch.setattr(Retakes, "take", lambda _: None)  # The session ends before its retake.
        path = new_lab().run(**EMULATED)
    assert column(path, "SELECT disturbed FROM results") == [True]
    resumed = new_lab()
    assert resumed.runner.resume(path, ResumeOverrides(models=(MEANS,)))
    resumed.finish()
    assert records(path, "SELECT status, attempts, disturbed FROM queue") == [
        {"status": "done", "attempts": 2, "disturbed": False}
    ]
    assert not new_lab().runner.resume(path, ResumeOverrides(models=(MEANS,)))
