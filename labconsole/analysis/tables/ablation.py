"""Variants of one model, each set against the one with its default settings."""

import json
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis import wording
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.contests import RECORD
from labconsole.analysis.tables.results import ends_last, mean_column, over_datasets, with_source
from labconsole.analysis.tables.table import Column, ReportTable, lay_out
from labconsole.learners.settings import show
from labconsole.metrics import ACCURACY, ENERGY, LOG_LOSS, STATE, TIME
from labconsole.statistics import rank_tests
from labconsole.statistics.combining import mean_of


def families(comparison: Comparison) -> Iterator[pd.DataFrame]:
    """For each model with variants, their accuracy where all finished. The baseline is first."""
    searched = comparison.runs["model"][comparison.runs["tuning_uid"].notna()]
    kinds = comparison.kinds
    # Variants of a tuned model share its search, so they are compared with each other.
    for _, members in kinds.groupby(["family", "suffix", kinds.index.isin(searched)], sort=False):
        values = comparison.grid(ACCURACY)[members.index].dropna()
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
    for values in found:
        baseline, *others = values.columns
        part = pd.DataFrame({"baseline": baseline, "datasets": len(values)}, index=values.columns)
        grids = {
            metric: comparison.grid(metric).loc[values.index, values.columns].dropna()
            for metric in (ACCURACY, LOG_LOSS, ENERGY, TIME, STATE)
        }
        for metric, grid in grids.items():
            part = part.join(comparison.means(metric, grid))
        part["accuracy_change"] = part[ACCURACY.key] - part[ACCURACY.key][baseline]
        for name, grid in (("energy", grids[ENERGY]), ("time", grids[TIME])):
            part[f"{name}_ratio"] = [
                rank_tests.mean_ratio(grid[m], grid[baseline])[0] for m in grid
            ]
        pairs = [(model, baseline) for model in others]
        contests = rank_tests.compare_pairs(values, higher_is_better=True, pairs=pairs)
        part = part.join(contests.set_index("model")[["wins", "ties", "losses", "p_holm"]])
        part = part.rename_axis("model").reset_index()
        columns = [
            Column("Variant", "model"),
            mean_column(ACCURACY),
            Column("Change", "accuracy_change", wording.signed),
            RECORD,
            Column("p (Holm)", "p_holm", wording.p_value, optional=True),
            mean_column(LOG_LOSS),
            Column("Energy ratio", "energy_ratio", wording.times),
            Column("Time ratio", "time_ratio", wording.times),
            Column(STATE.title, STATE.key, text.size),
        ]
        parts.append(part.astype(dict.fromkeys(["wins", "ties", "losses"], "Int64")))
        blocks.append(lay_out(part, columns, f"Against {baseline}, {over_datasets(values)}"))
    return ReportTable(
        "ablation",
        "ablation",
        "Variants of one model",
        "Means over the datasets that all of a model's variants finished. Wins and tests are of "
        "balanced accuracy, corrected over that model's variants; ratios are geometric means.",
        ends_last(with_source(pd.concat(parts), comparison)),
        blocks,
        comparison.energy_note,
    )


def _settings(comparison: Comparison, found: list[pd.DataFrame]) -> Iterator[ReportTable]:
    """The effect of each setting alone, where a full grid of several makes that fair."""
    rows = []
    for values in found:
        runs = comparison.runs[comparison.runs["dataset"] == values.index[0]]
        stored = runs.drop_duplicates("model").set_index("model")["settings"][values.columns]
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
            for m in (ACCURACY, LOG_LOSS, ENERGY, TIME)
        }
        kind = comparison.kinds.loc[values.columns[0]]
        for name in varied:
            for value, group in varied.groupby(name, sort=False):
                head = {"model": kind["family"] + kind["suffix"], "setting": name, "value": value}
                rows.append({**head, "variants": len(group)})
                for metric, own in means.items():
                    parts = [row.interval(metric) for row in own if row.label in group.index]
                    found_mean = mean_of(parts, needs_all=metric in (ENERGY, TIME))
                    rows[-1] |= wording.interval_columns(metric.key, found_mean)
    if rows:
        frame = pd.DataFrame(rows)
        columns = [Column(key.title(), key) for key in ("model", "setting", "value")]
        columns += [mean_column(m) for m in (ACCURACY, LOG_LOSS, ENERGY, TIME)]
        yield ReportTable(
            "ablation_settings",
            "ablation",
            "Each setting on its own",
            "Means over the variants with that value, which cover all of the other settings.",
            ends_last(with_source(frame, comparison)),
            [lay_out(frame, columns)],
            comparison.energy_note,
        )
