"""What `labconsole compare` found: one row for each command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from labconsole.statistics.intervals import (
    Interval,
    Sample,
    Verdict,
    cost_interval,
    paired_ratio,
    unpaired_ratio,
    verdict_of,
)


class Measurement(NamedTuple):
    joules: float | None
    seconds: float | None
    energy_note: str | None
    disturbed: bool


@dataclass
class Series:
    """One command's finished runs, round by round."""

    command: str  # with its secrets masked
    name: str
    session: str
    measurements: list[Measurement] = field(default_factory=list)
    error: str | None = None

    @property
    def joules(self) -> list[float | None]:
        return [each.joules for each in self.measurements]

    @property
    def energy(self) -> Interval:
        return cost_interval(map(Sample, self.joules))


class ComparisonRow(NamedTuple):
    """Its fields are the columns of `compare --format csv`. A new one goes at the end."""

    command: str
    runs: int
    joules: float | None
    joules_low: float | None
    joules_high: float | None
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None
    verdict: Verdict
    energy_source: str
    seconds: float | None
    seconds_low: float | None
    seconds_high: float | None
    name: str
    disturbed_runs: int
    energy_note: str | None
    error: str | None
    session: str


def comparison_rows(
    series: Sequence[Series], energy_source: str, *, paired: bool
) -> list[ComparisonRow]:
    """The first is the reference. `paired` says that it was measured in the same rounds."""
    reference, ratio_of = series[0], paired_ratio if paired else unpaired_ratio
    rows = []
    for each in series:
        if each is reference:
            ratio, verdict = Interval(1.0, 1.0, 1.0), Verdict.REFERENCE
            ratio = ratio if reference.energy.mean else Interval()
        else:
            failed = each.error or reference.error
            ratio = Interval() if failed else ratio_of(each.joules, reference.joules)
            verdict = verdict_of(ratio)
        energy = each.energy
        time = cost_interval(Sample(run.seconds) for run in each.measurements)
        notes = (run.energy_note.split(", ") for run in each.measurements if run.energy_note)
        rows.append(
            ComparisonRow(
                command=each.command,
                runs=len(each.measurements),
                joules=energy.mean,
                joules_low=energy.low,
                joules_high=energy.high,
                ratio=ratio.mean,
                ratio_low=ratio.low,
                ratio_high=ratio.high,
                verdict=verdict,
                energy_source=energy_source,
                seconds=time.mean,
                seconds_low=time.low,
                seconds_high=time.high,
                name=each.name,
                disturbed_runs=sum(run.disturbed for run in each.measurements),
                energy_note=", ".join(sorted({mark for note in notes for mark in note})) or None,
                error=each.error,
                session=each.session,
            )
        )
    return rows
