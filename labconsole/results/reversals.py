"""These functions find the facts that could reverse a summary's choice, and word each of them."""

from collections.abc import Iterator
from operator import itemgetter
from statistics import median

from labconsole import metrics, text
from labconsole.metrics import ACCURACY, ENERGY, EPSILON, F1, KEPT_ROWS, MAE, Metric
from labconsole.results.certainty import remedy
from labconsole.results.differences import evidence
from labconsole.results.doubts import Doubt, measuring_doubt, ratio_error
from labconsole.results.ranking import Ranking, best_first, gap_that_matters
from labconsole.results.run import grouped
from labconsole.results.schedules import practice
from labconsole.results.summary import ResultSummary
from labconsole.results.variant import VariantResult
from labconsole.results.wording import capitalised, figure

_CLOSE_COSTS = 1.15  # Single runs of one variant often differ by this factor.
_SLOWER_SERVING = 1.5
_MANY_KEPT = 0.05  # A smaller share of kept rows is left to the table.
_RARE_CLASS = 0.1  # A class is rare under this share of the mean class's rows.
_LATENCY = "latency_median"


def reversals(summary: ResultSummary, choice: VariantResult) -> Iterator[str]:
    """Yield a sentence for each such fact, with the weightiest first."""
    for facts in (_kept_rows, _privacy, _other_score, _doubtful_cost, _serving):
        yield from facts(summary, choice)


def by_dataset(summary: ResultSummary, choice: VariantResult) -> Iterator[str]:
    """Name a variant that is higher on most datasets than one with a better mean."""
    rows, score = summary.ranking.rows, summary.ranking.metric
    for leader in dict.fromkeys((choice, summary.best)):
        gains = {row: _gains(row, leader, score) for row in rows[rows.index(leader) + 1 :]}
        wins = {row: sum(gain > 0 for gain in each.values()) for row, each in gains.items()}
        row = max(wins, key=wins.__getitem__, default=None)
        if row and 2 * wins[row] > len(leader.datasets):
            worst, loss = min(gains[row].items(), key=lambda pair: pair[1])
            decides = sum(gains[row].values()) > loss
            yield (
                f"But {row.label} scores better than {leader.label} on {wins[row]} of "
                f"{len(leader.datasets)} datasets"
                + (f": {_culprit(worst, score)} decides the mean." if decides else ".")
            )
            return


def _gains(row: VariantResult, other: VariantResult, score: Metric) -> dict[VariantResult, float]:
    return {
        part: score.sign * ((part.mean(score) or 0.0) - (other.datasets[key].mean(score) or 0.0))
        for key, part in row.datasets.items()
    }


def _culprit(part: VariantResult, score: Metric) -> str:
    counts = (part.first.get("summary") or {}).get("class_counts") or ()
    if score in (ACCURACY, F1) and counts and min(counts) < _RARE_CLASS * sum(counts) / len(counts):
        return f"{part.where}, with a class of only {text.plural(min(counts), 'row')},"
    return f"{part.where} alone"


def _kept_rows(summary: ResultSummary, choice: VariantResult) -> Iterator[str]:
    """Only a run under --leakage has this figure."""
    if (share := choice.mean(KEPT_ROWS) or 0.0) >= _MANY_KEPT:
        yield f"But {choice.label} keeps {share:.0%} of its training rows in its state."


def _privacy(summary: ResultSummary, choice: VariantResult) -> Iterator[str]:
    ours, score = choice.mean(EPSILON), summary.ranking.metric
    for row in summary.ranking.rows:
        if (epsilon := row.mean(EPSILON)) is not None and (ours is None or epsilon < 0.99 * ours):
            yield (
                f"{'It is not private' if ours is None else 'It is not the most private'}: "
                f"{row.label} scores {figure(score, row.mean(score))} at an epsilon of "
                f"{figure(EPSILON, epsilon)}."
            )
            return


def _other_score(summary: ResultSummary, choice: VariantResult) -> Iterator[str]:
    """A tie in one score may hide a sure gap in the task's other score."""
    task, score = choice.measures.task, summary.ranking.metric
    candidates = (MAE,) if MAE.applies_to(task) else ()
    other = next(m for m in (*candidates, metrics.loss_of(task), ACCURACY) if m is not score)
    known = [row for row in summary.equals if row.mean(other) is not None]
    if choice not in known or (row := best_first(known, other)[0]) is choice:
        return
    test = evidence(row, choice, other)
    if test.differ and abs(test.lead.mean or 0.0) > gap_that_matters(other, row):
        ours, theirs = (figure(other, each.mean(other)) for each in (choice, row))
        yield (
            f"But its {other.name} is surely worse: {ours}, against {theirs} from "
            f"{practice(row, choice)}."
        )


def _doubtful_cost(summary: ResultSummary, choice: VariantResult) -> Iterator[str]:
    """Cost decided among the equals, so doubts about it are doubts about the choice."""
    cost, priced = summary.cost, summary.priced(summary.equals)
    for row in sorted((row for row in priced if row is not choice), key=summary.spent):
        test = Ranking.between(choice, row, cost).weakest[1]
        ours, theirs, doubt = summary.spent(choice), summary.spent(row), test.doubt
        untested = test.differ is None and not doubt
        if test.differ is False or (untested and theirs < _CLOSE_COSTS * ours):
            who = "The two" if row is summary.rival else f"It and {practice(row, choice)}"
            yield f"{who} are too close in {cost.name} to rank: {remedy(choice, cost)}."
            return
        if untested and cost is ENERGY:
            reversible = theirs * ratio_error(row, choice)[0] <= ours
            doubt = measuring_doubt(choice, row) or (Doubt.WATTS if reversible else None)
        if doubt:
            yield f"The saving over {practice(row, choice)} is not sure: {doubt.reason}."
            return
    if priced and (unpriced := [row for row in summary.equals if row not in priced]):
        yield capitalised(
            f"the {cost.name} of {unpriced[0].label}, which scores about the same, is unknown or "
            "from another meter."
        )


def _serving(summary: ResultSummary, choice: VariantResult) -> Iterator[str]:
    ours = _latencies(choice)
    slower = [
        (ours[batch] / seconds, batch, row)
        for row in summary.equals
        for batch, seconds in _latencies(row).items()
        if seconds and ours.get(batch, 0.0) >= _SLOWER_SERVING * seconds
    ]
    for ratio, batch, row in sorted(slower, key=lambda fact: (fact[1], -fact[0]))[:1]:
        yield (
            f"But it takes {text.number(ratio, 2)} times as long as {row.label} to predict "
            f"{text.plural(batch, 'row')}, so ask `labconsole advise` if you predict often."
        )


def _latencies(row: VariantResult) -> dict[int, float]:
    """Return the seconds of a call by its number of rows. A live run knows no joules of serving."""
    rounds = (grouped(run.get("serving") or (), itemgetter("batch")) for run in row.runs)
    slowest = (max(some, key=itemgetter(_LATENCY)) for run in rounds for some in run.values())
    by_batch = grouped(slowest, itemgetter("batch")).items()
    return {batch: median(map(itemgetter(_LATENCY), some)) for batch, some in by_batch}
