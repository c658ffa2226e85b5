"""Flags on a phase's joules, a second meter, and what disturbs the recording process."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from labconsole.notices.meters import BadReadings
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict
from labconsole.power.readings import Flagged
from labconsole.session import events as ev
from labconsole.session.reading.playback import read_samples
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.pending import PendingEvents, Phase
from labconsole.session.writing.suspend_detector import SuspendDetector
from labconsole.session.writing.track import FlaggedSpan
from tests.support import ROOT, column, records

STUCK = BadReadings("repeated reading", "EPS1")


def test_a_late_doubt_marks_the_phases_that_it_touches_and_warns_once(scene):
    scene.segment(0)
    start_us = scene.meter.now_us
    scene.segment(1)
    scene.recorder.sync()
    for offset_us in (100_000, 200_000):
        span = (start_us + offset_us, start_us + offset_us + 50_000)
        scene.meter.report(Flagged(*span, STUCK))
    scene.recorder.sync()
    assert scene.recorder.totals(1).cost.note == "stuck channel"
    path = scene.end()
    notes = column(path, "SELECT energy_note FROM phases", derive=True)
    assert notes == [None, None, "stuck channel", None]
    assert column(path, "SELECT energy_note FROM results") == ["stuck channel"]
    assert records(path, "SELECT message, run_id FROM warnings") == [
        {"message": str(STUCK), "run_id": 1}
    ]


def test_a_late_doubt_marks_each_lap_that_it_touches_once():
    pending = PendingEvents()
    for number in range(1, 5):
        started = ev.PhaseStarted(10 * number, number, 1, "train", run_id=7)
        ended = ev.PhaseEnded(10 * number + 5, number, 0.0)
        energy = ev.PhaseMeasured(ended.t_us, number, 1.0, None, None, 1.0, 2)
        for edge in (started, ended):
            pending.add_edge(Phase(started, (), ended, energy, is_lap=True), edge)
    pending.release()
    for _ in range(2):
        touched = pending.flag(FlaggedSpan(22, 33, STUCK.kind))
        assert [phase.started.run_id for phase in touched] == [7, 7]
    assert [(mark.phase_id, mark.t_us) for mark in pending.release()] == [(3, 30), (2, 22)]


def test_negative_joules_are_never_stored(scene):
    scene.meter.draw(0.01, watts=-54)
    scene.segment(0)
    path = scene.end()
    for derive in (False, True):
        rows = records(path, "SELECT DISTINCT joules, energy_note FROM phases", derive=derive)
        assert rows == [{"joules": None, "energy_note": "negative power"}]


def test_a_meters_check_is_stored_and_marks_shorter_phases(new_scene):
    check = CheckOutcome(CheckVerdict.PASSED, "2026-01-01", shortest_phase_seconds=0.25)
    scene = new_scene(check=check, stated_error="about 5%")
    with scene.phase("train") as long:
        scene.meter.draw(2)
    with scene.phase("infer") as short:
        scene.meter.draw(0.1)
    costs = [scene.recorder.energy_of(phase) for phase in (long, short)]
    assert [(cost.joules, cost.note) for cost in costs] == [
        (pytest.approx(100), None),
        (pytest.approx(5), "too short for this meter"),
    ]
    path = scene.end()
    assert column(path, "SELECT energy_note FROM phases") == [cost.note for cost in costs]
    [meter] = records(path, "FROM meters")
    assert (meter["measured"], meter["stated_error"]) == (False, "about 5%")
    assert CheckOutcome.from_json(json.loads(meter["check_outcome"])) == check


def test_a_second_meter_stands_beside_the_first_and_is_never_added(new_scene, labconsole):
    scene = new_scene(also=80)
    with scene.phase("train"):
        scene.meter.draw(2)
        scene.second.draw(2.1)
    with scene.phase("infer"):
        scene.meter.draw(1)
        scene.second.lose(1)
    scene.score(0)
    scene.second.draw(0.1)
    path = scene.end()
    for derive in (False, True):
        rows = records(path, "SELECT joules, second_joules, ratio FROM side_by_side", derive=derive)
        assert [list(row.values()) for row in rows] == [
            pytest.approx([100, 160, 1.6]),
            pytest.approx([50, None, None]),
        ]
    with open_sessions([path]) as sessions:
        assert sessions.query("SELECT joules, energy_note FROM results").rows == [
            (pytest.approx(150), None)
        ]
        for view, watts in (("power", 50), ("phase_power", 50), ("second_power", 80)):
            assert sessions.query(f"SELECT DISTINCT round(watts) FROM {view}").rows == [(watts,)]
        assert sessions.query("FROM gaps").rows == []
        assert sessions.query("SELECT kind FROM warnings").rows == [("second-gap",)]
        assert {samples.second for samples in read_samples(sessions)} == {False}
    live = [event for event in scene.heard if isinstance(event, ev.PowerSamples)]
    assert {(samples.meter_id, samples.second) for samples in live} == {(1, False), (2, True)}
    assert "Second meter on" in labconsole("--replay", path, "--verbose").out


def test_a_long_call_that_holds_the_gil_is_no_standstill():
    found = []
    watch = SuspendDetector(lambda *span: found.append(span))
    time.sleep(0.05)
    ctypes.PyDLL(None).usleep(1_500_000)  # it uses no CPU either
    watch.stop()
    assert found == []


DISTURBED = """
import os, subprocess, sys
from pathlib import Path
from labconsole.errors import LabError
from labconsole.power.sampling.estimate import EstimateSampler
from labconsole.session import events as ev
from labconsole.session.writing.start import start_recording

recorder = start_recording(Path("s.duckdb"), lambda _: None)
recorder.attach(EstimateSampler(10.0))
recorder.emit(ev.RunQueued(0, 1, "uid", "measure", "own", "own"))
recorder.emit(ev.RunStarted(recorder.now_us(), 1, 1, 0, 1, "cpu"))
recorder.sync()
if os.fork() == 0:
    try:
        with recorder.phase("child"):
            pass
    except LabError:
        recorder.close()
        sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), Path("s.duckdb.wal").exists(), flush=True)
with recorder.phase("workers", run_id=1):
    subprocess.run([sys.executable, "-c", "import time\\nwhile time.process_time() < 0.3: pass"])
with recorder.phase("stopped", run_id=1):
    print(flush=True)
    input()
recorder.close()
"""


def test_a_fork_does_no_harm_workers_are_billed_and_a_short_stop_is_warned_of():
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", DISTURBED], env=environment, **streams) as child:
        assert child.stdout.readline() == "7 True\n"
        child.stdout.readline()
        child.send_signal(signal.SIGSTOP)
        time.sleep(1)
        child.send_signal(signal.SIGCONT)
        child.communicate("\n")
    assert child.returncode == 0
    workers, stopped = records("s.duckdb", "FROM phases")
    assert workers["cpu_seconds"] >= 0.29
    assert "suspended" in stopped["energy_note"]
    assert records("s.duckdb", "SELECT kind, run_id FROM warnings") == [
        {"kind": "suspended", "run_id": 1}
    ]
