"""The rows of the results table: runs or means, ranked by `results.groups`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from labconsole import metrics
from labconsole.metrics import Metric
from labconsole.results.groups import compare
from labconsole.results.labels import label_runs
from labconsole.results.load import live_runs
from labconsole.results.measures import measures_among, measures_of
from labconsole.results.parts import split_into_parts
from labconsole.results.ranking import Place
from labconsole.results.run import grouped
from labconsole.results.variant import VariantResult
from labconsole.session.enums import Status
from labconsole.statistics.intervals import Interval

if TYPE_CHECKING:
    from labconsole.session.live.totals import RunTotals


class Grouping(Enum):
    RUNS = auto()
    OVER_DATASETS = auto()  # one mean for each variant
    BY_DATASET = auto()  # one mean for each variant and dataset


@dataclass(frozen=True, eq=False)
class ResultRow:
    """One run, or the mean of a variant's comparable finished runs."""

    key: Hashable
    label: str
    results: Sequence[RunTotals]
    standing: VariantResult | None = None  # its variant's finished runs, which give it its rank
    is_mean: bool = False

    @classmethod
    def of_run(
        cls, run: RunTotals, label: str = "", standing: VariantResult | None = None
    ) -> ResultRow:
        return cls(run.run.queued.uid, label or run.variant, (run,), standing)

    @property
    def first(self) -> RunTotals:
        return self.results[0]

    @property
    def energy_note(self) -> str | None:
        return next((run.cost.note for run in self.results if run.cost.note), None)

    @property
    def disturbed(self) -> int:
        return sum(bool(run.conditions["disturbed"]) for run in self.results)

    def interval(self, metric: Metric) -> Interval:
        if self.is_mean and self.standing:
            return self.standing.interval(metric)
        return Interval(self.first.figures.get(metric.key), runs=1)


class ResultTable:
    """Turns results into rows. It ranks again only when the finished runs have changed."""

    def __init__(self) -> None:
        self.rows: list[ResultRow] = []
        self.compared = compare(())
        self.metrics = metrics_of(())
        self.metric: str | None = None  # what the user ranks by, in place of the runs' own choice
        self.headlines: list[Metric] = []
        self._made_of: object = None

    def update(self, results: Sequence[RunTotals], grouping: Grouping) -> None:
        if (results, grouping, self.metric) == self._made_of:
            return
        self._made_of = (results, grouping, self.metric)
        started = [totals for totals in results if totals.started]
        totals_of = dict(zip(live_runs(started), started, strict=True))
        ended = [run for run in totals_of if run.status in (Status.DONE, Status.FAILED)]
        if (ended, self.metric) != (self.compared.runs, self.compared.metric):
            self.compared = compare(ended, self.metric, earlier=self.compared)
        compared, self.metrics = self.compared, metrics_of(started)
        parts = split_into_parts([run for run in totals_of if run.dataset]).values()
        chosen = [measures_among(runs, self.metric).headline for runs in parts]
        keys = dict.fromkeys(metric.key for metric in chosen)
        self.headlines = [m for key in keys for m in self.metrics if m.key == key] or [
            metrics.ACCURACY,
            metrics.R2,
        ]
        if grouping is Grouping.RUNS:
            names = {row.first.comparison_key: row.label for row in compared.commands}
            self.rows = [
                ResultRow.of_run(
                    totals, names.get(run.comparison_key, str(label)), compared.row_of(run)
                )
                for (run, totals), label in zip(
                    totals_of.items(), label_runs([*totals_of]), strict=True
                )
            ]
            return
        labels = {row: row.label for row in (*compared.rows, *compared.commands)}
        if grouping is Grouping.OVER_DATASETS:
            labels = self._over_datasets()
        self.rows = [
            ResultRow(row.first.uid, label, [totals_of[run] for run in row.runs], row, True)
            for row, label in labels.items()
        ]

    @property
    def unlike_data(self) -> bool:
        """Whether the means over datasets are not all over every dataset."""
        groups = self.compared.groups
        return len(groups) > 1 or any(group.datasets_left_out for group in groups)

    def place(self, row: ResultRow, metric: Metric) -> Place | None:
        """That of its variant's mean.

        A user's own score has no known direction, and the least leakage is no proof of safety.
        """
        if row.standing is None or metric.key not in metrics.BY_KEY or metric in metrics.LEAKAGE:
            return None
        if metric.key == metrics.CUSTOM.key:
            metric = row.standing.measures.custom
        return self.compared.place(row.standing, metric)

    def _over_datasets(self) -> dict[VariantResult, str]:
        """Labels the finished rows of the table that `run` prints, in that table's order."""
        from labconsole.results.run_tables import variant_rows  # It would delay the first frame.

        rows = [row for row in variant_rows(self.compared) if row.first.status == Status.DONE]
        parts = self.compared.parts.items()
        headings = {run: part.heading for part, cells in parts for c in cells for run in c.runs}
        namesakes = grouped((row for row in rows if row.first in headings), lambda row: row.label)
        return {
            row: f"{row.label} [{headings[row.first]}]"
            if row in namesakes.get(row.label, ()) and namesakes[row.label][1:]
            else row.label
            for row in rows
        }


def metrics_of(results: Sequence[RunTotals]) -> list[Metric]:
    """Those that these runs' tasks have, after any that were logged or audited besides.

    A regressor's errors come early, since they stand where a classifier has its other scores.
    """
    tasks = metrics.tasks_among(run.task for run in results)
    usual = [
        m
        for m in metrics.METRICS
        if m not in (*metrics.LEAKAGE, *metrics.OF_SCENARIOS, metrics.CUSTOM)
        and any(map(m.applies_to, tasks))
    ]
    functions = [run for run in results if run.conditions["score_function"]]
    usual += [measures_of(run.conditions).custom for run in functions[-1:]]
    if only_commands(results):
        usual = [metric for metric in usual if metric.fold is metrics.Fold.COST]
    besides = [
        metric
        for metric in metrics.METRICS
        if metric not in (*usual, metrics.CUSTOM)
        and any(run.figures[metric.key] is not None for run in results)
    ]
    return [*_own_scores(results), *besides, *sorted(usual, key=lambda m: not m.in_target_units)]


def only_commands(results: Sequence[RunTotals]) -> bool:
    """Whether there are runs, and none has a dataset or segments to be scored and drawn by."""
    return bool(results) and not any(run.run.dataset or run.segments for run in results)


def _own_scores(results: Sequence[RunTotals]) -> list[Metric]:
    """Return the figures that users' code or models logged under names of their own."""
    own = [run for run in results if run.figures.keys() - metrics.BY_KEY.keys()]
    names = dict.fromkeys(name for run in own for name in run.figures if name not in metrics.BY_KEY)
    # A score named like another column, such as `status`, cannot be averaged under that name.
    return [
        Metric(name, name, name, higher_is_better=True, bounds=(-math.inf, math.inf))
        for name in names
        if all(run.row.get(name) == run.figures.get(name) for run in own)
    ]
