"""Scores with intervals that cover which rows happened to be scored."""

from collections.abc import Iterator, Sequence

import pandas as pd

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    MODEL,
    ReportTable,
    by_dataset,
    mean_column,
)
from labconsole.metrics import ACCURACY, BRIER, CALIBRATION, LOG_LOSS, Metric
from labconsole.results import wording
from labconsole.results.table import Column
from labconsole.statistics.blocks import CALIBRATION_BINS


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    """Yields a row for each variant that kept block sums."""
    bootstrapped: Sequence[Metric]
    if comparison.measures.task == "regression":
        name, section, bootstrapped, plain = "errors", "datasets", comparison.measures.scores(), []
        note = "RMSE far above MAE means that a few rows have most of the error."
    else:
        name, section = "calibration", "classes"
        shown = dict.fromkeys((comparison.measures.headline, ACCURACY, LOG_LOSS, BRIER))
        bootstrapped, plain = [m for m in shown if m is not CALIBRATION], [CALIBRATION]
        note = (
            "Calibration error is the mean gap between the top probability and the share of right "
            f"answers, in {CALIBRATION_BINS} bins; few rows inflate it."
        )
    records = []
    for (dataset, model), row in comparison.rows.items():
        if runs := [sums for seeds in row.sums.values() for sums in seeds]:
            record = {"dataset": dataset, "model": model, "rows": runs[0].rows}
            for metric in bootstrapped:
                record |= wording.interval_columns(metric.key, row.sampling_interval(metric))
            records.append(record | {metric.key: row.mean(metric) for metric in plain})
    if not records:
        return
    frame = pd.DataFrame(records)
    columns = [
        MODEL,
        Column("Scored rows", "rows", wording.whole),
        *map(mean_column, bootstrapped),
        *(Column(metric.title, metric.key, metric.show) for metric in plain),
    ]
    yield ReportTable(
        name,
        section,
        "Scores with the error of the scored rows",
        "These 95% intervals also cover which rows happened to be scored, as those over seeds do "
        f"not. {note}",
        frame,
        by_dataset(frame, columns),
        folded=len(comparison.datasets) > 2,
    )
