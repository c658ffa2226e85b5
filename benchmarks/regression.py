"""Regression: imlp-lean against the thrifty LightGBM, and what plain lightgbm reaches.

One thread, `--preprocess first-segment`, and CPU seconds of training and inference. Intervals are
of 95%. One task's lead has the report's paired bootstrap, in blocks of time for a stream. A mean
lead's interval is across tasks, and any other is across splits or seeds.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, Targets
from benchmarks.imlp_lean import LEAN, THRIFTY, across_tasks
from benchmarks.imlp_lean_rig import TEMPORAL, Job, Variant, run_jobs
from benchmarks.imlp_plus_rig import show
from labconsole.statistics.bootstrap import Resampled, difference, resample
from labconsole.statistics.intervals import Sample, score_interval, t_quantile

PLAIN_TARGETS = {"california-housing": 0.81, "cpu_act": 0.97, "diamonds": 0.97}
STREAMS = ("bike-sharing-hourly", "beijing-pm25", "king-county-houses")
HELD_OUT = ("diamonds", "king-county-houses")  # they chose no setting
PLAIN, BASELINES = Variant("lightgbm"), (Variant("last-label"), Variant("mean"))
MARGIN = 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small trial that proves nothing")
    parser.add_argument("--splits", type=int, default=3, help="for a temporal stream, seeds")
    parser.add_argument("--workers", type=int, default=2, help="one-thread processes")
    options = parser.parse_args()
    tasks, streams, splits, rows = list(PLAIN_TARGETS), STREAMS, range(options.splits), None
    if options.quick:
        tasks, streams, splits, rows = ["cpu_act"], STREAMS[:1], range(2), 3000

    files = [SHARED / "datasets" / "regression" / f"{task}.parquet" for task in tasks]
    if absent := [path for path in files if not path.exists()]:
        parser.exit(1, f"There is no {absent[0]}. Set LABCONSOLE_DATA to the reference data.\n")
    jobs = [
        Job(variant, path, "shuffled", split, task="regression", last_only=variant is PLAIN)
        for path in files
        for split in splits
        for variant in (THRIFTY, LEAN, PLAIN)
    ]
    jobs += [
        Job(variant, f"timed/{stream}", TEMPORAL, seed, rows, "regression")
        for stream in streams
        for seed in splits
        for variant in (THRIFTY, LEAN, *(() if seed else BASELINES))
    ]
    targets = Targets()
    runs = run_jobs(jobs, options.workers, "argmax")
    shuffled, temporal = (runs[runs["order"] == order] for order in ("shuffled", TEMPORAL))

    show("Shuffled: R squared", means(shuffled, "r2"))
    paired = shuffled[shuffled["variant"] != PLAIN.label]
    show("Its mean over segments", means(paired, "over segments"))
    lead, cost = compare(paired)
    show("Temporal protocol, 500-row segments: R squared", means(temporal, "r2"))
    show("On the later half of each stream, which chose no setting", means(temporal, "later half"))
    compare(temporal)

    print()
    for task, own in shuffled[shuffled["variant"] == PLAIN.label].groupby("task"):
        name = f"lightgbm on {task} ({across_splits(own.set_index('split')['r2'])})"
        targets.at_least(name, own["r2"].mean(), PLAIN_TARGETS[str(task)])
    targets.at_least("shuffled, imlp-lean's lead in mean R squared", lead, -MARGIN)
    targets.at_most("shuffled, its cost as a share of the rival's", cost, 1)
    targets.finish()


def means(runs: pd.DataFrame, key: str) -> pd.DataFrame:
    table = runs.pivot_table(key, "variant", "task", sort=False)
    return table.assign(mean=table.mean(axis=1))


def compare(runs: pd.DataFrame) -> tuple[float, float]:
    """Prints imlp-lean's lead and cost. Returns the mean lead and the geometric mean ratio."""
    show("CPU seconds", means(runs, "seconds"))
    indexed = runs.set_index(["variant", "task", "split"]).sort_index()
    ours, theirs = indexed.loc[LEAN.label], indexed.loc[THRIFTY.label]
    leads, logs = ours["r2"] - theirs["r2"], np.log(ours["seconds"] / theirs["seconds"])
    print("\nimlp-lean's lead in R squared, and its cost as a share of the rival's")
    for task in leads.index.unique("task"):
        lead = f"{leads[task].mean():+.4f} ({lead_interval(ours.loc[task], theirs.loc[task])})"
        print(f"  {task}{' (held out)' * (task in HELD_OUT)}: {lead}; {ratio(logs[task])}")
    by_task, by_split = leads.groupby("task").mean(), logs.groupby("split").mean()
    print(f"  mean: {across_tasks(by_task)}; {ratio(by_split)}")
    return leads.mean(), np.exp(logs.mean())


def across_splits(values: pd.Series) -> str:
    found = score_interval(Sample(value, split=split) for split, value in values.items())
    return "no interval" if found.low is None else f"{found.low:.4f} to {found.high:.4f}"


def lead_interval(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    """The report's paired bootstrap. A stream has one set of rows, and several seeds."""
    in_time = ours["order"].iloc[0] == TEMPORAL

    def resampled(runs: pd.DataFrame) -> dict[int, Resampled]:
        sums = runs["sums"]
        groups = {0: list(sums)} if in_time else {split: [own] for split, own in sums.items()}
        found = {key: resample(own, "r2", in_time=in_time) for key, own in groups.items()}
        return {key: own for key, own in found.items() if own}

    lead = difference(resampled(ours), resampled(theirs))
    return f"{lead.low:+.4f} to {lead.high:+.4f}" if lead else "no interval"


def ratio(logs: pd.Series) -> str:
    if len(logs) < 2:
        return f"{np.exp(logs.mean()):.2f}"
    half = t_quantile(len(logs) - 1) * logs.sem()
    middle, low, high = np.exp(logs.mean() + np.array([0, -half, half]))
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


if __name__ == "__main__":
    main()
