"""Whether models differ: by rank tests over the datasets, and pair by pair on each dataset."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    DATASET,
    MODEL,
    RECORD,
    ReportTable,
    lay_out,
    measure_heading,
)
from labconsole.metrics import BY_KEY, ENERGY, TIME, Metric
from labconsole.results import wording
from labconsole.results.differences import evidence
from labconsole.results.ranking import Ranking
from labconsole.results.table import Column, interval_at
from labconsole.results.variant import VariantResult
from labconsole.statistics import rank_tests

# With more pairs than this, each model is set only against its dataset's leader.
_MOST_PAIRS = 200
_MOST_PAIRS_ON_A_PAGE = 1_000
_DIFFERENCE = wording.interval_keys("difference")


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from _friedman(comparison)
    yield from _pairwise(comparison)
    yield from _differences(comparison)


def _friedman(comparison: Comparison) -> Iterator[ReportTable]:
    rows = []
    for metric in comparison.measures.ranked:
        values = comparison.complete(metric)
        if result := rank_tests.friedman(values):
            datasets, models = values.shape
            gap = rank_tests.critical_difference(models, datasets)
            rows.append(
                (metric.key, datasets, models, result.statistic, result.p, result.method, gap)
            )
    if not rows:
        return
    keys = ["measure", "datasets", "models", "statistic", "p", "method", "critical_difference"]
    frame = pd.DataFrame(rows, columns=keys)
    columns: list[Column] = [
        Column("Measure", lambda row: comparison.title_of(BY_KEY[row["measure"]])),
        Column("p from", "method"),
        Column("Datasets", "datasets", wording.whole),
        Column("Models", "models", wording.whole),
        Column("Statistic", "statistic", wording.two_places),
        Column("p", "p", wording.p_value),
        Column("Critical difference", "critical_difference", wording.two_places),
    ]
    note = "A small p says that the models do not all rank alike. Ties are corrected for. "
    note += "Two average ranks that are further apart than Nemenyi's critical difference differ."
    if (frame["method"] == "permutation").any():
        note += " A permutation p comes from 9,999 shuffles, so it is never under 0.0001."
    parts = [lay_out(frame[frame["measure"].map(BY_KEY).map(comparison.shows)], columns)]
    table = ReportTable("friedman", "ranks", "Friedman's test", note, frame, parts, folded=True)
    yield table.with_energy(comparison)


def _pairwise(comparison: Comparison) -> Iterator[ReportTable]:
    frames, parts = [], []
    for metric in comparison.measures.ranked:
        values = comparison.complete(metric)
        if len(values) < 2 or values.shape[1] < 2:
            continue
        frame = comparison.pairs(metric).assign(datasets=len(values))
        frame.insert(0, "measure", metric.key)
        columns = [
            MODEL,
            Column("Against", "other"),
            RECORD,
            Column("Effect size", "effect_size", lambda size: wording.signed(size, 2)),
            Column("p (this pair alone)", "p", wording.p_value, optional=True),
        ]
        if comparison.testable(metric):
            columns.append(Column("p (Holm)", "p_holm", wording.p_value, optional=True))
        columns.append(Column("Differ (Holm)", "significant", _shown_to_differ))
        frames.append(frame)
        if len(frame) > _MOST_PAIRS_ON_A_PAGE:
            frame = frame[frame["model"] == frame["model"].iloc[0]]
        if comparison.shows(metric):
            parts.append(lay_out(frame, columns, measure_heading(comparison, metric)))
    if not frames:
        return
    frame = pd.concat(frames)
    test = (
        "Two-sided Wilcoxon signed-rank tests, Holm-corrected over a measure's pairs, at 0.05. "
        "Not shown means that the test found no difference, not that there is none."
    )
    if frame["significant"].isna().any():
        needed = rank_tests.datasets_needed(int(frame["measure"].value_counts().max()))
        test += f" So many pairs cannot be tested on fewer than {needed} datasets."
    if max(map(len, frames)) > _MOST_PAIRS_ON_A_PAGE:
        test += " Only the best-ranked model's pairs are shown here, and the CSV file has all."
    yield ReportTable(
        "pairwise",
        "ranks",
        "Every pair of models",
        f"{test} The effect size is the rank-biserial correlation: +1 if the model always wins.",
        frame,
        parts,
        folded=True,
    ).with_energy(comparison)


def _shown_to_differ(significant: float) -> str:
    return "cannot be tested" if math.isnan(significant) else "yes" if significant else "not shown"


def _differences(comparison: Comparison) -> Iterator[ReportTable]:
    groups = [group.rows for group in comparison.results.by_dataset]
    groups.sort(key=lambda rows: comparison.datasets.index(rows[0].first["dataset"]))
    every_pair = sum(len(rows) * (len(rows) - 1) // 2 for rows in groups) <= _MOST_PAIRS
    cost = ENERGY if comparison.energy_sources else TIME
    frames, parts = [], []
    for metric in (*comparison.measures.scores(), cost):
        pairs = [pair for rows in groups for pair in _pairs(rows, metric, every_pair)]
        frame = pd.DataFrame(
            [_difference(one, other, metric) for one, other in pairs],
            columns=["measure", "dataset", "model", "other", *_DIFFERENCE, "verdict"],
        )
        if frame.empty:
            continue
        show = text.number if metric is cost else wording.change(metric)
        columns = [
            *([DATASET] if len(comparison.datasets) > 1 else []),
            MODEL,
            Column("Against", "other"),
            Column("Verdict", "verdict"),
            Column("Difference", interval_at("difference"), show),
        ]
        frames.append(frame.astype(dict.fromkeys(_DIFFERENCE, "float64")))
        parts.append(lay_out(frames[-1], columns, comparison.title_of(metric)))
    if not frames:
        return
    note = (
        "The model's mean minus the other's, with a 95% interval for each pair on its own. Scores "
        "are compared by a paired bootstrap over blocks of the scored rows, and costs by the "
        "scatter of their runs. A tie is a small gap whose interval holds zero. Untested means "
        "that there are too few runs to tell, and does not say that the two are alike."
    )
    if not every_pair:
        note += " Each model is set against its dataset's best."
    yield ReportTable(
        "differences",
        "change",
        "Whether two models differ on a dataset",
        note,
        pd.concat(frames),
        parts,
        folded=len(frames[0]) > 10,
    ).with_energy(comparison)


def _pairs(
    rows: Sequence[VariantResult], metric: Metric, every_pair: bool
) -> Iterator[tuple[VariantResult, VariantResult]]:
    known = [row for row in rows if row.mean(metric) is not None]
    known.sort(key=lambda row: row.mean(metric) or 0.0, reverse=metric.higher_is_better)
    for one, other in combinations(known, 2):
        if (every_pair or one is known[0]) and (not metric.uses_energy or one.meter == other.meter):
            yield one, other


def _difference(one: VariantResult, other: VariantResult, metric: Metric) -> tuple:
    result = evidence(one, other, metric)
    gap = result.lead
    verdict = {True: "better", False: "tie", None: "untested"}[result.differ]
    if result.doubt or (verdict == "tie" and not Ranking.between(one, other, metric).tied):
        verdict = "not sure"
    names = (metric.key, one.first["dataset"], one.label, other.label)
    return *names, gap.mean, gap.low, gap.high, verdict
