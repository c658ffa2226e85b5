"""What serving costs, and which variant to deploy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    MODEL,
    ReportTable,
    by_dataset,
)
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.advice.advising import Advice, advice_rows
from labconsole.results.options import ReportOptions
from labconsole.results.serving import serving_costs
from labconsole.results.table import Column, interval_at

_JOULES = "joules_per_prediction"


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    rows = [
        {
            "dataset": row.first["dataset"],
            "model": row.label,
            "batch": batch,
            "runs": cost.joules.runs,
            **wording.interval_columns(_JOULES, cost.joules),
            "latency_median": cost.latency_median,
            "latency_p99": cost.latency_p99,
            "energy_source": row.first["energy_source"],
            "energy_note": cost.energy_note,
        }
        for row in comparison.rows.values()
        for batch, cost in serving_costs(row).items()
    ]
    if not rows:
        return
    frame = pd.DataFrame(rows)
    columns = [
        MODEL,
        Column("Batch", "batch", wording.whole),
        Column("Energy a prediction (mJ)", interval_at(_JOULES), _thousandths),
        Column("Median latency (ms)", "latency_median", _thousandths),
        Column("99th percentile (ms)", "latency_p99", _thousandths),
        Column("Flags", "energy_note"),
    ]
    yield ReportTable(
        "serving",
        "deployment",
        "Serving the final model",
        "Energy is for one row, with its 95% interval, and latency for one call. Serving is in no "
        "run's energy. The command advise turns these figures into a year's.",
        frame,
        by_dataset(frame, columns),
        _gross_note(frame),
    )


def advice_table(answers: Sequence[Advice]) -> ReportTable:
    frame = pd.DataFrame(advice_rows(answers))
    parts = [
        replace(answer.table, remarks=[" ".join(answer.sentences), *answer.assumptions])
        for answer in answers
    ]
    note = "Ranked by a year's energy, with 95% intervals. Its assumptions follow each table."
    return ReportTable(
        "advice", "deployment", "Which variant to deploy", note, frame, parts, _gross_note(frame)
    )


def _gross_note(frame: pd.DataFrame) -> str:
    return wording.energy_note(sources_in(frame["energy_source"]), ReportOptions())


def _thousandths(value: float) -> str:
    return text.number(1000 * value)
