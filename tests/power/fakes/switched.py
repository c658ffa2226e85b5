"""A load for the emulator that follows a check's switch, however busy the machine is."""

import time

import numpy as np

from labconsole.power.emulator.loads import Load


class Switched(Load):
    """The emulator is another process, so the moments of the changes pass through a file."""

    def __init__(self, path):
        self._path = path
        self._on = False
        path.touch()

    def switch(self, on):
        now = time.monotonic()
        if on != self._on:
            with self._path.open("ab", buffering=0) as changes:
                changes.write(np.float64(now).tobytes())
        self._on = on
        return now

    def channel_watts(self, times):
        on = np.searchsorted(np.fromfile(self._path), times) % 2
        return np.outer(on, (0, 0, 60, 40)) + np.array([3, 2, 9, 6])
