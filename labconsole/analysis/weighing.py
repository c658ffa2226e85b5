"""Energy as the report's options ask for it: gross or net, with inference weighted by alpha."""

import pandas as pd

from labconsole.metrics import MAIN_SCORES, METRICS, Fold, Metric, netscore
from labconsole.results.options import ReportOptions

_NETSCORES = [metric for metric in METRICS if metric.fold is Fold.NETSCORE]


def weigh_segments(
    segments: pd.DataFrame, runs: pd.DataFrame, options: ReportOptions
) -> pd.DataFrame:
    segments = segments.merge(runs[["uid", "dataset", "label", "seed"]], on="uid")
    segments = segments.sort_values(["uid", "segment"])
    kind = "net_joules" if options.net else "joules"
    joules = segments[f"train_{kind}"] + options.alpha * segments[f"infer_{kind}"]
    # Part of a run's energy would pass for all of it, so one unknown segment voids the run's.
    joules = joules.mask(joules.isna().groupby(segments["uid"]).transform("any"))
    return segments.assign(
        joules=joules,
        cumulative_joules=joules.groupby(segments["uid"]).cumsum(),
        seconds=segments["train_seconds"] + segments["infer_seconds"],
    )


def weigh_runs(runs: pd.DataFrame, segments: pd.DataFrame, options: ReportOptions) -> pd.DataFrame:
    summed = runs["uid"].map(segments.groupby("uid")["joules"].sum(min_count=1))
    # A user's own run is measured as a whole, and may or may not say what part was inference.
    whole = runs["net_joules" if options.net else "joules"]
    inference = segments.groupby("uid")["infer_net_joules" if options.net else "infer_joules"].sum()
    whole = whole + (options.alpha - 1) * runs["uid"].map(inference).astype("float64").fillna(0)
    netscores = {
        metric.key: runs["uid"].map(_netscores(segments, metric)).astype("float64")
        for metric in _NETSCORES
    }
    joules = summed.astype("float64").where(runs["kind"] == "stream", whole)
    return runs.assign(joules=joules, gross_joules=runs["joules"], **netscores)


def _netscores(segments: pd.DataFrame, metric: Metric) -> pd.Series:
    """By run. As in `results`, the energy of segments without a score goes to the next with one."""
    assert metric.source
    values, uids = segments[metric.source.key], segments["uid"]
    scored = segments[[score.key for score in MAIN_SCORES]].notna().any(axis=1)
    spent = segments["cumulative_joules"][scored]
    # Exact for the usual segment, which follows a scored one.
    alone = scored.groupby(uids).shift(fill_value=True)[scored].astype(bool)
    joules = segments["joules"][scored].where(alone, spent.groupby(uids).diff().fillna(spent))
    each = [netscore(metric.source, *pair) for pair in zip(values[scored], joules, strict=True)]
    terms = pd.Series(each, spent.index, "float64")
    by_run = (terms[values.notna()] if metric.source.may_be_undefined else terms).groupby(uids)
    return by_run.mean().where(by_run.count() == by_run.size())
