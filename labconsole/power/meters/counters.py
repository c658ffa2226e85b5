"""Makes a meter from energy counters. Each sample is the mean power since the one before."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from labconsole.notices.base import Notice
from labconsole.power.meter import Lost, Meter, MeterUnusable, Output, SoundReadings
from labconsole.power.readings import (
    MAX_CHANNELS,
    Channel,
    Layout,
    Role,
    SampleBatch,
    monotonic_us,
)

_SHORTEST_US = 2_000
_STUCK_US = 2_000_000
_LONGEST_US = 60_000_000  # the quickest counters wrap in minutes, and a whole wrap leaves no trace
_QUICK_POLL_SECONDS = 0.002


class Discontinuity(Exception):
    """The energy since the last reading is unknown, but the counter can be read again."""


class EnergySensor(ABC):
    name: str
    role: Role
    step_seconds: float  # how long it may take to move
    may_rest: bool = False  # it can truly read 0 W
    most_watts: float = 5000  # for one socket or one GPU; more is a reset
    delay_seconds: float = 0.0  # how long it may hold its joules back

    @abstractmethod
    def rises(self, now_us: int) -> list[tuple[int, float]]:
        """Returns the joules that are new, each with the time up to which they were counted."""

    def known_us(self, now_us: int) -> int:
        """Returns the time from which the next rise counts, just after a poll."""
        return now_us

    def doubts(self) -> list[Output]:
        """Returns the doubts about its figures that have arisen since the last call."""
        return []

    def close(self) -> None:  # noqa: B027  (most counters hold nothing)
        pass


class Counter(EnergySensor):
    """This kind of sensor is up to date whenever it is read."""

    always_moves: bool = True  # so standing still means "not updated yet", never "no power"

    @abstractmethod
    def joules_since_last(self, now_us: int) -> float: ...

    def rises(self, now_us: int) -> list[tuple[int, float]]:
        joules = self.joules_since_last(now_us)
        return [(now_us, joules)] if joules or not self.always_moves else []


@dataclass
class CounterGroup:
    """Holds one driver's counters. Groups that cover different parts can share a meter."""

    counters: Sequence[EnergySensor]
    description: str
    caveats: list[Notice] = field(default_factory=list)

    def close(self) -> None:
        for counter in self.counters:
            counter.close()


class _History:
    """Keeps a counter's running total at known times, and interpolates linearly between them."""

    def __init__(self, t_us: int) -> None:
        self.t_us, self.totals = [t_us], [0.0]

    def add(self, t_us: int, joules: float) -> None:
        self.t_us.append(max(t_us, self.t_us[-1] + 1))
        self.totals.append(self.totals[-1] + joules)

    def take(self, start_us: int, end_us: int) -> float:
        """Returns the joules between two times, and forgets what came before the second."""
        first, last = np.interp((start_us, end_us), self.t_us, self.totals)
        while len(self.t_us) > 1 and self.t_us[1] <= end_us:
            del self.t_us[0], self.totals[0]
        return float(last - first)


class CounterMeter(Meter):
    """A sample ends at the latest time up to which every counter is known."""

    def __init__(self, source: str, groups: Sequence[CounterGroup]) -> None:
        self.source = source
        self.description = "; ".join(group.description for group in groups)
        self._counters = counters = [counter for group in groups for counter in group.counters]
        self._caveats = [caveat for group in groups for caveat in group.caveats]
        names = [counter.name for counter in counters]
        if len(names) > MAX_CHANNELS:  # a session has no room for them all, so sum each role
            names = [counter.role for counter in counters]
        roles = {name: counter.role for name, counter in zip(names, counters, strict=True)}
        self._columns = [list(roles).index(name) for name in names]
        self.layout = Layout(tuple(Channel(n, r, 1e-3) for n, r in roles.items()), averaged=True)
        resting = (name for name, counter in zip(names, counters, strict=True) if counter.may_rest)
        self.sound = SoundReadings(may_rest=frozenset(resting))
        self._step_seconds = max(counter.step_seconds for counter in counters)
        self.poll_seconds = max(self._step_seconds / 2, 0.02)
        self.sample_rate = 1 / max(self._step_seconds, self.poll_seconds)
        self._histories: list[_History] = []
        self._since_us = self._polled_us = 0

    def read(self) -> list[Output]:
        now_us = monotonic_us()
        # NVML answers with zeros or errors when it is polled much faster than it updates.
        too_soon_us = max(_SHORTEST_US, self._step_seconds * 0.45e6)
        if now_us - self._polled_us < too_soon_us:
            return []
        fault = self._poll(now_us)
        outputs: list[Output] = [*self._caveats, *(d for c in self._counters for d in c.doubts())]
        self._caveats = []
        if not self._histories or fault:
            return outputs + ([Lost(fault)] if fault else []) + [self._start_again(now_us)]
        for counter, history in zip(self._counters, self._histories, strict=True):
            if now_us - history.t_us[-1] > _STUCK_US + counter.delay_seconds * 1e6:
                raise stands_still(counter.name)
        for end_us in list(min(self._histories, key=lambda history: history.t_us[-1]).t_us):
            if (interval_us := end_us - self._since_us) >= too_soon_us:
                milliwatts = [0.0] * len(self.layout.channels)
                for column, history in zip(self._columns, self._histories, strict=True):
                    milliwatts[column] += history.take(self._since_us, end_us) / interval_us * 1e9
                outputs.append(self._sample(end_us, milliwatts))
        return outputs

    def close(self) -> list[Output]:
        for counter in self._counters:
            counter.close()
        return []

    def _poll(self, now_us: int) -> str | None:
        """Reads every counter. Returns the reason if the interval cannot be trusted."""
        before_us, self._polled_us = self._polled_us, now_us
        fault = (
            "The counters went unread for too long" if now_us - before_us > _LONGEST_US else None
        )
        for place, counter in enumerate(self._counters):
            try:
                rises = counter.rises(now_us)
            except Discontinuity as error:
                fault = str(error)
                continue
            for t_us, joules in rises if self._histories else ():
                history = self._histories[place]
                seconds = (t_us - history.t_us[-1]) / 1e6 + counter.step_seconds
                if joules > counter.most_watts * seconds:
                    fault = f"The counter {counter.name} jumped, as after a reset or a suspend"
                history.add(t_us, joules)
        return fault if self._histories else None

    def _start_again(self, now_us: int) -> SampleBatch:
        self._histories = [_History(counter.known_us(now_us)) for counter in self._counters]
        return self._sample(now_us, [0.0] * len(self.layout.channels))

    def _sample(self, t_us: int, milliwatts: list[float]) -> SampleBatch:
        self._since_us = t_us
        readings = np.array([[round(value) for value in milliwatts]], np.int32)
        return SampleBatch(self.layout, np.array([t_us]), readings, None)


def moves(counter: Counter) -> bool:
    """Polls a counter quickly for up to a second, and says whether it moved.

    Some virtual machines show counters that never move, which would pass for 0 J.
    """
    began = time.monotonic()
    while time.monotonic() - began < 1.0:
        time.sleep(_QUICK_POLL_SECONDS)
        with contextlib.suppress(Discontinuity):
            if counter.joules_since_last(monotonic_us()):
                return True
    return False


def stands_still(name: str) -> MeterUnusable:
    return MeterUnusable(
        f"The energy counter {name} stands still, as in some virtual machines",
        "Measure on the host, or choose another meter",
    )
