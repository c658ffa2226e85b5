"""No verdict on energy is sure unless it holds for the work and the machine as they really are."""

import json
import random
import shlex
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import duckdb
import pytest

from labconsole.experiment.own_code.rows import Measurement, Series
from labconsole.metrics import ENERGY
from labconsole.power.plausible import busy_cores
from labconsole.results.command_rows import comparison_rows
from labconsole.results.differences import evidence
from labconsole.results.groups import compare
from labconsole.results.load import read_runs
from labconsole.session.reading.reader import open_sessions
from tests.support import PATIENCE, spawn

# The watts at idle, of the first busy core and of each further one: a Xeon E3-1240 v2 and an
# EPYC 8024P by RAPL, and a synthetic desktop at the wall.
MACHINES = [(5.7, 15.4, 7.2), (17.7, 19.8, 2.0), (60.0, 12.0, 12.0)]
ESTIMATE = ("--meter", "estimate", "--session", "s.duckdb")

THREADS = """import hashlib, sys, threading, time
def work():
    while time.thread_time() < float(sys.argv[1]): hashlib.md5(bytes(1 << 18))
threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads: thread.start()"""
SERVER = """import time
while seconds := float(open("ask").read()):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
    open("done", "w").close()"""


def python(code, *arguments):
    return shlex.join([sys.executable, "-IS", "-c", code, *map(str, arguments)])


def spin(seconds):
    return python(f"import time\nwhile time.process_time() < {seconds}: pass")


def true_joules(stretches, machine):
    """Each stretch has its seconds, and the number of cores that are busy in it."""
    idle, first, further = machine
    return sum(s * (idle + first * min(n, 1) + further * max(n - 1, 0)) for s, n in stretches)


@pytest.fixture
def server(machine_times):
    machine_times.unlink()
    subprocess.run(["mkfifo", "ask", "done"], check=True)
    with subprocess.Popen([sys.executable, "-IS", "-c", SERVER]) as process:
        yield lambda seconds: f"echo {seconds} > ask; cat done"
        process.kill()


def test_no_sure_verdict_about_real_commands_has_the_wrong_sign(server):
    """The truths are far apart, or else reversed from the order of CPU time."""
    work = round(random.Random(0).uniform(0.19, 0.21), 3)
    commands = {
        "busy": (spin(work), [(work, 1)]),
        "busier": (spin(1.2 * work + 0.004), [(1.2 * work, 1)]),
        "background": (f"{spin(2 * work)} &", [(2 * work, 1)]),
        "forks": (f"{spin(0.3 * work)} & {spin(0.3 * work)}; wait", [(0.3 * work, 2)]),
        "sleeps": (f"{spin(work / 2)}; sleep {3 * work}", [(work / 2, 1), (3 * work, 0)]),
        "threads": (python(THREADS, 0.7 * work), [(0.7 * work, 2)]),
        "client": (server(1.6 * work), [(1.6 * work, 1)]),
    }
    names = [word for name in commands for word in ("--name", name)]
    lines = [line for line, _ in commands.values()]
    options = ("--repeats", 6, "--warmup", 0, "--format=json", *ESTIMATE)
    out, err = spawn("compare", *lines, *names, *options).communicate(timeout=2 * PATIENCE)
    with open_sessions(["s.duckdb"]) as sessions:
        rows = {row.label: row for row in compare(read_runs(sessions)).commands}
    tests = {pair: evidence(*map(rows.get, pair), ENERGY) for pair in permutations(commands, 2)}
    for pair, test in tests.items():
        for machine in MACHINES if test.differ else ():
            one, other = (true_joules(commands[name][1], machine) for name in pair)
            assert (one - other) * test.lead.mean > 0, (pair, machine)
    verdicts = {row["name"]: (row["verdict"], row["doubt"]) for row in json.loads(out)}
    assert verdicts["busier"] == verdicts["background"] == ("higher", None), err
    assert tests["busier", "busy"].differ
    assert verdicts["client"] == ("unclear", "server")


def test_threads_that_wait_together_on_a_busy_machine_are_more_than_one_core():
    assert busy_cores(0.32, 0.875, [0.06, 0.01, 0.06, 0.42, 0.43]) == pytest.approx(1.49, abs=0.01)
    assert busy_cores(0.32, 1.25, [0.06, 0.01, 0.06, 0.42, 0.43]) == 1


def simulated(name, stretches, noise, **flags):
    cpu, seconds = sum(s * n for s, n in stretches), sum(s for s, _ in stretches)
    speeds = [noise.gauss(1, 0.02) for _ in range(8)]
    flags = {"busy_cores": busy_cores(cpu, seconds), "meter_settings": "", **flags}
    runs = [Measurement(15 * cpu * k, seconds * k, None, cpu * k, **flags) for k in speeds]
    return Series(name, name, "s", runs)


def test_no_sure_verdict_about_simulated_commands_has_the_wrong_sign():
    noise, sure = random.Random(0), 0
    for _ in range(400):
        pair = [
            [(noise.uniform(0.3, 2), cores), (noise.uniform(0, 3) * noise.randrange(2), 0)]
            if (cores := noise.choice([1, 1, 2, 4, 8])) == 1
            else [(noise.uniform(0.3, 2), cores)]
            for _ in range(2)
        ]
        series = [simulated(name, work, noise) for name, work in zip("ab", pair, strict=True)]
        first, second = comparison_rows(series, "estimate")
        for machine in MACHINES:
            ratio = true_joules(pair[1], machine) / true_joules(pair[0], machine)
            assert second.verdict != ("lower" if ratio > 1 else "higher")
            assert first.plausible_joules_low < true_joules(pair[0], machine)
            assert first.plausible_joules_high > true_joules(pair[0], machine)
        sure += second.verdict != "unclear"
    assert sure > 150


@pytest.mark.parametrize(
    ("source", "settings", "doubt"),
    [
        ("estimate", "", "watts"),
        ("estimate+nvml", "", "watts"),
        ("estimate", "core_watts=15 idle_watts=0.5", None),
        ("rapl", "", None),
    ],
)
def test_a_sleeper_against_a_busy_command_needs_known_watts(source, settings, doubt):
    noise = random.Random(0)
    works = {"busy": [(1, 1)], "sleeper": [(0.5, 1), (3, 0)]}
    series = [simulated(name, work, noise, meter_settings=settings) for name, work in works.items()]
    row = comparison_rows(series, source)[1]
    assert (row.verdict, row.doubt) == ("unclear" if doubt else "lower", doubt)
    assert row.place == ("untested" if doubt else "best")
    assert row.ratio == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize(("source", "verdict"), [("rapl", "unclear"), ("estimate", "higher")])
def test_disturbed_runs_give_no_verdict_if_the_meter_sees_other_programs(source, verdict):
    noise = random.Random(0)
    series = [simulated("a", [(1, 1)], noise), simulated("b", [(2, 1)], noise, disturbed=True)]
    assert comparison_rows(series, source)[1].verdict == verdict


def test_a_model_that_waits_is_no_sure_winner(labconsole, blobs):
    model = "tests.experiment.models:Means"
    options = ("--models", model, "--set", f"{model}.seconds=0,0.01", "--repeats", 4, *ESTIMATE)
    assert labconsole("run", blobs, *options).status == 0

    def doubt_after(change):
        with duckdb.connect("s.duckdb") as file:
            file.execute(change)
        with open_sessions(["s.duckdb"]) as sessions:
            test = evidence(*compare(read_runs(sessions)).rows, ENERGY)
        return test.differ, test.doubt

    waits = "run_id IN (SELECT run_id FROM runs WHERE variant LIKE '%0.01%')"
    # The model that waits is given half the CPU time, and then a tenth of a core.
    joules = f"""UPDATE phase_energy AS e SET joules = (1 + phase_id % 7 / 1000) * (
        SELECT if({waits}, 1, 2) FROM phase_starts AS s WHERE s.phase_id = e.phase_id);"""
    cores = "UPDATE run_conditions SET value = {} WHERE name = 'busy_cores'"
    assert doubt_after(joules + cores.format("'1'")) == (True, None)
    assert doubt_after(cores.format(f"if({waits}, '0.1', '1')")) == (None, "watts")


def test_the_gate_cannot_judge_beside_a_gpu_that_has_no_meter(labconsole, monkeypatch):
    monkeypatch.setattr("labconsole.experiment.recording.coverage.gpu_names", lambda: ["A100"])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    gate = ("compare", spin(0.1), "true", "--repeats", 3, "--fail-above", "5%", "--format=json")
    reply = labconsole(*gate, *ESTIMATE)
    row = json.loads(reply.out)[1]
    assert (reply.status, row["verdict"], row["doubt"]) == (1, "unclear", "device")
    Path("s.duckdb").unlink()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert json.loads(labconsole(*gate, *ESTIMATE).out)[1]["doubt"] != "device"


def test_the_gate_cannot_judge_against_another_cpu(labconsole):
    assert labconsole("compare", spin(0.1), "--repeats", 3, *ESTIMATE).status == 0
    with duckdb.connect("s.duckdb") as file:
        file.execute("""UPDATE openings SET environment = '{"cpu": "another"}'""")
    gate = ("--against", "s.duckdb", "--fail-above", "5%", "--format=json", "--meter", "estimate")
    reply = labconsole("compare", "true", "--repeats", 3, *gate)
    row = json.loads(reply.out)[1]
    assert (reply.status, row["verdict"], row["doubt"]) == (1, "unclear", "machine")
