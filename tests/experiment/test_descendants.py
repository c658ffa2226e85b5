"""A command's work is that of all its processes."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from labconsole.experiment.own_code import descendants
from tests.support import PATIENCE, ROOT, column, records, spawn

OPTIONS = ("--meter", "estimate", "--core-watts", 1, "--session", "s.duckdb")


def spin(seconds):
    code = f"import time\nwhile time.process_time() < {seconds}: pass"
    return shlex.join([sys.executable, "-IS", "-c", code])


def test_work_in_the_background_is_billed_once_and_to_its_own_command():
    lines = [
        spin(0.25),
        f"{spin(0.25)} &",
        f"setsid {spin(0.25)} & sleep 0.12",
        f"(sleep 0.2; {spin(0.25)} &) &",
    ]
    spawn("compare", *lines, "--repeats", 2, "--warmup", 0, *OPTIONS).communicate(timeout=PATIENCE)
    runs = records(
        "s.duckdb", "SELECT min(joules) AS j, max(unseen) AS u FROM results GROUP BY variant"
    )
    assert runs == [{"j": pytest.approx(0.29, abs=0.05), "u": None}] * 4


def test_measure_waits_for_children_and_keeps_the_programs_status(labconsole):
    line = f"({spin(0.2)}; touch ended) & exit 4"
    assert labconsole("measure", *OPTIONS, "--", "sh", "-c", line).status == 4
    assert Path("ended").exists()
    assert column("s.duckdb", "SELECT joules FROM results")[0] > 0.2


@pytest.mark.parametrize("command", [("measure", "--", "sh", "-c"), ("compare",)])
def test_the_time_limit_covers_the_descendants(labconsole, command):
    line = f"setsid {spin(50)} & echo $! > pid"
    assert labconsole(command[0], *OPTIONS, "--timeout", 0.6, *command[1:], line).status == 1
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_a_daemon_is_named_ends_the_wait_and_wins_no_verdict(labconsole, monkeypatch):
    monkeypatch.setattr(descendants, "_IDLE_SECONDS", 0.3)
    leaver = "sleep 60 & echo $! >> pids"
    gate = ("--repeats", 3, "--fail-above", "5%", "--format=json")
    reply = labconsole("compare", spin(0.1), leaver, *gate, *OPTIONS)
    for pid in Path("pids").read_text().split():
        os.kill(int(pid), signal.SIGKILL)  # This fails if it was not left running.
    row = json.loads(reply.out)[1]
    assert (reply.status, row["verdict"], row["doubt"]) == (1, "unclear", "daemon")
    [details] = set(column("s.duckdb", "SELECT details FROM warnings WHERE kind = 'daemon'"))
    assert json.loads(details)["programs"] == ["sleep"]


def test_output_goes_to_a_pipe_that_is_read(labconsole):
    line = "[ -p /dev/stdout ] && head -c 3000000 /dev/zero"
    assert labconsole("compare", line, "--repeats", 1, "--timeout", 30, *OPTIONS).status == 0


def test_short_phases_have_joules_under_a_limit_on_cpu_time():
    code = """import labconsole
with labconsole.record("s.duckdb", meter="estimate") as recording:
    for _ in range(20):
        with recording.phase("short"):
            sum(range(30_000))"""
    line = f"ulimit -t 3600; {shlex.join([sys.executable, '-c', code])}"
    subprocess.run(line, shell=True, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert min(column("s.duckdb", "SELECT joules FROM phases WHERE phase = 'short'")) > 0
