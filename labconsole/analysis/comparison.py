"""The finished runs as a grid of datasets by models, with seeds averaged first."""

import re
from collections.abc import Callable
from functools import cached_property, partial, wraps

import pandas as pd

from labconsole.analysis import wording
from labconsole.analysis.labels import label_runs
from labconsole.analysis.options import ReportOptions
from labconsole.analysis.recordings import Recordings
from labconsole.errors import LabError, suggest
from labconsole.metrics import ENERGY, METRICS, NETSCORE_BA, NETSCORE_LL, Metric, netscore
from labconsole.power.identity import sources_in
from labconsole.statistics import rank_tests

_STUDIED_MODEL = "imlp"
CURVES = (
    "balanced_accuracy",
    "log_loss",
    "cumulative_joules",
    "train_rows",
    "seconds",
    "prequential_accuracy",
    "forgetting",
    "state_bytes",
)


def _cached(method: Callable[..., pd.DataFrame]) -> Callable[..., pd.DataFrame]:
    """Keeps answers with their comparison; `functools.cache` would keep it alive for ever."""

    @wraps(method)
    def answer(self: "Comparison", *arguments: object) -> pd.DataFrame:
        key = (method, *arguments)
        if key not in self._answers:
            self._answers[key] = method(self, *arguments)
        return self._answers[key]

    return answer


class Comparison:
    """In its frames `model` is a variant under one protocol, and `family` the model behind it."""

    def __init__(self, recordings: Recordings, options: ReportOptions) -> None:
        self.recordings = recordings
        self.options = options
        everything = recordings.runs
        runs = everything[(everything["kind"] == "stream") & (everything["status"] == "done")]
        labels = label_runs(runs.assign(data_key=runs["dataset"]).to_dict("records"))
        runs = runs.assign(family=runs["model"])
        runs["suffix"] = pd.Series([label.suffix for label in labels], runs.index, "str")
        runs["model"] = pd.Series(map(str, labels), runs.index, "str")
        self.segments = _weigh_segments(recordings.segments, runs, options)
        self.runs = _weigh_runs(runs, self.segments)
        self.datasets: list[str] = sorted(set(runs["dataset"]), key=_natural)
        self.kinds = _kinds(runs)
        self.models: list[str] = list(self.kinds.index)
        self.reference = _choose_reference(self.kinds, options.reference)
        finished = runs.groupby("dataset")["model"].nunique()
        self.shared_datasets = [
            name for name in self.datasets if finished[name] == len(self.models)
        ]
        self.energy_sources = sources_in(self.runs["energy_source"][self.runs["joules"].notna()])
        self._answers: dict[tuple, pd.DataFrame] = {}

    @property
    def energy_note(self) -> str:
        return wording.energy_note(self.energy_sources, self.options)

    @property
    def energy_name(self) -> str:
        """Such as 'estimated net energy'."""
        words = [wording.energy_caveat(self.energy_sources), "net" if self.options.net else ""]
        return " ".join(filter(None, [*words, ENERGY.name]))

    def name_of(self, metric: Metric) -> str:
        return self.energy_name if metric is ENERGY else metric.name

    @_cached
    def cells(self, metric: Metric) -> pd.DataFrame:
        """`mean`, `std` and `count` over the seeds, by dataset and model."""
        seeds = self._seed_means[metric.key]
        return seeds.groupby(["dataset", "model"]).agg(["mean", "std", "count"])

    @_cached
    def grid(self, metric: Metric, part: str = "mean") -> pd.DataFrame:
        """One row a dataset and one column a model, with holes."""
        wide = self.cells(metric)[part].unstack()
        return wide.reindex(index=self.datasets, columns=self.models)

    @_cached
    def complete(self, metric: Metric) -> pd.DataFrame:
        """The grid without holes: the models that have the metric, where all of them have it."""
        values = self.grid(metric).loc[self.shared_datasets].dropna(axis=1, how="all").dropna()
        return values if not values.empty else values.iloc[:0, :0]

    @_cached
    def ranks(self, metric: Metric) -> pd.Series:
        """Average ranks, best first."""
        values = self.complete(metric)
        ranks = rank_tests.average_ranks(values, higher_is_better=metric.higher_is_better)
        return ranks.sort_values(kind="stable")

    @_cached
    def pairs(self, metric: Metric) -> pd.DataFrame:
        """Every pair of models, the better ranked first."""
        ranked = self.complete(metric)[self.ranks(metric).index]
        return rank_tests.compare_pairs(ranked, higher_is_better=metric.higher_is_better)

    def differing(self, metric: Metric) -> set[frozenset[str]]:
        """The pairs that Wilcoxon-Holm tells apart."""
        pairs = self.pairs(metric)
        found = pairs[pairs["significant"].fillna(False)]
        return {frozenset(pair) for pair in zip(found["model"], found["other"], strict=True)}

    @cached_property
    def _seed_means(self) -> pd.DataFrame:
        repeats = self.runs.groupby(["dataset", "model", "seed"], dropna=False)
        return repeats[[metric.key for metric in METRICS]].mean()

    @cached_property
    def seed_curves(self) -> pd.DataFrame:
        """Each of CURVES by dataset, model, seed and segment."""
        keys = ["dataset", "model", "seed", "segment"]
        return self.segments.groupby(keys, dropna=False)[list(CURVES)].mean()

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each of CURVES by dataset, model and segment."""
        return self.seed_curves.groupby(["dataset", "model", "segment"]).mean()


def _weigh_segments(
    segments: pd.DataFrame, runs: pd.DataFrame, options: ReportOptions
) -> pd.DataFrame:
    segments = segments.merge(runs[["uid", "dataset", "model", "seed"]], on="uid")
    segments = segments.sort_values(["uid", "segment"])
    kind = "net_joules" if options.net else "joules"
    joules = segments[f"train_{kind}"] + options.alpha * segments[f"infer_{kind}"]
    # Part of a run's energy would pass for all of it, so one unknown segment voids the run's.
    joules = joules.mask(joules.isna().groupby(segments["uid"]).transform("any"))
    netscores = {
        metric.key: pd.Series(
            map(partial(netscore, score), segments[score.key], joules), segments.index, "float64"
        )
        for metric in (NETSCORE_BA, NETSCORE_LL)
        if (score := metric.source)
    }
    return segments.assign(
        joules=joules,
        cumulative_joules=joules.groupby(segments["uid"]).cumsum(),
        seconds=segments["train_seconds"] + segments["infer_seconds"],
        **netscores,
    )


def _weigh_runs(runs: pd.DataFrame, segments: pd.DataFrame) -> pd.DataFrame:
    columns = ["joules", "netscore_ba", "netscore_ll"]
    by_run = segments.groupby("uid")[columns]
    totals = by_run.agg({"joules": "sum", "netscore_ba": "mean", "netscore_ll": "mean"})
    totals = totals.where(by_run.count().eq(by_run.size(), axis=0))
    return runs.drop(columns=columns).join(totals, on="uid")


def _kinds(runs: pd.DataFrame) -> pd.DataFrame:
    """What each model is. Incremental ones come first, then other networks, then the rest."""
    columns = ["family", "variant", "suffix", "incremental", "network"]
    kinds = runs.drop_duplicates("model").set_index("model")[columns]
    kinds = kinds.fillna({"incremental": False, "network": False})
    kinds = kinds.astype({"incremental": bool, "network": bool})

    def place(model: str) -> tuple:
        kind = kinds.loc[model]
        names = (_natural(kind[column]) for column in ("family", "variant", "suffix"))
        return (
            kind["family"] != _STUDIED_MODEL,
            not kind["incremental"],
            not kind["network"],
            *names,
        )

    return kinds.loc[sorted(kinds.index, key=place)]


def _choose_reference(kinds: pd.DataFrame, wanted: str | None) -> str:
    if wanted is None:
        return next(iter(kinds.index), "")
    for names in (kinds.index, kinds["variant"], kinds["family"]):
        matches = list(kinds.index[names == wanted])
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise LabError(
                f"The reference {wanted!r} fits {len(matches)} of the compared models. "
                f"Name one in full, such as {matches[0]!r}."
            )
    raise LabError(
        f"The reference {wanted!r} has no finished run in this report. "
        + suggest(wanted, kinds.index)
    )


def _natural(name: str) -> tuple[list[str | int], str]:
    """Sorts window=5 before window=10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
