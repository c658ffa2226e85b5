"""A meter whose clock and readings are the test's to set."""

import numpy as np

from labconsole.power.readings import Channel, Gap, Layout, MeterInfo, SampleBatch, monotonic_us
from labconsole.power.sampler import Sampler

STEP_US = 1600
# 10 V, and 0.1 A a count. The offsets must be applied for the watts to come out.
LAYOUT = Layout(
    (
        Channel("PCIE1", "gpu", 0.1, 2, 0.01, -3),
        Channel("EPS1", "cpu", 0.1, -1, 0.01, 4),
        Channel("EPS2", "ignored", 0.1, 0, 0.01, 0),
    )
)


class ScriptedMeter(Sampler):
    info = MeterInfo("emulated", "scripted", "", 625.0, sees_cpu=True, sees_gpu=True)

    def __init__(self, watts=50):
        self.now_us = self._last_us = monotonic_us() + 5_000_000
        self._readings, self._watts, self._after_gap = [], watts, False
        self.draw(0.01)

    def draw(self, seconds, watts=None):
        """Let time pass at a steady power, of which the GPU takes 10 W."""
        self._watts = watts or self._watts
        self.now_us += round(seconds * 1e6)
        t_us = np.arange(self._last_us + STEP_US, self.now_us + STEP_US, STEP_US)
        if len(t_us):
            amps = np.tile(np.int32([10 - 2, self._watts - 10 + 1, 77]), (len(t_us), 1))
            volts = np.tile(np.int16([1003, 996, 1000]), (len(t_us), 1))
            self._readings.append(SampleBatch(LAYOUT, t_us, amps, volts, self._after_gap))
            self._last_us, self._after_gap = int(t_us[-1]), False

    def lose(self, seconds):
        self.now_us += round(seconds * 1e6)
        self._readings.append(Gap(self._last_us, self.now_us, "unplugged"))
        self._last_us, self._after_gap = self.now_us, True

    def report(self, reading):
        self._readings.append(reading)

    def mark(self):
        return self.now_us

    def drain(self):
        return [self._readings.pop(0) for _ in range(len(self._readings))]

    def close(self):
        return self.drain()
