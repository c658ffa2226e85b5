"""A meter made of energy counters. Each sample is the mean power since the one before."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from labconsole.power.meter import Lost, Meter, MeterUnusable, Output
from labconsole.power.readings import (
    MAX_CHANNELS,
    Channel,
    Layout,
    Notice,
    Role,
    SampleBatch,
    monotonic_us,
)

_ABSURD_WATTS = 5000  # for one socket or one GPU
_SHORTEST_US = 2_000
_STUCK_US = 2_000_000
_LONGEST_US = 60_000_000  # the quickest counters wrap in minutes, and a whole wrap leaves no trace
_REMINDER_US = 60_000_000


class Discontinuity(Exception):
    """The energy since the last reading is unknown, but the counter can be read again."""


class Counter(ABC):
    name: str
    role: Role
    step_seconds: float  # how long it may take to move
    always_moves: bool = True  # so standing still means "not updated yet", never "no power"

    @abstractmethod
    def joules_since_last(self, now_us: int) -> float: ...

    def warnings(self) -> list[str]:
        """What has made its figures doubtful since the last call."""
        return []

    def close(self) -> None:  # noqa: B027  (most counters hold nothing)
        pass


class CounterMeter(Meter):
    def __init__(
        self, source: str, description: str, counters: Sequence[Counter], caveats: Sequence[str]
    ) -> None:
        self.source = source
        self.description = description
        self._counters = counters
        self._caveats = list(caveats)
        names = [counter.name for counter in counters]
        if len(names) > MAX_CHANNELS:  # a session has no room for them all, so sum each role
            names = [counter.role for counter in counters]
        roles = {name: counter.role for name, counter in zip(names, counters, strict=True)}
        self._columns = [list(roles).index(name) for name in names]
        self.layout = Layout(tuple(Channel(n, r, 1e-3) for n, r in roles.items()), averaged=True)
        self._step_seconds = max(counter.step_seconds for counter in counters)
        self.poll_seconds = max(self._step_seconds / 2, 0.02)
        self.sample_rate = 1 / max(self._step_seconds, self.poll_seconds)
        self._joules = [0.0] * len(counters)
        self._since_us: int | None = None
        self._polled_us = 0
        self._reminder_due_us: dict[str, int] = {}

    def read(self) -> list[Output]:
        return self.read_at(monotonic_us())

    def read_at(self, now_us: int) -> list[Output]:
        # NVML answers with zeros or errors when it is polled much faster than it updates.
        if now_us - self._polled_us < max(_SHORTEST_US, self._step_seconds * 0.45e6):
            return []
        self._polled_us = now_us
        fault = self._accumulate(now_us)
        outputs: list[Output] = [*self._notices(now_us)]
        if self._since_us is None or fault:
            return outputs + ([Lost(fault)] if fault else []) + [self._start_again(now_us)]
        interval_us = now_us - self._since_us
        still = [
            counter.name
            for counter, joules in zip(self._counters, self._joules, strict=True)
            if counter.always_moves and not joules
        ]
        if still and interval_us > _STUCK_US:
            raise stands_still(still[0])
        if still:
            return outputs
        milliwatts = [0.0] * len(self.layout.channels)
        for column, joules in zip(self._columns, self._joules, strict=True):
            milliwatts[column] += joules / interval_us * 1e9
        return [*outputs, self._sample(now_us, milliwatts)]

    def close(self) -> list[Output]:
        for counter in self._counters:
            counter.close()
        return []

    def _accumulate(self, now_us: int) -> str | None:
        """Reads every counter. Gives the reason if the interval cannot be trusted."""
        interval_us = now_us - (now_us if self._since_us is None else self._since_us)
        fault = "The counters went unread for too long" if interval_us > _LONGEST_US else None
        for place, counter in enumerate(self._counters):
            try:
                self._joules[place] += counter.joules_since_last(now_us)
            except Discontinuity as error:
                fault = str(error)
            if self._joules[place] > _ABSURD_WATTS * (interval_us / 1e6 + counter.step_seconds):
                fault = f"The counter {counter.name} jumped, as after a reset or a suspend"
        return None if self._since_us is None else fault

    def _notices(self, now_us: int) -> list[Notice]:
        messages, self._caveats = self._caveats, []
        notices = [Notice(now_us, "meter", message) for message in messages]
        for counter in self._counters:
            for message in counter.warnings():
                if now_us >= self._reminder_due_us.get(counter.name, 0):
                    self._reminder_due_us[counter.name] = now_us + _REMINDER_US
                    notices.append(Notice(now_us, "meter", message))
        return notices

    def _start_again(self, now_us: int) -> SampleBatch:
        return self._sample(now_us, [0.0] * len(self.layout.channels))

    def _sample(self, now_us: int, milliwatts: list[float]) -> SampleBatch:
        self._since_us = now_us
        self._joules = [0.0] * len(self._counters)
        readings = np.array([[round(value) for value in milliwatts]], np.int32)
        return SampleBatch(self.layout, np.array([now_us]), readings, None)


def wait_for_movement(counter: Counter) -> bool:
    """Some virtual machines show counters that never move, which would pass for 0 J."""
    deadline = time.monotonic() + 1.0
    while time.monotonic() < deadline:
        time.sleep(max(counter.step_seconds / 2, 0.005))
        try:
            if counter.joules_since_last(monotonic_us()) > 0:
                return True
        except Discontinuity:
            return True
    return False


def stands_still(name: str) -> MeterUnusable:
    return MeterUnusable(
        f"The energy counter {name} stands still, as in some virtual machines",
        "Measure on the host, or choose another meter",
    )
