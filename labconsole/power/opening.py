"""Starts the samplers that a meter's settings call for."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from labconsole.errors import LabError
from labconsole.power import process_sampler
from labconsole.power.choice import AutoRequest
from labconsole.power.estimate import EstimateSampler
from labconsole.power.identity import kind_of_spec
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.power.specs import check_second, check_spec


def open_sampler(
    settings: MeterSettings,
    *,
    devices: Collection[str] = ("cpu",),
    judged: bool = True,
    capture: Path | None = None,
) -> Sampler:
    """Opens a meter and takes its first sample, or raises a LabError that says why it cannot.

    `devices` are those that the work will use, "cpu" and "cuda"; `auto` covers them if it can.
    `judged` and `capture` are as in `Request`.
    """
    check_spec(settings.spec)
    kind = kind_of_spec(settings.spec)
    if not kind.has_readings:
        return Sampler()
    if kind.per_process:
        if settings.roles:
            raise LabError("An estimate has no channels to give roles to. Leave out --roles.")
        return EstimateSampler(settings.core_watts)
    request = AutoRequest(
        settings=replace(settings, also=None),
        measured_pid=os.getpid(),
        include_children=True,
        judged=judged,
        capture=capture,
        parts=frozenset("gpu" if device == "cuda" else "cpu" for device in devices),
    )
    sampler, choice = process_sampler.start(request)
    return sampler or EstimateSampler(settings.core_watts, choice.reason, choice.notices)


def open_second(settings: MeterSettings) -> Sampler | None:
    """The meter of `--also`, if there is one. `--roles` are the first meter's alone."""
    if settings.also is None or not kind_of_spec(settings.also).has_readings:
        return None
    check_second(settings.spec, settings.also)
    return open_sampler(replace(settings, spec=settings.also, roles={}, also=None))
