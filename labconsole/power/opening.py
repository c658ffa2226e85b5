"""Starts the sampler that a meter's settings call for."""

import os

from labconsole.errors import LabError
from labconsole.power import process_sampler
from labconsole.power.estimate import EstimateSampler
from labconsole.power.meter import Request
from labconsole.power.registry import check_spec
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings


def open_sampler(settings: MeterSettings, *, include_children: bool = False) -> Sampler:
    """Opens a meter and takes its first sample, or raises a LabError that says why it cannot.

    With `include_children`, `estimate` and `emulated` follow this process's descendants too.
    """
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
