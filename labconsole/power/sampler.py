"""A running meter, as the rest of labconsole sees it."""

import os

from labconsole.errors import LabError
from labconsole.power.meter import Request
from labconsole.power.readings import MeterInfo, Reading, monotonic_us
from labconsole.power.registry import check_spec
from labconsole.power.settings import MeterSettings


class Sampler:
    """Hands over a meter's readings. As it stands it is `none`, which has no readings."""

    info = MeterInfo("none", "no meter, so every joule figure is unknown", "", 0.0, False, False)

    def drain(self) -> list[Reading]:
        """Everything since the last call. It never blocks; call it from one thread."""
        return []

    def mark(self) -> int:
        """The time of a phase's edge, from any thread."""
        return monotonic_us()

    def cpu_seconds(self) -> float:
        """The CPU time so far of the processes that this sampler started."""
        return 0.0

    def close(self) -> list[Reading]:
        """The last readings, which reach past this moment. It leaves the meter idle."""
        return []


def open_sampler(settings: MeterSettings, *, include_children: bool = False) -> Sampler:
    """Opens a meter and takes its first sample, or raises a LabError that says why it cannot.

    With `include_children`, `estimate` and `emulated` follow this process's descendants too.
    """
    from labconsole.power import process_sampler
    from labconsole.power.estimate import EstimateSampler

    check_spec(settings.spec)
    if settings.spec == "none":
        return Sampler()
    if settings.spec == "estimate":
        if settings.roles:
            raise LabError("An estimate has no channels to give roles to. Leave out --roles.")
        return EstimateSampler(settings.core_watts, include_children)
    sampler, choice = process_sampler.start(Request(settings, os.getpid(), include_children))
    return sampler or EstimateSampler(
        settings.core_watts, include_children, choice.reason, choice.notices
    )
