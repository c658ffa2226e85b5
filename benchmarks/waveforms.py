"""Loads with a known energy, for the emulated meter in benchmarks and tests."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from labconsole.power.emulator.loads import Floats, Load


class Waveform(Load):
    """A load whose energy is known exactly."""

    SHARES = (0.2, 0.1, 0.4, 0.3)

    @abstractmethod
    def total_watts(self, times: Floats) -> Floats: ...

    @abstractmethod
    def _joules_until(self, moment: float) -> float: ...

    def channel_watts(self, times: Floats) -> Floats:
        return np.outer(self.total_watts(times), self.SHARES)

    def joules(self, start: float, end: float) -> float:
        return self._joules_until(end) - self._joules_until(start)


@dataclass
class Steady(Waveform):
    watts: float

    def total_watts(self, times: Floats) -> Floats:
        return np.full(len(times), self.watts, dtype=np.float64)

    def _joules_until(self, moment: float) -> float:
        return self.watts * moment


@dataclass
class _Periodic(Waveform):
    low: float
    high: float
    period: float

    @abstractmethod
    def _excess_share(self, phase: float) -> float:
        """The area above `low` up to a phase in 0..1, for a wave of height and period 1."""

    def _joules_until(self, moment: float) -> float:
        cycles, phase = divmod(moment / self.period, 1.0)
        excess = cycles * self._excess_share(1.0) + self._excess_share(phase)
        return self.low * moment + (self.high - self.low) * self.period * excess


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


class Sine(_Periodic):
    """It has no steps, whose place between two samples no reader can know."""

    def total_watts(self, times: Floats) -> Floats:
        return self.low + (self.high - self.low) * np.sin(np.pi * times / self.period) ** 2

    def _excess_share(self, phase: float) -> float:
        return phase / 2 - math.sin(2 * math.pi * phase) / (4 * math.pi)
