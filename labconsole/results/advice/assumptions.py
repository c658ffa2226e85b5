"""What a year's figures take for granted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labconsole.notices.flags import flags_of
from labconsole.power.identity import kind_of
from labconsole.results.advice.candidates import Candidate
from labconsole.results.advice.reasons import volume
from labconsole.results.advice.requirement import Requirement
from labconsole.results.advice.year import DAYS_A_YEAR, Year
from labconsole.results.cautions import disturbance
from labconsole.results.notices import Record, meaning_of
from labconsole.results.wording import stated_error
from labconsole.text import listed, plural

_FAR = 2.0  # Fits that outgrow the recorded ones by this factor are worth a word.


class Assumption(NamedTuple):
    text: str
    brief: str = ""  # `advise` prints this by default, and nothing if it is empty.

    @classmethod
    def always(cls, text: str) -> "Assumption":
        return cls(text, text)


def assumed(
    candidates: Sequence[Candidate],
    year: Year,
    requirement: Requirement,
    warnings: Sequence[Record],
) -> Iterator[Assumption]:
    """`warnings` are all that the sessions stored."""
    rows = [candidate.row for candidate in candidates]
    first, options, pace = rows[0].first, year.options, year.pace
    raw = first.get("preprocess") == "running"
    demand = f"{options.predictions_per_day or 0:,.10g} predictions a day"
    demand += f", {plural(options.batch, 'row')} a call"
    yield Assumption(
        f"{demand}, costing what --serve measured in a busy loop, "
        + ("from raw rows." if raw else "without encoding (see --preprocess running)."),
        f"{demand} (see --batch).",
    )
    basis = ", as in the data" if year.is_dated and options.rows_per_day is None else ""
    daily = volume(pace.segments * pace.rows / DAYS_A_YEAR)
    growth = f"About {daily} new rows a day{basis} (see --rows-per-day)"
    yield Assumption(
        f"{growth}, in {pace.segments:,.0f} segments that follow the recorded stream.", f"{growth}."
    )
    if year.counts_start_up:
        yield Assumption.always(
            f"{year.jobs:,.0f} jobs a year, each starting a process (see --jobs-per-day)."
        )
    else:
        yield Assumption(
            "A job's start-up is not counted, since it was not measured for every model."
        )
    if once := [row.label for row in rows if row.first.get("retrain") == "once"]:
        yield Assumption.always(
            f"Trained once in the year, and as accurate at its end: {listed(once)}."
        )
    if far := [candidate for candidate in candidates if candidate.reach > _FAR]:
        reach = volume(max(candidate.reach for candidate in far))
        yield Assumption.always(
            f"The fits of {listed(c.label for c in far)} grow to {reach} times the recorded rows. "
            "The error of that extrapolation is not in the intervals."
        )
    score = requirement.metric.title
    if first.get("protocol") == "temporal":
        yield Assumption(f"{score} stays what it was over all the predicted rows.")
    else:
        yield Assumption.always(
            f"{score} stays what it was on a random test set. For data in time order "
            "that is too hopeful: run with --time."
        )
    yield Assumption(
        f"Brackets hold 95% intervals. That of {requirement.word} covers which rows happened to be "
        "scored."
    )
    kind = kind_of(first["energy_source"])
    if kind.label:
        yield Assumption(f"Energy is {kind.label.word}, not measured: it is {kind.label.meaning}.")
    else:
        yield Assumption(
            f"Energy is from {first['energy_source']}, which covers {kind.covers}. Its stated "
            f"error ({stated_error(first)}) is not in the intervals."
        )
    yield Assumption(
        "Only working time counts: not the idle hours, cooling, or making the hardware."
    )
    served = (flag for candidate in candidates for flag in candidate.energy_flags)
    if flags := dict.fromkeys([*served, *flags_of(run for row in rows for run in row.runs)]):
        yield Assumption.always(f"Some runs include {listed(map(meaning_of, flags))}.")
    yield from (Assumption(str(busy), busy.brief) for busy in disturbance(rows, warnings))
    if options.intensity is not None:
        yield Assumption.always(f"{options.intensity:g} g of CO2e a kWh, as you gave it.")
    if options.price is not None:
        yield Assumption.always(f"A price of {options.price:g} a kWh, as you gave it.")
