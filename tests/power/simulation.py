"""The real driver, judge and timeline against the emulator's firmware, on a synthetic clock."""

import numpy as np

from labconsole.power.emulator.firmware import Firmware
from labconsole.power.meter import Lost, MeterUnusable, Request
from labconsole.power.pmd.detect import open_link
from labconsole.power.pmd.link import Link
from labconsole.power.pmd.ports import Port
from labconsole.power.sampling.judge import Judge
from labconsole.power.sampling.timeline import Timeline
from labconsole.power.settings import MeterSettings
from tests.power.tape import Tape

START = 1000.0


class SimulatedLink(Link):
    port = Port("/dev/pts/simulated")

    def __init__(self, settings):
        self.firmware = Firmware(settings, START)
        self._now, self._baud, self._waiting = START, 115_200, b""
        self._random = np.random.default_rng(settings.seed)

    @property
    def baud(self):
        return self._baud

    def switch(self, baud):
        self._baud = baud

    def now(self):
        return self._now

    def sleep(self, seconds):
        """In steps, so that a fault of the link begins and ends on time."""
        end = self._now + seconds
        while self._now < end:
            self._now = min(self._now + 0.1, end)
            self._waiting += self.firmware.output(self._baud, self._now)

    def send(self, data):
        self.firmware.receive(data, self._baud, self._now)

    def receive(self, timeout=0.0):
        end = self._now + timeout
        self._waiting += self.firmware.output(self._baud, self._now)
        while not self._waiting and self._now < end:
            self.sleep(min(0.004, end - self._now) + 1e-9)
        if self._waiting and timeout:
            self._now += self._random.exponential(0.0002)  # the reader wakes a little late
        data, self._waiting = self._waiting, b""
        return data

    def close(self):
        pass


def play(link, seconds, events=(), judged=True, **settings):
    """What a sampler would hand over. `events` are pairs of a time and a function to call then."""
    request = Request(MeterSettings("pmd", **settings), judged=judged)
    meter, events = open_link(link, request), sorted(events, key=lambda event: event[0])
    began = link.now()
    judge, timeline, tape = Judge(meter.sound, meter.sample_rate), Timeline(link.now_us()), Tape()
    review = judge.review if judged else list
    while link.now() < began + seconds:
        while events and events[0][0] <= link.now():
            events.pop(0)[1]()
        try:
            meter = meter or open_link(link, request)
            outputs = meter.read()
        except MeterUnusable as error:
            outputs, meter = [*(meter.close() if meter else []), Lost(error.cause)], None
        tape.add(timeline.accept(review(outputs), link.now_us()))
        link.sleep(meter.poll_seconds if meter else 0.5)
    return tape.add(timeline.accept(review(meter.close() if meter else []), link.now_us()))
