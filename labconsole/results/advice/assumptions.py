"""What a year's figures take for granted."""

from collections.abc import Iterator, Sequence

from labconsole.notices.flags import flags_of
from labconsole.power.identity import kind_of
from labconsole.results.advice.candidates import Candidate
from labconsole.results.advice.reasons import volume
from labconsole.results.advice.requirement import Requirement
from labconsole.results.cautions import disturbance
from labconsole.results.notices import Record, meaning_of
from labconsole.results.options import AdviceOptions
from labconsole.results.wording import stated_error
from labconsole.session.boundary import span_seconds
from labconsole.text import listed

# A stream that spans less says little about a whole day's rows.
_SHORTEST_SPAN_DAYS = 1.0


def rows_a_day(summary: dict, stream_rows: int, options: AdviceOptions) -> tuple[float, str]:
    if (given := options.rows_per_day) is not None:
        return given, f"{given:,.10g} new rows a day"
    if (days := span_seconds(summary) / 86_400) >= _SHORTEST_SPAN_DAYS:
        rate = stream_rows / days
        return rate, f"About {volume(rate)} new rows a day, as in the data (see --rows-per-day)"
    rate = stream_rows / max(len(summary.get("segment_sizes", ())), 1)
    return rate, f"One segment of about {volume(rate)} new rows a day (see --rows-per-day)"


def assumed(
    candidates: Sequence[Candidate],
    options: AdviceOptions,
    requirement: Requirement,
    warnings: Sequence[Record],
) -> Iterator[str]:
    """`warnings` are all that the sessions stored."""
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
    score = requirement.metric.title
    if first.get("protocol") == "temporal":
        yield f"{score} stays what it was over all the predicted rows."
    else:
        yield (
            f"{score} stays what it was on a random test set. For data in time order "
            "that is too hopeful: run with --time."
        )
    yield (
        f"Brackets hold 95% intervals. That of {requirement.word} covers which rows happened to be "
        "scored."
    )
    kind = kind_of(first["energy_source"])
    if kind.label:
        yield f"Energy is {kind.label.word}, not measured: it is {kind.label.meaning}."
    else:
        yield (
            f"Energy is from {first['energy_source']}, which covers {kind.covers}. Its stated "
            f"error ({stated_error(first)}) is not in the intervals."
        )
    yield "Only working time counts: not the idle hours, cooling, or making the hardware."
    served = (flag for candidate in candidates for flag in candidate.served.energy_flags)
    if flags := dict.fromkeys([*served, *flags_of(run for row in rows for run in row.runs)]):
        yield f"Some runs include {listed(map(meaning_of, flags))}."
    yield from map(str, disturbance(rows, warnings))
    if options.intensity is not None:
        yield f"{options.intensity:g} g of CO2e a kWh, as you gave it."
    if options.price is not None:
        yield f"A price of {options.price:g} a kWh, as you gave it."
