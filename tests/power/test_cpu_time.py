"""Whose CPU time is billed."""

import subprocess
import sys
import time
from contextlib import closing

import pytest

from labconsole.power import processes
from labconsole.power.cpu_time import work_seconds
from labconsole.power.opening import open_sampler
from labconsole.power.settings import MeterSettings
from tests.power.tape import Tape
from tests.support import children_seconds

BURN = "import time\nwhile time.process_time() < 0.2: pass\n"


def others_seconds():
    return work_seconds() - time.process_time()


def python(code):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-S", "-c", code], **pipes)


@pytest.mark.parametrize("generations", [1, 2])
def test_a_worker_counts_once_while_it_lives_and_after(generations):
    code = BURN + "print(flush=True); input()"
    if generations == 2:
        code = f"import subprocess, sys; subprocess.run([sys.executable, '-S', '-c', {code!r}])"
    before, counted = others_seconds(), children_seconds()
    with python(code) as worker:
        worker.stdout.readline()
        alive = others_seconds() - before
        worker.communicate(b"\n")
    counted = children_seconds() - counted
    assert 0.19 < alive < counted + 0.02
    assert others_seconds() - before == pytest.approx(counted, abs=0.03)


def test_an_estimate_bills_a_worker_to_the_phase_in_which_it_worked():
    before = time.process_time() + children_seconds()
    with closing(open_sampler(MeterSettings("estimate", core_watts=10))) as sampler:
        start_us = sampler.mark()
        with python(BURN + "print(flush=True); input()") as worker:
            worker.stdout.readline()
            end_us = sampler.mark()
            worker.communicate(b"\n")
        counted = time.process_time() + children_seconds() - before
        seconds = Tape().add(sampler.close()).energy(start_us, end_us).joules / 10
    assert 0.19 < seconds < counted + 0.02


def test_a_sampler_and_its_emulator_are_not_work():
    before = others_seconds()
    with closing(open_sampler(MeterSettings("emulated"))) as sampler:
        Tape(sampler.drain).until(lambda _: sampler.cpu_seconds() > 0.1)
        assert others_seconds() - before < 0.02


def test_the_processes_are_not_listed_at_every_edge(monkeypatch):
    listings = []
    monkeypatch.setattr(processes, "newest_pid", lambda: 1)
    monkeypatch.setattr(processes, "all_pids", lambda: listings.append(1) or set())
    for _ in range(1000):
        work_seconds()
    assert len(listings) < 10
