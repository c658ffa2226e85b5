"""The finished runs as a grid of datasets by models, with their means and intervals."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, wraps
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from labconsole.analysis.parts import PartName, split_runs
from labconsole.analysis.recordings import Recordings, as_records
from labconsole.analysis.weighing import weigh_runs, weigh_segments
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
    Metric,
)
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.labels import label_runs, natural
from labconsole.results.measures import STUDIED_MODEL, measures_of
from labconsole.results.options import ReportOptions
from labconsole.results.ranking import Place, Standings, VariantResult, is_ranked
from labconsole.statistics import rank_tests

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

    Only a part has one task, so take means, ranks and `measures` from a part. In the frames
    `model` is a variant's label, and `family` the model behind it.
    """

    def __init__(
        self,
        recordings: Recordings,
        options: ReportOptions,
        uids: Iterable[str] | None = None,
        name: PartName | None = None,
    ) -> None:
        """With `uids` it is one of `parts`, and `name` says which."""
        self.recordings = recordings
        self.options = options
        self.name = name or PartName()
        runs = recordings.runs
        runs = runs[pd.Series(map(is_ranked, as_records(runs)), runs.index, bool)]
        if uids is not None:
            runs = runs[runs["uid"].isin(uids)]
        runs = runs.assign(data_key=runs["dataset"])
        records = as_records(runs)
        labels = label_runs(records)
        self.measures = measures_of(records[0] if records else {})
        runs["suffix"] = pd.Series([label.suffix for label in labels], runs.index, "str")
        runs["label"] = pd.Series(map(str, labels), runs.index, "str")
        self.segments = weigh_segments(recordings.segments, runs, options)
        self.runs = weigh_runs(runs, self.segments, options)
        self.datasets: list[str] = sorted(set(runs["dataset"]), key=natural)
        self.kinds = _kinds(runs)
        self.models: list[str] = list(self.kinds.index)
        self.reference = _choose_reference(self.kinds, options.reference, required=uids is None)
        finished = runs.groupby("dataset")["label"].nunique()
        self.shared_datasets = [
            name for name in self.datasets if finished[name] == len(self.models)
        ]
        self.energy_sources = sources_in(self.runs["energy_source"][self.runs["joules"].notna()])
        self.temporal = bool((runs["protocol"] == "temporal").any())
        self._answers: dict[tuple, object] = {}
        self._over: dict[tuple, Standings] = {}

    @cached_property
    def parts(self) -> list["Comparison"]:
        """One comparison for each task, protocol and delay, since no mean or rank may mix those.

        The study's task and protocol come first, and users' runs on data of their own last.
        """
        found = split_runs(self.runs)
        if len(found) < 2:
            return [self]
        return [Comparison(self.recordings, self.options, found[name], name) for name in found]

    @property
    def heading(self) -> str:
        return self.name.heading

    @property
    def cost(self) -> Metric:
        """Energy, or time where no energy can be compared."""
        return TIME if self.complete(ENERGY).empty else ENERGY

    @property
    def energy_note(self) -> str:
        note = wording.energy_note(self.energy_sources, self.options)
        return note + f" {wording.UNLIKE_METERS}" * (not self.share_a_meter(*self.models))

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
    def own_runs(self) -> list[dict]:
        """All that users measured of their own code, of any status. With --net, `joules` is net."""
        runs = self.recordings.runs
        runs = runs[runs["kind"] == "measure"]
        return as_records(runs.assign(joules=runs["net_joules"]) if self.options.net else runs)

    @cached_property
    def commands(self) -> list[dict]:
        """The finished ones of those that have no dataset, and so are not in `runs`."""
        return [run for run in self.own_runs if run["status"] == "done" and run["dataset"] is None]

    @cached_property
    def rows(self) -> dict[tuple[str, str], VariantResult]:
        """By dataset and model, in the order of both."""
        runs: dict[tuple[str, str], list[dict]] = {}
        for run in as_records(self.runs):
            runs.setdefault((run["dataset"], run["label"]), []).append(run)
        cells = ((dataset, model) for dataset in self.datasets for model in self.models)
        return {cell: VariantResult(cell[1], runs[cell]) for cell in cells if cell in runs}

    @cached_property
    def standings(self) -> Standings:
        """Dataset by dataset."""
        return Standings(self.rows.values())

    def over(self, values: pd.DataFrame) -> Standings:
        """One row for each model of a grid without holes, over that grid's datasets."""
        key = (tuple(values.index), tuple(values.columns if len(values) else ()))
        if key not in self._over:
            self._over[key] = Standings(
                VariantResult.across([self.rows[dataset, model] for dataset in key[0]])
                for model in key[1]
            )
        return self._over[key]

    def means(self, metric: Metric, values: pd.DataFrame | None = None) -> pd.DataFrame:
        """By model, the mean and its interval over a grid (by default `complete`)."""
        standings = self.over(self.complete(metric) if values is None else values)
        rows = standings.rows
        figures = [wording.interval_columns(metric.key, row.interval(metric)) for row in rows]
        labels, keys = [row.label for row in rows], list(wording.interval_keys(metric.key))
        return pd.DataFrame(figures, labels, keys, "float64")

    def places(self, metric: Metric) -> dict[str, Place | None]:
        """By model, over the `complete` grid."""
        standings = self.over(self.complete(metric))
        return {row.label: standings.place(row, metric) for row in standings.rows}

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
        """The grid without holes: the models that have the metric, where all of them have it.

        It is empty where its rows would be in different targets' units.
        """
        grid = self.grid(metric)
        known = ~np.isnan(grid.to_numpy()) & grid.index.isin(self.shared_datasets)[:, None]
        models = known.any(axis=0)
        values = grid.iloc[known[:, models].all(axis=1), models]
        mixed_units = metric.in_target_units and len(self.shared_datasets) > 1
        return values.iloc[:0, :0] if values.empty or mixed_units else values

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
