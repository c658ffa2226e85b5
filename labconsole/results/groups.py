"""The one grouping: which runs are averaged, and which of those means are ranked together."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from labconsole import metrics
from labconsole.errors import LabError
from labconsole.metrics import ENERGY, TIME, Metric
from labconsole.results.baselines import baselines_beside
from labconsole.results.commands import measured_rows, why_unranked
from labconsole.results.labels import label_runs
from labconsole.results.measures import measures_among
from labconsole.results.pareto import pareto_front
from labconsole.results.parts import Part, split_into_parts
from labconsole.results.ranking import Place, Ranking
from labconsole.results.run import Run, grouped
from labconsole.results.variant import VariantResult, averaged
from labconsole.text import natural


@dataclass(frozen=True, eq=False)
class ComparisonGroup:
    """Variants that met the same datasets, with one row each."""

    rows: Sequence[VariantResult]
    score: Metric | None = None  # what the winner is chosen by; without one, cost decides
    datasets_left_out: int = 0
    _rankings: dict[Hashable, Ranking] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def baselines(self) -> list[VariantResult]:
        """Return the trivial baselines that were scored beside these rows, without being run."""
        return baselines_beside(self.rows)

    def rivals(self, row: VariantResult, metric: Metric) -> list[VariantResult]:
        """The rows, this one included, whose figure can be set beside this row's."""
        key = _rivalry(row, metric)
        return [r for r in self.rows if r.mean(metric) is not None and _rivalry(r, metric) == key]

    def ranking(self, row: VariantResult, metric: Metric) -> Ranking:
        """The ranking of this row's rivals."""
        key = _rivalry(row, metric)
        if key not in self._rankings:
            self._rankings[key] = Ranking.of(self.rivals(row, metric), metric)
        return self._rankings[key]

    def rankings(self, metric: Metric) -> list[Ranking]:
        """There are several only where the rows' meters or rules differ."""
        known = (row for row in self.rows if row.mean(metric) is not None)
        return list(dict.fromkeys(self.ranking(row, metric) for row in known))

    def place(self, row: VariantResult, metric: Metric) -> Place | None:
        return self.ranking(row, metric).places.get(row)

    def front(self, row: VariantResult) -> list[VariantResult]:
        """Return the Pareto set of score against energy among this row's rivals, cheapest first."""
        rivals, score = self.rivals(row, ENERGY), self.score or row.measures.headline
        costs, gains = ([rival.mean(metric) for rival in rivals] for metric in (ENERGY, score))
        gains = [gain and gain * score.sign for gain in gains]
        return [rivals[index] for index in pareto_front(costs, gains)]


@dataclass(frozen=True, eq=False)
class Results:
    """What `compare` makes of some runs."""

    runs: Sequence[Run]
    parts: dict[Part, list[VariantResult]]  # with a row for each dataset and variant
    commands: Sequence[VariantResult]  # the user's measured code that has no dataset
    metric: str | None = None  # what was asked for, in place of the sessions' own choice

    @cached_property
    def rows(self) -> list[VariantResult]:
        """The rows of all parts, in the order in which they first ran."""
        order = {run: index for index, run in enumerate(self.runs)}
        rows = (row for rows in self.parts.values() for row in rows)
        return sorted(rows, key=lambda row: order[row.first])

    @cached_property
    def by_dataset(self) -> list[ComparisonGroup]:
        """One group for each dataset and set of rules."""
        rivals = grouped(self.rows, lambda row: row.rules).values()
        return [ComparisonGroup(rows, self._score(rows)) for rows in rivals]

    @cached_property
    def groups(self) -> list[ComparisonGroup]:
        """The groups over datasets, each of which has a winner. Commands count if all are such."""
        if not self.parts:
            rivals = [row for row in self.commands if not why_unranked(row, self.runs)]
            timed = [row for row in rivals if row.mean(TIME) is not None]
            return [ComparisonGroup(timed)] if timed else []
        if len(self.parts) > 1:
            return [group for results in self.by_part.values() for group in results.groups]
        score, datasets = self._score(self.rows), len({row.first.dataset for row in self.rows})
        rows = map(VariantResult.across, complete(self.rows, score or TIME).values())
        return [
            ComparisonGroup(rivals, score, datasets - len(rivals[0].datasets))
            for rivals in grouped(rows, lambda row: row.rules).values()
        ]

    @cached_property
    def by_part(self) -> dict[Part, "Results"]:
        """Each part alone, so that its labels need not tell it from the other parts."""
        return {
            part: compare((run for row in rows for run in row.runs), self.metric, earlier=self)
            for part, rows in self.parts.items()
        }

    def group_of(self, row: VariantResult) -> ComparisonGroup:
        """A row that is not ranked is alone in its group."""
        group = self._group_on_a_dataset.get(row)
        return group or next((g for g in self.groups if row in g.rows), ComparisonGroup([row]))

    def place(self, row: VariantResult, metric: Metric) -> Place | None:
        return self.group_of(row).place(row, metric)

    def row_of(self, run: Run) -> VariantResult | None:
        """The row whose mean includes this run."""
        return self._row_by_uid.get(run.uid)

    def _score(self, rows: Sequence[VariantResult]) -> Metric | None:
        """The chosen metric, or the task's own where no row has that."""
        wanted = rows[0].measures.headline, metrics.headline(rows[0].measures.task)
        return next((m for m in wanted if any(row.mean(m) is not None for row in rows)), None)

    @cached_property
    def _group_on_a_dataset(self) -> dict[VariantResult, ComparisonGroup]:
        return {row: group for group in self.by_dataset for row in group.rows}

    @cached_property
    def _row_by_uid(self) -> dict[str, VariantResult]:
        return {run.uid: row for row in (*self.rows, *self.commands) for run in row.runs}


def compare(
    runs: Iterable[Run], metric: str | None = None, *, earlier: Results | None = None
) -> Results:
    """Groups runs of any status, given in the order in which they ran.

    `metric` chooses the winner, in place of the stored choice. The rows of `earlier` whose
    runs have not changed are kept, with the bootstraps that they have cached.
    """
    runs = list(runs)
    ranked = [run for run in runs if run.is_ranked]
    labels = dict(zip(ranked, map(str, label_runs(ranked)), strict=True))
    kept = {(row.label, row.measures, *row.runs): row for row in earlier.rows} if earlier else {}
    parts = {
        part: [
            kept.get((row.label, row.measures, *row.runs), row)
            for row in averaged(members, labels, measures_among(members, metric))
        ]
        for part, members in split_into_parts(ranked).items()
    }
    return Results(runs, parts, measured_rows(r for r in runs if r.dataset is None), metric)


def compare_by(runs: Iterable[Run], metric: str | None) -> Results:
    """Compare them by the metric that a user typed, and refuse one that no finished run has."""
    results = compare(runs, metrics.canonical(metric))
    if metric is None or not results.rows:
        return results
    wanted = metrics.named(metric)
    rows = [row for row in results.rows if row.mean(wanted) is not None]
    if any(wanted.in_target_units or row.measures.headline is wanted for row in rows):
        return results
    known = [
        k for k, m in metrics.CHOICES.items() if any(r.mean(m) is not None for r in results.rows)
    ]
    known += {part.function for part in results.parts} - {""}
    raise LabError(
        f"No finished run here was scored by {metric}. Give --metric one of {', '.join(known)}, "
        "or run the models again with it."
    )


def complete(
    cells: Iterable[VariantResult], metric: Metric | None = None
) -> dict[str, list[VariantResult]]:
    """The one rule for missing results. It gives each variant's rows on the datasets that count.

    Means over datasets compare only if they are over the same ones. So this takes as many variants
    as any one dataset has, on all the datasets that have them. With a `metric`, it then does the
    same among those that have a value of it. One in a target's units needs a single dataset.
    """
    shared = _without_holes(cells, lambda _: True)
    if metric:
        shared = _without_holes(shared, lambda cell: cell.mean(metric) is not None)
        if metric.in_target_units and len({cell.first.dataset for cell in shared}) > 1:
            return {}
    return grouped(shared, lambda cell: cell.label)


def _without_holes(
    cells: Iterable[VariantResult], counts: Callable[[VariantResult], bool]
) -> list[VariantResult]:
    by_dataset = grouped(filter(counts, cells), lambda cell: cell.first.dataset or "")
    datasets = (by_dataset[name] for name in sorted(by_dataset, key=natural))
    alike = grouped(datasets, lambda rows: frozenset(row.label for row in rows)).values()
    widest = max(alike, key=lambda same: (len(same[0]), len(same)), default=[])
    return [cell for rows in widest for cell in rows]


def _rivalry(row: VariantResult, metric: Metric) -> Hashable:
    return metric.key, row.rules, metric.uses_energy and row.meter
