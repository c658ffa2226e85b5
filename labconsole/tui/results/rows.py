"""The rows of the results table: runs or means, ranked by `analysis.standings`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from labconsole import conditions, metrics
from labconsole.metrics import Metric
from labconsole.results.groups import measured_rows
from labconsole.results.labels import comparison_key, grouped, label_runs
from labconsole.results.ranking import Place, Standings, VariantResult
from labconsole.session.enums import RunKind, Status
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
        return cls(run.run.queued.uid, label or run.run.queued.variant, (run,), standing)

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
        self.standings = self._by_dataset = Standings(())
        self._across: Standings | None = None
        self._unranked: list[VariantResult] = []  # commands beside models: a mean, but no rivals
        self.metrics = metrics_of(())
        self._ranked: object = None
        self._made_of: object = None

    def update(self, results: Sequence[RunTotals], grouping: Grouping) -> None:
        if (results, grouping) == self._made_of:
            return
        self._made_of = (results, grouping)
        started = [run for run in results if run.started]
        done = [run for run in started if run.status == Status.DONE]
        over_datasets = grouping is Grouping.OVER_DATASETS
        if self._ranked != done:
            self._ranked = done
            self._rank(done)
        self.standings = self._over_datasets() if over_datasets else self._by_dataset
        self.metrics = metrics_of(started)
        if grouping is Grouping.RUNS:
            labels = label_runs([run.row for run in started])
            commands = (*self._unranked, *self.standings.rows)
            names = {comparison_key(c.first): c.label for c in commands if not c.first["dataset"]}
            self.rows = [
                ResultRow.of_run(
                    run,
                    names.get(comparison_key(run.row), str(label)),
                    self.standings.row_of(run.row),
                )
                for run, label in zip(started, labels, strict=True)
            ]
        else:
            by_uid = {run.run.queued.uid: run for run in done}
            labels_of = _told_apart(self.standings.rows) if over_datasets else {}
            self.rows = [
                ResultRow(
                    each.key,
                    labels_of.get(each, each.label),
                    [by_uid[run["uid"]] for run in each.runs],
                    each,
                    is_mean=True,
                )
                for each in (*self.standings.rows, *self._unranked)
            ]

    def place(self, row: ResultRow, metric: Metric) -> Place | None:
        """That of its variant's mean.

        A user's own score has no known direction, and the least leakage is no proof of safety.
        """
        if row.standing is None or metric.key not in metrics.BY_KEY or metric in metrics.LEAKAGE:
            return None
        return self.standings.place(row.standing, metric)

    def _rank(self, done: Sequence[RunTotals]) -> None:
        """Rows whose runs have not changed are kept, with the bootstraps that they have cached."""

        def identity(row: VariantResult) -> Hashable:
            return row.label, tuple(map(id, row.runs))

        kept = {identity(row): row for row in self._by_dataset.rows}
        models = Standings.of([run.row for run in done]).rows
        commands = measured_rows(run.row for run in done if run.run.dataset is None)
        self._by_dataset = Standings(kept.get(identity(row), row) for row in models or commands)
        self._unranked = commands if models else []
        self._across = None

    def _over_datasets(self) -> Standings:
        """From the rows on each dataset, whose intervals and bootstraps it shares."""
        if self._across is None:
            variants = grouped(self._by_dataset.rows, lambda row: comparison_key(row.first))
            self._across = Standings(map(VariantResult.across, variants.values()))
        return self._across


def metrics_of(results: Sequence[RunTotals]) -> list[Metric]:
    """Those that these runs' tasks have, after any that were logged or audited besides.

    A regressor's errors come early, since they stand where a classifier has its other scores.
    """
    tasks = metrics.tasks_among(run.task for run in results)
    usual = [
        m for m in metrics.METRICS if m not in metrics.LEAKAGE and any(map(m.applies_to, tasks))
    ]
    if only_commands(results):
        usual = [metric for metric in usual if metric.fold is metrics.Fold.COST]
    besides = [
        metric
        for metric in metrics.METRICS
        if metric not in usual and any(run.figures[metric.key] is not None for run in results)
    ]
    return [*_own_scores(results), *besides, *sorted(usual, key=lambda m: not m.in_target_units)]


def _told_apart(rows: Sequence[VariantResult]) -> dict[VariantResult, str]:
    """Labels for namesakes, whose datasets ran under other conditions and so share no mean."""
    return {
        row: row.label + f" [{', '.join(words)}]" * bool(words)
        for namesakes in grouped(rows, lambda row: row.label).values()
        for row, words in _differences(namesakes).items()
    }


def _differences(rows: Sequence[VariantResult]) -> dict[VariantResult, list[str]]:
    """For each row, the fewest words that tell it from the others."""
    differing = conditions.differing([row.first for row in rows])
    if not differing:
        return {row: [] for row in rows}
    # The task and the protocol imply several of the others.
    condition = min(differing, key=lambda each: each.name not in ("task", "protocol"))
    words = {}
    for value, alike in grouped(rows, lambda row: condition.of(row.first)).items():
        for row, more in _differences(alike).items():
            implied = value is None or (more and value == condition.default)
            words[row] = more if implied else [condition.describe(row.first), *more]
    return words


def only_commands(results: Sequence[RunTotals]) -> bool:
    """Whether there are runs, and none has a dataset or segments to be scored and drawn by."""
    return bool(results) and not any(run.run.dataset or run.segments for run in results)


def _own_scores(results: Sequence[RunTotals]) -> list[Metric]:
    own = [run for run in results if run.run.queued.kind == RunKind.MEASURE]
    names = dict.fromkeys(name for run in own for name in run.figures if name not in metrics.BY_KEY)
    # A score named like another column, such as `status`, cannot be averaged under that name.
    return [
        Metric(name, name, name, higher_is_better=True, bounds=(-math.inf, math.inf))
        for name in names
        if all(run.row.get(name) == run.figures.get(name) for run in own)
    ]
