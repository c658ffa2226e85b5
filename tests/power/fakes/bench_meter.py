"""Plug-in meters, written as the manual shows. Their sources differ from their names."""

import numpy as np

from labconsole.power.meter import Meter
from labconsole.power.readings import Channel, Layout, SampleBatch, monotonic_us

WATTS = 50


class BenchSupply(Meter):
    source = description = "bench-supply"
    stated_error = "about 1%"
    layout = Layout((Channel("board", "other", scale=1.0),))
    sample_rate, poll_seconds = 100, 0.01

    def __init__(self, request):
        pass

    def read(self):
        readings = np.array([[WATTS]], np.int32)
        return [SampleBatch(self.layout, np.array([monotonic_us()]), readings, None)]


class Guess(BenchSupply):
    source = "model"
    measured = False


def open_late(request):
    """Its source is known only once it is open."""
    meter = BenchSupply(request)
    meter.source = "late-supply"
    return meter
