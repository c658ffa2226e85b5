"""What `labconsole compare` found: each command's means, and its ratio to the reference."""

from collections.abc import Sequence
from typing import NamedTuple

from labconsole.experiment.own_code.rows import Series
from labconsole.metrics import ENERGY, TIME
from labconsole.notices.flags import energy_note, flags_of
from labconsole.results.differences import cost_ratio, on_any_machine
from labconsole.results.doubts import Doubt, measuring_doubt, plausible_joules
from labconsole.results.measures import measures_of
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
    doubt: Doubt | None = None  # why it has no verdict, whatever the noise
    plausible_joules_low: float | None = None  # of an estimate, on any plausible machine
    plausible_joules_high: float | None = None


def comparison_rows(series: Sequence[Series], energy_source: str) -> list[ComparisonRow]:
    """The first command is the reference."""
    results = [_result(command, energy_source) for command in series]
    pairs = list(zip(series, results, strict=True))
    ranked = [row for command, row in pairs if not command.error and row.mean(ENERGY) is not None]
    places, rows = Ranking.of(ranked, ENERGY).places, []
    for command, row in pairs:
        energy, time = row.interval(ENERGY), row.interval(TIME)
        doubt, (least, most) = None, plausible_joules(row)
        if command is series[0]:
            ratio = Interval(1.0, 1.0, 1.0) if energy.mean else Interval()
        elif command.error or series[0].error:
            ratio = Interval()
        else:
            ratio, doubt = _ratio(row, results[0])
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
                energy_note=energy_note(flags_of(row.runs)),
                error=command.error,
                session=command.session,
                place=places.get(row),
                doubt=doubt,
                plausible_joules_low=least,
                plausible_joules_high=most,
            )
        )
    return rows


def _ratio(row: VariantResult, reference: VariantResult) -> tuple[Interval, Doubt | None]:
    estimated, _ = cost_ratio(row, reference, ENERGY)
    ratio, doubt = on_any_machine(estimated, row, reference), measuring_doubt(row, reference)
    leaves_daemon = any(run.get("unseen") == Doubt.DAEMON for run in row.runs)
    if leaves_daemon and verdict_of(ratio) is not Verdict.HIGHER:  # It must not pass a gate.
        doubt = doubt or Doubt.DAEMON
    if doubt:
        return Interval(ratio.mean if doubt is Doubt.DISTURBED else None), doubt
    return ratio, None if verdict_of(ratio) is verdict_of(estimated) else Doubt.WATTS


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
    return VariantResult(command.name, runs, measures_of(Run.of(shared | {"uid": ""})))
