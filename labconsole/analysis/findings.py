"""The report's opening sentences, each computed from its tables."""

from collections.abc import Iterator, Mapping

import pandas as pd

from labconsole.analysis import verdicts, wording
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.scaling import SHAPES
from labconsole.analysis.standings import Standing, differ, places
from labconsole.analysis.tables.table import typeset
from labconsole.analysis.wording import listed, signed
from labconsole.metrics import (
    ACCURACY,
    ENERGY,
    FORGETTING,
    LOG_LOSS,
    PREQUENTIAL,
    TIME,
    Metric,
)
from labconsole.power.identity import sources_in
from labconsole.statistics import rank_tests
from labconsole.text import duration, number, plural, score

Frames = Mapping[str, pd.DataFrame]

_MOST_OF_A_KIND = 4


def scope(comparison: Comparison) -> str:
    """What was compared, in a line."""
    runs = comparison.runs
    if runs.empty:
        return "No finished stream"
    seeds = runs.groupby(["dataset", "model"])["seed"].nunique()
    counts = [_range(seeds.clip(lower=1), "seed")]
    for noun in ("split", "repeat"):
        found = pd.Series([getattr(row, f"{noun}s") for row in comparison.rows.values()])
        counts += [_range(found, noun)] * int(found.max() > 1)
    datasets = comparison.datasets
    where = datasets[0] if len(datasets) == 1 else plural(len(datasets), "dataset")
    models = {model for part in comparison.parts for model in part.models}
    if comparison.temporal and len(comparison.parts) == 1:
        counts.append("temporal protocol")
    return f"{plural(len(models), 'model')} on {where}, {', '.join(counts)}"


def _range(counts: pd.Series, noun: str) -> str:
    fewest = f"{counts.min()} to " if counts.min() < counts.max() else ""
    return fewest + plural(counts.max(), noun)


def findings(comparison: Comparison, frames: Frames) -> list[str]:
    """For one of a report's parts, from that part's tables."""
    topics = (_leaders, _baselines, _trade_off, _growth, _continual, _ablation, _tuning, _study)
    return [sentence for topic in topics for sentence in topic(comparison, frames)]


def _best(means: pd.Series, metric: Metric) -> list[str]:
    values = rank_tests.settled(means)
    return list(means.index[values == (values.max() if metric.higher_is_better else values.min())])


def _amount(metric: Metric, row: Standing) -> str:
    """Such as "12.0 J (11.2 to 13.5)"."""
    mean, bracket, ends = wording.interval_text(row.interval(metric), metric.show).partition(" (")
    return f"{mean} {metric.unit}".strip() + bracket + ends


def _leader(comparison: Comparison, metric: Metric, rivals: list[Standing]) -> str:
    values, name = comparison.complete(metric), comparison.name_of(metric)
    where = f"on {values.index[0]}" if len(values) == 1 else f"over {len(values)} datasets"
    name = name if len(values) == 1 else f"mean {name}"
    rows = {row.label: row for row in rivals}
    means = values[list(rows)].mean()
    best = _best(means, metric)
    amount = _amount(metric, rows[best[0]])
    if len(means) == 1:
        return f"The {name} of {best[0]} {where} is {amount}."
    extreme = "highest" if metric.higher_is_better else "lowest"
    verb = "has" if len(best) == 1 else "share"
    sentence = f"{listed(best)} {verb} the {extreme} {name} {where}, {amount}"
    if rest := [model for model in means.index if model not in best]:
        shown = _best(means[rest], metric)[:1]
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


def _leaders(comparison: Comparison, frames: Frames) -> Iterator[str]:
    cost = TIME if comparison.complete(ENERGY).empty else ENERGY
    for metric in (ACCURACY, LOG_LOSS, cost):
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


def _baselines(comparison: Comparison, frames: Frames) -> Iterator[str]:
    found = list(verdicts.unbeaten_baselines(comparison.standings))
    yield from found[:_MOST_OF_A_KIND]
    if len(found) > _MOST_OF_A_KIND:
        yield f"The warnings hold {len(found) - _MOST_OF_A_KIND} more failures to beat a baseline."


def _rival(comparison: Comparison) -> str | None:
    """The most accurate model besides the reference, if both have an accuracy."""
    means = comparison.complete(ACCURACY).mean()
    if comparison.reference not in means or len(means) < 2:
        return None
    return _best(means.drop(comparison.reference), ACCURACY)[0]


def _reversal(comparison: Comparison, saving: pd.Series) -> str:
    """A few costly datasets can turn the totals against the typical ratio."""
    if not (saving["energy_ratio"] - 1) * (saving["total_energy_ratio"] - 1) < 0:
        return ""
    total = number(1 / saving["total_energy_ratio"])
    return (
        f" Summed over the datasets, though, it takes {total} times the {comparison.energy_name}."
    )


def _trade_off(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "savings" in frames and (rival := _rival(comparison)):
        reference = comparison.reference
        row = frames["savings"].set_index("model").loc[rival]
        values = comparison.complete(ACCURACY)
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
        gap = (
            f"{score(abs(lead))} {'higher' if lead > 0 else 'lower'}"
            if round(lead, 3)
            else "the same"
        )
        ours, theirs = comparison.over(values[[reference, rival]]).rows
        if differ(ours, theirs, ACCURACY) is False:
            gap += ", which is a tie"
        which = ", the most accurate of the others," if len(comparison.models) > 2 else ""
        yield (
            f"Against {rival}{which or ','} {reference} takes {listed(costs)}"
            f"{' on a typical dataset' * (len(values) > 1)}, and its balanced accuracy is {gap}."
            + _reversal(comparison, row)
        )
    if "pareto" in frames:
        points = frames["pareto"]
        front = list(points["model"][points["pareto"]])
        cost = comparison.energy_name if ENERGY.key in points else TIME.name
        if len(front) == 1:
            yield f"No model beats {front[0]} on accuracy or on {cost}: it is the whole Pareto set."
        else:
            members = listed(front, 12)
            yield f"The Pareto set of accuracy against {cost}, cheapest first, is {members}."


def _growth(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "scaling" in frames:
        shapes = frames["scaling"].groupby("shape")["model"].agg(list)
        parts = [f"{shape} for {listed(shapes[shape])}" for shape in SHAPES if shape in shapes]
        yield f"The growth of cumulative {comparison.energy_name} is {'; '.join(parts)}."
    if "break_even" in frames and comparison.shared_datasets:
        rows = frames["break_even"].set_index("model")
        rival = _rival(comparison) if _rival(comparison) in rows.index else rows.index[0]
        row = rows.loc[rival]
        subject = f"The cumulative {comparison.energy_name} of {comparison.reference}"
        if not row["breaks_even"]:
            yield f"{subject} never gets under that of {rival} to stay."
        elif row["datasets"] == 1:
            yield f"{subject} stays under that of {rival} from segment {row['median_segment']:g}."
        else:
            yield (
                f"{subject} ends under that of {rival} on {row['breaks_even']} of "
                f"{row['datasets']} datasets, where it stays under from segment "
                f"{row['median_segment']:g} (the median)."
            )


def _continual(comparison: Comparison, frames: Frames) -> Iterator[str]:
    for metric in (PREQUENTIAL, FORGETTING):
        if comparison.complete(metric).shape[1] > 1:
            values = comparison.complete(metric).mean()
            best = _best(values, metric)
            worst = values.idxmin() if metric.higher_is_better else values.idxmax()
            if worst not in best:
                yield (
                    f"{metric.title} runs from {typeset(score(values[best[0]]))} for "
                    f"{listed(best, 3)} to {typeset(score(values[worst]))} for {worst}."
                )


def _ablation(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "ablation" not in frames:
        return
    for baseline, rows in frames["ablation"].groupby("baseline", sort=False):
        rows = rows[rows["model"] != baseline].sort_values("accuracy_change")
        ends = rows.iloc[[0, -1]].drop_duplicates("model")
        changes = " and ".join(
            f"{signed(row.accuracy_change)} for {row.model}" for row in ends.itertuples()
        )
        differing = listed(rows["model"][rows["p_holm"] <= rank_tests.LEVEL])
        tested = rows["datasets"].iloc[0] >= rank_tests.datasets_needed(len(rows))
        verdict = f" Wilcoxon-Holm tells {differing or 'no variant'} from it." if tested else ""
        amount = f"between {changes}" if len(ends) > 1 else changes
        yield f"Against {baseline}, balanced accuracy changes by {amount}.{verdict}"


def _tuning(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "tuning" not in frames:
        return
    for model, rows in frames["tuning"].groupby("model", sort=False):
        gains = rows.groupby("dataset")["accuracy_gain"].mean().dropna()
        if len(gains):
            rows = rows[rows["dataset"].isin(gains.index)]
            gained = (
                f"Tuning changed balanced accuracy by {signed(gains.mean())} ({model} against "
                f"{rows['untuned'].iloc[0]}, {plural(len(gains), 'dataset')})"
            )
        else:
            gained = f"No untuned run stands beside {model}, so what tuning gained is unknown"
        searches = rows.sort_values("trials").drop_duplicates(["dataset", "search"], keep="last")
        if searches["search_seconds"].isna().all():
            yield f"{gained}; what it cost is unknown."
            continue
        spent = [duration(searches["search_seconds"].sum())]
        timed = searches[searches["search_seconds"].notna()]
        if timed["search_joules"].notna().all():
            caveat = wording.energy_caveat(sources_in(timed["energy_source"]))
            spent.append(
                f"{number(timed['search_joules'].sum())} J" + (f" ({caveat})" if caveat else "")
            )
        yield f"{gained}; it cost {'at least ' if searches['remark'].any() else ''}{listed(spent)}."


def _study(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "study" in frames:
        rows = frames["study"].sort_values("log_loss", kind="stable")
        rows = rows.sort_values("model", key=lambda m: m != comparison.reference, kind="stable")
        pairs = [
            f"{score(row.log_loss)} against {score(row.published_log_loss)} for {row.model}"
            for row in rows.head(3).itertuples()
        ]
        tasks = f"On {rows['tasks'].iloc[0]} of the study's 36 tasks"
        yield f"{tasks}, our log loss against the published one is {listed(pairs)}."


def other_findings(frames: Frames) -> Iterator[str]:
    """What the sessions hold besides the comparison."""
    if "commands" in frames and (apart := int(frames["commands"]["dataset"].isna().sum())):
        commands = plural(apart, "measured command")
        yield f"The sessions hold {commands}, listed apart."
    if "searches" in frames and not any(name.startswith("tuning") for name in frames):
        searches = plural(len(frames["searches"]), "search", "searches")
        yield f"The sessions hold {searches} whose outcome no finished run used."
