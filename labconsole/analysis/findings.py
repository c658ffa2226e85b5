"""The report's opening sentences, each computed from its tables."""

from collections.abc import Iterator

import pandas as pd

from labconsole.analysis import leakage, wording
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.leads import Frames, baselines, best_of, leaders, rival_of, trade_off
from labconsole.analysis.measures import REGRESSION
from labconsole.analysis.scaling import SHAPES
from labconsole.analysis.tables.table import typeset
from labconsole.analysis.wording import listed
from labconsole.metrics import FORGETTING
from labconsole.power.identity import sources_in
from labconsole.statistics import rank_tests
from labconsole.text import duration, number, plural, score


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
    if (runs["task"] == REGRESSION.task).any():
        counts.append(listed(sorted(runs["task"].dropna().unique())))
    if comparison.temporal and len(comparison.parts) == 1:
        counts.append("temporal protocol")
    return f"{plural(len(models), 'model')} on {where}, {', '.join(counts)}"


def _range(counts: pd.Series, noun: str) -> str:
    fewest = f"{counts.min()} to " if counts.min() < counts.max() else ""
    return fewest + plural(counts.max(), noun)


def findings(comparison: Comparison, frames: Frames) -> list[str]:
    """For one of a report's parts, from that part's tables."""
    topics = (
        leaders,
        baselines,
        trade_off,
        leakage.findings,
        _growth,
        _continual,
        _ablation,
        _tuning,
        _study,
    )
    return [sentence for topic in topics for sentence in topic(comparison, frames)]


def _growth(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "scaling" in frames:
        shapes = frames["scaling"].groupby("shape")["model"].agg(list)
        parts = [f"{shape} for {listed(shapes[shape])}" for shape in SHAPES if shape in shapes]
        yield f"The growth of cumulative {comparison.energy_name} is {'; '.join(parts)}."
    if "break_even" in frames and comparison.shared_datasets:
        rows = frames["break_even"].set_index("model")
        rival = rival_of(comparison) if rival_of(comparison) in rows.index else rows.index[0]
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
    for metric in filter(None, (comparison.measures.prequential, FORGETTING)):
        if comparison.complete(metric).shape[1] > 1:
            values = comparison.complete(metric).mean()
            best = best_of(values, metric)
            worst = values.idxmin() if metric.higher_is_better else values.idxmax()
            if worst not in best:
                yield (
                    f"{metric.title} runs from {typeset(metric.show(values[best[0]]))} for "
                    f"{listed(best, 3)} to {typeset(metric.show(values[worst]))} for {worst}."
                )


def _ablation(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "ablation" not in frames:
        return
    headline, change = comparison.measures.headline, f"{comparison.measures.stem}_change"
    for baseline, rows in frames["ablation"].groupby("baseline", sort=False):
        rows = rows[rows["model"] != baseline].sort_values(change)
        ends = rows.iloc[[0, -1]].drop_duplicates("model")
        changes = " and ".join(
            f"{wording.change(headline)(amount)} for {model}"
            for model, amount in zip(ends["model"], ends[change], strict=True)
        )
        differing = listed(rows["model"][rows["p_holm"] <= rank_tests.LEVEL])
        tested = rows["datasets"].iloc[0] >= rank_tests.datasets_needed(len(rows))
        verdict = f" Wilcoxon-Holm tells {differing or 'no variant'} from it." if tested else ""
        amount = f"between {changes}" if len(ends) > 1 else changes
        yield f"Against {baseline}, {headline.name} changes by {amount}.{verdict}"


def _tuning(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "tuning" not in frames:
        return
    headline, gain = comparison.measures.headline, f"{comparison.measures.stem}_gain"
    for model, rows in frames["tuning"].groupby("model", sort=False):
        gains = rows.groupby("dataset")[gain].mean().dropna()
        if len(gains):
            rows = rows[rows["dataset"].isin(gains.index)]
            gained = (
                f"Tuning changed {headline.name} by {wording.change(headline)(gains.mean())} "
                f"({model} against {rows['untuned'].iloc[0]}, {plural(len(gains), 'dataset')})"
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
