"""Scores with intervals that cover which rows happened to be scored."""

from collections.abc import Iterator, Sequence

import pandas as pd

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.results import mean_column
from labconsole.analysis.tables.table import Column, ReportTable, lay_out
from labconsole.metrics import Metric
from labconsole.results import wording


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    """For regression. Classification has the same with its calibration, in `classes`."""
    if any(row.sums for row in comparison.rows.values()):
        note = "RMSE far above MAE means that a few rows have most of the error."
        yield scored_rows(comparison, "errors", "datasets", comparison.measures.scores(), note)


def scored_rows(
    comparison: Comparison,
    name: str,
    section: str,
    bootstrapped: Sequence[Metric],
    note: str,
    plain: Sequence[Metric] = (),
) -> ReportTable:
    """A row for each variant that kept block sums. The `plain` scores get no interval."""
    records = []
    for (dataset, model), row in comparison.rows.items():
        if runs := [sums for seeds in row.sums.values() for sums in seeds]:
            record = {"dataset": dataset, "model": model, "rows": runs[0].rows}
            for metric in bootstrapped:
                record |= wording.interval_columns(metric.key, row.sampling_interval(metric))
            records.append(record | {metric.key: row.mean(metric) for metric in plain})
    frame = pd.DataFrame(records)
    columns = [
        Column("Model", "model"),
        Column("Scored rows", "rows", wording.whole),
        *map(mean_column, bootstrapped),
        *(Column(metric.title, metric.key, metric.show) for metric in plain),
    ]
    return ReportTable(
        name,
        section,
        "Scores with the error of the scored rows",
        "These 95% intervals also cover which rows happened to be scored, as those over seeds do "
        f"not. {note}",
        frame,
        [lay_out(part, columns, title) for title, part in frame.groupby("dataset", sort=False)],
        folded=len(comparison.datasets) > 2,
    )
