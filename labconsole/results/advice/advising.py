"""An `Advice` prices a year of each variant. `advise`, the report and the console show it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.options import command_line
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.metrics import ENERGY, Metric, canonical, is_function
from labconsole.power.identity import kind_of
from labconsole.results.advice.assumptions import Assumption, assumed
from labconsole.results.advice.candidates import Candidate
from labconsole.results.advice.reasons import reasons, unlike_the_answer
from labconsole.results.advice.requirement import Requirement
from labconsole.results.advice.training import read_training
from labconsole.results.advice.year import Year, read_start_ups
from labconsole.results.groups import ComparisonGroup, compare, compare_by
from labconsole.results.load import read_runs, select
from labconsole.results.notices import Record
from labconsole.results.options import AdviceOptions, ReportOptions
from labconsole.results.run import grouped
from labconsole.results.serving import ServingCost, serving_costs
from labconsole.results.summary import ResultSummary
from labconsole.results.table import Column, TextTable, tabulate
from labconsole.results.variant import VariantResult
from labconsole.results.wording import dataset_name, datasets_named, interval_keys
from labconsole.session.enums import RunKind
from labconsole.session.reading.playback import read_plans
from labconsole.session.reading.reader import Sessions
from labconsole.statistics.intervals import Interval
from labconsole.text import listed, natural, number

RECOMMENDED = "recommended"
_TRAINING_ENERGY = replace(ENERGY, key="train_joules", name="training energy")
_NOT_SERVED = ServingCost(Interval(0.0, 0.0, 0.0), 0.0, 0.0, 0.0, [])


@dataclass(frozen=True, eq=False)
class Advice:
    """For the variants that met one dataset under the same rules and on the same meter."""

    dataset: str
    options: AdviceOptions
    requirement: Requirement
    candidates: Sequence[Candidate]  # cheapest first
    sentences: Sequence[str]
    assumed: Sequence[Assumption]

    @property
    def assumptions(self) -> list[str]:
        return [assumption.text for assumption in self.assumed]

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

        def role(candidate: Candidate) -> str | None:
            current = "current" if candidate.row is wanted.current else None
            return RECOMMENDED if candidate is self.recommended else current

        def amount(candidate: Candidate, value: float) -> str:
            return f"≥ {number(value)}" if candidate.is_bound else number(value)

        meets = "Good enough" if wanted.reference else f"Meets {wanted.bound}"
        columns: list[Column[Candidate]] = [
            Column("Variant", lambda c: c.label),
            Column("", role),
            Column(wanted.heading, lambda c: c.score, wanted.metric.show),
            Column(meets, lambda c: c.floor),
            Column(f"kWh a year{flag}", lambda c: c.total, number, show_in_row=amount),
            Column("CPU hours", lambda c: c.cpu_hours, number, show_in_row=amount),
            Column("Training", lambda c: c.training.mean, number, show_in_row=amount),
            Column("Start-up", lambda c: c.start_up, number),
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
                "variant": candidate.label,
                RECOMMENDED: candidate is self.recommended,
                **_spread(headline.key, candidate.row.sampling_interval(headline)),
                "meets_floor": candidate.floor.value,
                **_spread("kwh_per_year", candidate.total),
                **_spread("training_kwh", candidate.training),
                **_spread("serving_kwh", candidate.serving),
                "kg_co2e": _times(candidate.kwh / 1000, self.options.intensity),
                "cost": _times(candidate.kwh, self.options.price),
                "energy_source": candidate.row.first["energy_source"],
                "task": self.requirement.measures.task,
                **_spread(metric.key, candidate.score),
                "start_up_kwh": candidate.start_up,
                "cpu_hours": candidate.cpu_hours,
                "lower_bound": candidate.is_bound,
                "current": candidate.row is self.requirement.current,
            }
            for candidate in self.candidates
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
    training, start_ups = read_training(sessions), read_start_ups(sessions)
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
        wanted = Requirement.of(options, of_part.rows[0].measures)
        heading = f" ({part.heading})" if len(results.parts) > 1 else ""
        served = {row: serving_costs(row) for row in of_part.rows}
        batches.update(batch for by_batch in served.values() for batch in by_batch)
        unneeded = None if options.predictions_per_day else _NOT_SERVED
        costs = {r: cost for r, at in served.items() if (cost := at.get(options.batch, unneeded))}
        for group in sorted(of_part.by_dataset, key=lambda g: natural(g.rows[0].first["dataset"])):
            streams = [row for row in group.rows if row.first.kind == RunKind.STREAM]
            if streams and all(row.mean(wanted.metric) is None for row in streams):
                lacking.append(_lacks_score(streams[0], wanted))
            for rivals in grouped(group.rows, lambda row: row.meter).values():
                known = [r for r in rivals if r in costs and _is_known(r, costs[r], wanted.metric)]
                if known:
                    year = Year(options, {row: costs[row] for row in known}, training, start_ups)
                    answers.append(_advice(year, wanted, group, heading, warnings))
    if lacking and not answers:
        raise LabError(lacking[0])
    if not answers:
        raise _nothing_to_go_on(sessions, options, batches)
    last, notes = answers[-1], [Assumption.always(f"Left out: {reason}") for reason in lacking]
    return [*answers[:-1], replace(last, assumed=[*last.assumed, *notes])]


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


def _is_known(row: VariantResult, served: ServingCost, metric: Metric) -> bool:
    figures = served.joules.mean, row.mean(_TRAINING_ENERGY), row.mean(metric)
    return row.first.kind == RunKind.STREAM and None not in figures


def _current(rivals: Sequence[VariantResult], options: AdviceOptions) -> VariantResult | None:
    if options.current is None:
        return None
    named = {row.first.variant: row for row in rivals} | {row.label: row for row in rivals}
    if options.current not in named:
        raise LabError(
            f"--current names no variant with a known cost on {dataset_name(rivals[0].first)}. "
            + suggest(options.current, named)
        )
    return named[options.current]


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


def _nothing_to_go_on(sessions: Sessions, options: AdviceOptions, batches: set[int]) -> LabError:
    if (batch := options.batch) in batches or not options.predictions_per_day:
        return LabError(
            "No finished run has a known energy, so none can be ranked by it. Run them again "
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
    year: Year,
    wanted: Requirement,
    group: ComparisonGroup,
    heading: str,
    warnings: Sequence[Record],
) -> Advice:
    known, options = list(year.served), year.options
    requirement = wanted.among(known, _current(known, options), options.tolerance)
    candidates = year.candidates(requirement)
    assumptions = list(assumed(candidates, year, requirement, warnings))
    if left_out := [row.label for row in group.rows if row not in known]:
        note = (
            f"Left out, having no serving or training energy from this meter: {listed(left_out)}."
        )
        assumptions.append(Assumption.always(note))
    name, sentences = known[0].first["dataset"] + heading, list(reasons(candidates, requirement))
    if differs := unlike_the_answer(candidates, ResultSummary(group), requirement):
        sentences.append(differs)
    return Advice(name, options, requirement, candidates, sentences, assumptions)


def _spread(key: str, interval: Interval) -> dict[str, float | None]:
    return dict(zip(interval_keys(key), (interval.mean, interval.low, interval.high), strict=True))


def _times(amount: float, rate: float | None) -> float | None:
    return None if rate is None else amount * rate
