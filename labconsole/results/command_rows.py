"""What `labconsole compare` found: each command's means, and its ratio to the reference."""

from collections.abc import Sequence
from typing import NamedTuple

from labconsole.experiment.own_code.rows import Series
from labconsole.metrics import ENERGY, TIME
from labconsole.results.differences import cost_ratio
from labconsole.results.ranking import Place, Ranking
from labconsole.results.run import Run
from labconsole.results.variant import VariantResult
from labconsole.session.enums import RunKind, Status
from labconsole.statistics.intervals import Interval, Verdict, verdict_of


class ComparisonRow(NamedTuple):
    """Its fields are the columns of `compare --format csv`."""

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
    place: Place | None = None  # in the ranking by energy


def comparison_rows(series: Sequence[Series], energy_source: str) -> list[ComparisonRow]:
    """The first command is the reference."""
    results = [_result(command, energy_source) for command in series]
    pairs = list(zip(series, results, strict=True))
    ranked = [row for command, row in pairs if not command.error and row.mean(ENERGY) is not None]
    places, rows = Ranking.of(ranked, ENERGY).places, []
    for command, row in pairs:
        energy, time = row.interval(ENERGY), row.interval(TIME)
        if command is series[0]:
            ratio = Interval(1.0, 1.0, 1.0) if energy.mean else Interval()
        elif command.error or series[0].error:
            ratio = Interval()
        else:
            ratio, _ = cost_ratio(row, results[0], ENERGY)
        notes = (run.energy_note.split(", ") for run in command.measurements if run.energy_note)
        rows.append(
            ComparisonRow(
                command=command.command,
                runs=len(row.runs),
                joules=energy.mean,
                joules_low=energy.low,
                joules_high=energy.high,
                ratio=ratio.mean,
                ratio_low=ratio.low,
                ratio_high=ratio.high,
                verdict=Verdict.REFERENCE if command is series[0] else verdict_of(ratio),
                energy_source=energy_source,
                seconds=time.mean,
                seconds_low=time.low,
                seconds_high=time.high,
                name=command.name,
                disturbed_runs=row.disturbed,
                energy_note=", ".join(sorted({flag for note in notes for flag in note})) or None,
                error=command.error,
                session=command.session,
                place=places.get(row),
            )
        )
    return rows


def _result(command: Series, energy_source: str) -> VariantResult:
    shared = {
        "kind": RunKind.MEASURE,
        "status": Status.DONE,
        "model": command.name,
        "variant": command.command,
        "session": command.session,
        "energy_source": energy_source,
    }
    runs = [
        Run.of(shared | measured._asdict() | {"uid": f"{command.name} {repeat}", "repeat": repeat})
        for repeat, measured in enumerate(command.measurements)
    ]
    return VariantResult(command.name, runs)
