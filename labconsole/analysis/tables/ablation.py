"""Variants of one model, each set against the one with its default settings."""

import json
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.contests import RECORD
from labconsole.analysis.tables.results import ends_last, mean_column, with_source
from labconsole.analysis.tables.table import Column, ReportTable, lay_out
from labconsole.learners.settings import show
from labconsole.metrics import ENERGY, STATE, TIME
from labconsole.results import wording
from labconsole.statistics import rank_tests
from labconsole.statistics.combining import mean_of


def families(comparison: Comparison) -> Iterator[pd.DataFrame]:
    """For each model with variants, the headline where all finished. The baseline is first."""
    searched = comparison.runs["label"][comparison.runs["tuning_uid"].notna()]
    kinds = comparison.kinds
    # Variants of a tuned model share its search, so they are compared with each other.
    for _, members in kinds.groupby(["model", "suffix", kinds.index.isin(searched)], sort=False):
        values = comparison.grid(comparison.measures.headline)[members.index].dropna()
        if len(members) > 1 and len(values):
            plainest = min(members.index, key=lambda model: model.count("="))
            baseline = comparison.reference if comparison.reference in values else plainest
            yield values[[baseline, *members.index.drop(baseline)]]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    found = list(families(comparison))
    if found:
        yield _variants(comparison, found)
        yield from _settings(comparison, found)


def _variants(comparison: Comparison, found: list[pd.DataFrame]) -> ReportTable:
    parts, blocks = [], []
    measures = comparison.measures
    change = f"{measures.stem}_change"
    for values in found:
        headline, *errors = measures.scores(len(values))
        baseline, *others = values.columns
        part = pd.DataFrame({"baseline": baseline, "datasets": len(values)}, index=values.columns)
        grids = {
            metric: comparison.grid(metric).loc[values.index, values.columns].dropna()
            for metric in (headline, *errors, ENERGY, TIME, STATE)
        }
        for metric, grid in grids.items():
            part = part.join(comparison.means(metric, grid))
        part[change] = part[headline.key] - part[headline.key][baseline]
        for name, grid in (("energy", grids[ENERGY]), ("time", grids[TIME])):
            part[f"{name}_ratio"] = [
                rank_tests.mean_ratio(grid[m], grid[baseline])[0] for m in grid
            ]
        pairs = [(model, baseline) for model in others]
        contests = rank_tests.compare_pairs(values, higher_is_better=True, pairs=pairs)
        part = part.join(contests.set_index("model")[["wins", "ties", "losses", "p_holm"]])
        part = part.rename_axis("model").reset_index()
        testable = len(values) >= rank_tests.datasets_needed(len(pairs))
        columns = [
            Column("Variant", "model"),
            mean_column(headline),
            Column("Change", change, wording.change(headline)),
            RECORD,
            *[Column("p (Holm)", "p_holm", wording.p_value)] * testable,
            *map(mean_column, errors),
            Column("Energy ratio", "energy_ratio", wording.times),
            Column("Time ratio", "time_ratio", wording.times),
            Column(STATE.title, STATE.key, text.size),
        ]
        parts.append(part.astype(dict.fromkeys(["wins", "ties", "losses"], "Int64")))
        blocks.append(
            lay_out(part, columns, f"Against {baseline}, {comparison.named(values.index)}")
        )
    return ReportTable(
        "ablation",
        "ablation",
        "Variants of one model",
        "Means over the datasets that all of a model's variants finished. Wins and tests are of "
        f"{measures.headline.name}, corrected over that model's variants; ratios are geometric "
        "means. There is no p where the datasets are too few for any variant to reach 0.05.",
        ends_last(with_source(pd.concat(parts), comparison)),
        blocks,
        comparison.energy_note,
    )


def _settings(comparison: Comparison, found: list[pd.DataFrame]) -> Iterator[ReportTable]:
    """The effect of each setting alone, where a full grid of several makes that fair."""
    rows = []
    shown = (*comparison.measures.scores(max(map(len, found))), ENERGY, TIME)
    for values in found:
        runs = comparison.runs[comparison.runs["dataset"] == values.index[0]]
        stored = runs.drop_duplicates("label").set_index("label")["settings"][values.columns]
        settings = pd.DataFrame(
            [{k: show(v) for k, v in json.loads(each).items()} for each in stored],
            index=values.columns,
        )
        varied = settings.loc[:, settings.nunique() > 1]
        full = varied.nunique().prod() == len(varied) and not varied.duplicated().any()
        if varied.shape[1] < 2 or not full:
            continue
        means = {
            m: comparison.over(comparison.grid(m).loc[values.index, values.columns].dropna()).rows
            for m in shown
        }
        kind = comparison.kinds.loc[values.columns[0]]
        for name in varied:
            for value, group in varied.groupby(name, sort=False):
                head = {"model": kind["model"] + kind["suffix"], "setting": name, "value": value}
                rows.append({**head, "variants": len(group)})
                for metric, own in means.items():
                    parts = [row.interval(metric) for row in own if row.label in group.index]
                    found_mean = mean_of(parts, needs_all=metric in (ENERGY, TIME))
                    rows[-1] |= wording.interval_columns(metric.key, found_mean)
    if rows:
        frame = pd.DataFrame(rows)
        columns = [Column(key.title(), key) for key in ("model", "setting", "value")]
        columns += [mean_column(m, comparison.title_of(m)) for m in shown]
        yield ReportTable(
            "ablation_settings",
            "ablation",
            "Each setting on its own",
            "Means over the variants with that value, which cover all of the other settings.",
            ends_last(with_source(frame, comparison)),
            [lay_out(frame, columns)],
            comparison.energy_note,
        )
