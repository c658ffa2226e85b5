"""A plan reaches its end whatever a model does."""

import json
import os
import re
import shutil
from pathlib import Path

import psutil
import pytest

from tests.experiment.models import MEANS, UNRULY
from tests.support import PATIENCE, ROOT, column, records, spawn


def plan(blobs, misdeeds, *more):
    models = ("--models", UNRULY, "--set", f"{UNRULY}.misdeed={misdeeds}")
    return ("run", blobs, *models, "--segment-size", 100, "--session", "s.duckdb", *more)


def to_the_end(*arguments, **options):
    process = spawn(*arguments, **options)
    out, err = process.communicate(timeout=2 * PATIENCE)  # one plan starts six processes
    return process.returncode, out, err


def test_a_model_that_takes_the_process_down_fails_and_the_rest_run(blobs, labconsole):
    misdeeds = "segfault,abort,kill,exit,hang,nothing"
    status, out, err = to_the_end(*plan(blobs, misdeeds, "--timeout", 3, "--format", "json"))
    runs = json.loads(out)
    assert (status, [run["status"] for run in runs]) == (1, ["failed"] * 5 + ["done"]), err
    causes = ("SIGSEGV", "SIGABRT", "SIGKILL", "exit with status 0", "--timeout 3 s")
    for run, cause in zip(runs, causes, strict=False):
        assert cause in run["error"]
        assert run["error"] in err
    for run in (runs[0], runs[4]):
        assert re.search(r'models\.py", line \d+ in fit', run["traceback"])
    assert not psutil.pid_exists(int(Path("worker.pid").read_text()))

    again = ("run", "--resume", "s.duckdb", "--models", UNRULY)
    assert "Nothing is left" in labconsole(*again).err
    Path("mended").touch()
    assert labconsole(*again, "--retry-failed").status == 0
    scores = records("s.duckdb", "SELECT DISTINCT status, segments, log_loss FROM results")
    assert scores == [{"status": "done", "segments": 5, "log_loss": runs[-1]["log_loss"]}]


def test_the_second_crash_fails_a_run_that_the_first_left_resumable(interrupted_session):
    from labconsole.experiment.supervisor.crashes import Crash, store_crash

    crash = Crash(interrupted_session, 1, "It crashed.", None, may_retry=True)
    for status in ("interrupted", "failed"):
        assert status in store_crash(crash)
        assert column(crash.session, "SELECT status FROM queue WHERE run_id = 1") == [status]
    assert store_crash(crash) is None


@pytest.fixture
def interrupted_session(blobs):
    from labconsole.data.options import DataOptions
    from labconsole.experiment.plan.plan import Plan
    from labconsole.experiment.runner.runner import Runner
    from tests.support import wait_for

    Path("halt").touch()
    runner = Runner(lambda _: None)
    settings = {f"{MEANS}.halt_at": (1,)}
    runner.submit(Plan((blobs,), (MEANS,), settings=settings, data=DataOptions(segment_size=100)))
    wait_for(Path("halt.reached").exists)
    assert runner.close(30)
    return runner.path


def test_what_a_model_prints_goes_to_the_log(blobs):
    status, out, err = to_the_end(*plan(blobs, "print,chdir", "--format", "json"))
    assert (status, [run["status"] for run in json.loads(out)]) == (0, ["done", "done"])
    assert "noise" not in err
    log = Path(err.splitlines()[-1].rpartition(" is in ")[2]).read_text()
    assert sorted(re.findall("noise (.*)", log)) == [
        "from C",
        "from Python",
        "on descriptor 1",
        "on descriptor 2",
    ]


def test_any_exception_fails_one_run_and_keeps_its_traceback(blobs, labconsole):
    reply = labconsole(*plan(blobs, "interrupt,cancel,chdir,nothing", "--save-models", "kept"))
    assert reply.status == 1
    assert column("s.duckdb", "SELECT status FROM queue") == ["failed", "failed", "done", "done"]
    assert len(list(Path("kept").iterdir())) == 2
    assert "models.py" not in reply.err
    shown = labconsole("--replay", "s.duckdb", "--traceback").err
    assert re.search(r'models\.py", line \d+, in fit', shown)
    assert "KeyboardInterrupt" in shown


def test_a_models_forked_child_and_leftover_thread_do_not_hold_up_the_end(blobs):
    status, out, err = to_the_end(*plan(blobs, "fork,thread,syntax", "--format", "json"))
    errors = [run["error"] for run in json.loads(out)]
    assert (status, errors) == (1, [None, None, "SyntaxError: invalid syntax"]), err


def test_a_slow_run_times_out_by_itself(blobs, labconsole):
    slow = ("--set", f"{UNRULY}.seconds=60,0", "--timeout", 2)
    assert labconsole(*plan(blobs, "nothing", *slow)).status == 1
    first, second = records("s.duckdb", "SELECT status, error FROM queue")
    assert (first["status"], second["status"]) == ("failed", "done")
    assert "--timeout 2 s" in first["error"]


def test_a_pause_does_not_count_toward_the_time_limit():
    import threading

    from labconsole.experiment.recording.control import Control

    deadlines = []
    control = Control(deadlines.append)
    control.set_paused(True)
    threading.Timer(0.3, control.set_paused, [False]).start()
    control.allow(60)
    with control.measuring():
        before, during, after = deadlines
    assert during is None
    assert after - before > 0.2


@pytest.mark.parametrize("how", ["flag", "variable"])
def test_debug_logs_the_traceback_of_a_refusal(labconsole, monkeypatch, how):
    monkeypatch.setenv("LABCONSOLE_LOG", "debug.log")
    monkeypatch.setenv("LABCONSOLE_DEBUG", "1" if how == "variable" else "")
    reply = labconsole("run", "missing.csv", *["--debug"] * (how == "flag"))
    assert reply.status == 2
    assert "debug.log" in reply.err.splitlines()[-1]
    assert "Traceback" in Path("debug.log").read_text()


@pytest.mark.parametrize("stdout", ["closed", "full"])
def test_output_that_cannot_be_written_is_one_line(stdout):
    with Path("/dev/full").open("w") as full:
        how = {"stdout": full} if stdout == "full" else {"preexec_fn": lambda: os.close(1)}
        status, _, err = to_the_end("models", **how)
    assert (status, len(err.splitlines())) == (1, 1), err
    assert "Cannot write the output" in err


def test_text_that_stdout_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    shutil.copy(ROOT / "tests/fixtures/session-format-1.duckdb", "s.duckdb")
    status, out, _ = to_the_end("sql", "select 'größe' as a", "s.duckdb", "--format", "csv")
    assert (status, out.split()) == (0, ["a", r"gr\xf6\xdfe"])


def test_with_stderr_closed_stdout_holds_the_results_alone(blobs):
    arguments = plan(blobs, "print", "--format", "json")
    status, out, _ = to_the_end(*arguments, preexec_fn=lambda: os.close(2))
    assert (status, json.loads(out)[0]["status"]) == (0, "done")
