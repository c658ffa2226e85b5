"""One measurement at a time uses a meter that sees the whole machine."""

import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from labconsole.errors import Cancelled
from labconsole.power.settings import MeterSettings
from labconsole.power.turns import Turn
from labconsole.session.events import Activity, MeterOpened
from labconsole.tui.feeds.live import LiveFeed
from tests.support import PATIENCE, ROOT, column, spawn, wait_for

EMULATED = ("--meter", "emulated", "--idle", 0)
# Its forked child outlives it, and ends with its input.
HOLDER = """import os, sys
from labconsole.power.turns import Turn
turn = Turn()
turn.take(lambda message: print(message, flush=True) if message else None)
if os.fork():
    open("order", "a").write(sys.argv[1])
    print("holding", flush=True)
sys.stdin.read()"""


@pytest.fixture
def join():
    """Starts a process that joins the line, and returns it with the first thing that it says."""
    processes = []

    def start(name="a"):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", HOLDER, name]
        processes.append(process := subprocess.Popen(command, **pipes))
        return process, process.stdout.readline()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_places_go_by_arrival_and_a_dead_process_holds_none(join):
    (first, _), (second, said), (third, _), (fourth, _) = map(join, "abcd")
    assert f"process {first.pid}" in said
    third.kill()
    for ending, following in ((first, second), (second, fourth)):
        ending.kill()
        wait_for(lambda following=following: following.stdout.readline() == "holding\n")
    assert Path("order").read_text() == "abd"


@pytest.mark.parametrize("command", ["run", "measure"])
def test_a_command_waits_says_for_whom_and_starts_by_itself(join, blobs, command):
    holder, _ = join()
    what = (blobs, "--models", "majority") if command == "run" else ("--", "true")
    process = spawn(command, *EMULATED, "--session", "s.duckdb", *what)
    wait_for(lambda: f"process {holder.pid}" in process.stderr.readline())
    assert not Path("s.duckdb").exists()
    holder.kill()
    process.communicate(timeout=PATIENCE)
    assert column("s.duckdb", "SELECT status FROM results") == ["done"]


def test_ctrl_c_leaves_the_line_and_an_estimate_never_joins_it(join, labconsole):
    holder, _ = join()
    process = spawn("compare", "true", *EMULATED, "--session", "s.duckdb")
    wait_for(lambda: f"process {holder.pid}" in process.stderr.readline())
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=PATIENCE)
    assert (process.returncode, Path("s.duckdb").exists()) == (130, False)
    assert labconsole("measure", "--meter", "estimate", "true").status == 0


def test_a_measured_command_can_measure(labconsole):
    inner = [sys.executable, "-m", "labconsole", "measure", *map(str, EMULATED), "true"]
    line = f"PYTHONPATH={shlex.quote(str(ROOT))} {shlex.join(inner)} &"
    options = ("--timeout", PATIENCE, "--session", "s.duckdb")
    assert labconsole("measure", *EMULATED, *options, "--", "sh", "-c", line).status == 0
    assert len(list(Path("sessions").glob("*.duckdb"))) == 1


def test_the_consoles_plan_waits_can_be_cancelled_and_frees_its_place(join, lab):
    holder, _ = join()
    feed, plan, errors = LiveFeed(), lab.plan(meter=MeterSettings("emulated"), idle=0.0), []

    def submit():
        try:
            feed.submit(plan)
        except Cancelled as error:
            errors.append(error)

    def wait_in_line():
        feed.activity = Activity("")
        (thread := threading.Thread(target=submit, daemon=True)).start()
        wait_for(lambda: not feed.poll() and feed.activity.in_line)
        return thread

    try:
        thread = wait_in_line()
        feed.cancel_all()
        thread.join(PATIENCE)
        assert (len(errors), feed.path) == (1, None)
        feed.poll()
        thread = wait_in_line()
        assert not any(isinstance(event, MeterOpened) for event in feed.poll())
        holder.kill()
        thread.join(PATIENCE)
        wait_for(lambda: not feed.runner.busy)
        turn = Turn()
        wait_for(lambda: turn.take(pytest.fail) or turn._file)
        turn.close()
    finally:
        feed.close()
    assert column(feed.path, "SELECT status FROM results") == ["done"]
