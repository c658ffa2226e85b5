"""This module computes and sums the costs of phases, as the SQL view `phases` does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labconsole.notices.flags import Flag, energy_note, flags_that_matter
from labconsole.session import events


@dataclass(slots=True, eq=False)
class PhaseRecord:
    """This holds all that the events so far say about one phase."""

    started: events.PhaseStarted
    meter: events.MeterOpened | None
    idle_watts: float | None = None  # the latest idle level when it began
    end_us: int | None = None
    cut_us: int | None = None  # when the recording stopped, for one that never ended
    measured: events.PhaseMeasured | None = None
    second: events.SecondMeasured | None = None
    stored_flags: tuple[str, ...] = ()
    cpu_seconds: float | None = None

    def open_at(self, t_us: float) -> bool:
        until_us = self.end_us or self.cut_us
        return self.started.t_us <= t_us and (until_us is None or t_us < until_us)

    @property
    def source(self) -> str:
        return self.meter.source if self.meter else "none"

    @property
    def seconds(self) -> float | None:
        return None if self.end_us is None else (self.end_us - self.started.t_us) / 1e6

    @property
    def joules(self) -> float | None:
        return self.measured.joules if self.measured else None

    @property
    def net_joules(self) -> float | None:
        if self.joules is None or self.idle_watts is None or self.seconds is None:
            return None
        return self.joules - self.idle_watts * self.seconds

    @property
    def flags(self) -> set[str]:
        if self.meter is None or self.source == "none":
            return set()
        flags = set(self.stored_flags)
        if self.measured:
            if self.measured.samples < 2:
                flags.add(Flag.UNDER_SAMPLED)
            if self.measured.coverage < 1:
                flags.add(Flag.PARTLY_COVERED)
            if (self.seconds or 0) < (self.meter.shortest_phase or 0):
                flags.add(Flag.TOO_SHORT)
        return flags


@dataclass(frozen=True, slots=True)
class Cost:
    """This is the sum of some phases. A figure is None if any phase's is unknown."""

    seconds: float | None
    joules: float | None
    net_joules: float | None
    flags: tuple[str, ...] = ()  # as in `energy_flags`
    cpu_seconds: float | None = None
    flagged_joules: float = 0.0  # the part of `joules` in phases that have a flag

    @property
    def note(self) -> str | None:
        """This names only the flags that put the sum in doubt."""
        row = {"energy_flags": self.flags, "flagged_joules": self.flagged_joules}
        return energy_note(flags_that_matter([row | {"joules": self.joules}]))

    def plus(self, other: "Cost") -> "Cost":
        return Cost(
            total([self.seconds, other.seconds]),
            total([self.joules, other.joules]),
            total([self.net_joules, other.net_joules]),
            tuple(sorted({*self.flags, *other.flags}, reverse=True)),
            total([self.cpu_seconds, other.cpu_seconds]),
            self.flagged_joules + other.flagged_joules,
        )

    @classmethod
    def of(cls, phases: Sequence[PhaseRecord]) -> "Cost":
        flagged = {phase: flags for phase in phases if (flags := phase.flags)}
        return cls(
            total(phase.seconds for phase in phases),
            total(phase.joules for phase in phases),
            total(phase.net_joules for phase in phases),
            tuple(sorted(set().union(*flagged.values()), reverse=True)),
            total(phase.cpu_seconds for phase in phases),
            sum(phase.joules or 0.0 for phase in flagged),
        )


def total(values: Iterable[float | None]) -> float | None:
    """Add the values up. Return None if there are none, or if any is unknown."""
    parts = list(values)
    return None if not parts or None in parts else sum(parts)  # type: ignore[arg-type]
