"""The answer that `labconsole advise`, the report and the console all show."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from labconsole.errors import LabError
from labconsole.experiment.plan.options import command_line
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.metrics import Metric, canonical, is_function
from labconsole.power.identity import kind_of
from labconsole.results.advice.assumptions import assumed, rows_a_day
from labconsole.results.advice.candidates import DAYS_A_YEAR, TRAINING_ENERGY, Candidate
from labconsole.results.advice.reasons import reasons
from labconsole.results.advice.requirement import Requirement
from labconsole.results.groups import compare, compare_by
from labconsole.results.load import read_runs, select
from labconsole.results.notices import Record
from labconsole.results.options import AdviceOptions, ReportOptions
from labconsole.results.run import grouped
from labconsole.results.serving import ServingCost, serving_costs
from labconsole.results.table import Column, TextTable, tabulate
from labconsole.results.variant import VariantResult
from labconsole.results.wording import (
    dataset_name,
    datasets_named,
    interval_keys,
)
from labconsole.session.enums import RunKind
from labconsole.session.reading.playback import read_plans
from labconsole.session.reading.reader import Sessions
from labconsole.statistics.intervals import Interval
from labconsole.text import listed, natural, number, plural

RECOMMENDED = "recommended"


@dataclass(frozen=True, eq=False)
class Advice:
    """For the variants that met one dataset under the same rules and on the same meter."""

    dataset: str
    options: AdviceOptions
    requirement: Requirement
    candidates: Sequence[Candidate]  # cheapest first
    sentences: Sequence[str]
    assumptions: Sequence[str]

    @property
    def recommended(self) -> Candidate | None:
        return next((candidate for candidate in self.candidates if candidate.eligible), None)

    @property
    def title(self) -> str:
        generated = self.candidates[0].row.first.get("generated")
        return f"A year on {datasets_named({self.dataset: bool(generated)})}"

    @property
    def table(self) -> TextTable:
        label = kind_of(self.candidates[0].row.first["energy_source"]).label
        flag, wanted, options = f" ({label.short})" if label else "", self.requirement, self.options
        columns: list[Column[Candidate]] = [
            Column("Variant", lambda c: c.label),
            Column("", lambda c: RECOMMENDED if c is self.recommended else None),
            Column(wanted.heading, lambda c: c.score, wanted.metric.show),
            Column(f"Meets {wanted.bound}", lambda c: None if wanted.limit is None else c.floor),
            Column(f"kWh a year{flag}", lambda c: c.total, number),
            Column("Training", lambda c: c.training.mean, number),
            Column("Serving", lambda c: c.serving.mean, number),
            Column(f"kg CO2e{flag}", lambda c: _times(c.kwh / 1000, options.intensity), number),
            Column(f"Cost{flag}", lambda c: _times(c.kwh, options.price), number),
        ]
        return tabulate(self.candidates, columns, self.title)

    def records(self) -> list[dict[str, Any]]:
        """Unrounded. `advice_rows` joins those of several answers."""
        headline, metric = self.requirement.measures.headline, self.requirement.metric
        return [
            {
                "dataset": self.dataset,
                "variant": each.label,
                RECOMMENDED: each is self.recommended,
                **_spread(headline.key, each.row.sampling_interval(headline)),
                "meets_floor": each.floor.value,
                **_spread("kwh_per_year", each.total),
                **_spread("training_kwh", each.training),
                **_spread("serving_kwh", each.serving),
                "kg_co2e": _times(each.kwh / 1000, self.options.intensity),
                "cost": _times(each.kwh, self.options.price),
                "energy_source": each.row.first["energy_source"],
                "task": self.requirement.measures.task,
                **_spread(metric.key, each.score),
            }
            for each in self.candidates
        ]


def advise(
    sessions: Sessions, options: AdviceOptions, only: ReportOptions | None = None
) -> list[Advice]:
    """One answer for each dataset, task, protocol and meter. `only` chooses datasets and models."""
    runs = select(read_runs(sessions), only or ReportOptions())
    if options.predictions_per_day is None:
        raise LabError(
            "Advice depends on how much the model predicts. Give --predictions-per-day, such as "
            "100000."
        )
    metric = canonical(options.metric or (only.metric if only else None))
    if is_function(metric):  # The runs of another function have the same column.
        compare_by(runs, metric)
        runs = [run for run in runs if run["score_function"] == metric]
    results, warnings = (
        compare(runs, canonical(only.metric) if only else None),
        sessions.query("FROM notices ORDER BY t_us").records(),
    )
    answers, batches = [], set[int]()
    lacking = []  # why a dataset does not have the score that was asked for
    for part, of_part in results.by_part.items():
        requirement = Requirement.of(options, of_part.rows[0].measures)
        heading = f" ({part.heading})" if len(results.parts) > 1 else ""
        served = {row: serving_costs(row) for row in of_part.rows}
        batches.update(batch for by_batch in served.values() for batch in by_batch)
        costs = {row: at[options.batch] for row, at in served.items() if options.batch in at}
        for group in sorted(of_part.by_dataset, key=lambda g: natural(g.rows[0].first["dataset"])):
            streams = [row for row in group.rows if row.first.kind == RunKind.STREAM]
            if streams and all(row.mean(requirement.metric) is None for row in streams):
                lacking.append(_lacks_score(streams[0], requirement))
            for rivals in grouped(group.rows, lambda row: row.meter).values():
                if known := {
                    r: costs[r] for r in rivals if _is_known(r, costs, requirement.metric)
                }:
                    answers.append(
                        _advice(known, group.rows, heading, warnings, options, requirement)
                    )
    if lacking and not answers:
        raise LabError(lacking[0])
    if not answers:
        raise _nothing_to_go_on(sessions, options.batch, batches)
    last, notes = answers[-1], [f"Left out: {reason}" for reason in lacking]
    return [*answers[:-1], replace(last, assumptions=[*last.assumptions, *notes])]


def advice_rows(answers: Sequence[Advice]) -> list[dict[str, Any]]:
    """For CSV and JSON. Every row has every task's columns, with None in those of another."""
    records = [record for answer in answers for record in answer.records()]
    blank = dict.fromkeys(column for record in records for column in record)
    return [blank | record for record in records]


def _serve_command(sessions: Sessions, batch: int) -> str:
    """The last plan of the sessions again, with serving measured."""
    for stored in reversed(read_plans(sessions)):
        with suppress(LabError, TypeError):
            plan = plan_from_toml(stored.plan)
            return command_line(replace(plan, serve=tuple(sorted({*plan.serve, batch}))))
    return f"labconsole run DATASET --serve {batch}"


def _is_known(row: VariantResult, costs: dict[VariantResult, ServingCost], metric: Metric) -> bool:
    if row not in costs:
        return False
    return None not in (costs[row].joules.mean, row.mean(TRAINING_ENERGY), row.mean(metric))


def _lacks_score(row: VariantResult, requirement: Requirement) -> str:
    dataset, metric, measures = dataset_name(row.first), requirement.metric, requirement.measures
    if metric.applies_to(measures.task):
        return (
            f"{dataset} has no known {metric.name}, as when its scored rows all have the same "
            f"target. Ask by its {measures.loss.name}, with --at-most."
        )
    return (
        f"{dataset} is {measures.task}, which has no {metric.key}. Leave out --metric, or give it "
        f"one of {listed(score.key for score in measures.scores())}."
    )


def _nothing_to_go_on(sessions: Sessions, batch: int, batches: set[int]) -> LabError:
    if batch in batches:
        return LabError(
            "The served runs have no known energy, so they cannot be ranked by it. Run them again "
            "with a meter: `labconsole meter` lists those here."
        )
    command = f"`{_serve_command(sessions, batch)}`"
    if batches:
        return LabError(
            f"Serving was not measured at batch {batch}, only at {listed(sorted(batches))}. Give "
            f"one of those to --batch, or measure it with {command}."
        )
    return LabError(f"No finished run here has measured serving. Measure it with {command}.")


def _advice(
    known: dict[VariantResult, ServingCost],
    on_any_meter: Sequence[VariantResult],
    heading: str,
    warnings: Sequence[Record],
    options: AdviceOptions,
    requirement: Requirement,
) -> Advice:
    first = next(iter(known)).first
    summary = first["summary"]
    stream_rows = sum(summary.get("segment_sizes", ())) or 1
    daily, basis = rows_a_day(summary, stream_rows, options)
    streams = daily * DAYS_A_YEAR / stream_rows
    predictions = options.predictions_per_day or 0.0
    candidates = sorted(
        (Candidate.of(row, cost, requirement, streams, predictions) for row, cost in known.items()),
        key=lambda c: c.kwh,
    )
    assumptions = [
        f"{options.predictions_per_day:,.10g} predictions a day, {plural(options.batch, 'row')} a "
        "call, each costing what --serve measured in a busy loop.",
        f"{basis}, each costing what a row of the recorded stream ({plural(stream_rows, 'row')}) "
        "cost to learn.",
        *assumed(candidates, options, requirement, warnings),
    ]
    if left_out := [row.label for row in on_any_meter if row not in known]:
        assumptions.append(
            f"Left out, having no serving or training energy from this meter: {listed(left_out)}."
        )
    sentences = list(reasons(candidates, requirement))
    return Advice(
        first["dataset"] + heading, options, requirement, candidates, sentences, assumptions
    )


def _spread(key: str, interval: Interval) -> dict[str, float | None]:
    return dict(zip(interval_keys(key), (interval.mean, interval.low, interval.high), strict=True))


def _times(amount: float, rate: float | None) -> float | None:
    return None if rate is None else amount * rate
