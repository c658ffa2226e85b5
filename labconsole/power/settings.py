"""Declares the options of the meter."""

from dataclasses import dataclass, replace
from typing import Any

from labconsole.option_kinds import Invalid, Number, OneOf, Pairs, Text, Whole
from labconsole.options import Group, check_fields, option
from labconsole.power.check.remembered import fitted_watts
from labconsole.power.identity import AUTO, METERS, kind_of
from labconsole.power.specs import without_secrets

BAUD_RATES = (115_200, 230_400, 460_800, 921_600)
ROLES = {
    "cpu": "the processor",
    "gpu": "a graphics card",
    "other": "something else, which counts in the total",
    "system": "the whole machine",
    "ignored": "nothing that should count",
}

USUAL_CORE_WATTS = 15.0
_MOST_CORE_WATTS = 1000


def _check_named(spec: str) -> None:
    if not spec:
        raise Invalid(f"Choose from {', '.join(METERS)}.")


class _BaudRate(Whole):
    def checked(self, value: Any) -> int:
        if type(value) is not int or value not in BAUD_RATES:
            raise Invalid(f"A PMD-USB runs at {', '.join(map(str, BAUD_RATES))} baud.", value)
        return value


@dataclass(frozen=True, repr=False)
class MeterSettings:
    spec: str = option(
        AUTO,
        Text(_check_named),
        Group.METER,
        "Meter",
        "One that `labconsole meter` lists, or none. A named one never falls back.",
        metavar="METER",
        key="meter",
    )
    baud: int = option(
        115_200,
        _BaudRate(1),
        Group.METER,
        "Baud",
        "The serial rate of a PMD-USB or its emulator, up to 921600.",
        metavar="RATE",
    )
    roles: dict[str, str] = option(
        {},
        Pairs("CHANNEL=ROLE, as in EPS1=gpu", OneOf(ROLES), commas=True),
        Group.METER,
        "Channel roles",
        "What each of the meter's channels feeds, as in EPS2=gpu.",
        unset="as labelled",
        metavar="CHANNEL=ROLE,...",
    )
    core_watts: float | None = option(
        None,
        Number(
            f"Give watts above 0, up to {_MOST_CORE_WATTS}.",
            lambda watts: 0 < watts <= _MOST_CORE_WATTS,
        ),
        Group.METER,
        "Core watts",
        "Without a meter, the watts that are assumed for one busy core.",
        unset=f"as checked, or {USUAL_CORE_WATTS:g}",
        metavar="WATTS",
    )
    also: str | None = option(
        None,
        Text(_check_named),
        Group.METER,
        "Second meter",
        "A second meter, recorded beside the first and never added to it.",
        metavar="METER",
    )

    def estimated_core_watts(self) -> float:
        fit = fitted_watts()
        return self.core_watts or (fit[0] if fit else USUAL_CORE_WATTS)

    def unusual(self, source: str) -> str:
        """Returns the settings that make this source's joules differ from its default ones."""
        changes = [f"{channel.upper()}={role}" for channel, role in sorted(self.roles.items())]
        kind = kind_of(source)
        if kind.estimates_cpu and not self.core_watts and (fit := fitted_watts()):
            changes.append("core_watts={:g} idle_watts={:g}".format(*fit))
        elif kind.uses_core_watts and self.core_watts not in (None, USUAL_CORE_WATTS):
            changes.append(f"core_watts={self.core_watts:g}")
        return " ".join(changes)

    def stored(self) -> "MeterSettings":
        """Returns these settings without any password, so that they can be stored or shown."""
        also = self.also and without_secrets(self.also)
        return replace(self, spec=without_secrets(self.spec), also=also)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in vars(self.stored()).items())
        return f"MeterSettings({shown})"

    def __post_init__(self) -> None:
        check_fields(self)
