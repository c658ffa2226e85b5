"""Starts the sampler that a meter's settings call for."""

import os
from collections.abc import Collection

from labconsole.errors import LabError
from labconsole.power import process_sampler
from labconsole.power.estimate import EstimateSampler
from labconsole.power.identity import AUTO, kind_of_spec
from labconsole.power.meter import Request
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.power.specs import check_spec


def open_sampler(
    settings: MeterSettings, *, devices: Collection[str] = ("cpu",), include_children: bool = True
) -> Sampler:
    """Opens a meter and takes its first sample, or raises a LabError that says why it cannot.

    `devices` are those that the work will use, "cpu" and "cuda"; `auto` covers them if it can.
    """
    check_spec(settings.spec)
    kind = kind_of_spec(settings.spec)
    if not kind.has_readings:
        return Sampler()
    if kind.per_process and settings.spec != AUTO:
        if settings.roles:
            raise LabError("An estimate has no channels to give roles to. Leave out --roles.")
        return EstimateSampler(settings.core_watts)
    sampler, choice = process_sampler.start(Request(settings, os.getpid(), True))
    return sampler or EstimateSampler(settings.core_watts, choice.reason, choice.notices)
