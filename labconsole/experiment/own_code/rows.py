"""What `labconsole compare` measured of each command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from labconsole.statistics.intervals import Interval, Sample, cost_interval


class Measurement(NamedTuple):
    """Its fields are columns of `results`."""

    joules: float | None
    seconds: float | None
    energy_flags: Sequence[str] | None
    cpu_seconds: float | None
    meter_settings: str | None
    disturbed: bool = False
    unseen: str | None = None
    busy_cores: float | None = None


@dataclass
class Series:
    """One command's finished runs, round by round."""

    command: str
    name: str
    session: str
    measurements: list[Measurement] = field(default_factory=list)
    error: str | None = None

    @property
    def energy(self) -> Interval:
        return cost_interval(Sample(run.joules) for run in self.measurements)
