"""These temporary faults can be injected into the emulator. Times are on the monotonic clock."""

import math
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from labconsole.power.emulator.loads import Floats

_WRONG_VOLTS_SHARE = 0.7


class Symptom(Enum):
    DEAD = auto()  # no voltage and no current
    NO_VOLTAGE = auto()
    NO_CURRENT = auto()
    REVERSED = auto()
    STUCK = auto()  # the last reading repeats
    WRONG_VOLTAGE = auto()
    FULL_SCALE = auto()  # the current is pinned at the top of its range


@dataclass(frozen=True)
class ChannelFault:
    symptom: Symptom
    channels: tuple[int, ...]
    start: float = -math.inf
    end: float = math.inf


@dataclass(frozen=True)
class Stall:
    """Nothing reaches the host until `end`. Then all comes in a burst, less what overflowed."""

    start: float
    end: float
    lost_share: float = 0.0
    loses_oldest: bool = False


@dataclass(frozen=True)
class Latency:
    """Every byte reaches the host this much later."""

    seconds: float
    start: float = -math.inf
    end: float = math.inf


Fault = ChannelFault | Stall | Latency


class FaultySensors:
    """Changes ADC counts: one row a frame, with volts then amps for each channel."""

    def __init__(self) -> None:
        self.faults: list[ChannelFault] = []
        self._frozen: dict[ChannelFault, Floats] = {}

    def apply(self, times: Floats, counts: Floats, noise: Floats) -> Floats:
        active = [
            (fault, rows, 2 * np.array(fault.channels))
            for fault in self.faults
            if len(rows := np.flatnonzero((times >= fault.start) & (times < fault.end)))
        ]
        for fault, rows, volts in active:
            volts_share, amps_share = {
                Symptom.DEAD: (0, 0),
                Symptom.NO_VOLTAGE: (0, 1),
                Symptom.NO_CURRENT: (1, 0),
                Symptom.WRONG_VOLTAGE: (_WRONG_VOLTS_SHARE, 1),
            }.get(fault.symptom, (1, 1))
            counts[np.ix_(rows, volts)] *= volts_share
            amps = np.ix_(rows, volts + 1)
            counts[amps] *= amps_share
            if fault.symptom is Symptom.REVERSED:
                counts[amps] = -abs(counts[amps])
            elif fault.symptom is Symptom.FULL_SCALE:
                counts[amps] = 1e4
        counts += noise
        for fault, rows, volts in active:
            if fault.symptom is Symptom.STUCK:
                cells = np.ix_(rows, [*volts, *(volts + 1)])
                counts[cells] = self._frozen.setdefault(fault, counts[cells][0])
        return counts


class FaultyLink:
    """Carries bytes from the meter to the host, in order."""

    def __init__(self) -> None:
        self.faults: list[Stall | Latency] = []
        self._delayed: deque[tuple[float, bytes]] = deque()  # with the time when each is due
        self._stalled = b""
        self._stall: Stall | None = None

    def carry(self, data: bytes, now: float) -> bytes:
        active = [fault for fault in self.faults if fault.start <= now < fault.end]
        delay = max((fault.seconds for fault in active if isinstance(fault, Latency)), default=0.0)
        if data:
            self._delayed.append((now + delay, data))
        data = b""
        while self._delayed and self._delayed[0][0] <= now:
            data += self._delayed.popleft()[1]
        if stall := next((fault for fault in active if isinstance(fault, Stall)), None):
            self._stall, self._stalled = stall, self._stalled + data
            return b""
        if self._stall:
            burst, lost = self._stalled, round(len(self._stalled) * self._stall.lost_share)
            data = (burst[lost:] if self._stall.loses_oldest else burst[: len(burst) - lost]) + data
            self._stall, self._stalled = None, b""
        return data

    def next_due(self) -> float:
        return self._delayed[0][0] if self._delayed else math.inf
