"""imlp-lean against the thrifty LightGBM: `lightgbm-lean --retrain growth:0.3`.

One thread, `--preprocess first-segment`, and CPU seconds of training and inference. "accuracy" is
balanced accuracy. Intervals are of 95%: across tasks for a mean of tasks, else across splits.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.common import SHARED, Targets, run_command, suite_files
from benchmarks.imlp_lean_rig import TEMPORAL, Job, Variant, run_jobs
from benchmarks.imlp_plus_rig import development_files, show
from benchmarks.temporal import STREAMS
from labconsole.statistics.intervals import Sample, score_interval, t_quantile
from labconsole.statistics.rank_tests import mean_ratio

LEAN = Variant("imlp-lean")
THRIFTY = Variant("lightgbm-lean", "growth:0.3")
OTHER_RIVALS = (
    *(Variant("lightgbm-lean", retrain) for retrain in ("always", "once", "every:4", "drift")),
    *(Variant("lightgbm-lean", retrain, "8") for retrain in ("always", "drift")),
    Variant("hoeffding-tree"),
    Variant("adaptive-forest"),
)
DEVELOPMENT_STREAMS = ("bank-marketing", "electricity", "gas-drift-batches-1-6")
SKIN = SHARED / "datasets" / "long" / "skin-segmentation.parquet"
HARDEST, HOTEL = "first-order-theorem-proving", "hotel-cancellations"
SCORES = ["accuracy", "over segments", "log loss"]
COSTS = ["seconds", "training", "one row, µs"]
PARTS = ("suite", "streams", "policies", "skin")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small trial that proves nothing")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--splits", type=int, default=3, help="for a temporal stream, seeds")
    parser.add_argument("--rows", type=int, help="for `policies`, only each stream's first rows")
    parser.add_argument("--decision", choices=("argmax", "balanced"), default="argmax")
    parser.add_argument("--workers", type=int, default=2, help="one-thread processes")
    parser.add_argument("--session", type=Path, help="also record the README's figure's runs here")
    options = parser.parse_args()
    files, streams, splits, rows = suite_files(), STREAMS, range(options.splits), options.rows
    if options.quick:
        files = [path for path in files if path.stem in ("churn", "phoneme")]
        streams, splits, rows = STREAMS[:1], range(2), 1500

    def run(jobs: Sequence[Job]) -> pd.DataFrame:
        return run_jobs(jobs, options.workers, options.decision)

    def both(sources: Sequence[Path | str], order: str, rows: int | None = None) -> pd.DataFrame:
        cells = [(source, split) for source in sources for split in splits]
        return run([Job(v, one, order, i, rows) for one, i in cells for v in (THRIFTY, LEAN)])

    targets = Targets()
    if "suite" in options.parts:
        judge_suite(both(files, "shuffled"), both(files, "original"), targets)
    if "streams" in options.parts:
        judge_streams(both(streams, TEMPORAL, rows if options.quick else None), targets)
    if "policies" in options.parts:
        variants = (*OTHER_RIVALS[::-1], THRIFTY, LEAN)
        jobs = [Job(v, one, TEMPORAL, i, rows) for v, one, i in product(variants, streams, splits)]
        judge_policies(run(jobs), rows, targets)
    if "skin" in options.parts and not options.quick:
        judge_task(both([SKIN], "shuffled"), SKIN.stem, 0.005, targets)
    if options.session:
        record(files, options.session)
    targets.finish()


def judge_suite(shuffled: pd.DataFrame, in_file_order: pd.DataFrame, targets: Targets) -> None:
    development = [path.stem for path in development_files()]
    gap = compare("Suite, shuffled", shuffled, development)
    ordered = compare("Suite, in file order", in_file_order, development)
    targets.at_least("shuffled, lead in balanced accuracy", gap["accuracy"], 0)
    targets.at_most("shuffled, excess log loss", gap["log loss"], 0)
    targets.at_least("shuffled, lead in the mean over segments", gap["over segments"], 0.005)
    targets.at_least("file order, lead in balanced accuracy", ordered["accuracy"], -0.005)
    targets.at_most("cost, as a share of the rival's", gap["seconds"], 0.5)
    targets.at_most("one prediction, as a share of the rival's", gap["one row, µs"], 1)
    judge_task(shuffled, HARDEST, 0.03, targets)


def judge_streams(runs: pd.DataFrame, targets: Targets) -> None:
    gap = compare("Whole streams, temporal protocol", runs, DEVELOPMENT_STREAMS)
    targets.at_least("streams, lead in balanced accuracy", gap["accuracy"], 0)
    targets.at_most("streams, cost as a share of the rival's", gap["seconds"], 1)
    judge_task(runs, HOTEL, 0.005, targets)


def judge_policies(runs: pd.DataFrame, rows: int | None, targets: Targets) -> None:
    table = runs.pivot_table(index="variant", columns="task", values="accuracy")
    held_out = table.columns.difference(DEVELOPMENT_STREAMS)
    leads = table.loc[LEAN.label] - table
    table = table.rename(columns=lambda name: name.partition("-")[0]).assign(
        mean=table.mean(axis=1),
        held_out=table[held_out].mean(axis=1),
        seconds=runs.groupby("variant")["seconds"].sum() / runs["split"].nunique(),
        lead=leads.apply(across_tasks, axis=1),
    )
    part = f"the first {rows:,} rows" if rows else "all"
    show(f"Every policy, and River, on {part} of each stream", table)
    best = table["mean"].drop(LEAN.label)
    lead = table["mean"][LEAN.label] - best.max()
    targets.at_least(f"streams, lead over the best rival ({best.idxmax()})", lead, 0)


def judge_task(runs: pd.DataFrame, task: str, margin: float, targets: Targets) -> None:
    if (runs := runs[runs["task"] == task]).empty:
        return
    ours, theirs = sides(runs, "split")
    leads = (ours - theirs)["accuracy"]
    lead = score_interval(Sample(value, split=split) for split, value in leads.items())
    ends = "" if lead.low is None else f"; lead from {lead.low:+.4f} to {lead.high:+.4f}"
    print(f"\n{task}: {ours['accuracy'].mean():.4f} against {theirs['accuracy'].mean():.4f}{ends}")
    targets.at_least(f"{task}, lead in balanced accuracy", lead.mean, -margin)
    share = ours["seconds"].sum() / theirs["seconds"].sum()
    targets.at_most(f"{task}, cost as a share of the rival's", share, 1)


def compare(title: str, runs: pd.DataFrame, development: Sequence[str]) -> dict[str, float]:
    """Prints both models' figures. Returns the mean lead in each score and ratio of each cost."""
    ours, theirs = sides(runs, "task")
    columns = ["accuracy", "log loss", "seconds"]
    show(title, pd.concat({LEAN.label: ours[columns], "thrifty": theirs[columns]}, axis=1))
    chosen = ours.index.isin(development)
    groups = {"all": chosen | ~chosen, "development": chosen, "held out": ~chosen}
    for name, tasks in groups.items():
        if not tasks.any():
            continue
        print(f"{name}, {tasks.sum()} tasks:")
        for key in SCORES:
            a, b = ours[key][tasks], theirs[key][tasks]
            print(f"  {key}: {a.mean():.4f} against {b.mean():.4f}, {across_tasks(a - b)}")
        for key in COSTS:
            a, b = ours[key][tasks], theirs[key][tasks]
            ratio, low, high = mean_ratio(a, b)
            means = [side.prod() ** (1 / len(side)) for side in (a, b)]
            ends = "" if pd.isna(low) else f" ({low:.2f} to {high:.2f})"
            print(f"  {key}: {means[0]:.3g} against {means[1]:.3g}, ratio {ratio:.2f}{ends}")
    ratios = {key: mean_ratio(ours[key], theirs[key])[0] for key in COSTS}
    return (ours - theirs)[SCORES].mean().to_dict() | ratios


def sides(runs: pd.DataFrame, by: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    means = runs.groupby(["variant", by])[SCORES + COSTS].mean()
    return means.loc[LEAN.label], means.loc[THRIFTY.label]


def across_tasks(leads: pd.Series) -> str:
    if len(leads) < 2:
        return f"{leads.mean():+.4f}"
    half = t_quantile(len(leads) - 1) * leads.sem()
    return f"{leads.mean():+.4f} ({leads.mean() - half:+.4f} to {leads.mean() + half:+.4f})"


def record(files: Sequence[Path], session: Path) -> None:
    """One split of the shuffled suite through the command line, with estimated energy."""
    common = ("run", *files, "--study", "--order", "shuffled", "--preprocess", "first-segment")
    common += ("--device", "cpu", "--meter", "estimate", "--idle", 0, "--session", session)
    run_command(*common, "--models", "imlp,imlp-plus,imlp-lean,lightgbm")
    run_command("run", "--resume", session, "--models", THRIFTY.model, "--retrain", THRIFTY.retrain)


if __name__ == "__main__":
    main()
