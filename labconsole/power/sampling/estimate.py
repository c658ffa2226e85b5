"""`estimate`: CPU time multiplied by a stated wattage. It measures nothing, and says so."""

import os
import threading
import time
from collections.abc import Sequence

import numpy as np

from labconsole.notices.base import Notice
from labconsole.power.cpu_time import work_seconds
from labconsole.power.readings import (
    Channel,
    Layout,
    MeterInfo,
    Reading,
    SampleBatch,
    monotonic_us,
)
from labconsole.power.sampler import Sampler

_SAMPLE_SECONDS = 0.1
_SHARED_US = 1_000_000  # Short phases share a reading for this long at most.
_UNITS_PER_CORE = 1_000_000
_LARGEST_READING = 2**31 - 1
# The kernel books other threads' time in steps of some milliseconds. A step that lands in a
# shorter interval would read as hundreds of busy cores, so its excess goes to the next sample.
_SHORT_INTERVAL_US = 10_000
_LUMP_SECONDS = 0.005


class EstimateSampler(Sampler):
    """A counter loses nothing by being read late, so it needs no process of its own."""

    def __init__(
        self,
        core_watts: float,
        reason: str = "",
        notices: Sequence[Notice] = (),
    ) -> None:
        self.info = MeterInfo(
            source="estimate",
            description=f"CPU time x {core_watts:g} W for each busy core; not a measurement",
            reason=reason,
            sample_rate=1 / _SAMPLE_SECONDS,
            sees_cpu=True,
            sees_gpu=False,
        )
        self._layout = Layout((Channel("cpu", "cpu", core_watts / _UNITS_PER_CORE),), averaged=True)
        self._cores = os.cpu_count() or 1
        self._notices = notices
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._charged_seconds = work_seconds()
        self._last_us = monotonic_us()
        self._samples = [(self._last_us, 0)]
        self._edges_us: Sequence[int] = ()
        threading.Thread(target=self._tick, name="estimate", daemon=True).start()

    def mark(self) -> int:
        return self.mark_start()[0]

    def mark_start(self) -> tuple[int, float]:
        """One reading of the CPU time serves for the sample and for the phase."""
        return self._sample(at_edge=True)

    mark_end = mark_start

    def follow(self, edges_us: Sequence[int]) -> None:
        """Each of these edges gets a sample, with the mean reading of the interval around it."""
        self._edges_us = edges_us

    def drain(self) -> list[Reading]:
        with self._lock:
            samples, self._samples = self._samples, []
            notices, self._notices = self._notices, ()
        if not samples:
            return []
        table = np.array(samples, dtype=np.int64)
        return [
            *notices,
            SampleBatch(self._layout, table[:, 0].copy(), table[:, 1:].astype(np.int32), None),
        ]

    def close(self) -> list[Reading]:
        self._sample(at_edge=True)
        with self._lock:
            self._closed.set()
        return self.drain()

    def _tick(self) -> None:
        while not self._closed.wait(_SAMPLE_SECONDS):
            if not self._edges_us or monotonic_us() - self._last_us > _SHARED_US:
                self._sample(at_edge=False)

    def _sample(self, *, at_edge: bool) -> tuple[int, float]:
        with self._lock:
            spent = work_seconds()
            if self._closed.is_set():
                return monotonic_us(), spent
            owed_seconds = spent - self._charged_seconds
            possible_seconds = (monotonic_us() - self._last_us) / 1e6 * self._cores
            if at_edge and owed_seconds > possible_seconds + _LUMP_SECONDS:
                # An unseen child's time comes all at once, and must not slip past the phase's end.
                time.sleep(max(self._last_us + _SHORT_INTERVAL_US + 1 - monotonic_us(), 0) / 1e6)
            now = max(monotonic_us(), self._last_us + 1)
            interval_us = now - self._last_us
            short = interval_us < _SHORT_INTERVAL_US
            ceiling = self._cores * _UNITS_PER_CORE if short else _LARGEST_READING
            reading = min(
                max(round(owed_seconds * 1e6 / interval_us * _UNITS_PER_CORE), 0), ceiling
            )
            self._charged_seconds += reading / _UNITS_PER_CORE * interval_us / 1e6
            edges_us = {t_us for t_us in self._edges_us if self._last_us < t_us < now}
            self._samples += [(t_us, reading) for t_us in (*sorted(edges_us), now)]
            self._last_us = now
            return now, spent
