"""The findings on who leads in score and in cost, and how sure that is."""

from collections.abc import Iterator, Mapping

import pandas as pd

from labconsole.analysis import verdicts, wording
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.standings import Standing, differ, places
from labconsole.analysis.tables.table import typeset
from labconsole.analysis.wording import listed
from labconsole.metrics import Metric
from labconsole.statistics import rank_tests
from labconsole.text import number

Frames = Mapping[str, pd.DataFrame]

_MOST_OF_A_KIND = 4


def best_of(means: pd.Series, metric: Metric) -> list[str]:
    values = rank_tests.settled(means)
    return list(means.index[values == (values.max() if metric.higher_is_better else values.min())])


def _amount(metric: Metric, row: Standing) -> str:
    """Such as "12.0 J (11.2 to 13.5)"."""
    figures = typeset(wording.interval_text(row.interval(metric), metric.show))
    mean, bracket, ends = figures.partition(" (")
    return f"{mean} {metric.unit}".strip() + bracket + ends


def _leader(comparison: Comparison, metric: Metric, rivals: list[Standing]) -> str:
    values, name = comparison.complete(metric), comparison.name_of(metric)
    where = f"on {values.index[0]}" if len(values) == 1 else f"over {len(values)} datasets"
    name = name if len(values) == 1 else f"mean {name}"
    rows = {row.label: row for row in rivals}
    means = values[list(rows)].mean()
    best = best_of(means, metric)
    amount = _amount(metric, rows[best[0]])
    if len(means) == 1:
        return f"The {name} of {best[0]} {where} is {amount}."
    extreme = "highest" if metric.higher_is_better else "lowest"
    verb = "has" if len(best) == 1 else "share"
    sentence = f"{listed(best)} {verb} the {extreme} {name} {where}, {amount}"
    if rest := [model for model in means.index if model not in best]:
        shown = best_of(means[rest], metric)[:1]
        if comparison.reference in rest and comparison.reference not in shown:
            shown.append(comparison.reference)
        sentence += ", against " + listed(f"{_amount(metric, rows[m])} for {m}" for m in shown)
    sure = verdicts.certainty(places(rivals, metric), metric)
    if len(rivals) < values.shape[1] or not (ranked := _evidence(comparison, metric, best[0])):
        return f"{sentence}. {sure}"
    differing = comparison.differing(metric)
    if all(frozenset((best[0], model)) in differing for model in rows if model != best[0]):
        return f"{sentence}.{ranked}"
    return f"{sentence}. {sure}{ranked}"


def _evidence(comparison: Comparison, metric: Metric, leader: str) -> str:
    values = comparison.complete(metric)
    if len(values) < rank_tests.datasets_needed(len(comparison.pairs(metric))):
        return ""
    ranks, differing = comparison.ranks(metric), comparison.differing(metric)
    first = ranks.index[0]
    opening = "" if ranks[leader] == ranks[first] else f" By average rank {first} is first."
    subject = first if opening else leader
    alike = [m for m in ranks.index if m != subject and frozenset((m, subject)) not in differing]
    if alike:
        return f"{opening} Wilcoxon-Holm cannot tell {subject} from {listed(alike)} in general."
    others = ranks.index.drop(subject)
    rest = others[0] if len(others) == 1 else "every other model"
    return f"{opening} Wilcoxon-Holm tells {subject} from {rest}."


def leaders(comparison: Comparison, frames: Frames) -> Iterator[str]:
    for metric in (comparison.measures.headline, comparison.measures.loss, comparison.cost):
        standings = comparison.over(comparison.complete(metric))
        for rivals in dict.fromkeys(tuple(standings.rivals(r, metric)) for r in standings.rows):
            yield _leader(comparison, metric, list(rivals))
    if len(comparison.shared_datasets) > 1 and len(comparison.models) > 1:
        models = len(comparison.models)
        if len(comparison.shared_datasets) < rank_tests.datasets_needed(models * (models - 1) // 2):
            yield (
                "There are too few datasets for a test to tell any two of these models apart on "
                "data in general."
            )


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
        costs = [f"{number(row['speed_up'])} times the time"]
        if not pd.isna(row["energy_ratio"]):
            ends = [1 / (1 - row[f"energy_saved_{end}"]) for end in ("low", "high")]
            interval = (
                ""
                if pd.isna(ends[0]) or number(ends[0]) == number(ends[1])
                else f" (95% interval {' to '.join(map(number, ends))})"
            )
            costs.insert(
                0, f"{number(1 / row['energy_ratio'])} times the {comparison.energy_name}{interval}"
            )
        size = wording.change(headline)(abs(lead)).removeprefix("+")
        gap = f"{size} {'higher' if lead > 0 else 'lower'}" if round(lead, 3) else "the same"
        ours, theirs = comparison.over(values[[reference, rival]]).rows
        if differ(ours, theirs, headline) is False:
            gap += ", which is a tie"
        which = ", the most accurate of the others," if len(comparison.models) > 2 else ""
        yield (
            f"Against {rival}{which or ','} {reference} takes {listed(costs)}"
            f"{' on a typical dataset' * (len(values) > 1)}, and its {headline.name} is {gap}."
            + _reversal(comparison, row)
        )
    if "pareto" in frames:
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

    def ties(row: Standing, member: Standing) -> bool:
        return all(differ(row, member, metric) is False for metric in (headline, cost))

    outside = points["model"][~points["pareto"]]
    if near := [m for m in outside if any(ties(rows[m], member) for member in front)]:
        yield f"Outside that set, but tied with one of its models on both counts: {listed(near)}."
