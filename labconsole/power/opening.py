"""Starts the samplers that a meter's settings call for.

The helper process runs `sampling.loop`, which opens the meter with `choice.choose`.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from labconsole.errors import LabError
from labconsole.helper_process import Child
from labconsole.power.check.remembered import remembered_check
from labconsole.power.choice import AutoRequest, MeterChoice, without_a_meter
from labconsole.power.identity import AUTO, kind_of_spec
from labconsole.power.meter import Request
from labconsole.power.sampler import Sampler
from labconsole.power.sampling.estimate import EstimateSampler
from labconsole.power.sampling.process import CLOSING_SECONDS, LOOP_MODULE, ProcessSampler
from labconsole.power.settings import MeterSettings
from labconsole.power.specs import check_second, check_spec

_OPENING_SECONDS = 60.0


def open_sampler(
    settings: MeterSettings,
    *,
    devices: Collection[str] = ("cpu",),
    judged: bool = True,
    capture: Path | None = None,
    to_record: bool = False,
) -> Sampler:
    """Opens a meter and takes its first sample, or raises a LabError that says why it cannot.

    `devices` are those that the work will use, "cpu" and "cuda"; `auto` covers them if it can.
    `judged` and `capture` are as in `Request`, and `to_record` is as in `AutoRequest`.
    """
    check_spec(settings.spec)
    kind = kind_of_spec(settings.spec)
    if not kind.has_readings:
        return Sampler()
    if kind.per_process:
        if settings.roles:
            raise LabError("An estimate has no channels to give roles to. Leave out --roles.")
        return EstimateSampler(settings.estimated_core_watts())
    request = AutoRequest(
        settings=replace(settings, also=None),
        measured_pid=os.getpid(),
        judged=judged,
        capture=capture,
        to_record=to_record,
        parts=frozenset("gpu" if device == "cuda" else "cpu" for device in devices),
    )
    if settings.spec == AUTO and (choice := without_a_meter(request)):
        return _estimate(choice)
    return _start_process(request)


def open_second(settings: MeterSettings) -> Sampler | None:
    """Opens the meter of `--also`, if there is one. `--roles` apply only to the first meter."""
    if settings.also is None or not kind_of_spec(settings.also).has_readings:
        return None
    check_second(settings.spec, settings.also)
    return open_sampler(replace(settings, spec=settings.also, roles={}, also=None))


def _estimate(choice: MeterChoice) -> Sampler:
    watts = choice.request.settings.estimated_core_watts()
    return EstimateSampler(watts, choice.reason, choice.notices)


def _start_process(request: Request) -> Sampler:
    """Has a helper process open the meter. If `auto` finds none, the result is the estimate."""
    try:
        child = Child(LOOP_MODULE, request)
    except OSError as error:
        raise LabError(
            f"The sampler's process cannot start: {error.strerror}. Close some programs and retry."
        ) from error
    try:
        answer, *early = child.pipe.wait_for_messages(_OPENING_SECONDS) or [
            f"The sampler {'ended' if child.pipe.ended else 'hung'} while opening the meter "
            f"{request.settings.spec!r}. Check the meter's driver, or choose another meter."
        ]
        if isinstance(answer, str):
            raise LabError(answer)
    except BaseException:
        child.stop(CLOSING_SECONDS)
        raise
    choice, sound = answer
    if choice.info is None:
        child.stop(CLOSING_SECONDS)
        return _estimate(choice)
    info = replace(choice.info, check=remembered_check(choice.info))
    return ProcessSampler(child, info, choice, sound, early)
