"""An estimate knows a run's CPU time and its length, but not the machine's watts.

These functions say what follows on any plausible machine. docs/meters.md gives the sources.
"""

import re
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

_IDLE_WATTS = (2.0, 100.0)
_CORE_WATTS = (1.6, 24.0)
_FURTHER_CORE_SHARES = (0.03, 1.0)  # On some chips the first busy core takes nearly all the rise.
_FIT_ERROR = 1.5
_ONE_CORE_TOLERANCE = 0.05
_STARVED_ERROR = 0.25  # The time spent waiting for a core is sampled, so it is only this exact.


class Machine(NamedTuple):
    idle_watts: float
    first_core_watts: float
    further_core_watts: float

    def joules(self, cpu_seconds: float, cores: float) -> float:
        """Return the energy of this much work, done by so many busy cores on average."""
        busy = self.first_core_watts * min(cores, 1) + self.further_core_watts * max(cores - 1, 0)
        return (self.idle_watts + busy) * cpu_seconds / cores if cores else 0.0


def plausible_machines(meter_settings: str | None) -> list[Machine]:
    """Return the extremes. Any ratio of two energies is least and greatest at one of them.

    The meter's settings hold an idle level if the estimate was fitted to a meter's check.
    """
    idles: Iterable[float] = _IDLE_WATTS
    firsts: Iterable[float] = _CORE_WATTS
    number = r"(\d+(?:\.\d+)?)"
    if fit := re.search(f"core_watts={number} idle_watts={number}", meter_settings or ""):
        core, idle = map(float, fit.groups())
        idles = idle / _FIT_ERROR, idle * _FIT_ERROR
        # The check loads several cores, so the first alone may draw more than their mean.
        firsts = core / _FIT_ERROR, max(core * _FIT_ERROR, _CORE_WATTS[1])
    corners = product(idles, firsts, _FURTHER_CORE_SHARES)
    return [Machine(idle, first, first * share) for idle, first, share in corners]


def busy_cores(cpu_seconds: float, seconds: float, starved_seconds: float = 0.0) -> float:
    """Return how many cores a run would keep busy on average, had it the machine to itself."""
    alone = seconds - starved_seconds
    tolerance = _ONE_CORE_TOLERANCE * cpu_seconds + _STARVED_ERROR * starved_seconds
    if abs(alone - cpu_seconds) <= tolerance:
        return 1.0
    return cpu_seconds / alone if alone > 0 else float("inf")
