"""Reads counters on a synthetic machine, by a clock of the test's own."""

import sys

from labconsole.power.meters import counters, hwmon, nvml
from tests.power.fakes import pynvml as fake
from tests.power.tape import Tape, open_meter


class Rig:
    """Time passes only when the meter sleeps or the test says so."""

    def __init__(self, machine, monkeypatch):
        self.machine, self.now = machine, 100.0
        self.monkeypatch = monkeypatch
        for module in (counters, nvml):
            monkeypatch.setattr(module, "time", self)
        for module in (counters, hwmon, nvml):
            monkeypatch.setattr(module, "monotonic_us", lambda: round(self.now * 1e6))

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.machine.run_for(seconds)

    def gpus(self, *cards, visible=None):
        self.machine.nvidia_driver()
        self.monkeypatch.setitem(sys.modules, "pynvml", fake)
        self.monkeypatch.setattr(fake, "cards", list(cards))
        self.monkeypatch.setattr(fake, "clock", self.monotonic)
        if visible is not None:
            self.monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    def record(self, meter, seconds=1.0, step=0.05, tape=None):
        tape = tape or Tape().add(meter.read())
        for _ in range(round(seconds / step)):
            self.sleep(step)
            tape.add(meter.read())
        return tape

    def watts(self, spec):
        return mean_watts(self.record(open_meter(spec), seconds=2))[0]


def mean_watts(tape):
    """The total, the CPU's and the GPU's, over all the samples."""
    energy, seconds = tape.energy(), (tape.t_us[-1] - tape.t_us[0]) / 1e6
    parts = energy.joules, energy.cpu_joules, energy.gpu_joules
    return [joules and joules / seconds for joules in parts]
