"""Opens the meter that was asked for, or the best there is, and gives its channels their roles."""

import logging
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

from labconsole.errors import LabError, suggest
from labconsole.notices.base import Notice
from labconsole.notices.meters import MeterPassedOver
from labconsole.power.identity import (
    AUTO,
    KINDS,
    NO_METER,
    UNMEASURED_SUFFIX,
    MeterKind,
    kind_of,
    kind_of_spec,
)
from labconsole.power.meter import Meter, MeterHeld, MeterSeen, MeterUnusable, Request
from labconsole.power.readings import (
    MAX_CHANNELS,
    MAX_VOLTAGE_CHANNELS,
    Layout,
    MeterInfo,
    Role,
)
from labconsole.power.specs import installed_meters, without_secrets

_log = logging.getLogger(__name__)


_PARTS = frozenset({"cpu", "gpu"})


@dataclass(frozen=True)
class AutoRequest(Request):
    """This request also says which parts `auto` should cover."""

    parts: frozenset[str] = frozenset({"cpu"})
    to_record: bool = False  # A meter that another labconsole holds is then not passed over.


@dataclass(frozen=True)
class MeterChoice:
    """Describes the meter that was opened. `info` is None if `auto` found no meter."""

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
    counted = {channel.role for channel in channels} - {"ignored"}
    if not counted:
        raise LabError("Every channel of the meter is ignored. Give at least one another role.")
    if "system" in counted and len(counted) > 1:
        raise LabError(
            "A system channel includes every other, which would be counted twice. "
            "Give the others the role ignored."
        )
    return replace(layout, channels=channels)


def choose(request: Request) -> tuple[Meter | None, MeterChoice]:
    if request.settings.spec == AUTO:
        return _choose_best(replace(request, by_auto=True))
    meter = open_by_name(request)
    return meter, _describe(meter, request)


def without_a_meter(request: Request) -> MeterChoice | None:
    """Returns `auto`'s choice if no meter can be used, or None if a device is there to be tried."""
    with suppress(MeterSeen):
        meter, choice = choose(replace(request, only_looking=True))
        assert meter is None, "a driver must call stop_if_only_looking"
        return choice
    return None


def _choose_best(request: Request) -> tuple[Meter | None, MeterChoice]:
    """Opens the first meter that covers every part wanted, or else the one that covers most."""
    wanted = request.parts if isinstance(request, AutoRequest) else AutoRequest.parts
    passed_over: dict[str, MeterUnusable] = {}
    partial: dict[MeterKind, frozenset[str]] = {}
    for kind in KINDS.values():
        if not kind.auto_reason or (kind.auto_needs_gpu and "gpu" not in wanted):
            continue
        try:
            meter, choice = _open_for_auto(kind, request)
        except MeterUnusable as error:
            if isinstance(error, MeterHeld) and getattr(request, "to_record", False):
                raise
            passed_over[getattr(error, "part", kind.name)] = error
            continue
        if not (missed := wanted - _parts_seen(choice)):
            return meter, _explained(choice, kind.name, passed_over)
        meter.close()
        partial[kind] = missed
        parts = " or the ".join(part.upper() for part in sorted(missed))
        passed_over[kind.name] = MeterUnusable(
            f"The meter {meter.source} does not cover the {parts}",
            f"To use it all the same, give --meter {kind.name}",
        )
    best = min(partial, key=lambda kind: len(partial[kind]), default=None)
    if best is None or len(partial[best]) > len(wanted - {"cpu"}):
        return None, _explained(MeterChoice(None, "no meter can be used", request), "", passed_over)
    meter, choice = _open_for_auto(best, request)
    return meter, _explained(choice, best.name, passed_over)


def _open_for_auto(kind: MeterKind, request: Request) -> tuple[Meter, MeterChoice]:
    settings, reason = replace(request.settings, spec=kind.name), kind.auto_reason
    meter = open_by_name(replace(request, settings=settings))
    if not kind.wired_by_hand:  # roles are usually meant for a PMD, which may be unplugged today
        known = {channel.name.casefold() for channel in meter.layout.channels}
        roles = {name: role for name, role in settings.roles.items() if name.casefold() in known}
        if unused := sorted(settings.roles.keys() - roles.keys()):
            reason += f"; it has no channel {', '.join(unused)} to give a role to"
        settings = replace(settings, roles=roles)
    return meter, _describe(meter, replace(request, settings=settings), reason)


def _parts_seen(choice: MeterChoice) -> set[str]:
    assert choice.info
    sees = {"cpu": choice.info.sees_cpu, "gpu": choice.info.sees_gpu}
    return {part for part, seen in sees.items() if seen}


def _explained(
    choice: MeterChoice, taken: str, passed_over: dict[str, MeterUnusable]
) -> MeterChoice:
    """Adds a warning, with its fix, for each meter that is present but cannot be used."""
    used = (taken, *taken.split("+"))
    others = {name: error for name, error in passed_over.items() if name not in used}
    faults = [error for error in others.values() if not error.absent]
    absent = [name.upper() for name, error in others.items() if error.absent]
    reason = choice.reason + (f" (not found: {', '.join(absent)})" if absent else "")
    reason = ". ".join([reason, *(error.cause for error in faults)])
    notices = tuple(MeterPassedOver(str(error)) for error in faults)
    info = choice.info and replace(choice.info, reason=reason)
    return replace(choice, info=info, reason=reason, notices=notices)


def _describe(meter: Meter, request: Request, reason: str = "") -> MeterChoice:
    try:
        layout = with_roles(meter.layout, request.settings.roles)
        _check_size(layout)
    except LabError:
        meter.close()
        raise
    seen = _covered(meter, layout)
    usual = {channel.name: channel.role for channel in meter.layout.channels}
    changed = [f", {c.name} as {c.role}" for c in layout.channels if c.role != usual[c.name]]
    info = MeterInfo(
        source=meter.source,
        description=meter.description + "".join(changed),
        reason=reason,
        sample_rate=meter.sample_rate,
        sees_cpu="cpu" in seen,
        sees_gpu="gpu" in seen,
        stated_error=meter.stated_error or kind_of(meter.source).stated_error,
    )
    again = replace(request.settings, spec=meter.reopen_spec or request.settings.spec)
    return MeterChoice(info, reason, replace(request, settings=again))


def _covered(meter: Meter, layout: Layout) -> frozenset[str]:
    roles = {c.role for c in layout.channels if c.name not in meter.unpowered}
    # A meter that never speaks of a CPU or a GPU is taken to feed whatever does the work.
    names_a_part = any(c.role in _PARTS for c in (*meter.layout.channels, *layout.channels))
    whole = "system" in roles or ("other" in roles and not names_a_part)
    return (_PARTS if whole else _PARTS & roles) - meter.blind_to


def _check_size(layout: Layout) -> None:
    limit = MAX_CHANNELS if layout.channels[0].volts_scale is None else MAX_VOLTAGE_CHANNELS
    if len(layout.channels) > limit:
        raise LabError(
            f"The meter has {len(layout.channels)} channels and a session holds {limit}. "
            "Make its driver sum some of them."
        )


def open_by_name(request: Request) -> Meter:
    """Opens a built-in or installed meter."""
    spec = request.settings.spec
    kind = kind_of_spec(spec)
    try:
        opener: Callable[[Request], Meter] = pkgutil.resolve_name(
            kind.opener or installed_meters()[kind.name]
        )
        meter = opener(request)
        return meter if kind.opener else _checked_plug_in(meter, kind.name)
    except (LabError, MeterSeen):
        raise
    except Exception as error:
        _log.debug("The meter %s failed while opening", kind.name, exc_info=True)
        cause = repr(error).replace(request.argument, without_secrets(spec).partition(":")[2])
        raise MeterUnusable(
            f"The meter {kind.name} failed while opening, with {cause}",
            "Check its device and driver, or choose another meter",
        ) from error


def _checked_plug_in(meter: Meter, name: str) -> Meter:
    source = meter.source
    if not isinstance(source, str) or source.strip() in ("", NO_METER) or "," in source:
        meter.close()
        raise MeterUnusable(
            f"The meter {name} gives {source!r} as its source",
            "Make its `source` a name without commas",
        )
    if not getattr(meter, "measured", True) and kind_of(source).measured:
        meter.source += UNMEASURED_SUFFIX
    return meter
