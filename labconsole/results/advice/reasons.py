"""The sentences that say why a variant is recommended, and when it would not be."""

import math
from collections.abc import Iterator, Sequence

from labconsole.results.advice.candidates import Candidate
from labconsole.results.advice.requirement import Floor, Requirement
from labconsole.results.advice.training import FEWEST_FITS
from labconsole.results.answer import unbeaten
from labconsole.results.certainty import remedy
from labconsole.results.doubts import Doubt, measuring_doubt, ratio_error
from labconsole.results.schedules import instruction
from labconsole.results.summary import ResultSummary
from labconsole.results.table import interval_text
from labconsole.results.wording import energy_caveat, gap, times_as_much
from labconsole.statistics.combining import difference_of
from labconsole.statistics.intervals import Interval
from labconsole.text import listed, number


def reasons(candidates: Sequence[Candidate], requirement: Requirement) -> Iterator[str]:
    """`candidates` come cheapest first."""
    eligible = [candidate for candidate in candidates if candidate.eligible]
    good = [candidate for candidate in candidates if candidate.good_enough]
    if not good and requirement.summary:
        yield unbeaten(requirement.summary)
        return
    if not good:
        best = max(candidates, key=lambda candidate: requirement.merit(candidate.score.mean or 0.0))
        near = best.floor is Floor.BARELY_MISSED
        yield (
            f"Nothing is recommended: no variant reaches {requirement.phrase}. The most accurate "
            f"is {best.label}, at {interval_text(best.score, requirement.metric.show)}."
            + (" That is a miss only within the noise." if near else "")
        )
        return
    if not eligible:
        yield "Nothing is recommended."
        yield from _only_bounds(good)
        return
    chosen, *others = eligible
    if current := next((c for c in candidates if c.row is requirement.current), None):
        yield _switch(chosen, current, requirement)
    elif not chosen.row.trivial:
        yield f"{instruction(chosen.row)}."
    yield _why(chosen, others, requirement, alone=len(good) == 1)
    if requirement.summary and (doubt := unbeaten(requirement.summary)):
        yield doubt
    yield from _only_bounds(good[: good.index(chosen)])
    if chosen.row.trivial:
        yield (
            f"{chosen.label} is a baseline that ignores the features. To rule it out, give "
            "--at-least or --at-most a score that it misses."
        )
    if others:
        yield from _noise_in_energy(chosen, others)
        yield _volumes(chosen, others)
    yield from _noise_in_score(chosen, candidates, requirement)


def unlike_the_answer(
    candidates: Sequence[Candidate], summary: ResultSummary, requirement: Requirement
) -> str:
    """Explain a recommendation that differs from the session's answer to the same question."""
    chosen = next((candidate for candidate in candidates if candidate.eligible), None)
    asked_alike = requirement.summary and requirement.metric is summary.ranking.metric
    if not (asked_alike and chosen and summary.choice) or summary.choice is chosen.row:
        return ""
    why = "but its year cannot be priced here"
    if any(c.row is summary.choice and c.eligible for c in candidates):
        why = "but it costs more over this year"
    return f"The recorded runs favour {summary.choice.label}, {why}."


def volume(predictions: float) -> str:
    """To two digits, which is all that the measurements behind it support."""
    rounded = float(f"{predictions:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"


def _a_year(candidate: Candidate) -> str:
    caveat = energy_caveat([candidate.row.first["energy_source"]])
    return f"{number(candidate.kwh)} kWh a year" + (f" ({caveat})" if caveat else "")


def _only_bounds(candidates: Sequence[Candidate]) -> Iterator[str]:
    for candidate in candidates[:1]:
        yield (
            f"{candidate.label} is accurate enough, but its fits are too few to price a year: it "
            f"takes at least {_a_year(candidate)}. Run a stream on which it is fitted "
            f"{FEWEST_FITS} times or more, as with shorter segments."
        )
    if others := candidates[1:]:
        yield f"The fits of {listed(candidate.label for candidate in others)} are too few as well."


def _switch(chosen: Candidate, current: Candidate, requirement: Requirement) -> str:
    if chosen is current:
        return f"Keep {current.label}."
    if chosen.kwh < current.kwh:
        saving = math.floor(100 * (1 - chosen.kwh / current.kwh))
        cost = f"{'at least ' if current.is_bound else ''}{saving}% cheaper"
    else:
        cost = "costlier" if not current.is_bound else "perhaps costlier"
    loss, name = requirement.shortfall(chosen.row, current.row), requirement.metric.name
    worst = (loss.mean or 0.0) if loss.high is None else loss.high
    if worst <= 0:
        score = f"loses no {name}" if requirement.metric.higher_is_better else f"adds no {name}"
    else:
        verb = "loses" if requirement.metric.higher_is_better else "adds"
        score = f"{verb} {'at most' if loss.high else 'about'} {worst:.2g} of {name}"
    untested = " (untested)" if loss.high is None and loss.mean else ""
    return f"Switch from {current.label} to {chosen.label}: {cost}, and it {score}{untested}."


def _why(
    chosen: Candidate, others: Sequence[Candidate], requirement: Requirement, *, alone: bool
) -> str:
    amount = f"{_a_year(chosen)} in {number(chosen.cpu_hours)} CPU hours"
    if not others:
        only = "the only variant" if alone else "the only variant with a known cost"
        return (
            f"{chosen.label} is recommended{' at any volume' if alone else ''}: it is {only} that "
            f"reaches {requirement.phrase}, and takes {amount}."
        )
    more = times_as_much(others[0].kwh / chosen.kwh) if chosen.kwh > 0 else _a_year(others[0])
    return (
        f"{chosen.label} is recommended: it takes the least energy of the variants that reach "
        f"{requirement.phrase}. That is {amount}, and {others[0].label} takes {more}."
    )


def _noise_in_energy(chosen: Candidate, others: Sequence[Candidate]) -> Iterator[str]:
    excess = {other: difference_of(other.total, chosen.total) for other in others}
    if tied := [other.label for other, more in excess.items() if _spans_zero(more)]:
        yield f"In energy that is a tie with {listed(tied)}."
    elif excess[others[0]].low is None:
        yield "The gap in energy cannot be tested yet: run with --repeats 5."
    for other in others:
        doubt = measuring_doubt(chosen.row, other.row)
        least, _ = ratio_error(other.row, chosen.row)
        saving = excess[other].mean if excess[other].low is None else excess[other].low
        if doubt or 0 < (saving or 0.0) <= (1 - least) * other.kwh:
            yield f"The saving over {other.label} is not sure: {(doubt or Doubt.WATTS).reason}."
            return


def _volumes(chosen: Candidate, others: Sequence[Candidate]) -> str:
    crossings = [(at, other) for other in others if (at := chosen.meets_at(other))]
    slope = chosen.serving_slope.mean or 0.0
    below = [pair for pair in crossings if (pair[1].serving_slope.mean or 0.0) > slope]
    above = [pair for pair in crossings if pair not in below]
    changes = []
    for side, pairs, nearest in (("below", below, max), ("above", above, min)):
        if pairs:
            at, other = nearest(pairs, key=lambda pair: pair[0])
            change = f"to {other.label} {side} about {volume(at)} predictions a day"
            tie = _spans_zero(difference_of(other.serving_slope, chosen.serving_slope))
            changes.append(f"{change} (roughly: their serving costs tie)" if tie else change)
    if not changes:
        return "The answer is the same at any volume: none of those trains or serves for less."
    return f"The answer changes {', and '.join(changes)}."


def _noise_in_score(
    chosen: Candidate, candidates: Sequence[Candidate], requirement: Requirement
) -> Iterator[str]:
    score = interval_text(chosen.score, requirement.metric.show)
    if chosen.floor is Floor.BARELY_MET and requirement.limit is None and requirement.reference:
        most = gap(
            requirement.metric, requirement.shortfall(chosen.row, requirement.reference).high or 0
        )
        yield (
            f"The data cannot tell whether {chosen.label} is equal to "
            f"{requirement.reference.label} or up to {most} worse."
        )
    elif chosen.floor is Floor.BARELY_MET:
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
        bound = "tolerance" if requirement.reference else requirement.bound
        verbs = ("takes", "misses") if len(near) == 1 else ("take", "miss")
        why = f"and {verbs[1]} the {bound} only within the noise"
        if requirement.limit is None and requirement.tolerance is None:
            why = "and the data cannot tell whether a score so far behind is really worse"
        yield f"{listed(near)} {verbs[0]} less, {why}."


def _spans_zero(span: Interval) -> bool:
    return span.low is not None and span.high is not None and span.low <= 0 <= span.high
