"""What each search cost, beside what the runs that used it gained."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    DATASET,
    MODEL,
    REMARK,
    ReportTable,
    lay_out,
)
from labconsole.learners.registry import list_models
from labconsole.metrics import ENERGY
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.measures import measures_of
from labconsole.results.table import Column


@dataclass(frozen=True)
class SearchCost:
    """The cost of one search, summed over all the runs that it took."""

    search: str
    trials: float = math.nan
    seconds: float = math.nan
    joules: float = math.nan
    energy_source: str | None = None
    remark: str = ""


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    return _gains(comparison, _named_searches(comparison))


def search_tables(comparison: Comparison) -> Iterator[ReportTable]:
    return _searches(comparison, _named_searches(comparison))


def _named_searches(comparison: Comparison) -> pd.DataFrame:
    searches = comparison.recordings.searches
    first_trials = comparison.recordings.trials.groupby("uid")["trial"].min()
    searches = searches.assign(first_trial=searches["uid"].map(first_trials).astype("float64"))
    searches["search"] = _search_names(searches)
    return searches


def _search_names(searches: pd.DataFrame) -> pd.Series:
    """Names every part of a resumed search by the uid of its first part."""
    firsts: dict[tuple, str] = {}
    begun: set[tuple] = set()
    names = []
    for run in searches.itertuples():
        key = (run.fingerprint, run.model, str(json.loads(run.settings).get("search", run.uid)))
        # The same search begun again from trial 0, as in another folder, resumes nothing.
        if run.first_trial == 0:
            if key in begun:
                del firsts[key]
            begun.add(key)
        names.append(firsts.setdefault(key, run.uid))
    return pd.Series(names, searches.index, "str")


def _cost(comparison: Comparison, parts: pd.DataFrame) -> SearchCost:
    trials = comparison.recordings.trials
    numbers = trials["trial"][trials["uid"].isin(parts["uid"])]
    remark = ""
    if len(numbers) and numbers.min() > 0:
        remark = "at least: its first trials are in no file given"
    elif parts["cut_short"].any() or (len(numbers) and numbers.nunique() <= numbers.max()):
        remark = "at least: some trials were not recorded"
    elif (parts["status"] == "running").any():
        remark = "at least: still running"
    timed = parts[parts["seconds"].notna()]
    joules = timed["net_joules" if comparison.options.net else "joules"]
    return SearchCost(
        parts["search"].iloc[0],
        numbers.nunique(),
        timed["seconds"].sum(min_count=1),
        joules.sum(min_count=max(1, len(timed))),
        ",".join(sources_in(timed["energy_source"])) or None,
        remark,
    )


def _cost_of_outcome(comparison: Comparison, searches: pd.DataFrame, uid: str) -> SearchCost:
    """Trials that came after the outcome was taken are no part of its cost."""
    used = searches[searches["uid"] == uid]
    if used.empty:
        return SearchCost(uid, remark="cost unknown: the search is in no file given")
    parts = searches[searches["search"] == used["search"].iloc[0]]
    return _cost(comparison, parts[~(parts["first_trial"] > used["first_trial"].iloc[0])])


def _untuned(comparison: Comparison, model: str) -> str | None:
    kind = comparison.kinds.loc[model]
    family, variant = kind["model"], kind["variant"]
    if any(info.name == family and info.tuned_from for info in list_models()):
        family = family.removesuffix("-c")
    changed = [s for s in variant[len(kind["model"]) :].strip(" ()").split(", ") if "=" in s]
    names = [f"{family} ({', '.join(changed)})", family]
    return next(
        (n + kind["suffix"] for n in names if n + kind["suffix"] in comparison.models), None
    )


def _heading(model: str, untuned: str | None) -> str:
    return f"{model} against {untuned}" if untuned else f"{model}, with no untuned run to compare"


def _gains(comparison: Comparison, searches: pd.DataFrame) -> Iterator[ReportTable]:
    runs = comparison.runs
    needing = [info.name for info in list_models() if info.tuned_from]
    named_tuned = runs["model"].isin(needing) | runs["variant"].str.contains(r"[( ]tuned[,)]")
    tuned = runs[runs["tuning_uid"].notna() | named_tuned]
    measures = comparison.measures
    headline, loss = measures.headline, measures.loss
    gain, change = f"{measures.stem}_gain", f"{loss.key}_change"
    grids = {metric: comparison.grid(metric) for metric in (headline, loss, ENERGY)}
    rows = []
    for (dataset, model, uid), group in tuned.groupby(
        ["dataset", "label", "tuning_uid"], dropna=False
    ):
        unrecorded = SearchCost("", remark="cost unknown: its search was not recorded")
        cost = unrecorded if pd.isna(uid) else _cost_of_outcome(comparison, searches, uid)
        untuned = _untuned(comparison, model)
        ours = group.groupby("seed", dropna=False)[[m.key for m in grids]].mean().mean()
        theirs = {m: g.at[dataset, untuned] if untuned else math.nan for m, g in grids.items()}
        peers = runs[(runs["dataset"] == dataset) & (runs["label"] == untuned)]
        same_meter = ",".join(sources_in(peers["energy_source"])) == cost.energy_source
        comparable = same_meter and theirs[ENERGY] > 0
        sources = sources_in([cost.energy_source, *peers["energy_source"]])
        rows.append(
            {
                "dataset": dataset,
                "model": model,
                "untuned": untuned,
                headline.key: ours[headline.key],
                gain: ours[headline.key] - theirs[headline],
                change: ours[loss.key] - theirs[loss],
                "search": cost.search,
                "trials": cost.trials,
                "search_seconds": cost.seconds,
                "search_joules": cost.joules,
                "cost_in_untuned_runs": cost.joules / theirs[ENERGY] if comparable else math.nan,
                "energy_source": ",".join(sources) or None,
                "remark": cost.remark,
            }
        )
    if not rows:
        return
    frame = pd.DataFrame(rows).astype({"trials": "Int64"})
    columns = [
        DATASET,
        Column(f"{wording.capitalised(measures.word)} gain", gain, wording.change(headline)),
        Column(f"{loss.title} change", change, wording.change(loss)),
        Column("Trials", "trials", wording.whole),
        Column("Search (s)", "search_seconds", text.number),
        Column("Search (J)", "search_joules", text.number),
        Column("In untuned runs", "cost_in_untuned_runs", text.number),
        REMARK,
    ]
    yield ReportTable(
        "tuning",
        "tuning",
        "What tuning cost and gained",
        f"The gain in {headline.name} over the untuned model on the scored rows. The search's "
        "energy is also given in runs of that model, and is in no other table's figures. Models "
        "that share a search each show all of it.",
        frame,
        [
            lay_out(part, columns, _heading(model, _untuned(comparison, model)))
            for model, part in frame.groupby("model")
        ],
        wording.energy_note(sources_in(frame["energy_source"]), comparison.options),
    )


def _searches(comparison: Comparison, searches: pd.DataFrame) -> Iterator[ReportTable]:
    runs, trials = comparison.recordings.runs, comparison.recordings.trials
    wanted = searches["uid"].isin(runs["uid"]) | searches["uid"].isin(runs["tuning_uid"])
    rows, tuned_for = [], {}
    for name in searches["search"][wanted].unique():
        parts = searches[searches["search"] == name]
        scored = trials[trials["uid"].isin(parts["uid"]) & (trials["state"] == "complete")]
        head = parts.iloc[0][["dataset", "model"]].to_dict()
        measures, least = measures_of(parts.iloc[0].to_dict()), scored["value"].min()
        tuned_for[key := f"best_validation_{measures.stem}"] = measures
        best = {"parts": len(parts), key: measures.headline.as_error(least)}
        rows.append({**head, **best, **vars(_cost(comparison, parts))})
    if not rows:
        return
    frame = pd.DataFrame(rows)
    columns = [
        DATASET,
        MODEL,
        Column("Trials", "trials", wording.whole),
        *(
            Column(f"Best validation {measures.word}", key, measures.headline.show)
            for key, measures in sorted(tuned_for.items())
        ),
        Column("Time (s)", "seconds", text.number),
        Column("Energy (J)", "joules", text.number),
        REMARK,
    ]
    yield ReportTable(
        "searches",
        "tuning",
        "The searches",
        "A search that was resumed counts once, with all of its parts.",
        frame,
        [lay_out(frame, columns)],
        wording.energy_note(sources_in(frame["energy_source"]), comparison.options.unweighted),
    )
