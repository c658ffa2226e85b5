import json
import signal
import sys
import time
from pathlib import Path

import pytest

import labconsole as package
from tests.support import column, records, spawn, wait_for

SPIN = "import time\nwhile time.process_time() < 0.5: pass\nprint('out')\nraise SystemExit(3)"


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def test_named_phases_of_the_users_code_are_recorded():
    with package.record("own.duckdb", name="it's [/x]") as recording:
        with recording.phase("load"):
            spin(0.05)
        before = time.process_time()
        with recording.phase("fit"), recording.phase("idle"):
            spin(0.2)
        spent = time.process_time() - before
    phases = {row["phase"]: row for row in records(recording.path, "SELECT * FROM phases")}
    assert list(phases) == ["total", "load", "fit", "idle"]
    assert 0.17 < phases["fit"]["joules"] / 15 < spent + 0.03
    assert phases["fit"]["net_joules"] is None  # the user's "idle" is no baseline
    [run] = records("own.duckdb", "SELECT * FROM results")
    assert (run["model"], run["kind"], run["status"]) == ("it's [/x]", "measure", "done")
    assert run["joules"] == phases["total"]["joules"] > phases["fit"]["joules"]


def test_an_exception_is_stored_and_raised_again():
    with pytest.raises(KeyError), package.record("own.duckdb"):
        raise KeyError("lost")
    assert records("own.duckdb", "SELECT status, error FROM results") == [
        {"status": "failed", "error": "KeyError: 'lost'"}
    ]


def test_measure_charges_the_program_and_returns_its_status():
    process = spawn("measure", "--session", "m.duckdb", "--", sys.executable, "-c", SPIN)
    out, err = process.communicate()
    assert (process.returncode, out) == (3, "out\n")
    assert "estimated energy" in err
    [run] = records("m.duckdb", "SELECT * FROM results")
    assert (run["status"], run["error"]) == ("failed", "exit status 3")
    assert 15 * 0.45 < run["joules"] < 15 * 0.9


def test_measure_passes_a_signal_on_and_keeps_the_recording():
    script = "import pathlib, time; pathlib.Path('begun').touch(); time.sleep(200)"
    process = spawn("measure", "--session", "m.duckdb", "--", sys.executable, "-c", script)
    wait_for(Path("begun").exists)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)  # the pipes close only once the program has gone too
    assert process.returncode == 143
    assert column("m.duckdb", "SELECT status FROM results") == ["interrupted"]


def test_a_process_that_outlives_its_parent_is_charged_too(labconsole):
    burn = "import pathlib, time\nwhile time.process_time() < 0.6: pass\ntime.sleep(0.3)\n"
    Path("burn.py").write_text(burn + "pathlib.Path('burnt').touch()\ntime.sleep(0.3)")
    script = f"({sys.executable} burn.py &); until [ -e burnt ]; do sleep 0.2; done"
    spawn("measure", "--session", "m.duckdb", "--", "sh", "-c", script).communicate()
    assert column("m.duckdb", "SELECT joules FROM results")[0] > 15 * 0.5
    assert "cannot be resumed" in labconsole("run", "--resume", "m.duckdb").err


def test_measure_names_a_full_disk():
    script = (
        "import os, resource, time\n"
        "resource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (1, 1))\ntime.sleep(0.1)"
    )
    process = spawn("measure", "--session", "m.duckdb", "--", sys.executable, "-c", script)
    assert "the disk is full" in process.communicate()[1]
    assert process.returncode == 1


def test_a_phase_after_the_recording_is_refused():
    with package.record() as recording:
        pass
    with pytest.raises(package.LabError, match="has ended"), recording.phase("late"):
        pass


def test_measure_prints_a_row_that_parses_and_stores_no_secret():
    program = ("echo", "noise", "--api-key=hunter2", "https://ann:hunter2@example.invalid")
    out, err = spawn("measure", "--format", "json", "--", *program).communicate()
    [run] = json.loads(out)
    assert [word.partition("***")[0] for word in run["variant"].split()] == [
        "echo",
        "",
        "--api-key=",
        "",
    ]
    assert "noise --api-key=hunter2" in err
