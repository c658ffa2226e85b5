"""Gathers readings, checks the promises made about them, and works out their energy."""

import time

import numpy as np

from labconsole.power.choice import open_by_name
from labconsole.power.integration import Integrator
from labconsole.power.meter import Lost, Request
from labconsole.power.readings import Blur, Flagged, Gap, SampleBatch, monotonic_us
from labconsole.power.settings import MeterSettings


def open_meter(spec, **settings):
    return open_by_name(Request(MeterSettings(spec, **settings)))


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


class Tape:
    def __init__(self, source=list):
        self.items = []
        self._source = source

    def add(self, items):
        self.items += items
        return self

    def until(self, condition):
        wait_until(lambda: condition(self.add(self._source())))
        return self

    def past(self, t_us):
        return self.until(lambda tape: len(tape.t_us) and tape.t_us[-1] > t_us)

    def window(self, seconds):
        """Waits for samples that cover so long a time from now, and gives its two ends."""
        self.past(0)
        start_us = monotonic_us()
        end_us = start_us + round(seconds * 1e6)
        self.past(end_us)
        return start_us, end_us

    def of(self, kind):
        """Returns the items of a kind. Gaps that have not ended are in `ongoing_gaps`."""
        ongoing = self.ongoing_gaps
        return [item for item in self.items if isinstance(item, kind) and item not in ongoing]

    @property
    def ongoing_gaps(self):
        return [item for item in self.items if isinstance(item, Gap) and item.ongoing]

    @property
    def t_us(self):
        times = np.concatenate([np.empty(0, np.int64), *(b.t_us for b in self.of(SampleBatch))])
        assert (np.diff(times) > 0).all(), "times must rise strictly"
        return times

    @property
    def channel_watts(self):
        batches = self.of(SampleBatch)
        return np.concatenate([b.layout.channel_watts(b.readings, b.voltages) for b in batches])

    @property
    def watts(self):
        return self.channel_watts.sum(axis=1)

    def energies(self, windows):
        integrator, stretch = Integrator(), 0
        for item in self.items:
            stretch += isinstance(item, Lost) or getattr(item, "after_gap", False)
            if isinstance(item, SampleBatch):
                watts = item.layout.channel_watts(item.readings, item.voltages)
                integrator.add(stretch, item.layout, item.t_us, watts)
        integrator.blurs.extend(self.of(Blur))
        for key, (start_us, end_us) in enumerate(windows):
            integrator.start(key, start_us)
            integrator.end(key, end_us)
        return sorted(integrator.settle(2**62), key=lambda energy: energy.key)

    def marks(self, start_us, end_us):
        return {
            d.notice.kind for d in self.of(Flagged) if d.start_us < end_us and d.end_us > start_us
        }

    def energy(self, start_us=None, end_us=None):
        if start_us is None:
            start_us, end_us = int(self.t_us[0]), int(self.t_us[-1])
        return self.energies([(start_us, end_us)])[0]

    def mean_watts(self, start_us, end_us):
        return self.energy(start_us, end_us).joules / (end_us - start_us) * 1e6
