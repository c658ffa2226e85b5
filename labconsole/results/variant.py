"""One variant's comparable runs, with their means and intervals.

NumPy is imported only when a run's block sums are first used.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from labconsole import conditions
from labconsole.learners.registry import is_built_in, model_info
from labconsole.metrics import Fold, Metric
from labconsole.notices.flags import energy_note, flags_that_matter
from labconsole.results.measures import Measures, measures_of
from labconsole.results.run import Run, grouped
from labconsole.results.wording import datasets_named
from labconsole.statistics.combining import mean_of
from labconsole.statistics.intervals import (
    DEFAULT_TEST_SIZE,
    Interval,
    Sample,
    cost_interval,
    score_interval,
)

if TYPE_CHECKING:
    from labconsole.statistics.bootstrap import Resampled
    from labconsole.statistics.sums import Sums


class VariantResult:
    """Comparable runs of one variant, on one dataset or on several."""

    def __init__(self, label: str, runs: Sequence[Run], measures: Measures | None = None) -> None:
        self.label = label
        self.runs = runs
        self.measures = measures or measures_of(runs[0])
        self._intervals: dict[str, Interval] = {}
        self._resampled: dict[str, dict[int, Resampled]] = {}

    @classmethod
    def across(cls, parts: Sequence["VariantResult"]) -> "VariantResult":
        """One variant over several datasets, from its row on each. Their caches are shared."""
        if len(parts) == 1:
            return parts[0]
        whole = cls(parts[0].label, [run for part in parts for run in part.runs], parts[0].measures)
        whole.datasets = {part.first.dataset: part for part in parts}
        return whole

    @property
    def first(self) -> Run:
        return self.runs[0]

    @cached_property
    def trivial(self) -> bool:
        """Whether it is a baseline that ignores the features."""
        model = self.first.model
        return self.first.kind == "stream" and is_built_in(model) and model_info(model).trivial

    @property
    def where(self) -> str:
        """Such as "drift (generated)" or "7 datasets". It is empty for a command."""
        generated = {run.dataset: bool(run.get("generated")) for run in self.runs if run.dataset}
        return datasets_named(generated) if generated else ""

    @cached_property
    def datasets(self) -> dict[str | None, "VariantResult"]:
        """Its part on each dataset."""
        groups = grouped(self.runs, lambda run: run.dataset)
        if len(groups) == 1:
            return dict.fromkeys(groups, self)
        return {key: VariantResult(self.label, runs, self.measures) for key, runs in groups.items()}

    @cached_property
    def rules(self) -> Hashable:
        """Equal for rows that met the same data under the same rules."""
        return frozenset((k, conditions.rules_key(own.first)) for k, own in self.datasets.items())

    @cached_property
    def meter(self) -> Hashable:
        """Equal for rows whose joules can be set against each other."""
        return frozenset((k, conditions.meter_key(own.first)) for k, own in self.datasets.items())

    @property
    def seeds(self) -> int:
        return len({run.seed for run in self.runs})

    @property
    def splits(self) -> int:
        return len({run.split for run in self.runs})

    @property
    def repeats(self) -> int:
        """The most runs that share a dataset, a seed and a split."""
        cells = grouped(self.runs, lambda r: (r.dataset, r.seed, r.split))
        return max(map(len, cells.values()))

    @property
    def disturbed(self) -> int:
        """The runs that other processes disturbed. They stay in every mean."""
        return sum(bool(run.get("disturbed")) for run in self.runs)

    @property
    def energy_note(self) -> str | None:
        return energy_note(flags_that_matter(self.runs))

    def mean(self, metric: Metric) -> float | None:
        return self.interval(metric).mean

    def interval(self, metric: Metric) -> Interval:
        """On one dataset, as in the view `means`. Over several, each dataset weighs the same.

        A figure in the target's units has no mean over several.
        """
        if metric.key not in self._intervals:
            self._intervals[metric.key] = self._interval(metric)
        return self._intervals[metric.key]

    @property
    def labelled_runs(self) -> list[dict]:
        """With this row's label as their `variant`, which is how a warning names a run."""
        return [{**run, "variant": self.label} for run in self.runs]

    def may_be_exact(self, metric: Metric) -> bool:
        """Whether runs that all agree show that this figure has no error. Repeats never do."""
        return not is_measured(metric) and self._varied

    @cached_property
    def _varied(self) -> bool:
        return all(own.seeds > 1 or own.splits > 1 for own in self.datasets.values())

    @cached_property
    def sums(self) -> dict[int, list["Sums"]]:
        """On one dataset: for each split, the block sums of one run of each seed."""
        return {split: [sums for sums, _ in seeds] for split, seeds in self._stored.items()}

    @cached_property
    def _stored(self) -> dict[int, list[tuple["Sums", str]]]:
        """This holds the same sums, each with its run's last text."""
        cells = {
            (run.split, run.seed): tuple(texts)
            for run in reversed(self.runs)
            if (texts := run.get("block_sums"))
        }
        found: dict[int, list[tuple[Sums, str]]] = {}
        for (split, _), texts in cells.items():
            if sums := _read_sums(texts):
                found.setdefault(split, []).append((sums, texts[-1]))
        return found

    def resampled(self, metric: Metric) -> dict[int, "Resampled"]:
        """On one dataset: the score's bootstrap for each split. Empty without block sums."""
        if metric.key not in self._resampled and self.sums:
            from labconsole.statistics.bootstrap import resample
            from labconsole.statistics.sums import BOOTSTRAPPED, read_linearised

            def of_seed(sums: "Sums", last_text: str) -> Any:
                summed = metric.key in BOOTSTRAPPED
                return sums if summed else read_linearised(last_text, metric.key, sums)

            in_time = self.first.get("protocol") == "temporal"
            self._resampled[metric.key] = {
                split: found
                for split, seeds in self._stored.items()
                if metric.fold is Fold.LATEST
                and metric.applies_to(self.measures.task)
                and all(parts := [of_seed(*seed) for seed in seeds])
                and (found := resample(parts, metric.key, in_time=in_time))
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
            return mean_of(parts, needs_all=not self.may_be_exact(metric))
        samples = [Sample(r.get(metric.key), r.seed, r.split) for r in self.runs]
        if is_measured(metric):
            return cost_interval(samples)
        return score_interval(samples, self.test_size, metric.bounds)


def averaged(
    runs: Sequence[Run], labels: Mapping[Run, str], measures: Measures | None = None
) -> list[VariantResult]:
    """Gives one row for the runs of each dataset that may be averaged."""
    alike = grouped(runs, lambda run: (run.dataset, run.comparison_key)).values()
    return [VariantResult(labels[members[0]], members, measures) for members in alike]


def is_measured(metric: Metric) -> bool:
    """Whether it comes from a meter or a clock, and so differs between repeats."""
    return metric.fold is Fold.COST


@lru_cache(maxsize=256)
def _read_sums(texts: tuple[str, ...]) -> "Sums | None":
    from labconsole.statistics.sums import read_sums

    try:
        return read_sums(texts)
    except ValueError:  # a damaged session costs the test, not the table
        return None
