"""Opens the meter that was asked for, or the best there is, and gives its channels their roles."""

from dataclasses import dataclass, replace
from typing import cast

from labconsole.errors import LabError, suggest
from labconsole.power.meter import Meter, MeterUnusable, Request
from labconsole.power.readings import (
    MAX_CHANNELS,
    MAX_VOLTAGE_CHANNELS,
    Layout,
    MeterInfo,
    Notice,
    Role,
    monotonic_us,
)
from labconsole.power.registry import open_by_name

_BEST_FIRST = {
    "pmd": "a PMD is plugged in, and it measures the power cables themselves",
    "rapl+nvml": "the CPU and the GPU both have energy counters",
    "rapl": "the CPU has energy counters",
    "nvml": "the GPU reports its power, but the CPU goes unmeasured",
}


@dataclass(frozen=True)
class Choice:
    """The outcome of opening. Without `info`, `auto` found no meter."""

    info: MeterInfo | None
    reason: str
    request: Request  # opens the same meter again
    notices: tuple[Notice, ...] = ()


def with_roles(layout: Layout, roles: dict[str, str]) -> Layout:
    names = {channel.name.casefold(): channel.name for channel in layout.channels}
    for name in roles:
        if name.casefold() not in names:
            raise LabError(f"This meter has no channel {name!r}. {suggest(name, names.values())}")
    wanted = {name.casefold(): cast(Role, role) for name, role in roles.items()}
    channels = tuple(
        replace(channel, role=wanted.get(channel.name.casefold(), channel.role))
        for channel in layout.channels
    )
    if all(channel.role == "ignored" for channel in channels):
        raise LabError("Every channel of the meter is ignored. Give at least one another role.")
    return replace(layout, channels=channels)


def choose(request: Request) -> tuple[Meter | None, Choice]:
    if request.settings.spec != "auto":
        meter = open_by_name(request)
        return meter, _describe(meter, request, "", ())

    passed_over: dict[str, MeterUnusable] = {}
    for name, merit in _BEST_FIRST.items():
        attempt = replace(request, settings=replace(request.settings, spec=name))
        try:
            meter = open_by_name(attempt)
        except MeterUnusable as error:
            passed_over[name] = error
            continue
        if name != "pmd":  # roles are usually meant for a PMD, which may be unplugged today
            known = {channel.name.casefold() for channel in meter.layout.channels}
            roles = {c: r for c, r in request.settings.roles.items() if c.casefold() in known}
            attempt = replace(attempt, settings=replace(attempt.settings, roles=roles))
            if unused := sorted(request.settings.roles.keys() - roles.keys()):
                merit += f"; it has no channel {', '.join(unused)} to give a role to"
        if (pair := passed_over.pop("rapl+nvml", None)) and name == "rapl":
            passed_over["nvml"] = pair  # RAPL works, so it was the GPU's half that failed
        return meter, _describe(meter, attempt, *_explain(merit, passed_over))
    del passed_over["rapl+nvml"]  # its halves speak for themselves
    reason, notices = _explain("no meter can be used", passed_over)
    return None, Choice(None, reason, request, notices)


def _explain(merit: str, passed_over: dict[str, MeterUnusable]) -> tuple[str, tuple[Notice, ...]]:
    """A meter that is there but cannot be used is named, and becomes a warning too."""
    faults = [error for error in passed_over.values() if not error.absent]
    absent = [name.upper() for name, error in passed_over.items() if error.absent]
    reason = merit + (f" (not found: {', '.join(absent)})" if absent else "")
    reason = ". ".join([reason, *(error.cause for error in faults)])
    return reason, tuple(Notice(monotonic_us(), "meter-unusable", str(error)) for error in faults)


def _describe(meter: Meter, request: Request, reason: str, notices: tuple[Notice, ...]) -> Choice:
    try:
        layout = with_roles(meter.layout, request.settings.roles)
        _check_size(layout)
    except LabError:
        meter.close()
        raise
    seen = {c.role for c in layout.channels if c.name not in meter.unpowered} - meter.blind_to
    usual = {channel.name: channel.role for channel in meter.layout.channels}
    changed = [f", {c.name} as {c.role}" for c in layout.channels if c.role != usual[c.name]]
    description = meter.description + "".join(changed)
    info = MeterInfo(
        meter.source, description, reason, meter.sample_rate, "cpu" in seen, "gpu" in seen
    )
    again = replace(request.settings, spec=meter.reopen_spec or request.settings.spec)
    return Choice(info, reason, replace(request, settings=again), notices)


def _check_size(layout: Layout) -> None:
    limit = MAX_CHANNELS if layout.channels[0].volts_scale is None else MAX_VOLTAGE_CHANNELS
    if len(layout.channels) > limit:
        raise LabError(
            f"The meter has {len(layout.channels)} channels and a session holds {limit}. "
            "Make its driver sum some of them."
        )
