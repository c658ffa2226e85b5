"""An estimate knows a run's CPU time and its length, but not the machine's watts.

These functions say what follows on any plausible machine. docs/uncertainty.md has the sources.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from labconsole.power.settings import USUAL_CORE_WATTS

_IDLE_WATTS = (2.0, 100.0)
_CORE_WATTS = (1.6, 24.0)
# In CodeCarbon's RAPL profiles, a further core adds from 3% (EPYC 8024P) to 47% (Xeon E3-1240 v2).
_FURTHER_CORE_SHARES = (0.03, 1.0)
_FIT_ERROR = 1.5
_MOST_CORES = 1024.0
_ONE_CORE_TOLERANCE = 0.05
_STARVED_ERROR = 0.25  # The time spent waiting for a core is sampled, so it is only this exact.


class Machine(NamedTuple):
    idle_watts: float
    first_core_watts: float
    further_core_watts: float

    def joules(self, cpu_seconds: float, cores: float) -> float:
        """Return the energy of this much work, done by so many busy cores on average."""
        busy = self.first_core_watts * min(cores, 1) + self.further_core_watts * max(cores - 1, 0)
        return (self.idle_watts + busy) * cpu_seconds / cores


def plausible_machines(meter_settings: str | None) -> list[Machine]:
    """Return the extremes. Any ratio of two energies is least and greatest at one of them.

    The meter's settings hold an idle level if the estimate was fitted to a meter's check.
    """
    idles: Iterable[float] = _IDLE_WATTS
    firsts: Iterable[float] = _CORE_WATTS
    if idle := _setting("idle_watts", meter_settings):
        core = core_watts_in(meter_settings)
        idles = idle / _FIT_ERROR, idle * _FIT_ERROR
        # The check loads several cores, so the first alone may draw more than their mean.
        firsts = core / _FIT_ERROR, max(core * _FIT_ERROR, _CORE_WATTS[1])
    corners = product(idles, firsts, _FURTHER_CORE_SHARES)
    return [Machine(idle, first, first * share) for idle, first, share in corners]


def core_watts_in(meter_settings: str | None) -> float:
    """Return the watts by which the estimate multiplied CPU time."""
    return _setting("core_watts", meter_settings) or USUAL_CORE_WATTS


def busy_cores(cpu_seconds: float, seconds: float, starved: Sequence[float] = ()) -> float:
    """Return how many cores a run would keep busy on average, had it the machine to itself.

    `starved` has the seconds for which each of its threads waited for a core. They may have
    waited together or in turn.
    """
    slack = _ONE_CORE_TOLERANCE * cpu_seconds + _STARVED_ERROR * max(starved, default=0)
    shortest, longest = seconds - sum(starved), seconds - max(starved, default=0)
    if shortest - slack <= cpu_seconds <= longest + slack:
        # More than one thread ready to run, on average, shows that they waited together.
        ready = (cpu_seconds + sum(starved)) / max(seconds, 1e-9)
        return min(ready, _MOST_CORES) if ready > 1 + _STARVED_ERROR else 1.0
    alone = shortest if cpu_seconds < shortest else longest
    return min(cpu_seconds / max(alone, 1e-9), _MOST_CORES)


def _setting(name: str, meter_settings: str | None) -> float | None:
    given = re.search(rf"\b{name}=(\d{{1,6}}(\.\d+)?(e-\d\d)?)", meter_settings or "")
    return float(given[1]) if given else None
