"""The answer that `labconsole advise`, the report and the console all show."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from labconsole.analysis.advice.assumptions import assumed, rows_a_day
from labconsole.analysis.advice.candidates import DAYS_A_YEAR, TRAINING_ENERGY, Candidate
from labconsole.analysis.advice.reasons import reasons
from labconsole.analysis.advice.requirement import Requirement
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.recordings import Recordings, as_records, read_recordings
from labconsole.analysis.serving import ServingCost, serving_costs
from labconsole.errors import LabError
from labconsole.experiment.plan.options import command_line
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.metrics import Metric
from labconsole.power.identity import kind_of
from labconsole.results.options import AdviceOptions, ReportOptions
from labconsole.results.run import grouped
from labconsole.results.variant import VariantResult
from labconsole.results.wording import (
    dataset_name,
    datasets_named,
    interval_keys,
    interval_text,
)
from labconsole.session.enums import RunKind
from labconsole.session.reading.reader import Sessions
from labconsole.statistics.intervals import Interval
from labconsole.text import UNKNOWN, listed, number, plural, printable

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
    def header(self) -> list[str]:
        return list(self._shown(self.candidates[0]))

    @property
    def numeric(self) -> list[bool]:
        return [name not in ("Variant", "", self._meets) for name in self.header]

    def cells(self) -> list[list[str]]:
        """Rows of text under `header`."""
        return [list(self._shown(candidate).values()) for candidate in self.candidates]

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

    @property
    def _meets(self) -> str:
        return f"Meets {self.requirement.bound}"

    def _shown(self, each: Candidate) -> dict[str, str]:
        label = kind_of(each.row.first["energy_source"]).label
        mark = f" ({label.short})" if label else ""
        cells = {
            "Variant": printable(each.label),
            "": RECOMMENDED if each is self.recommended else "",
            self.requirement.heading: interval_text(each.score, self.requirement.metric.show),
            self._meets: None if self.requirement.limit is None else each.floor.value,
            f"kWh a year{mark}": interval_text(each.total, number),
            "Training": number(each.training.mean),
            "Serving": number(each.serving.mean),
            f"kg CO2e{mark}": number(_times(each.kwh / 1000, self.options.intensity)),
            f"Cost{mark}": number(_times(each.kwh, self.options.price)),
        }
        return {name: cell for name, cell in cells.items() if cell not in (None, UNKNOWN)}


def advise(
    sessions: Sessions, options: AdviceOptions, only: ReportOptions | None = None
) -> list[Advice]:
    """One answer for each dataset, task, protocol and meter. `only` chooses datasets and models."""
    only = only or ReportOptions()
    return advise_on(Comparison(read_recordings(sessions, only), only), options)


def advise_on(comparison: Comparison, options: AdviceOptions) -> list[Advice]:
    if options.predictions_per_day is None:
        raise LabError(
            "Advice depends on how much the model predicts. Give --predictions-per-day, such as "
            "100000."
        )
    answers, batches = [], set[int]()
    lacking = []  # why a dataset does not have the score that was asked for
    for part in comparison.parts:
        requirement = Requirement.of(options, part.measures)
        served = serving_costs(part)
        batches.update(batch for own in served.values() for batch in own)
        costs = {row: own[options.batch] for row, own in served.items() if options.batch in own}
        for rows in (group.rows for group in part.results.by_dataset):
            streams = [row for row in rows if row.first["kind"] == RunKind.STREAM]
            if streams and all(row.mean(requirement.metric) is None for row in streams):
                lacking.append(_lacks_score(streams[0], requirement))
            for rivals in grouped(rows, lambda row: row.meter).values():
                if known := [row for row in rivals if _is_known(row, costs, requirement.metric)]:
                    answers.append(_advice(part, known, rows, costs, options, requirement))
    if lacking and not answers:
        raise LabError(lacking[0])
    if not answers:
        raise _nothing_to_go_on(comparison, options.batch, batches)
    last, notes = answers[-1], [f"Left out: {reason}" for reason in lacking]
    return [*answers[:-1], replace(last, assumptions=[*last.assumptions, *notes])]


def advice_rows(answers: Sequence[Advice]) -> list[dict[str, Any]]:
    """For CSV and JSON. Every row has every task's columns, with None in those of another."""
    records = [record for answer in answers for record in answer.records()]
    blank = dict.fromkeys(column for record in records for column in record)
    return [blank | record for record in records]


def serve_command(recordings: Recordings, batch: int) -> str:
    """The last plan of the sessions again, with serving measured."""
    for stored in reversed(recordings.plans["plan"].tolist()):
        with suppress(LabError, TypeError):
            plan = plan_from_toml(stored)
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


def _nothing_to_go_on(comparison: Comparison, batch: int, batches: set[int]) -> LabError:
    if batch in batches:
        return LabError(
            "The served runs have no known energy, so they cannot be ranked by it. Run them again "
            "with a meter: `labconsole meter` lists those here."
        )
    command = f"`{serve_command(comparison.recordings, batch)}`"
    if batches:
        return LabError(
            f"Serving was not measured at batch {batch}, only at {listed(sorted(batches))}. Give "
            f"one of those to --batch, or measure it with {command}."
        )
    return LabError(f"No finished run here has measured serving. Measure it with {command}.")


def _advice(
    comparison: Comparison,
    known: list[VariantResult],
    on_any_meter: list[VariantResult],
    costs: dict[VariantResult, ServingCost],
    options: AdviceOptions,
    requirement: Requirement,
) -> Advice:
    first = known[0].first
    datasets = comparison.recordings.datasets
    summary = datasets["summary"][datasets["dataset"] == first["dataset"]].iloc[0]
    stream_rows = sum(summary.get("segment_sizes", ())) or 1
    daily, basis = rows_a_day(summary, stream_rows, options)
    streams = daily * DAYS_A_YEAR / stream_rows
    predictions = options.predictions_per_day or 0.0
    candidates = sorted(
        (Candidate.of(row, costs[row], requirement, streams, predictions) for row in known),
        key=lambda c: c.kwh,
    )
    assumptions = [
        f"{options.predictions_per_day:,.10g} predictions a day, {plural(options.batch, 'row')} a "
        "call, each costing what --serve measured in a busy loop.",
        f"{basis}, each costing what a row of the recorded stream ({plural(stream_rows, 'row')}) "
        "cost to learn.",
        *assumed(candidates, options, requirement, as_records(comparison.recordings.warnings)),
    ]
    if left_out := [row.label for row in on_any_meter if row not in known]:
        assumptions.append(
            f"Left out, having no serving or training energy from this meter: {listed(left_out)}."
        )
    where = first["dataset"] + (f" ({comparison.heading})" if comparison.heading else "")
    sentences = list(reasons(candidates, requirement))
    return Advice(where, options, requirement, candidates, sentences, assumptions)


def _spread(key: str, interval: Interval) -> dict[str, float | None]:
    return dict(zip(interval_keys(key), (interval.mean, interval.low, interval.high), strict=True))


def _times(amount: float, rate: float | None) -> float | None:
    return None if rate is None else amount * rate
