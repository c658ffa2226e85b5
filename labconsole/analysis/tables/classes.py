"""Recall by class and confusion matrices, from the block sums."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    ReportTable,
    lay_out,
    text_columns,
)
from labconsole.metrics import ACCURACY
from labconsole.results import wording
from labconsole.results.table import Cell, Column, TextTable
from labconsole.results.variant import VariantResult
from labconsole.statistics.blocks import OTHER, BlockSums

# These limit what the page shows. The CSV files hold everything.
_MOST_MATRICES = 12
_MOST_CLASSES_IN_A_MATRIX = 15
_MOST_LINES = 30


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    rows = [row for row in comparison.rows.values() if row.sums]
    if not rows:
        return
    datasets = comparison.recordings.datasets.drop_duplicates("dataset")
    stored = dict(zip(datasets["dataset"], datasets["summary"], strict=True))
    confusions = {row: _confusion_of(row, stored[row.first["dataset"]]) for row in rows}
    yield _recall(confusions)
    yield _confusion(comparison, confusions)


class _Confusion:
    """Counts rows by true and chosen class, as a mean over a variant's seeds and splits."""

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
    records = []
    for row, confusion in confusions.items():
        for true, rows in confusion.rows.items():
            recall = confusion.cells.get((true, true), 0) / rows
            records.append((row.first["dataset"], row.label, confusion.name(true), rows, recall))
    frame = pd.DataFrame(records, columns=["dataset", "model", "class", "rows", "recall"])
    parts = [_recall_on(str(name), rows) for name, rows in frame.groupby("dataset", sort=False)]
    note = (
        "The share of each class's scored rows that a model got right, over its seeds and splits."
    )
    return ReportTable("recall", "classes", "Recall by class", note, frame, parts, folded=True)


def _recall_on(dataset: str, frame: pd.DataFrame) -> TextTable:
    grid = frame.pivot_table("recall", "class", "model", sort=False)
    if len(grid) > _MOST_LINES:
        grid = grid.loc[grid.mean(axis=1).nsmallest(_MOST_LINES).index]
        dataset += f", the {_MOST_LINES} hardest classes"
    columns = [
        Column[str]("Class", str),
        Column("Rows", frame.groupby("class")["rows"].mean().get, wording.whole),
        *(Column(model, recalls.get, text.score) for model, recalls in grid.to_dict().items()),
    ]
    return lay_out(list(grid.index), columns, dataset)


def _confusion(comparison: Comparison, confusions: dict[VariantResult, _Confusion]) -> ReportTable:
    frame = pd.DataFrame(
        [
            (row.first["dataset"], row.label, matrix.name(true), matrix.name(chosen), count)
            for row, matrix in confusions.items()
            for (true, chosen), count in matrix.cells.items()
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
    parts = [_matrix(f"{row.label} on {row.where}", confusions[row]) for row in shown]
    return ReportTable(
        "confusion", "classes", "Confusion matrices", note, frame, parts, folded=True
    )


def _matrix(subtitle: str, confusion: _Confusion) -> TextTable:
    if len(confusion.names) > _MOST_CLASSES_IN_A_MATRIX:
        mistakes = [
            {"true_class": confusion.name(true), "chosen": confusion.name(chosen), "rows": rows}
            for (true, chosen), rows in Counter(confusion.cells).most_common()
            if true != chosen
        ]
        columns = [*text_columns("true_class", "chosen"), Column("Rows", "rows", _count)]
        return lay_out(mistakes[:_MOST_LINES], columns, f"{subtitle}, the commonest mistakes")
    names = [text.printable(name) for name in confusion.names]
    lines = [
        [Cell(names[true])]
        + [
            Cell(_count(confusion.cells.get((true, chosen), 0)), bold=chosen == true)
            for chosen in range(len(names))
        ]
        for true in confusion.rows
    ]
    return TextTable(["True \\ chosen", *names], [False, *[True] * len(names)], lines, subtitle)


def _count(rows: float) -> str:
    return f"{rows:,.1f}".removesuffix(".0")
