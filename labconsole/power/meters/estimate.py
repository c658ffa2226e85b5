"""Estimates the CPU's power beside a measured GPU, as in `estimate+nvml`."""

import math

from labconsole.power.cpu_time import CpuClock
from labconsole.power.meter import Request
from labconsole.power.meters.counters import Counter, CounterGroup


class EstimatedCpu(Counter):
    name = "estimated-cpu"
    role = "cpu"
    step_seconds = 0.01
    always_moves = False
    may_rest = True
    most_watts = math.inf  # the time of a child that was never seen comes all at once

    def __init__(self, request: Request) -> None:
        self._core_watts = request.settings.estimated_core_watts()
        self._cpu = CpuClock(request.measured_pid, include_children=True)
        self._seconds = self._cpu.seconds()

    def joules_since_last(self, now_us: int) -> float:
        before, self._seconds = self._seconds, self._cpu.seconds()
        return (self._seconds - before) * self._core_watts


def open_counters(request: Request, alone: bool) -> CounterGroup:
    watts = request.settings.estimated_core_watts()
    return CounterGroup(
        [EstimatedCpu(request)], f"CPU estimated as CPU time x {watts:g} W for each busy core"
    )
