"""This table sets the trivial baselines beside the models that fail to beat them."""

from collections.abc import Iterator

import pandas as pd

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import DATASET, ReportTable, lay_out
from labconsole.results.cautions import beats
from labconsole.results.table import Column
from labconsole.text import listed


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    scores, records = comparison.measures.scores(), []
    for group in comparison.results.by_dataset:
        models = [row for row in group.rows if row.mean(scores[0]) is not None and not row.trivial]
        for baseline in group.baselines:
            behind = [row.label for row in models if not beats(row, baseline)]
            records.append(
                {"dataset": baseline.first.dataset, "baseline": baseline.label}
                | {metric.key: baseline.mean(metric) for metric in scores}
                | {"unbeaten_by": listed(behind) if behind else ""}
            )
    if records:
        frame = pd.DataFrame(records)
        columns: list[Column] = [
            *([DATASET] if len(comparison.datasets) > 1 else []),
            Column("Baseline", "baseline"),
            *(Column(metric.title, metric.key, metric.show) for metric in scores),
            Column("Not surely beaten by", "unbeaten_by"),
        ]
        note = "These ignore the features. They are scored on the models' rows, and not metered."
        title, parts = "Trivial baselines", [lay_out(frame, columns)]
        yield ReportTable("baselines", "change", title, note, frame, parts, folded=True)
