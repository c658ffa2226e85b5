"""Other processes can raise a run's time and energy, so their CPU time is watched."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from labconsole.notices.runs import Busy
from labconsole.power import processes
from labconsole.power.cpu_time import work_seconds
from labconsole.power.meter import device_root
from labconsole.session.writing.recorder import Recorder

# The kernel counts in ticks of 10 ms, so less than these says nothing.
_LEAST_BUSY_SECONDS, _LEAST_SERVED_SECONDS = 0.1, 0.015
_BUSY_CORES, _SERVED_SHARE = 0.25, 0.15


class OtherProcesses:
    """This adds up the CPU time that the rest of the machine uses while it is watching."""

    def __init__(self, recorder: Recorder) -> None:
        self.starved = [0.0]  # how long this thread and each of a command's awaited a free core
        self._recorder = recorder
        self._seconds = self._cpu_seconds = self._our_seconds = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        began, starved = time.monotonic(), processes.starved_seconds()
        ours, others = self._used_so_far()
        try:
            yield
        finally:
            ours_now, others_now = self._used_so_far()
            self._our_seconds += ours_now - ours
            self._cpu_seconds += others_now - others
            self.starved[0] += processes.starved_seconds() - starved
            self._seconds += time.monotonic() - began

    @property
    def disturbed(self) -> bool:
        return self._cpu_seconds > max(_BUSY_CORES * self._seconds, _LEAST_BUSY_SECONDS)

    @property
    def may_have_served(self) -> bool:
        """Whether they worked while the measured work waited for something other than a core."""
        waited = self._seconds - self._our_seconds - sum(self.starved)
        least = max(_SERVED_SHARE * self._seconds, _LEAST_SERVED_SECONDS)
        return waited > least and self._cpu_seconds > max(least, waited / 2)

    def starved_within(self, seconds: float) -> list[float]:
        """Scale the waits to a part of the time that was watched."""
        return [wait * seconds / max(self._seconds, seconds) for wait in self.starved]

    def warn(self, during: str, run_id: int | None = None) -> None:
        if self.disturbed:
            self._recorder.warn(Busy(self._cpu_seconds / self._seconds, during), run_id=run_id)

    def _used_so_far(self) -> tuple[float, float]:
        """Return the CPU time of the measured work, and that of other programs."""
        ours = work_seconds()
        return ours, _machine_seconds() - ours - self._recorder.sampler_cpu_seconds()


def _machine_seconds() -> float:
    moved = device_root() / "proc/stat"
    if moved.parts[1] != "proc" and moved.exists():
        return sum(map(int, moved.read_text().split()[1:4])) / processes.TICKS_PER_SECOND
    machine = psutil.cpu_times()
    return machine.user + machine.nice + machine.system
