"""The one ranking of variants, with its ties, for console, CLI and report. Light to import."""

from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from functools import cached_property

from labconsole.conditions import Run
from labconsole.metrics import ENERGY, FORGETTING, STATE, TRANSFER, Fold, Metric
from labconsole.results.differences import differ
from labconsole.results.labels import comparison_key, data_key, grouped, label_runs
from labconsole.results.measures import BY_TASK
from labconsole.results.pareto import pareto_front
from labconsole.results.variant import VariantResult

__all__ = ["Place", "Standings", "VariantResult", "best_first", "contenders", "is_ranked", "places"]


class Place(StrEnum):
    """How a row stands at the top of its rivals."""

    BEST = "best"  # better than each of them, beyond the noise
    TIE = "tie"  # one of several that cannot be told apart
    UNTESTED = "untested"  # it has the best figure, and nothing says how sure that is


class Standings:
    """Finished runs as rows, and which rows lead those that they can fairly be set beside."""

    def __init__(self, rows: Iterable[VariantResult]) -> None:
        self.rows = list(rows)
        self.contests = grouped(self.rows, lambda row: row.contest)
        self._places: dict[Hashable, dict[VariantResult, Place]] = {}

    @classmethod
    def of(cls, runs: Iterable[Run], *, over_datasets: bool = False) -> "Standings":
        """One row for each dataset and comparable variant, or for each variant over datasets."""
        ranked = [run for run in runs if is_ranked(run)]
        groups = grouped(
            zip(ranked, label_runs(ranked), strict=True),
            lambda pair: (over_datasets or data_key(pair[0]), comparison_key(pair[0])),
        )
        return cls(
            VariantResult(str(own[0][1]), [run for run, _ in own]) for own in groups.values()
        )

    @property
    def tasks(self) -> list[str]:
        """Those that have a row, classification first. Rows of two tasks are never rivals."""
        return [task for task in BY_TASK if any(row.measures.task == task for row in self.rows)]

    def row_of(self, run: Run) -> VariantResult | None:
        """The row that holds this run, if it is ranked."""
        return self._by_uid.get(run.get("uid"))

    def rivals(self, row: VariantResult, metric: Metric) -> list[VariantResult]:
        """The rows, this one included, whose figure can be set beside this row's."""
        return [
            rival
            for rival in self.contests.get(row.contest, [])
            if rival.mean(metric) is not None
            and (not metric.uses_energy or rival.meter == row.meter)
        ]

    def leaders(self, row: VariantResult, metric: Metric) -> dict[VariantResult, Place]:
        """The top of this row's rivals, the best figure first. Empty without a contest."""
        key = (row.contest, metric.uses_energy and row.meter, metric.key)
        if key not in self._places:
            self._places[key] = places(self.rivals(row, metric), metric)
        return self._places[key]

    def place(self, row: VariantResult, metric: Metric) -> Place | None:
        return self.leaders(row, metric).get(row)

    def front(self, row: VariantResult, cost: Metric = ENERGY) -> list[VariantResult]:
        """The Pareto set of the headline score against cost among its rivals, cheapest first."""
        rivals, score = self.rivals(row, cost), row.measures.headline
        costs, gains = ([rival.mean(metric) for rival in rivals] for metric in (cost, score))
        return [rivals[index] for index in pareto_front(costs, gains)]

    @cached_property
    def _by_uid(self) -> dict[object, VariantResult]:
        return {run["uid"]: row for row in self.rows for run in row.runs if run.get("uid")}


def is_ranked(run: Run) -> bool:
    """Finished streams are, and so are the runs that users record on a dataset of their own."""
    return run["status"] == "done" and run["kind"] != "tune" and run.get("dataset") is not None


def best_first(rows: Iterable[VariantResult], metric: Metric) -> list[VariantResult]:
    sign = -1 if metric.higher_is_better else 1
    return sorted(rows, key=lambda row: sign * (row.mean(metric) or 0.0))


def contenders(rivals: Sequence[VariantResult], metric: Metric) -> list[VariantResult]:
    """Those that can lead. A baseline cannot where learning nothing is enough to do so."""
    free = metric.fold in (Fold.COST, Fold.NETSCORE) or metric in (FORGETTING, STATE, TRANSFER)
    return [row for row in rivals if not (free and row.trivial)] or list(rivals)


def places(rivals: Sequence[VariantResult], metric: Metric) -> dict[VariantResult, Place]:
    """The row with the best mean, and after it those that cannot be told from it."""
    rivals = contenders(rivals, metric)
    if len(rivals) < 2:
        return {}
    leader, *others = best_first(rivals, metric)
    verdicts = [differ(leader, other, metric) for other in others]
    if tied := [other for other, found in zip(others, verdicts, strict=True) if found is False]:
        return dict.fromkeys([leader, *tied], Place.TIE)
    return {leader: Place.UNTESTED if None in verdicts else Place.BEST}
