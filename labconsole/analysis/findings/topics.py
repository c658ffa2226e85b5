"""The report's answer, and the findings after it, each computed from its tables."""

from collections.abc import Iterator

import pandas as pd

from labconsole.analysis import leakage
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.findings import leads
from labconsole.analysis.findings.leads import Frames, rival_of
from labconsole.analysis.growth.finding import growth_finding
from labconsole.analysis.tables.ablation import families
from labconsole.analysis.tables.study import did_not_learn, learned_in_study
from labconsole.analysis.tables.unfinished import Unfinished
from labconsole.metrics import FORGETTING
from labconsole.power.identity import sources_in
from labconsole.results import answer as answering
from labconsole.results import wording
from labconsole.results.certainty import in_short
from labconsole.results.ranking import Ranking
from labconsole.results.run import grouped
from labconsole.results.wording import figure
from labconsole.statistics import rank_tests
from labconsole.text import duration, listed, number, plural, score


def answer(comparison: Comparison) -> list[str]:
    """What won, by how much, at what cost and how surely, in one to four sentences."""
    sentences = answering.answer(comparison.results, net=comparison.options.net)
    return sentences or ["No model finished a stream, so there is no answer yet."]


def reference_note(comparison: Comparison) -> str:
    """Empty if no model has another to be set against."""
    references = {part.reference: None for part in comparison.parts if len(part.models) > 1}
    if not references:
        return ""
    role = "the reference" if len(references) == 1 else "each the reference of its comparison"
    return (
        f"Wins, savings and break-even are counted against {listed(references)}, {role}. "
        "--reference names another model."
    )


def scope(comparison: Comparison) -> str:
    """What was compared, in a line."""
    runs = comparison.runs
    if runs.empty:
        commands = [row for group in comparison.results.groups for row in group.rows]
        return plural(len(commands), "measured command") if commands else "No finished stream"
    seeds = runs.groupby(["dataset", "label"])["seed"].nunique()
    counts = [_range(seeds.clip(lower=1), "seed")]
    for noun in ("split", "repeat"):
        found = pd.Series([getattr(row, f"{noun}s") for row in comparison.rows.values()])
        if found.max() > 1:
            counts.append(_range(found, noun))
    where = comparison.named(comparison.datasets)
    models = {model for part in comparison.parts for model in part.models}
    if (runs["task"] == "regression").any():
        counts.append(listed(sorted(runs["task"].dropna().unique())))
    if comparison.temporal and len(comparison.parts) == 1:
        counts.append("temporal protocol")
    if comparison.scenario and len(comparison.parts) == 1:
        counts.append(f"scenario {comparison.scenario}")
    lost = {model for part in comparison.parts for model in Unfinished(part).models} - models
    count = plural(len(models | lost), "model")
    if lost:
        count += f" ({len(lost)} without a result)"
    return f"{count} on {where}, {', '.join(counts)}"


def _range(counts: pd.Series, noun: str) -> str:
    fewest = f"{counts.min()} to " if counts.min() < counts.max() else ""
    return fewest + plural(counts.max(), noun)


def findings(comparison: Comparison, frames: Frames, section: str | None = None) -> list[str]:
    """For one of a report's parts, from that part's tables: all, or those of one section."""
    topics = (
        ("change", leads.leaders),
        ("ranks", leads.rank_order),
        ("reference", leads.trade_off),
        ("change", leads.netscores),
        ("leakage", leakage.findings),
        ("scaling", lambda part, _: growth_finding(part)),
        ("reference", _break_even),
        ("continual", _continual),
        ("ablation", _ablation),
        ("tuning", _tuning),
        ("study", _study),
    )
    chosen = (topic for home, topic in topics if section in (home, None))
    return [sentence for topic in chosen for sentence in topic(comparison, frames)]


def _break_even(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "break_even" in frames and comparison.shared_datasets:
        rows = frames["break_even"].set_index("model")
        rival = rival_of(comparison) if rival_of(comparison) in rows.index else rows.index[0]
        if not comparison.share_a_meter(comparison.reference, str(rival)):
            return
        row = rows.loc[rival]
        subject = f"The cumulative {comparison.energy_name} of {comparison.reference}"
        if not row["breaks_even"]:
            yield f"{subject} does not end under that of {rival}."
        elif row["breaks_even"] == row["datasets"] and not row["latest_segment"]:
            yield f"{subject} is under that of {rival} from the first segment on."
        elif row["datasets"] == 1:
            segment = row["median_segment"] + 1
            yield f"{subject} stays under that of {rival} from segment {segment:g}."
        else:
            yield (
                f"{subject} ends under that of {rival} on {row['breaks_even']} of "
                f"{row['datasets']} datasets, where it stays under from segment "
                f"{row['median_segment'] + 1:g} (the median)."
            )


def _continual(comparison: Comparison, frames: Frames) -> Iterator[str]:
    meanings = {
        comparison.measures.prequential: "the score on each segment before it is learned",
        FORGETTING: "the fall from a segment's best score",
    }
    for metric in filter(None, meanings):
        for ranking in comparison.group(metric).rankings(metric):
            best, worst = ranking.leader, ranking.rows[-1]
            ends = [figure(metric, row.mean(metric)) for row in (best, worst)]
            if ends[0] != ends[1]:
                yield (
                    f"{metric.title}, {meanings[metric]}, runs from {ends[0]} for {best.label} "
                    f"to {ends[1]} for {worst.label}."
                )


def _ablation(comparison: Comparison, frames: Frames) -> Iterator[str]:
    if "ablation" not in frames:
        return
    headline, change = comparison.measures.headline, f"{comparison.measures.stem}_change"
    grids = {values.columns[0]: values for values in families(comparison)}
    for baseline, rows in frames["ablation"].groupby("baseline", sort=False):
        rows = rows[rows["model"] != baseline].sort_values(change)
        shown = rows[change].map(wording.change(headline))
        (least, most), models = shown.iloc[[0, -1]], rows["model"]
        if least != most:
            amount = f"changes by {least} for {models.iloc[0]} and by {most} for {models.iloc[-1]}"
            if len(rows) > 2:
                amount += ", with the other variants in between"
        elif least == headline.show(0.0):
            amount = f"is about the same for {listed(models)}"
        else:
            amount = f"changes by {least} for {listed(models)}"
        verdict = _of_variants(comparison, grids[baseline], rows)
        yield f"Against {baseline}, {headline.name} {amount}. {verdict}"


def _of_variants(comparison: Comparison, values: pd.DataFrame, rows: pd.DataFrame) -> str:
    """Which variants differ from the baseline, which is the first column of `values`."""
    if len(values) >= rank_tests.datasets_needed(len(rows)):
        differing = listed(rows["model"][rows["p_holm"] <= rank_tests.LEVEL])
        return f"Among these alone, Wilcoxon-Holm tells {differing or 'no variant'} from it."
    baseline, *variants = comparison.over(values).rows
    headline = comparison.measures.headline
    found = grouped(variants, lambda row: in_short(Ranking.between(row, baseline, headline)))
    if len(found) == 1:
        return f"{'That' if len(variants) == 1 else 'Each change'} is {next(iter(found))}."
    parts = (f"{sure} for {listed(row.label for row in own)}" for sure, own in found.items())
    return f"The change is {'; '.join(parts)}."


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
    if "study" not in frames:
        return
    rows = frames["study"].sort_values("log_loss", kind="stable")
    rows = rows.sort_values("model", key=lambda m: m != comparison.reference, kind="stable")
    pairs = [
        f"{score(row.log_loss)} for {row.model} (published: {score(row.published_log_loss)})"
        for row in rows.itertuples()
        if learned_in_study(comparison, str(row.model))
    ]
    tasks = f"On {rows['tasks'].iloc[0]} of the 36 tasks of {wording.STUDY}"
    ours = f"{tasks}, log loss here is {listed(pairs[:3])}."
    if not pairs:
        ours = f"{rows['tasks'].iloc[0]} of the 36 tasks of {wording.STUDY} ran here."
    yield f"{ours} {did_not_learn(comparison, rows['model'])}".strip()
