"""A load is what the emulated meter is wired to. Times are seconds on the monotonic clock."""

import os
import time
from abc import ABC, abstractmethod
from collections import deque

import numpy as np
from numpy.typing import NDArray

from labconsole.power.cpu_time import CpuClock

Floats = NDArray[np.float64]


class Load(ABC):
    @abstractmethod
    def channel_watts(self, times: Floats) -> Floats:
        """Returns a row for each time, a column for each channel. Later calls give later times."""


class FollowsCpu(Load):
    """Draws idle power, plus `core_watts` for each core that a process and its workers use.

    CPU time is spread over the interval in which it was spent, so the load has no lag of its own.
    """

    IDLE_WATTS = (3.0, 2.0, 9.0, 6.0)
    _BUSY_SHARES = (0.0, 0.0, 0.6, 0.4)
    _SHORTEST_SECONDS = 0.01  # the kernel books CPU time in steps of a few milliseconds
    _KEPT_INTERVALS = 500

    def __init__(self, pid: int, core_watts: float) -> None:
        self._pid = pid
        self._core_watts = core_watts
        self._clock: CpuClock | None = None  # made in the emulator's process
        self._charged = 0.0
        self._ends: deque[float] = deque(maxlen=self._KEPT_INTERVALS)
        self._cores: deque[float] = deque(maxlen=self._KEPT_INTERVALS)

    def channel_watts(self, times: Floats) -> Floats:
        self._read_clock()
        intervals = np.searchsorted(self._ends, times).clip(max=len(self._ends) - 1)
        watts = np.array(self._cores)[intervals] * self._core_watts
        return np.outer(watts, self._BUSY_SHARES) + self.IDLE_WATTS

    def _read_clock(self) -> None:
        now, cores = time.monotonic(), 0.0
        if self._clock is None:
            self._clock = CpuClock(self._pid, include_children=True)
            self._charged = self._clock.seconds()
        else:
            elapsed = now - self._ends[-1]
            if elapsed < self._SHORTEST_SECONDS:
                return
            # A worker that is found late brings its time all at once, which takes a few turns.
            most_cores = (os.cpu_count() or 1) * 1.5
            cores = min((self._clock.seconds() - self._charged) / elapsed, most_cores)
            self._charged += cores * elapsed
        self._ends.append(now)
        self._cores.append(cores)
