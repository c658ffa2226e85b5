"""The findings on who leads in score and in cost, and how sure that is."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.findings import netscore
from labconsole.metrics import Metric
from labconsole.results import answer, wording
from labconsole.results.ranking import Ranking, best_first
from labconsole.results.summary import summarise
from labconsole.results.variant import VariantResult
from labconsole.statistics import rank_tests
from labconsole.text import listed, number

Frames = Mapping[str, pd.DataFrame]


def leaders(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if not comparison.models:  # Only commands were measured.
        for summary in summarise(comparison.results):
            yield from answer.leaders([summary.group], summary.cost, net=comparison.options.net)
    for metric in dict.fromkeys(
        (comparison.measures.headline, comparison.measures.loss, comparison.cost)
    ):
        yield from answer.leaders([comparison.group(metric)], metric, net=comparison.options.net)


def rank_order(comparison: Comparison, frames: Frames) -> Iterator[str]:
    """What the tests over all pairs of models add, which ask more than that of one lead."""
    for metric in (comparison.measures.headline, comparison.cost):
        datasets, models = comparison.complete(metric).shape
        if datasets < rank_tests.FEWEST_DATASETS or models < 2:
            continue
        if metric.uses_energy and not comparison.share_a_meter(*comparison.models):
            continue
        ranks = comparison.ranks(metric)
        ranking = Ranking.of(comparison.group(metric).rows, metric)
        ranks = ranks[ranks.index.isin([row.label for row in ranking.rows])]
        if len(ranks) < 2 or ranks.min() == ranks.max():
            continue
        aside = ", baselines aside" if ranking.baselines_aside else ""
        sentences = [
            f"By average rank in {comparison.name_of(metric)}{aside}, "
            f"{listed(ranks.index[ranks == ranks.min()])} ranks first."
        ]
        sentences += _friedman(frames, metric, models)
        yield " ".join([*sentences, _told_apart(comparison, metric, ranks)])


def _friedman(frames: Frames, metric: Metric, models: int) -> list[str]:
    tests = frames.get("friedman")
    return [
        f"Friedman's test {'finds' if p <= rank_tests.LEVEL else 'does not show'} that the "
        f"{models} models rank differently ({wording.p_is(p)})."
        for p in (() if tests is None else tests["p"][tests["measure"] == metric.key])
    ]


def _told_apart(comparison: Comparison, metric: Metric, ranks: pd.Series) -> str:
    datasets, models = comparison.complete(metric).shape
    first, *others = ranks.index
    if comparison.testable(metric):
        differing = comparison.differing(metric)
        test, apart = "Wilcoxon-Holm", [m for m in others if frozenset((first, m)) in differing]
    else:
        least = rank_tests.critical_difference(models, datasets)
        test, apart = "Nemenyi's test", [m for m in others if ranks[m] - ranks[first] >= least]
    if models > 2:
        test = f"Allowing for all {math.comb(models, 2)} pairs, which is stricter, {test}"
    if not apart:
        return f"{test} does not set {first} apart from any other model."
    if len(apart) == len(others):
        return f"{test} tells {first} from {'every other model' if others[1:] else others[0]}."
    rest = listed(model for model in others if model not in apart)
    return f"{test} tells {first} from {listed(apart)}, and leaves {rest} open."


def netscores(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if found := netscore.distortion(comparison, netscore.netscores(comparison)[0]):
        yield found


def rival_of(comparison: Comparison) -> str | None:
    """The most accurate model besides the reference, if both have a score."""
    headline = comparison.measures.headline
    labels = [row.label for row in best_first(comparison.group(headline).rows, headline)]
    others = [label for label in labels if label != comparison.reference]
    return others[0] if others and comparison.reference in labels else None


def _reversal(comparison: Comparison, saving: pd.Series) -> str:
    """A few costly datasets can turn the totals against the typical ratio."""
    if not (saving["energy_ratio"] - 1) * (saving["total_energy_ratio"] - 1) < 0:
        return ""
    total = number(1 / saving["total_energy_ratio"])
    return (
        f" Summed over the datasets, though, it takes {total} times the {comparison.energy_name}."
    )


def trade_off(comparison: Comparison, frames: Frames) -> Iterator[str]:
    headline, word = comparison.measures.headline, comparison.measures.word
    if "savings" in frames and (rival := rival_of(comparison)):
        reference = comparison.reference
        row = frames["savings"].set_index("model").loc[rival]
        values = comparison.complete(headline)
        lead = values[reference].mean() - values[rival].mean()
        costs = [] if pd.isna(row["speed_up"]) else [wording.multiple(row["speed_up"], "time")]
        compares = comparison.share_a_meter(reference, rival)
        if compares and not pd.isna(row["energy_ratio"]):
            ends = [number(1 / (1 - row[f"energy_saved_{end}"])) for end in ("low", "high")]
            interval = f" (95% interval {' to '.join(ends)})" if ends[0] != ends[1] else ""
            energy = wording.multiple(1 / row["energy_ratio"], comparison.energy_name)
            costs.insert(0, energy + interval)
        ours, theirs = comparison.over(values[[reference, rival]]).rows
        pair = Ranking.between(ours, theirs, headline)
        gap = f"{wording.gap(headline, lead)} {'higher' if lead > 0 else 'lower'}"
        if pair.tied:
            gap = "the same" if pair.weakest[1].exact else "the same within the noise"
        elif pair.weakest[1].differ is False:
            gap += ", which is not sure"
        which = ", the most accurate of the others," if len(comparison.models) > 2 else ","
        typical = " on a typical dataset" if len(values) > 1 else ""
        if costs:
            reversal = _reversal(comparison, row) if compares else ""
            yield (
                f"Against {rival}{which} {reference} (the reference) takes {listed(costs)}"
                f"{typical}, and its {headline.name} is {gap}.{reversal}"
            )
    if "pareto" in frames and comparison.share_a_meter(*frames["pareto"]["model"]):
        points = frames["pareto"]
        front = list(points["model"][points["pareto"]])
        cost = comparison.name_of(comparison.cost)
        if len(front) == 1:
            yield f"No model beats {front[0]} on {word} or on {cost}: it is the whole Pareto set."
        else:
            members = listed(front, 12)
            yield f"The Pareto set of {word} against {cost}, cheapest first, is {members}."
        yield from _near_the_front(comparison, points)


def _near_the_front(comparison: Comparison, points: pd.DataFrame) -> Iterator[str]:
    cost, headline = comparison.cost, comparison.measures.headline
    rows = {row.label: row for row in comparison.group(cost).rows}
    front = [rows[model] for model in points["model"][points["pareto"]]]

    def ties(row: VariantResult, member: VariantResult) -> bool:
        return all(Ranking.between(row, member, metric).tied for metric in (headline, cost))

    outside = points["model"][~points["pareto"]]
    if near := [m for m in outside if any(ties(rows[m], member) for member in front)]:
        yield f"Outside that set, but tied with one of its models on both counts: {listed(near)}."
