"""What the block sums say beyond the headline: calibration, recall by class and confusions."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.errors import scored_rows
from labconsole.analysis.tables.table import Best, ReportTable, TablePart
from labconsole.metrics import ACCURACY, BRIER, CALIBRATION, LOG_LOSS
from labconsole.results import wording
from labconsole.results.cautions import where
from labconsole.results.ranking import VariantResult
from labconsole.statistics.blocks import CALIBRATION_BINS, OTHER, BlockSums

# What the page shows. The CSV files hold everything.
_MOST_MATRICES = 12
_MOST_CLASSES_IN_A_MATRIX = 15
_MOST_LINES = 30


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    rows = [row for row in comparison.rows.values() if row.sums]
    if not rows:
        return
    yield _calibration(comparison)
    datasets = comparison.recordings.datasets.drop_duplicates("dataset")
    stored = dict(zip(datasets["dataset"], datasets["summary"], strict=True))
    confusions = {row: _confusion_of(row, stored[row.first["dataset"]]) for row in rows}
    yield _recall(confusions)
    yield _confusion(comparison, confusions)


def _calibration(comparison: Comparison) -> ReportTable:
    note = (
        "Calibration error is the mean gap between the top probability and the share of right "
        f"answers, in {CALIBRATION_BINS} bins; few rows inflate it."
    )
    bootstrapped = (ACCURACY, LOG_LOSS, BRIER)
    return scored_rows(comparison, "calibration", "classes", bootstrapped, note, [CALIBRATION])


class _Confusion:
    """Rows by true and chosen class, as a mean over a variant's seeds and splits."""

    def __init__(self, counts: Counter[tuple[int, int]], runs: int, names: list[str]) -> None:
        self.cells = {cell: count / runs for cell, count in sorted(counts.items())}
        self.names = names
        self.rows: dict[int, float] = {}
        for (true, _), count in self.cells.items():
            self.rows[true] = self.rows.get(true, 0.0) + count

    def name(self, label: int) -> str:
        return "(other)" if label == OTHER else self.names[label]


def _confusion_of(row: VariantResult, summary: dict) -> _Confusion:
    runs = [sums for seeds in row.sums.values() for sums in seeds if isinstance(sums, BlockSums)]
    counts = Counter[tuple[int, int]]()
    for sums in runs:
        counts.update(sums.confusion())
    known = summary.get("class_names", ())
    classes = range(max(sums.classes for sums in runs))
    return _Confusion(counts, len(runs), [str(known[c] if c < len(known) else c) for c in classes])


def _recall(confusions: dict[VariantResult, _Confusion]) -> ReportTable:
    frame = pd.DataFrame(
        [
            (
                row.first["dataset"],
                row.label,
                own.name(true),
                rows,
                own.cells.get((true, true), 0) / rows,
            )
            for row, own in confusions.items()
            for true, rows in own.rows.items()
        ],
        columns=["dataset", "model", "class", "rows", "recall"],
    )
    parts = []
    for dataset, own in frame.groupby("dataset", sort=False):
        recalls: dict[str, dict[str, float]] = {}
        for model, name, recall in zip(own["model"], own["class"], own["recall"], strict=True):
            recalls.setdefault(model, {})[name] = recall
        grid = pd.DataFrame(recalls)
        subtitle = str(dataset)
        if len(grid) > _MOST_LINES:
            grid = grid.loc[grid.mean(axis=1).nsmallest(_MOST_LINES).index]
            subtitle += f", the {_MOST_LINES} hardest classes"
        sizes = own.groupby("class")["rows"].mean()
        cells = [
            [text.printable(name), wording.whole(sizes[name]), *map(text.score, shares)]
            for name, *shares in grid.itertuples()
        ]
        header = ["Class", "Rows", *map(text.printable, grid.columns)]
        parts.append(TablePart(subtitle, header, [False, *[True] * (len(header) - 1)], cells))
    note = (
        "The share of each class's scored rows that a model got right, over its seeds and splits."
    )
    return ReportTable("recall", "classes", "Recall by class", note, frame, parts, folded=True)


def _confusion(comparison: Comparison, confusions: dict[VariantResult, _Confusion]) -> ReportTable:
    frame = pd.DataFrame(
        [
            (row.first["dataset"], row.label, own.name(true), own.name(chosen), count)
            for row, own in confusions.items()
            for (true, chosen), count in own.cells.items()
        ],
        columns=["dataset", "model", "true_class", "chosen_class", "rows"],
    )
    note = "Rows by their true class and the class chosen, as a mean over seeds and splits."
    shown = list(confusions)
    if len(shown) > _MOST_MATRICES:
        by_accuracy = sorted(shown, key=lambda row: row.mean(ACCURACY) or 0.0)
        best = {row.first["dataset"]: row for row in by_accuracy}
        shown = [best[dataset] for dataset in comparison.datasets if dataset in best]
        note += " Each dataset's most accurate model is shown, and the CSV file has all."
    parts = [_matrix(f"{row.label} on {where(row)}", confusions[row]) for row in shown]
    return ReportTable(
        "confusion", "classes", "Confusion matrices", note, frame, parts, folded=True
    )


def _matrix(subtitle: str, own: _Confusion) -> TablePart:
    if len(own.names) > _MOST_CLASSES_IN_A_MATRIX:
        mistakes = [cell for cell in own.cells if cell[0] != cell[1]]
        mistakes.sort(key=lambda cell: -own.cells[cell])
        lines = [
            [*(text.printable(own.name(label)) for label in cell), _count(own.cells[cell])]
            for cell in mistakes[:_MOST_LINES]
        ]
        header = ["True class", "Chosen", "Rows"]
        return TablePart(f"{subtitle}, the commonest mistakes", header, [False, False, True], lines)
    names = [text.printable(name) for name in own.names]
    lines = []
    for true in own.rows:
        counts = [_count(own.cells.get((true, chosen), 0)) for chosen in range(len(names))]
        counts[true] = Best(counts[true])
        lines.append([names[true], *counts])
    return TablePart(subtitle, ["True \\ chosen", *names], [False, *[True] * len(names)], lines)


def _count(rows: float) -> str:
    return f"{rows:,.1f}".removesuffix(".0")
