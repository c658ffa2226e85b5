"""Other processes can raise a run's time and energy, so their CPU time is watched."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from labconsole.notices.runs import Busy
from labconsole.power.cpu_time import work_seconds
from labconsole.session.writing.recorder import Recorder

# The kernel counts in ticks of 10 ms, which is too coarse to judge less than this.
_LEAST_SECONDS = 0.4
_BUSY_CORES = 0.25


class OtherProcesses:
    """This adds up the CPU time that the rest of the machine uses while it is watching."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._seconds = self._cpu_seconds = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        began, before = time.monotonic(), self._used_so_far()
        try:
            yield
        finally:
            self._cpu_seconds += self._used_so_far() - before
            self._seconds += time.monotonic() - began

    @property
    def disturbed(self) -> bool:
        return self._busy_cores() > _BUSY_CORES

    def warn(self, during: str, run_id: int | None = None) -> None:
        if self.disturbed:
            self._recorder.warn(Busy(self._busy_cores(), during), run_id=run_id)

    def _busy_cores(self) -> float:
        return self._cpu_seconds / self._seconds if self._seconds >= _LEAST_SECONDS else 0

    def _used_so_far(self) -> float:
        machine = psutil.cpu_times()
        ours = work_seconds() + self._recorder.sampler_cpu_seconds()
        return machine.user + machine.nice + machine.system - ours
