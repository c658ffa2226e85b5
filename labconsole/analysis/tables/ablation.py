"""Variants of one model, each set against the one with its default settings."""

import json
import math
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    RECORD,
    ReportTable,
    lay_out,
    mean_column,
    text_columns,
)
from labconsole.learners.info import Setting
from labconsole.learners.settings import show
from labconsole.metrics import ENERGY, STATE, TIME
from labconsole.results import wording
from labconsole.results.table import Column
from labconsole.statistics import rank_tests
from labconsole.statistics.combining import mean_of


def families(comparison: Comparison) -> Iterator[pd.DataFrame]:
    """Yields the main score of each model's variants, on the datasets that all of them finished.

    The first column is the baseline that the other variants are set against.
    """
    searched = comparison.runs["label"][comparison.runs["tuning_uid"].notna()]
    kinds = comparison.kinds
    # Variants of a tuned model share its search, so they are compared with each other.
    for _, members in kinds.groupby(["model", "suffix", kinds.index.isin(searched)], sort=False):
        values = comparison.grid(comparison.measures.headline)[members.index].dropna()
        if len(members) > 1 and len(values):
            plainest = min(members.index, key=lambda model: model.count("="))
            baseline = comparison.reference if comparison.reference in values else plainest
            yield values[[baseline, *members.index.drop(baseline)]]


def sweeps(
    comparison: Comparison, values: pd.DataFrame
) -> Iterator[tuple[str, dict[str, Setting]]]:
    """Yields each swept setting of a family, with its value in each variant, in rising order.

    A sweep is the baseline, and the variants that differ from it in that setting alone.
    """
    runs = _first_runs(comparison, values)
    settings = runs["settings"].map(json.loads)
    others = runs[["retrain", "history", "threads", "code", "tags"]].astype(object).fillna("")
    settings, baseline = settings[(others == others.iloc[0]).all(axis=1)], settings.iloc[0]
    for name in baseline:
        swept = {
            model: chosen[name]
            for model, chosen in settings.items()
            if name in chosen and chosen == baseline | {name: chosen[name]}
        }
        if len(set(map(show, swept.values()))) == len(swept) > 1:
            yield name, dict(sorted(swept.items(), key=lambda pair: _rising(pair[1])))


def _rising(value: Setting) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, show(value))


def _first_runs(comparison: Comparison, values: pd.DataFrame) -> pd.DataFrame:
    runs = comparison.runs[comparison.runs["dataset"] == values.index[0]]
    return runs.drop_duplicates("label").set_index("label").loc[values.columns]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    if scores := list(families(comparison)):
        yield _variants(comparison, scores)
        yield from _settings(comparison, scores)


def _variants(comparison: Comparison, scores: list[pd.DataFrame]) -> ReportTable:
    frames, parts = [], []
    measures = comparison.measures
    change = f"{measures.stem}_change"
    for values in scores:
        headline, *errors = measures.scores(len(values))
        baseline, *others = values.columns
        frame = pd.DataFrame({"baseline": baseline, "datasets": len(values)}, index=values.columns)
        grids = {
            metric: comparison.grid(metric).loc[values.index, values.columns].dropna()
            for metric in (headline, *errors, ENERGY, TIME, STATE)
        }
        for metric, grid in grids.items():
            frame = frame.join(comparison.means(metric, grid))
        frame[change] = frame[headline.key] - frame[headline.key][baseline]
        for name, grid in (("energy", grids[ENERGY]), ("time", grids[TIME])):
            frame[f"{name}_ratio"] = [
                rank_tests.mean_ratio(grid[m], grid[baseline])[0] for m in grid
            ]
        pairs = [(model, baseline) for model in others]
        contests = rank_tests.compare_pairs(
            values, higher_is_better=headline.higher_is_better, pairs=pairs
        )
        frame = frame.join(contests.set_index("model")[["wins", "ties", "losses", "p_holm"]])
        frame = frame.rename_axis("model").reset_index()
        testable = len(values) >= rank_tests.datasets_needed(len(pairs))
        columns = [
            Column("Variant", "model"),
            mean_column(headline),
            Column("Change", change, wording.change(headline)),
            RECORD,
            *([Column("p (Holm)", "p_holm", wording.p_value)] if testable else []),
            *map(mean_column, errors),
            Column("Energy ratio", "energy_ratio", wording.times),
            Column("Time ratio", "time_ratio", wording.times),
            Column(STATE.title, STATE.key, text.size),
        ]
        frames.append(frame.astype(dict.fromkeys(["wins", "ties", "losses"], "Int64")))
        parts.append(
            lay_out(frame, columns, f"Against {baseline}, {comparison.named(values.index)}")
        )
    return ReportTable(
        "ablation",
        "ablation",
        "Variants of one model",
        "Means over the datasets that all of a model's variants finished. Wins and tests are of "
        f"{measures.headline.name}, corrected over that model's variants; ratios are geometric "
        "means. There is no p where the datasets are too few for any variant to reach 0.05.",
        pd.concat(frames),
        parts,
    ).with_energy(comparison)


def _settings(comparison: Comparison, scores: list[pd.DataFrame]) -> Iterator[ReportTable]:
    """Shows the effect of each setting alone. That is fair only for a full grid of settings."""
    rows = []
    shown = (*comparison.measures.scores(max(map(len, scores))), ENERGY, TIME)
    for values in scores:
        stored = _first_runs(comparison, values)["settings"]
        settings = pd.DataFrame(
            [{k: show(v) for k, v in json.loads(saved).items()} for saved in stored],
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
                for metric, variants in means.items():
                    parts = [row.interval(metric) for row in variants if row.label in group.index]
                    mean = mean_of(parts, needs_all=metric in (ENERGY, TIME))
                    rows[-1] |= wording.interval_columns(metric.key, mean)
    if rows:
        frame = pd.DataFrame(rows)
        columns = text_columns("model", "setting", "value")
        columns += [mean_column(m, comparison.title_of(m)) for m in shown]
        yield ReportTable(
            "ablation_settings",
            "ablation",
            "Each setting on its own",
            "Means over the variants with that value, which cover all of the other settings.",
            frame,
            [lay_out(frame, columns)],
        ).with_energy(comparison)
