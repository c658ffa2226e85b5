"""What the emulated meter is wired to. Times are seconds on the monotonic clock."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.power.cpu_time import CpuClock

Floats = NDArray[np.float64]


class Load(ABC):
    @abstractmethod
    def channel_watts(self, times: Floats) -> Floats:
        """One row a time and one column a channel. Each call asks for later times."""


class Waveform(Load):
    """A load whose energy is known exactly."""

    SHARES = (0.2, 0.1, 0.4, 0.3)

    @abstractmethod
    def total_watts(self, times: Floats) -> Floats: ...

    @abstractmethod
    def _joules_until(self, time: float) -> float: ...

    def channel_watts(self, times: Floats) -> Floats:
        return np.outer(self.total_watts(times), self.SHARES)

    def joules(self, start: float, end: float) -> float:
        return self._joules_until(end) - self._joules_until(start)


@dataclass
class Steady(Waveform):
    watts: float

    def total_watts(self, times: Floats) -> Floats:
        return np.full(len(times), self.watts, dtype=np.float64)

    def _joules_until(self, time: float) -> float:
        return self.watts * time


@dataclass
class _Periodic(Waveform):
    low: float
    high: float
    period: float

    @abstractmethod
    def _excess_share(self, phase: float) -> float:
        """The area above `low` up to a phase in 0..1, for a wave of height and period 1."""

    def _joules_until(self, time: float) -> float:
        cycles, phase = divmod(time / self.period, 1.0)
        excess = cycles * self._excess_share(1.0) + self._excess_share(phase)
        return self.low * time + (self.high - self.low) * self.period * excess


class Square(_Periodic):
    """High for the first half of each period."""

    def total_watts(self, times: Floats) -> Floats:
        return np.where(times / self.period % 1 < 0.5, float(self.high), float(self.low))

    def _excess_share(self, phase: float) -> float:
        return min(phase, 0.5)


class Ramp(_Periodic):
    """Climbs from low to high, then starts again."""

    def total_watts(self, times: Floats) -> Floats:
        return self.low + (self.high - self.low) * (times / self.period % 1)

    def _excess_share(self, phase: float) -> float:
        return phase**2 / 2


class FollowsCpu(Load):
    """An idle machine, plus `core_watts` for each core that a process keeps busy."""

    IDLE_WATTS = (3.0, 2.0, 9.0, 6.0)
    _BUSY_SHARES = (0.0, 0.0, 0.6, 0.4)
    _SMOOTHING_SECONDS = 0.02  # the kernel books CPU time in steps of a few milliseconds

    def __init__(
        self,
        pid: int,
        core_watts: float,
        include_children: bool = False,
        excluded_pid: int | None = None,
    ) -> None:
        self._subject = (pid, include_children, excluded_pid)
        self._core_watts = core_watts
        self._clock: CpuClock | None = None  # made in the emulator's process
        self._last_time = self._last_cpu = self._cores = 0.0

    def channel_watts(self, times: Floats) -> Floats:
        now = float(times[-1])
        if self._clock is None:
            pid, children, excluded = self._subject
            self._clock = CpuClock(pid, include_children=children, excluded_pid=excluded)
            self._last_time, self._last_cpu = now, self._clock.seconds()
        if (elapsed := now - self._last_time) > 0.005:
            cpu = self._clock.seconds()
            weight = 1 - math.exp(-elapsed / self._SMOOTHING_SECONDS)
            self._cores += weight * ((cpu - self._last_cpu) / elapsed - self._cores)
            self._last_time, self._last_cpu = now, cpu
        watts = np.multiply(self._BUSY_SHARES, self._cores * self._core_watts) + self.IDLE_WATTS
        return np.broadcast_to(watts, (len(times), 4))
