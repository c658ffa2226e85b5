"""The answer that `labconsole advise`, the report and the console all show."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from labconsole.analysis.advice.candidates import DAYS_A_YEAR, TRAINING_ENERGY, Candidate
from labconsole.analysis.advice.reasons import reasons, volume
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.labels import grouped
from labconsole.analysis.notices import marks_in, meaning_of
from labconsole.analysis.options import AdviceOptions, ReportOptions
from labconsole.analysis.recordings import Recordings, read_recordings
from labconsole.analysis.serving import ServingCost, serving_costs
from labconsole.analysis.standings import Standing
from labconsole.analysis.verdicts import disturbance
from labconsole.analysis.wording import interval_keys, interval_text, listed, stated_error
from labconsole.errors import LabError
from labconsole.experiment.plan.options import command_line
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.metrics import ACCURACY
from labconsole.power.identity import kind_of
from labconsole.session.reader import Sessions
from labconsole.statistics.intervals import Interval
from labconsole.text import UNKNOWN, number, plural, printable, score

RECOMMENDED = "recommended"
# A stream that spans less says little about a whole day's rows.
_SHORTEST_SPAN_DAYS = 1.0


@dataclass(frozen=True, eq=False)
class Advice:
    """For the variants that met one dataset under the same rules and on the same meter."""

    dataset: str
    options: AdviceOptions
    candidates: Sequence[Candidate]  # cheapest first
    sentences: Sequence[str]
    assumptions: Sequence[str]

    @property
    def recommended(self) -> Candidate | None:
        return next((candidate for candidate in self.candidates if candidate.eligible), None)

    @property
    def title(self) -> str:
        return f"A year on {self.dataset}"

    @property
    def header(self) -> list[str]:
        return list(self._shown(self.candidates[0]))

    @property
    def numeric(self) -> list[bool]:
        return [name not in ("Variant", "", "Meets floor") for name in self.header]

    def cells(self) -> list[list[str]]:
        """Rows of text under `header`."""
        return [list(self._shown(candidate).values()) for candidate in self.candidates]

    def records(self) -> list[dict[str, Any]]:
        """Unrounded, for CSV and JSON."""
        return [
            {
                "dataset": self.dataset,
                "variant": each.label,
                RECOMMENDED: each is self.recommended,
                **_spread(ACCURACY.key, each.accuracy),
                "meets_floor": each.floor.value,
                **_spread("kwh_per_year", each.total),
                **_spread("training_kwh", each.training),
                **_spread("serving_kwh", each.serving),
                "kg_co2e": _times(each.kwh / 1000, self.options.intensity),
                "cost": _times(each.kwh, self.options.price),
                "energy_source": each.row.first["energy_source"],
            }
            for each in self.candidates
        ]

    def _shown(self, each: Candidate) -> dict[str, str]:
        label = kind_of(each.row.first["energy_source"]).label
        cells = {
            "Variant": printable(each.label),
            "": RECOMMENDED if each is self.recommended else "",
            "Accuracy": interval_text(each.accuracy, score),
            "Meets floor": each.floor.value if self.options.at_least else None,
            f"kWh a year{f' ({label.short})' if label else ''}": interval_text(each.total, number),
            "Training": number(each.training.mean),
            "Serving": number(each.serving.mean),
            "kg CO2e": number(_times(each.kwh / 1000, self.options.intensity)),
            "Cost": number(_times(each.kwh, self.options.price)),
        }
        return {name: cell for name, cell in cells.items() if cell not in (None, UNKNOWN)}


def advise(
    sessions: Sessions, options: AdviceOptions, only: ReportOptions | None = None
) -> list[Advice]:
    """One answer for each dataset, protocol and meter. `only` chooses datasets and models."""
    only = only or ReportOptions()
    return advise_on(Comparison(read_recordings(sessions, only), only), options)


def advise_on(comparison: Comparison, options: AdviceOptions) -> list[Advice]:
    if options.predictions_per_day is None:
        raise LabError(
            "Advice depends on how much the model predicts. Give --predictions-per-day, such as "
            "100000."
        )
    answers, batches = [], set[int]()
    for part in comparison.parts:
        served = serving_costs(part)
        batches.update(batch for own in served.values() for batch in own)
        costs = {row: own[options.batch] for row, own in served.items() if options.batch in own}
        for rows in part.standings.contests.values():
            for rivals in grouped(rows, lambda row: row.meter).values():
                if any(_is_known(row, costs) for row in rivals):
                    answers.append(_advice(part, rivals, rows, costs, options))
    if not answers:
        raise _nothing_to_go_on(comparison, options.batch, batches)
    return answers


def serve_command(recordings: Recordings, batch: int) -> str:
    """The last plan of the sessions again, with serving measured."""
    for stored in reversed(recordings.plans["plan"].tolist()):
        with suppress(LabError, TypeError):
            plan = plan_from_toml(stored)
            return command_line(replace(plan, serve=tuple(sorted({*plan.serve, batch}))))
    return f"labconsole run DATASET --serve {batch}"


def _is_known(row: Standing, costs: dict[Standing, ServingCost]) -> bool:
    if row not in costs:
        return False
    return None not in (costs[row].joules.mean, row.mean(TRAINING_ENERGY), row.mean(ACCURACY))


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
    rivals: list[Standing],
    on_any_meter: list[Standing],
    costs: dict[Standing, ServingCost],
    options: AdviceOptions,
) -> Advice:
    first = rivals[0].first
    datasets = comparison.recordings.datasets
    summary = datasets["summary"][datasets["dataset"] == first["dataset"]].iloc[0]
    stream_rows = sum(summary.get("segment_sizes", ())) or 1
    daily, basis = _rows_a_day(summary, stream_rows, options)
    streams = daily * DAYS_A_YEAR / stream_rows
    known = [row for row in rivals if _is_known(row, costs)]
    candidates = sorted(
        (Candidate.of(row, costs[row], streams, options) for row in known), key=lambda c: c.kwh
    )
    assumptions = [
        f"{options.predictions_per_day:,.10g} predictions a day, {plural(options.batch, 'row')} a "
        "call, each costing what --serve measured in a busy loop.",
        f"{basis}, each costing what a row of the recorded stream ({plural(stream_rows, 'row')}) "
        "cost to learn.",
        *_assumptions(candidates, options),
    ]
    if left_out := [row.label for row in on_any_meter if row not in known]:
        assumptions.append(
            f"Left out, having no serving or training energy from this meter: {listed(left_out)}."
        )
    where = first["dataset"] + (f" ({comparison.heading})" if comparison.heading else "")
    return Advice(where, options, candidates, list(reasons(candidates, options)), assumptions)


def _rows_a_day(summary: dict, stream_rows: int, options: AdviceOptions) -> tuple[float, str]:
    if (given := options.rows_per_day) is not None:
        return given, f"{given:,.10g} new rows a day"
    with suppress(ValueError, TypeError):  # the times may be plain numbers
        # Eight digits would be read as a date, though they may count anything.
        start, end = (datetime.fromisoformat(t) for t in summary.get("time_span", ()) if "-" in t)
        if (days := (end - start).total_seconds() / 86_400) >= _SHORTEST_SPAN_DAYS:
            rate = stream_rows / days
            return rate, f"About {volume(rate)} new rows a day, as in the data (see --rows-per-day)"
    rate = stream_rows / max(len(summary.get("segment_sizes", ())), 1)
    return rate, f"One segment of about {volume(rate)} new rows a day (see --rows-per-day)"


def _assumptions(candidates: Sequence[Candidate], options: AdviceOptions) -> Iterator[str]:
    rows = [candidate.row for candidate in candidates]
    first = rows[0].first
    if once := [row.label for row in rows if row.first.get("retrain") == "once"]:
        yield f"Trained once in the year, and as accurate at its end: {listed(once)}."
    growing = [r.label for r in rows if r.first.get("history") == "all" and r.label not in once]
    if growing:
        yield (
            f"The history stays as long as the recorded stream's. If it grows, refits of "
            f"{listed(growing)} will cost more."
        )
    if first.get("protocol") == "temporal":
        yield "Balanced accuracy stays what it was over all the predicted rows."
    else:
        yield (
            "Balanced accuracy stays what it was on a random test set. For data in time order "
            "that is too hopeful: run with --time."
        )
    yield "Brackets hold 95% intervals. That of accuracy covers which rows happened to be scored."
    kind = kind_of(first["energy_source"])
    if kind.label:
        yield f"Energy is {kind.label.word}, not measured: it is {kind.label.meaning}."
    else:
        yield (
            f"Energy is from {first['energy_source']}, which covers {kind.covers}. Its stated "
            f"error ({stated_error(first)}) is not in the intervals."
        )
    yield "Only working time counts: not the idle hours, cooling, or making the hardware."
    notes = (note for c in candidates for note in (c.served.energy_note, c.row.energy_note))
    if marks := marks_in(notes):
        yield f"Some runs include {listed(map(meaning_of, marks))}."
    yield from disturbance(rows)
    if options.intensity is not None:
        yield f"{options.intensity:g} g of CO2e a kWh, as you gave it."
    if options.price is not None:
        yield f"A price of {options.price:g} a kWh, as you gave it."


def _spread(key: str, interval: Interval) -> dict[str, float | None]:
    return dict(zip(interval_keys(key), (interval.mean, interval.low, interval.high), strict=True))


def _times(amount: float, rate: float | None) -> float | None:
    return None if rate is None else amount * rate
