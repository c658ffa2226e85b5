"""Makes a meter from energy counters. Each sample is the mean power since the one before."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from labconsole.notices.base import Notice
from labconsole.power.meter import Lost, Meter, MeterUnusable, Output, SoundReadings
from labconsole.power.meters.step_clock import StepClock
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
_REMINDER_US = 60_000_000
_QUICK_POLL_SECONDS = 0.002


class Discontinuity(Exception):
    """The energy since the last reading is unknown, but the counter can be read again."""


class Counter(ABC):
    name: str
    role: Role
    step_seconds: float  # how long it may take to move
    always_moves: bool = True  # so standing still means "not updated yet", never "no power"
    may_rest: bool = False  # it can truly read 0 W
    most_watts: float = 5000  # for one socket or one GPU; more is a reset
    clock: StepClock | None = None  # for a counter whose steps are as long as the polls

    @abstractmethod
    def joules_since_last(self, now_us: int) -> float: ...

    def warnings(self) -> list[Notice]:
        """Returns the warnings about its figures that have arisen since the last call."""
        return []

    def close(self) -> None:  # noqa: B027  (most counters hold nothing)
        pass


class PowerIntegral:
    """Makes joules from a sensor that reports watts."""

    def __init__(self, watts: float) -> None:
        self.watts, self._read_us = watts, monotonic_us()

    def add(self, watts: float, now_us: int) -> tuple[float, float]:
        """Returns the joules and the seconds since the last reading."""
        seconds = (now_us - self._read_us) / 1e6
        joules = (self.watts + watts) / 2 * seconds
        self.watts, self._read_us = watts, now_us
        return joules, seconds


@dataclass
class CounterGroup:
    """Holds one driver's counters. Groups that cover different parts can share a meter."""

    counters: Sequence[Counter]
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
        self._reminder_due_us: dict[str, int] = {}

    def read(self) -> list[Output]:
        now_us = monotonic_us()
        # NVML answers with zeros or errors when it is polled much faster than it updates.
        too_soon_us = max(_SHORTEST_US, self._step_seconds * 0.45e6)
        if now_us - self._polled_us < too_soon_us:
            return []
        fault = self._poll(now_us)
        outputs: list[Output] = [*self._notices(now_us)]
        if not self._histories or fault:
            return outputs + ([Lost(fault)] if fault else []) + [self._start_again(now_us)]
        known_us = [history.t_us[-1] for history in self._histories]
        if now_us - min(known_us) > _STUCK_US:
            raise stands_still(self._counters[known_us.index(min(known_us))].name)
        end_us = min(*known_us, now_us)
        interval_us = end_us - self._since_us
        if interval_us < too_soon_us:
            return outputs
        milliwatts = [0.0] * len(self.layout.channels)
        for column, history in zip(self._columns, self._histories, strict=True):
            milliwatts[column] += history.take(self._since_us, end_us) / interval_us * 1e9
        return [*outputs, self._sample(end_us, milliwatts)]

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
                joules = counter.joules_since_last(now_us)
            except Discontinuity as error:
                fault = str(error)
                continue
            if not joules and counter.always_moves:
                continue
            t_us = counter.clock.moved(joules, before_us, now_us) if counter.clock else now_us
            if self._histories:
                history = self._histories[place]
                seconds = (now_us - history.t_us[-1]) / 1e6 + counter.step_seconds
                if joules > counter.most_watts * seconds:
                    fault = f"The counter {counter.name} jumped, as after a reset or a suspend"
                history.add(t_us, joules)
        return fault if self._histories else None

    def _notices(self, now_us: int) -> list[Notice]:
        notices, self._caveats = self._caveats, []
        for counter in self._counters:
            for notice in counter.warnings():
                if now_us >= self._reminder_due_us.get(counter.name, 0):
                    self._reminder_due_us[counter.name] = now_us + _REMINDER_US
                    notices.append(notice)
        return notices

    def _start_again(self, now_us: int) -> SampleBatch:
        self._histories = [
            _History(counter.clock.catch_up(now_us) if counter.clock else now_us)
            for counter in self._counters
        ]
        return self._sample(now_us, [0.0] * len(self.layout.channels))

    def _sample(self, t_us: int, milliwatts: list[float]) -> SampleBatch:
        self._since_us = t_us
        readings = np.array([[round(value) for value in milliwatts]], np.int32)
        return SampleBatch(self.layout, np.array([t_us]), readings, None)


def watch_steps(
    moved: Callable[[int], object], steps: int, least_seconds: float = 0.0
) -> list[int]:
    """Polls a counter quickly for up to a second, and returns the times at which it moved.

    Some virtual machines show counters that never move, which would pass for 0 J.
    """
    seen_us: list[int] = []
    began = time.monotonic()
    while time.monotonic() - began < (1.0 if len(seen_us) < steps else least_seconds):
        time.sleep(_QUICK_POLL_SECONDS)
        now_us = monotonic_us()
        with contextlib.suppress(Discontinuity):
            if moved(now_us):
                seen_us.append(now_us)
    return seen_us


def stands_still(name: str) -> MeterUnusable:
    return MeterUnusable(
        f"The energy counter {name} stands still, as in some virtual machines",
        "Measure on the host, or choose another meter",
    )
