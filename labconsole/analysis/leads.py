"""The findings on who leads in score and in cost, and how sure that is."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from labconsole.analysis import netscore
from labconsole.analysis.comparison import Comparison
from labconsole.metrics import Metric
from labconsole.results import cautions as verdicts
from labconsole.results import wording
from labconsole.results.certainty import certainty
from labconsole.results.differences import differ, evidence
from labconsole.results.ranking import VariantResult, contenders
from labconsole.results.wording import listed, typeset
from labconsole.statistics import rank_tests
from labconsole.text import number

Frames = Mapping[str, pd.DataFrame]

_MOST_OF_A_KIND = 4


def best_of(means: pd.Series, metric: Metric) -> list[str]:
    values = rank_tests.settled(means)
    return list(means.index[values == (values.max() if metric.higher_is_better else values.min())])


def _amount(metric: Metric, row: VariantResult) -> str:
    """Such as "12.0 J (11.2 to 13.5)"."""
    figures = typeset(wording.interval_text(row.interval(metric), metric.show))
    mean, bracket, ends = figures.partition(" (")
    return f"{mean} {metric.unit}".strip() + bracket + ends


def _leader(comparison: Comparison, metric: Metric, rivals: list[VariantResult]) -> str:
    values = comparison.complete(metric)
    sources = (run["energy_source"] for row in rivals for run in row.runs)
    name = wording.labelled(metric, sources, net=comparison.options.net)
    where = f"{'on' if len(values) == 1 else 'over'} {comparison.named(values.index)}"
    name = name if len(values) == 1 else f"mean {name}"
    rows = {row.label: row for row in contenders(rivals, metric)}
    means = values[list(rows)].mean()
    best = best_of(means, metric)
    amount = _amount(metric, rows[best[0]])
    if len(means) == 1:
        return f"The {name} of {best[0]} {where} is {amount}."
    if metric.uses_energy and not comparison.share_a_meter(*values.columns):
        where += " among the models on its meter"
    where += verdicts.baselines_aside(rivals, metric)
    extreme = "highest" if metric.higher_is_better else "lowest"
    verb = "has" if len(best) == 1 else "share"
    sentence = f"{listed(best)} {verb} the {extreme} {name} {where}, {amount}"
    if len(best) > 1:
        return f"{sentence}."
    rest = means.drop(best)
    shown = dict.fromkeys(
        [best_of(rest, metric)[0], *rest.index.intersection([comparison.reference])]
    )
    if all(metric.show(means[model]) != metric.show(means[best[0]]) for model in shown):
        sentence += ", against " + listed(f"{_amount(metric, rows[m])} for {m}" for m in shown)
    else:
        gap = wording.gap(metric, means[best[0]] - means[next(iter(shown))])
        sentence += f", {f'{gap} {metric.unit}'.strip()} ahead of {next(iter(shown))}"
    return f"{sentence}. {certainty(rivals, metric)}"


def leaders(comparison: Comparison, frames: Frames) -> Iterator[str]:
    for metric in (comparison.measures.headline, comparison.measures.loss, comparison.cost):
        standings = comparison.over(comparison.complete(metric))
        for rivals in dict.fromkeys(tuple(standings.rivals(r, metric)) for r in standings.rows):
            yield _leader(comparison, metric, list(rivals))


def rank_order(comparison: Comparison, frames: Frames) -> Iterator[str]:
    """What the tests over all pairs of models add, which ask more than that of one lead."""
    for metric in (comparison.measures.headline, comparison.cost):
        datasets, models = comparison.complete(metric).shape
        if datasets < rank_tests.FEWEST_DATASETS or models < 2:
            continue
        if metric.uses_energy and not comparison.share_a_meter(*comparison.models):
            continue
        ranks = comparison.ranks(metric)
        standings = comparison.over(comparison.complete(metric))
        eligible = {row.label for row in contenders(standings.rows, metric)}
        ranks = ranks[ranks.index.isin(eligible)]
        if len(ranks) < 2 or ranks.min() == ranks.max():
            continue
        aside = verdicts.baselines_aside(standings.rows, metric)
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
        yield f"{netscore.RULE} {found}"


def baselines(comparison: Comparison, frames: Frames) -> Iterator[str]:
    found = list(verdicts.unbeaten_baselines(comparison.standings))
    yield from found[:_MOST_OF_A_KIND]
    if len(found) > _MOST_OF_A_KIND:
        yield f"The warnings hold {len(found) - _MOST_OF_A_KIND} more failures to beat a baseline."


def rival_of(comparison: Comparison) -> str | None:
    """The most accurate model besides the reference, if both have a score."""
    headline = comparison.measures.headline
    means = comparison.complete(headline).mean()
    if comparison.reference not in means or len(means) < 2:
        return None
    return best_of(means.drop(comparison.reference), headline)[0]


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
            interval = f" (95% interval {' to '.join(ends)})" * (ends[0] != ends[1])
            energy = wording.multiple(1 / row["energy_ratio"], comparison.energy_name)
            costs.insert(0, energy + interval)
        ours, theirs = comparison.over(values[[reference, rival]]).rows
        found = evidence(ours, theirs, headline)
        gap = f"{wording.gap(headline, lead)} {'higher' if lead > 0 else 'lower'}"
        gap = "the same" if found.exact else gap + ", which is a tie" * (found.differ is False)
        which = ", the most accurate of the others," if len(comparison.models) > 2 else ","
        typical = " on a typical dataset" * (len(values) > 1)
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
    rows = {row.label: row for row in comparison.over(comparison.complete(cost)).rows}
    front = [rows[model] for model in points["model"][points["pareto"]]]

    def ties(row: VariantResult, member: VariantResult) -> bool:
        return all(differ(row, member, metric) is False for metric in (headline, cost))

    outside = points["model"][~points["pareto"]]
    if near := [m for m in outside if any(ties(rows[m], member) for member in front)]:
        yield f"Outside that set, but tied with one of its models on both counts: {listed(near)}."
