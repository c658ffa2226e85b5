"""Leakage beside the main score and the cost, and by the rows' age."""

from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.leakage import AUC_KEYS, NO_GUARANTEE, TPR_KEYS, audited
from labconsole.analysis.tables.table import (
    MODEL,
    ReportTable,
    by_dataset,
)
from labconsole.metrics import KEPT_ROWS, RECONSTRUCTION
from labconsole.results import wording
from labconsole.results.table import Column, interval_at

_LEAKAGE: tuple[Column, ...] = (
    Column("Membership AUC", interval_at(AUC_KEYS[0]), text.score),
    Column("Found at 1% false alarms", interval_at(TPR_KEYS[0]), wording.percent),
    Column("Rows in the kept state", KEPT_ROWS.key, wording.percent),
    Column("Rebuilt rows nearer by", interval_at(RECONSTRUCTION.key), wording.percent),
)


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    whole = audited(comparison)
    if whole.empty:
        return
    yield _beside_score_and_cost(comparison, whole)
    by_age = audited(comparison, by_age=True)
    if len(by_age) > len(whole):
        yield _by_age(by_age)


def _beside_score_and_cost(comparison: Comparison, leakage: pd.DataFrame) -> ReportTable:
    score, cost = comparison.measures.headline, comparison.cost
    cells = list(zip(leakage["dataset"], leakage["model"], strict=True))
    frame = leakage.copy()
    for place, metric in enumerate((score, cost), start=2):
        means = [comparison.rows[cell].mean(metric) for cell in cells]
        frame.insert(place, metric.key, pd.Series(means, frame.index, "float64"))
    if cost.uses_energy:
        frame["energy_source"] = [comparison.rows[cell].first["energy_source"] for cell in cells]
    columns = [
        MODEL,
        Column(score.title, score.key, score.show),
        Column(comparison.title_of(cost), cost.key, cost.show),
        *_LEAKAGE,
        Column("Remark", "note"),
    ]
    return ReportTable(
        "leakage",
        "leakage",
        "What the final model gives away",
        "How well a row's loss tells training rows from similar test rows, with 95% intervals over "
        "the rows. Chance is an AUC of 0.5, and 1% found. Next is the share of the training rows "
        "that stand, exactly or nearly, in what the model keeps. Last is how much nearer the rows "
        f"that were rebuilt from it are to training rows than to test rows. {NO_GUARANTEE}",
        frame,
        by_dataset(frame, columns),
        comparison.energy_note if cost.uses_energy else "",
    )


def _by_age(frame: pd.DataFrame) -> ReportTable:
    columns = [
        MODEL,
        Column("Age (segments)", ("age_from", "age_to"), _ages),
        Column("Non-members", "non_members", wording.whole),
        *_LEAKAGE,
    ]
    return ReportTable(
        "leakage_by_age",
        "leakage",
        "Leakage by the age of a row",
        "The stream's last segment has age 0. A rate of 1% needs about 100 non-members, and is "
        "unknown with fewer.",
        frame,
        by_dataset(frame, columns),
        folded=True,
    )


def _ages(first: float, last: float) -> str:
    return " to ".join(map(wording.whole, dict.fromkeys((first, last))))
