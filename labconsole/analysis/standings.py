"""The one ranking of variants, with means, intervals and ties, for console, CLI and report.

A run is a mapping by column name, such as a row of the view `results`. Under `block_sums` it may
hold the stored texts of its block sums. NumPy is imported only when those are first used.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from labconsole import conditions
from labconsole.analysis.labels import comparison_key, data_key, grouped, label_runs
from labconsole.analysis.measures import BY_TASK, Measures, measures_of
from labconsole.analysis.pareto import pareto_front
from labconsole.conditions import Run
from labconsole.metrics import ENERGY, R2, RMSE, Fold, Metric
from labconsole.statistics.combining import difference_of, mean_of
from labconsole.statistics.intervals import (
    DEFAULT_TEST_SIZE,
    ROUNDING,
    Interval,
    Sample,
    cost_interval,
    score_interval,
)

if TYPE_CHECKING:
    from labconsole.statistics.bootstrap import Resampled
    from labconsole.statistics.sums import Sums

_LEVEL = 0.05


class Place(StrEnum):
    """How a row stands at the top of its rivals."""

    BEST = "best"  # better than each of them, beyond the noise
    TIE = "tie"  # one of several that cannot be told apart
    UNTESTED = "untested"  # it has the best figure, and nothing says how sure that is


class Standing:
    """Comparable runs of one variant, on one dataset or on several."""

    def __init__(self, label: str, runs: Sequence[Run]) -> None:
        self.label = label
        self.runs = runs
        self._intervals: dict[str, Interval] = {}
        self._resampled: dict[str, dict[int, Resampled]] = {}

    @classmethod
    def across(cls, parts: Sequence["Standing"]) -> "Standing":
        """One variant over several datasets, from its row on each. Their caches are shared."""
        if len(parts) == 1:
            return parts[0]
        whole = cls(parts[0].label, [run for part in parts for run in part.runs])
        whole.datasets = {data_key(part.first): part for part in parts}
        return whole

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def measures(self) -> Measures:
        return measures_of(self.first)

    @cached_property
    def key(self) -> Hashable:
        return frozenset(self.datasets), comparison_key(self.first)

    @cached_property
    def datasets(self) -> dict[Hashable, "Standing"]:
        """Its part on each dataset, by `data_key`."""
        groups = grouped(self.runs, data_key)
        if len(groups) == 1:
            return dict.fromkeys(groups, self)
        return {key: Standing(self.label, runs) for key, runs in groups.items()}

    @cached_property
    def contest(self) -> Hashable:
        """Equal for rows that met the same data under the same rules."""
        return frozenset((k, conditions.rules_key(own.first)) for k, own in self.datasets.items())

    @cached_property
    def meter(self) -> Hashable:
        """Equal for rows whose joules can be set against each other."""
        return frozenset((k, conditions.meter_key(own.first)) for k, own in self.datasets.items())

    @property
    def seeds(self) -> int:
        return len({run.get("seed") for run in self.runs})

    @property
    def splits(self) -> int:
        return len({run.get("split") or 0 for run in self.runs})

    @property
    def repeats(self) -> int:
        """The most runs that share a dataset, a seed and a split."""
        cells = grouped(self.runs, lambda r: (data_key(r), r.get("seed"), r.get("split") or 0))
        return max(map(len, cells.values()))

    @property
    def disturbed(self) -> int:
        """The runs that other processes disturbed. They stay in every mean."""
        return sum(bool(run.get("disturbed")) for run in self.runs)

    @property
    def energy_note(self) -> str | None:
        return next((note for run in self.runs if (note := run.get("energy_note"))), None)

    def mean(self, metric: Metric) -> float | None:
        return self.interval(metric).mean

    def interval(self, metric: Metric) -> Interval:
        """On one dataset, as in the view `means`. Over several, each dataset weighs the same.

        A figure in the target's units has no mean over several.
        """
        if metric.key not in self._intervals:
            self._intervals[metric.key] = self._interval(metric)
        return self._intervals[metric.key]

    @cached_property
    def sums(self) -> dict[int, list["Sums"]]:
        """On one dataset: for each split, the block sums of one run of each seed."""
        cells = {
            (run.get("split") or 0, run.get("seed")): tuple(texts)
            for run in reversed(self.runs)
            if (texts := run.get("block_sums"))
        }
        found: dict[int, list[Sums]] = {}
        for (split, _), texts in cells.items():
            if sums := _read_sums(texts):
                found.setdefault(split, []).append(sums)
        return found

    def resampled(self, metric: Metric) -> dict[int, "Resampled"]:
        """On one dataset: the score's bootstrap for each split. Empty without block sums."""
        if metric.key not in self._resampled and self.sums:
            from labconsole.statistics.bootstrap import resample
            from labconsole.statistics.sums import BOOTSTRAPPED

            in_time = self.first.get("protocol") == "temporal"
            self._resampled[metric.key] = {
                split: found
                for split, seeds in self.sums.items()
                if metric.key in BOOTSTRAPPED
                and metric.applies_to(self.measures.task)
                and (found := resample(seeds, metric.key, in_time=in_time))
            }
        return self._resampled.get(metric.key, {})

    def sampling_interval(self, metric: Metric) -> Interval:
        """On one dataset: a score with an interval that also covers the draw of the scored rows.

        Without block sums it is `interval`, which covers only seeds and splits.
        """
        own = self.interval(metric)
        if not (splits := self.resampled(metric)):
            return own
        from labconsole.statistics.bootstrap import rows_interval

        if (ends := rows_interval(splits, test_size=self.test_size)) is None:
            return own
        least, most = metric.bounds
        return Interval(own.mean, max(ends[0], least), min(ends[1], most), own.runs)

    @property
    def test_size(self) -> float:
        return self.first.get("test_size") or DEFAULT_TEST_SIZE

    def _interval(self, metric: Metric) -> Interval:
        if len(self.datasets) > 1:
            if metric.in_target_units:
                return Interval()
            parts = [own.interval(metric) for own in self.datasets.values()]
            return mean_of(parts, needs_all=_is_measured(metric))
        samples = [Sample(r.get(metric.key), r.get("seed"), r.get("split")) for r in self.runs]
        if _is_measured(metric):
            return cost_interval(samples)
        return score_interval(samples, self.test_size, metric.bounds)


class Standings:
    """Finished runs as rows, and which rows lead those that they can fairly be set beside."""

    def __init__(self, rows: Iterable[Standing]) -> None:
        self.rows = list(rows)
        self.contests = grouped(self.rows, lambda row: row.contest)
        self._places: dict[Hashable, dict[Standing, Place]] = {}

    @classmethod
    def of(cls, runs: Iterable[Run], *, over_datasets: bool = False) -> "Standings":
        """One row for each dataset and comparable variant, or for each variant over datasets."""
        ranked = [run for run in runs if is_ranked(run)]
        groups = grouped(
            zip(ranked, label_runs(ranked), strict=True),
            lambda pair: (over_datasets or data_key(pair[0]), comparison_key(pair[0])),
        )
        return cls(Standing(str(own[0][1]), [run for run, _ in own]) for own in groups.values())

    @property
    def tasks(self) -> list[str]:
        """Those that have a row, classification first. Rows of two tasks are never rivals."""
        return [task for task in BY_TASK if any(row.measures.task == task for row in self.rows)]

    def row_of(self, run: Run) -> Standing | None:
        """The row that holds this run, if it is ranked."""
        return self._by_uid.get(run.get("uid"))

    def rivals(self, row: Standing, metric: Metric) -> list[Standing]:
        """The rows, this one included, whose figure can be set beside this row's."""
        return [
            rival
            for rival in self.contests.get(row.contest, [])
            if rival.mean(metric) is not None
            and (not metric.uses_energy or rival.meter == row.meter)
        ]

    def leaders(self, row: Standing, metric: Metric) -> dict[Standing, Place]:
        """The top of this row's rivals, the best figure first. Empty without a contest."""
        key = (row.contest, metric.uses_energy and row.meter, metric.key)
        if key not in self._places:
            self._places[key] = places(self.rivals(row, metric), metric)
        return self._places[key]

    def place(self, row: Standing, metric: Metric) -> Place | None:
        return self.leaders(row, metric).get(row)

    def front(self, row: Standing, cost: Metric = ENERGY) -> list[Standing]:
        """The Pareto set of the headline score against cost among its rivals, cheapest first."""
        rivals, score = self.rivals(row, cost), row.measures.headline
        costs, gains = ([rival.mean(metric) for rival in rivals] for metric in (cost, score))
        return [rivals[index] for index in pareto_front(costs, gains)]

    @cached_property
    def _by_uid(self) -> dict[object, Standing]:
        return {run["uid"]: row for row in self.rows for run in row.runs if run.get("uid")}


def is_ranked(run: Run) -> bool:
    """Finished streams are, and so are the runs that users record on a dataset of their own."""
    return run["status"] == "done" and run["kind"] != "tune" and run.get("dataset") is not None


def places(rivals: Sequence[Standing], metric: Metric) -> dict[Standing, Place]:
    """The row with the best mean, and after it those that cannot be told from it."""
    if len(rivals) < 2:
        return {}
    sign = -1 if metric.higher_is_better else 1
    leader, *others = sorted(rivals, key=lambda row: sign * (row.mean(metric) or 0.0))
    verdicts = [differ(leader, other, metric) for other in others]
    if tied := [other for other, found in zip(others, verdicts, strict=True) if found is False]:
        return dict.fromkeys([leader, *tied], Place.TIE)
    return {leader: Place.UNTESTED if None in verdicts else Place.BEST}


def differ(one: Standing, other: Standing, metric: Metric) -> bool | None:
    """Whether the two differ beyond the noise. None if nothing says how large the noise is."""
    found = lead(one, other, metric)
    if found.mean is None:
        return None
    if abs(found.mean) <= ROUNDING * abs(one.mean(metric) or 0.0):
        return False
    if _is_consistent(one, other, metric, found.mean):
        return True
    if found.low is None or found.high is None:
        return None
    return found.low > 0 or found.high < 0


def lead(one: Standing, other: Standing, metric: Metric) -> Interval:
    """The mean of `one` less that of `other` on the datasets that they share, with its interval.

    A score is compared by the paired block bootstrap where there are block sums. Otherwise the
    two means' own intervals are combined.
    """
    pairs = [
        (own, other.datasets[key]) for key, own in one.datasets.items() if key in other.datasets
    ]
    if len(pairs) > 1 and metric.in_target_units:
        return Interval()
    return mean_of([_lead_on_a_dataset(*pair, metric) for pair in pairs], needs_all=True)


def _lead_on_a_dataset(one: Standing, other: Standing, metric: Metric) -> Interval:
    if metric is R2 and (paired := _lead_in_r2(one, other)):
        return paired
    if (first := one.resampled(metric)) and (second := other.resampled(metric)):
        from labconsole.statistics.bootstrap import difference

        if found := difference(first, second, test_size=one.test_size):
            return Interval(found.value, found.low, found.high, len(one.runs) + len(other.runs))
    intervals = one.interval(metric), other.interval(metric)
    return difference_of(*intervals, needs_both=_is_measured(metric))


def _lead_in_r2(one: Standing, other: Standing) -> Interval | None:
    """From the lead in RMSE, since on the same rows the two scores put models in the same order.

    Resampling R squared itself also redraws the targets' variance. That cannot change who leads,
    yet under drift it widens the interval until every lead is a tie.
    """
    ours, theirs = one.mean(R2), other.mean(R2)
    errors = [row.mean(RMSE) or 0.0 for row in (one, other)]
    if ours is None or theirs is None or not any(errors) or not (one.sums and other.sums):
        return None
    found = _lead_on_a_dataset(one, other, RMSE)
    if found.low is None or found.high is None:
        return None
    # R squared is 1 - RMSE² / variance, so a gap in it is the gap in RMSE times this.
    size = math.hypot(*errors)
    rate = (2 - ours - theirs) * (sum(errors) / size) / size
    gap, margin = ours - theirs, rate * (found.high - found.low) / 2
    return Interval(gap, gap - margin, gap + margin, found.runs)


def _is_consistent(one: Standing, other: Standing, metric: Metric, overall: float) -> bool:
    """A sign test: whether the lead holds on too many datasets to be noise, whatever its size."""
    gaps = [
        (own.mean(metric) or 0.0) - (other.datasets[key].mean(metric) or 0.0)
        for key, own in one.datasets.items()
        if key in other.datasets
    ]
    decided = sum(gap != 0 for gap in gaps)
    against = sum(gap * overall < 0 for gap in gaps)
    return 2 * sum(math.comb(decided, k) for k in range(against + 1)) / 2**decided <= _LEVEL


def _is_measured(metric: Metric) -> bool:
    """Whether it comes from a meter or a clock, and so differs between repeats."""
    return metric.fold is Fold.COST


@lru_cache(maxsize=256)
def _read_sums(texts: tuple[str, ...]) -> "Sums | None":
    from labconsole.statistics.sums import read_sums

    try:
        return read_sums(texts)
    except ValueError:  # a damaged session costs the test, not the table
        return None
