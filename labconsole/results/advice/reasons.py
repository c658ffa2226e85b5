"""The sentences that say why a variant is recommended, and when it would not be."""

from collections.abc import Iterator, Sequence

from labconsole.results.advice.candidates import Candidate
from labconsole.results.advice.requirement import Floor, Requirement
from labconsole.results.certainty import remedy
from labconsole.results.doubts import Doubt, measuring_doubt, ratio_error
from labconsole.results.table import interval_text
from labconsole.results.wording import energy_caveat, times_as_much
from labconsole.statistics.combining import difference_of
from labconsole.statistics.intervals import Interval
from labconsole.text import listed, number


def reasons(candidates: Sequence[Candidate], requirement: Requirement) -> Iterator[str]:
    """`candidates` come cheapest first."""
    eligible = [candidate for candidate in candidates if candidate.eligible]
    if not eligible:
        best = max(candidates, key=lambda candidate: requirement.merit(candidate.score.mean or 0.0))
        near = " That is a miss only within the noise." * (best.floor is Floor.BARELY_MISSED)
        yield (
            f"Nothing is recommended: no variant reaches {requirement.phrase}. The most accurate "
            f"is {best.label}, at {interval_text(best.score, requirement.metric.show)}.{near}"
        )
        return
    chosen, *others = eligible
    yield _why(chosen, others, requirement)
    if chosen.row.trivial:
        yield (
            f"{chosen.label} is a baseline that ignores the features. To rule it out, give "
            "--at-least or --at-most a score that it misses."
        )
    if others:
        yield from _noise_in_energy(chosen, others)
        yield _volumes(chosen, others, requirement)
    yield from _noise_in_score(chosen, candidates, requirement)


def volume(predictions: float) -> str:
    """To two digits, which is all that the measurements behind it support."""
    rounded = float(f"{predictions:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"


def _a_year(candidate: Candidate) -> str:
    caveat = energy_caveat([candidate.row.first["energy_source"]])
    return f"{number(candidate.kwh)} kWh a year" + (f" ({caveat})" if caveat else "")


def _why(chosen: Candidate, others: Sequence[Candidate], requirement: Requirement) -> str:
    amount = _a_year(chosen)
    floor = requirement.phrase
    if not others:
        only = f"the only variant that reaches {floor}" if floor else "the only variant"
        return f"{chosen.label} is recommended at any volume: it is {only}, and takes {amount}."
    among = f" of the variants that reach {floor}" if floor else ""
    more = times_as_much(others[0].kwh / chosen.kwh) if chosen.kwh > 0 else _a_year(others[0])
    return (
        f"{chosen.label} is recommended: it takes the least energy{among}. That is {amount}, "
        f"and {others[0].label} takes {more}."
    )


def _noise_in_energy(chosen: Candidate, others: Sequence[Candidate]) -> Iterator[str]:
    gaps = {other: difference_of(other.total, chosen.total) for other in others}
    if tied := [other.label for other, gap in gaps.items() if _spans_zero(gap)]:
        yield f"In energy that is a tie with {listed(tied)}."
    elif gaps[others[0]].low is None:
        yield "The gap in energy cannot be tested yet: run with --repeats 5."
    for other in others:
        doubt = measuring_doubt(chosen.row, other.row)
        least, _ = ratio_error(other.row, chosen.row)
        saving = gaps[other].mean if gaps[other].low is None else gaps[other].low
        if doubt or 0 < (saving or 0.0) <= (1 - least) * other.kwh:
            yield f"The saving over {other.label} is not sure: {(doubt or Doubt.WATTS).reason}."
            return


def _volumes(chosen: Candidate, others: Sequence[Candidate], requirement: Requirement) -> str:
    crossings = [(at, other) for other in others if (at := chosen.meets_at(other))]
    slope = chosen.serving_slope.mean or 0.0
    below = [pair for pair in crossings if (pair[1].serving_slope.mean or 0.0) > slope]
    above = [pair for pair in crossings if pair not in below]
    changes = []
    for side, found, nearest in (("below", below, max), ("above", above, min)):
        if found:
            at, other = nearest(found, key=lambda pair: pair[0])
            change = f"to {other.label} {side} about {volume(at)} predictions a day"
            tie = _spans_zero(difference_of(other.serving_slope, chosen.serving_slope))
            changes.append(change + " (roughly: their serving costs tie)" * tie)
    if not changes:
        rivals = (
            f"the others that meet the {requirement.bound}" if requirement.phrase else "the others"
        )
        return f"The answer is the same at any volume: none of {rivals} trains or serves for less."
    return f"The answer changes {', and '.join(changes)}."


def _noise_in_score(
    chosen: Candidate, candidates: Sequence[Candidate], requirement: Requirement
) -> Iterator[str]:
    score = interval_text(chosen.score, requirement.metric.show)
    if chosen.floor is Floor.BARELY_MET:
        sure = next((c for c in candidates if c.floor is Floor.MET), None)
        instead = (
            f"The cheapest that surely meets it is {sure.label}, at {_a_year(sure)}."
            if sure
            else "No variant surely meets it."
        )
        yield (
            f"{chosen.label} meets {requirement.limit:g} only within the noise, at {score}. "
            + instead
        )
    elif chosen.floor is Floor.UNTESTED:
        fix = remedy(chosen.row, requirement.metric)
        yield f"The {requirement.word} of {chosen.label}, {score}, has no interval: {fix}."
    cheaper = candidates[: candidates.index(chosen)]
    if near := [c.label for c in cheaper if c.floor is Floor.BARELY_MISSED]:
        verbs = ("takes", "misses") if len(near) == 1 else ("take", "miss")
        yield (
            f"{listed(near)} {verbs[0]} less, and {verbs[1]} the {requirement.bound} only within "
            "the noise."
        )


def _spans_zero(gap: Interval) -> bool:
    return gap.low is not None and gap.high is not None and gap.low <= 0 <= gap.high
