"""The results of `compare` as data frames, for the report's tables and figures."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, wraps
from itertools import product
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from labconsole.analysis.recordings import Recordings
from labconsole.errors import LabError, suggest
from labconsole.learners.registry import list_models
from labconsole.metrics import (
    AUC,
    CONTINUAL,
    ENERGY,
    F1,
    METRICS,
    NET_ENERGY,
    RANKED,
    SEGMENT_METRICS,
    TIME,
    Fold,
    Metric,
)
from labconsole.notices.pooling import UNLIKE_METERS
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.groups import ComparisonGroup, Results, compare_by, complete
from labconsole.results.labels import label_runs
from labconsole.results.measures import STUDIED_MODEL, measures_of
from labconsole.results.options import ReportOptions
from labconsole.results.parts import Part
from labconsole.results.ranking import Place
from labconsole.results.run import Run
from labconsole.results.variant import VariantResult
from labconsole.statistics import rank_tests
from labconsole.text import natural

# In the order of the tables' columns. With --net, net energy takes the place of energy.
REPORTED = tuple(
    metric
    for metric in dict.fromkeys((*RANKED, F1, AUC, *CONTINUAL, *METRICS))
    if metric is not NET_ENERGY
)
CURVES = (
    *(metric.key for metric in SEGMENT_METRICS),
    *("cumulative_joules", "train_rows", "seconds", "retrained"),
)

Result = TypeVar("Result")


def cached(method: Callable[..., Result]) -> Callable[..., Result]:
    """Caches on the comparison; `functools.cache` would keep that alive for ever."""

    @wraps(method)
    def answer(self: "Comparison", *arguments: object) -> Result:
        key = (method, *arguments)
        if key not in self._answers:
            self._answers[key] = method(self, *arguments)
        return cast(Result, self._answers[key])

    return answer


class Comparison:
    """All of a report's finished runs, or one of their `parts`.

    Only a part has one task, so take means, ranks and `measures` from a part. In `runs` and
    `segments`, `label` is a variant's label. The grids call it `model`, as the tables do.
    """

    def __init__(
        self,
        recordings: Recordings,
        options: ReportOptions,
        results: Results | None = None,
        name: Part | None = None,
    ) -> None:
        """With `results` it is one of `parts`, and `name` says which."""
        self.recordings = recordings
        self.options = options
        self.name = name
        self.results = results or compare_by(
            map(self._as_weighted, recordings.selected), options.metric
        )
        ranked = [run for run in self.results.runs if run.is_ranked]
        labels = dict(zip((run.uid for run in ranked), label_runs(ranked), strict=True))
        runs = recordings.runs[recordings.runs["uid"].isin(labels)]
        self.runs = runs = runs.assign(
            label=pd.array([str(labels[uid]) for uid in runs["uid"]], "str"),
            suffix=pd.array([labels[uid].suffix for uid in runs["uid"]], "str"),
            joules=runs["weighted_joules"],
            gross_joules=runs["joules"],
        )
        self.segments = recordings.segments.merge(
            runs[["uid", "dataset", "label", "seed"]], on="uid"
        )
        self.measures = self.results.rows[0].measures if ranked else measures_of({})
        self.datasets: list[str] = sorted(set(runs["dataset"]), key=natural)
        self.kinds = _kinds(runs)
        self.models: list[str] = list(self.kinds.index)
        self.shared_datasets, shared_models = self._axes(None)
        self.reference = _choose_reference(self.kinds, options.reference, required=name is None)
        if options.reference is None and shared_models:
            self.reference = shared_models[0]
        self.energy_sources = sources_in(runs["energy_source"][runs["joules"].notna()])
        self.temporal = bool((runs["protocol"] == "temporal").any())
        self.scenario: str | None = next(iter(runs["scenario"].dropna()), None)
        self._answers: dict[tuple, object] = {}

    @cached_property
    def parts(self) -> list["Comparison"]:
        """One comparison for each task, protocol and delay, since no mean or rank may mix those."""
        if len(self.results.parts) < 2:
            return [self]
        parts = self.results.by_part.items()
        return [Comparison(self.recordings, self.options, results, name) for name, results in parts]

    @property
    def heading(self) -> str:
        """It is empty for a report's only part."""
        return self.name.heading if self.name else ""

    def file_name(self, name: str) -> str:
        return self.name.file_name(name) if self.name else name

    @cached_property
    def skips_fits(self) -> bool:
        """Whether a retraining policy lets some model go without a fit at some segment."""
        return bool((self.runs["retrain"].dropna() != "always").any())

    @cached_property
    def is_study(self) -> bool:
        """Whether the runs follow the study's protocol.

        That is a holdout of classes with a fit at every segment, on data about which labconsole
        decided nothing: a built-in dataset, an OpenML task or a file under `--study`.
        """
        runs = [row.first for row in self.rows.values()]
        decided = any((run.get("summary") or {}).get("decided") for run in runs)
        streamed = any(run.kind == "stream" for run in runs)
        departs = self.temporal or self.scenario or self.skips_fits or decided
        return streamed and self.measures.task == "classification" and not departs

    def shows(self, metric: Metric) -> bool:
        """Whether the page may show it. A segment without a fit would decide NetScore-T."""
        return metric.fold is not Fold.NETSCORE or self.is_study

    @property
    def cost(self) -> Metric:
        """Energy, or time where no energy can be compared."""
        return TIME if self.complete(ENERGY).empty else ENERGY

    @property
    def energy_note(self) -> str:
        note = wording.energy_note(self.energy_sources, self.options)
        return note if self.share_a_meter(*self.models) else f"{note} {UNLIKE_METERS}"

    @cached
    def share_a_meter(self, *models: str) -> bool:
        """Whether, on each dataset, these models' joules can be set against each other."""
        metered = (
            [row for model in models if (row := self.rows.get((dataset, model)))]
            for dataset in self.datasets
        )
        return all(
            len({row.meter for row in rows if row.mean(ENERGY) is not None}) < 2 for rows in metered
        )

    @property
    def energy_name(self) -> str:
        """Such as 'estimated net energy'."""
        return self.name_of(ENERGY)

    def name_of(self, metric: Metric) -> str:
        return wording.labelled(metric, self.energy_sources, net=self.options.net)

    def title_of(self, metric: Metric) -> str:
        """Such as "Estimated energy (J)"."""
        return replace(metric, name=self.name_of(metric)).title

    @cached_property
    def generated(self) -> frozenset[str]:
        """The datasets whose rows are not real data."""
        runs = self.recordings.runs
        return frozenset(runs["dataset"][runs["generated"].fillna(False).astype(bool)])

    def named(self, datasets: Iterable[str]) -> str:
        """Such as "drift (generated)" or "7 datasets"."""
        return wording.datasets_named({name: name in self.generated for name in datasets})

    @cached_property
    def own_runs(self) -> list[Run]:
        """All that users measured of their own code, of any status. With --net, `joules` is net."""
        runs = [run for run in self.recordings.selected if run.kind == "measure"]
        return [run | {"joules": run["net_joules"]} for run in runs] if self.options.net else runs

    @cached_property
    def commands(self) -> list[Run]:
        """The finished ones of those that have no dataset, and so are not in `runs`."""
        return [run for row in self.results.commands for run in row.runs]

    @cached_property
    def rows(self) -> dict[tuple[str, str], VariantResult]:
        """By dataset and model, in the order of both."""
        rows = {(row.first.dataset, row.label): row for row in self.results.rows}
        return {cell: rows[cell] for cell in product(self.datasets, self.models) if cell in rows}

    def over(self, values: pd.DataFrame) -> ComparisonGroup:
        """Gives one row for each model of a grid without holes, over that grid's datasets."""
        return self._over(tuple(values.index), tuple(values.columns if len(values) else ()))

    @cached
    def _over(self, datasets: tuple[str, ...], models: tuple[str, ...]) -> ComparisonGroup:
        cells = ([self.rows[dataset, model] for dataset in datasets] for model in models)
        return ComparisonGroup(list(map(VariantResult.across, cells)), self.measures.headline)

    def group(self, metric: Metric) -> ComparisonGroup:
        """The rows of the `complete` grid."""
        return self.over(self.complete(metric))

    def means(self, metric: Metric, values: pd.DataFrame | None = None) -> pd.DataFrame:
        """By model, the mean and its interval over a grid (by default `complete`)."""
        rows = (self.group(metric) if values is None else self.over(values)).rows
        figures = [wording.interval_columns(metric.key, row.interval(metric)) for row in rows]
        labels, keys = [row.label for row in rows], list(wording.interval_keys(metric.key))
        return pd.DataFrame(figures, labels, keys, "float64")

    def places(self, metric: Metric) -> dict[str, Place | None]:
        """By model, over the `complete` grid."""
        group = self.group(metric)
        return {row.label: group.place(row, metric) for row in group.rows}

    @cached
    def cells(self, metric: Metric) -> pd.DataFrame:
        """By dataset and model: `mean`, `low` and `high`, and `std` and `count` over the seeds."""
        spread, figures = self._over_seeds[metric.key], []
        for cell, std, count in zip(spread.index, spread["std"], spread["count"], strict=True):
            found = self.rows[cell].interval(metric)
            figures.append((found.mean, std, count, found.low, found.high))
        columns = ["mean", "std", "count", "low", "high"]
        return pd.DataFrame(figures, spread.index, columns, "float64").astype({"count": "int64"})

    @cached
    def grid(self, metric: Metric) -> pd.DataFrame:
        """Means, with one row a dataset and one column a model, and with holes."""
        means = {cell: row.mean(metric) for cell, row in self.rows.items()}
        table = [[means.get((name, model)) for model in self.models] for name in self.datasets]
        values = np.array(table, np.float64).reshape(len(self.datasets), len(self.models))
        names = pd.Index(self.datasets, name="dataset"), pd.Index(self.models, name="model")
        return pd.DataFrame(values, *names)

    @cached
    def complete(self, metric: Metric) -> pd.DataFrame:
        """The grid without holes, by the rule of `groups.complete`."""
        datasets, models = self._axes(metric)
        return self.grid(metric).loc[datasets, models]

    def _axes(self, metric: Metric | None) -> tuple[list[str], list[str]]:
        rows = complete(self.results.rows, metric)
        datasets = [str(cell.first.dataset) for cell in next(iter(rows.values()), [])]
        return datasets, [model for model in self.models if model in rows]

    def _as_weighted(self, run: Run) -> Run:
        """Applies --alpha and --net to its joules. A command has no inference to weigh."""
        plain = "net_joules" if self.options.net else "joules"
        return run | {"joules": run["weighted_joules" if run.dataset else plain]}

    @cached
    def ranks(self, metric: Metric) -> pd.Series:
        """Average ranks, best first."""
        values = self.complete(metric)
        ranks = rank_tests.average_ranks(values, higher_is_better=metric.higher_is_better)
        return ranks.sort_values(kind="stable")

    @cached
    def pairs(self, metric: Metric) -> pd.DataFrame:
        """Every pair of models, the better ranked first."""
        ranked = self.complete(metric)[self.ranks(metric).index]
        return rank_tests.compare_pairs(ranked, higher_is_better=metric.higher_is_better)

    def pairs_with_reference(self, metric: Metric) -> pd.DataFrame:
        """Only Holm's correction needs the other pairs, whose number grows as a square."""
        values, reference = self.complete(metric), self.reference
        if len(values) >= rank_tests.FEWEST_DATASETS:
            pairs = self.pairs(metric)
            return pairs[(pairs["model"] == reference) | (pairs["other"] == reference)]
        names = [(model, reference) for model in values.columns.drop(reference)]
        return rank_tests.compare_pairs(
            values, higher_is_better=metric.higher_is_better, pairs=names
        )

    def testable(self, metric: Metric) -> bool:
        """Whether the datasets are enough for Wilcoxon-Holm to tell any pair apart."""
        datasets, models = self.complete(metric).shape
        return models > 1 and datasets >= rank_tests.datasets_needed(math.comb(models, 2))

    def differing(self, metric: Metric) -> set[frozenset[str]]:
        """The pairs that Wilcoxon-Holm tells apart."""
        pairs = self.pairs(metric)
        found = pairs[pairs["significant"].fillna(False)]
        return {frozenset(pair) for pair in zip(found["model"], found["other"], strict=True)}

    @cached_property
    def _over_seeds(self) -> pd.DataFrame:
        seeds = self.runs.groupby(["dataset", "label", "seed"], dropna=False)
        means = seeds[[metric.key for metric in REPORTED]].mean().groupby(["dataset", "label"])
        means = means.agg(["std", "count"])
        return means.rename_axis(["dataset", "model"])

    @cached_property
    def seed_curves(self) -> pd.DataFrame:
        """Each of CURVES by dataset, model, seed and segment."""
        groups = self.segments.groupby(["dataset", "label", "seed", "segment"], dropna=False)
        return groups[list(CURVES)].mean().rename_axis(index={"label": "model"})

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each of CURVES by dataset, model and segment."""
        return self.seed_curves.groupby(["dataset", "model", "segment"]).mean()


def _kinds(runs: pd.DataFrame) -> pd.DataFrame:
    """What each model is. Incremental ones come first, then other networks, then the rest."""
    columns = ["model", "variant", "suffix", "incremental", "network"]
    kinds = runs.drop_duplicates("label").set_index("label")[columns].rename_axis(None)
    kinds = kinds.astype({"incremental": "boolean", "network": "boolean"})
    kinds = kinds.fillna({"incremental": False, "network": False})
    kinds = kinds.astype({"incremental": bool, "network": bool})
    trivial = {info.name for info in list_models() if info.trivial}

    def place(model: str) -> tuple:
        kind = kinds.loc[model]
        return (
            kind["model"] != STUDIED_MODEL,
            kind["model"] in trivial,
            not kind["incremental"],
            not kind["network"],
            *map(natural, (kind["model"], kind["variant"], model)),
        )

    return kinds.loc[sorted(kinds.index, key=place)]


def _choose_reference(kinds: pd.DataFrame, wanted: str | None, *, required: bool) -> str:
    first = next(iter(kinds.index), "")
    if wanted is None:
        return first
    for names in (kinds.index, kinds["variant"], kinds["model"]):
        matches = list(kinds.index[names == wanted])
        if len(matches) == 1 or (matches and not required):
            return matches[0]
        if matches:
            raise LabError(
                f"The reference {wanted!r} fits {len(matches)} of the compared models. "
                f"Name one in full, such as {matches[0]!r}."
            )
    if not required:
        return first
    raise LabError(
        f"The reference {wanted!r} has no finished run in this report. "
        + suggest(wanted, kinds.index)
    )
