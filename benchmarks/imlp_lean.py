"""imlp-lean against the thrifty LightGBM: `lightgbm-lean --retrain growth:0.3`.

Both have one thread and `--preprocess running`. Cost is CPU time for encoding, training and
inference. A table's score is its pooled AUC or R squared, and a suite task's its balanced accuracy.
Intervals are of 95%: across tasks for a mean of tasks, and otherwise across seeds or splits.
"""

import argparse
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, Targets, suite_files
from benchmarks.imlp_lean_rig import TABLE, Job, Variant, run_jobs
from benchmarks.imlp_plus_rig import show
from labconsole.data.encoding.raw_rows import RawColumn, RawRows
from labconsole.data.table import Categories, Numbers
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.registry import create_learner
from labconsole.learners.runtime import limit_threads
from labconsole.statistics.intervals import t_quantile
from labconsole.statistics.rank_tests import mean_ratio

LEAN, KEEPING = Variant("imlp-lean"), Variant("imlp-lean", settings=(("keep_rows", 10_000),))
THRIFTY, REFITTED = Variant("lightgbm-lean", "growth:0.3"), Variant("lightgbm-lean")
# A table without a time column has segments of the default size.
PERIODS = {
    "raw/houston-flights": "week",
    "raw/green-taxi": "day",
    "raw/scms-deliveries": "quarter",
    "timed/bank-marketing": None,
    "timed/bike-sharing-hourly": "week",
    "timed/beijing-pm25": "month",
    "raw/austin-shelter": "month",
    "raw/chicago-food-inspections": "month",
    "raw/it-incidents": "day",
    "timed/hotel-cancellations": "month",
    "timed/king-county-houses": "week",
    "timed/occupancy": "6h",
    "timed/spam-corpus-top500": None,
}
# The defaults were chosen on the first six tables, and on these tasks of the suite.
CHOSEN_ON = (
    *(Path(table).name for table in list(PERIODS)[:6]),
    *("first-order-theorem-proving", "wall-robot-navigation", "satimage", "phoneme"),
    *("pendigits", "churn", "JapaneseVowels", "jm1"),
)
NOISY = SHARED / "faults" / "streams" / "noise-categories.csv"
RELEASED = {"shuffled": 0.8669, "original": 0.860}  # These are 0.1.0's balanced accuracies.
PARTS = ("tables", "refit", "noise", "suite", "keep-rows", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small trial that proves nothing")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--splits", type=int, default=3, help="for a table, seeds")
    parser.add_argument("--decision", choices=("argmax", "balanced"), default="argmax")
    parser.add_argument("--workers", type=int, default=2, help="one-thread processes")
    options = parser.parse_args()
    files, tables, splits, parts = suite_files(), list(PERIODS), options.splits, options.parts
    if options.quick:
        files, tables, splits = [path for path in files if path.stem == "churn"], tables[2:3], 2

    def run(jobs: Sequence[Job]) -> pd.DataFrame:
        return run_jobs(jobs, options.workers, options.decision)

    def jobs(
        sources: Sequence[Path | str], order: str, *variants: Variant, drop: tuple[str, ...] = ()
    ) -> list[Job]:
        return [
            Job(v, one, order, split, running=True, period=PERIODS.get(str(one)), drop=drop)
            for one, split, v in product(sources, range(splits), variants)
            if not (split and v is REFITTED)
        ]

    targets = Targets()
    if "tables" in parts or "refit" in parts:
        variants = THRIFTY, LEAN, *([REFITTED] if "refit" in parts else [])
        judge_tables(run(jobs(tables, TABLE, *variants)), targets)
    if "noise" in parts:
        runs = run(jobs([NOISY], "shuffled", THRIFTY, LEAN))
        clean = run(jobs([NOISY], "shuffled", LEAN, drop=("s0", "s1", "s2", "s3")))
        cost = compare("With four columns of noise", runs, LEAN)["cost"].mean()
        lead = runs[runs["variant"] == LEAN.label]["score"].to_numpy() - clean["score"]
        targets.at_least(f"lead over itself without them, {across_tasks(lead)}", lead.mean(), -0.01)
        targets.at_most("cost with them, as a share of the rival's", cost, 1)
    if "suite" in parts or "keep-rows" in parts:
        variants = THRIFTY, LEAN, *([KEEPING] if "keep-rows" in parts else [])
        judge_suite(run(jobs(files, "shuffled", *variants)), "shuffled", targets)
    if "suite" in parts:
        judge_suite(run(jobs(files, "original", THRIFTY, LEAN)), "original", targets)
    if "scale" in parts:
        judge_scale(10_000 if options.quick else 1_000_000, targets)
    targets.finish()


def judge_tables(runs: pd.DataFrame, targets: Targets) -> None:
    table = compare("raw/ and timed/, in time order", runs, LEAN)
    targets.at_least("mean lead over the thrifty rival", table["lead"].mean(), 0.02)
    targets.at_least(f"least lead ({table['lead'].idxmin()})", table["lead"].min(), -0.01)
    targets.at_most("cost, as a share of the rival's", geometric_mean(table["cost"]), 0.5)
    targets.at_most(f"greatest cost ({table['cost'].idxmax()})", table["cost"].max(), 1)
    if REFITTED.label in set(runs["variant"]):
        table = compare("Against refitting at every period, with one seed", runs, LEAN, REFITTED)
        targets.at_least("mean lead over refitting", table["lead"].mean(), 0)


def judge_suite(runs: pd.DataFrame, order: str, targets: Targets) -> None:
    table = compare(f"The suite, {order}", runs, LEAN)
    targets.at_least("balanced accuracy, against 0.1.0's", table["ours"].mean(), RELEASED[order])
    targets.at_most("cost, as a share of the rival's", geometric_mean(table["cost"]), 0.25)
    if KEEPING.label in set(runs["variant"]):
        table = compare(f"The suite, {order}, with keep_rows", runs, KEEPING)
        targets.at_least("lead with keep_rows", table["lead"].mean(), 0.005)
        targets.at_most("cost with keep_rows", geometric_mean(table["cost"]), 0.5)


def compare(
    title: str, runs: pd.DataFrame, model: Variant, rival: Variant = THRIFTY
) -> pd.DataFrame:
    """Print and return each task's scores, and the model's lead and cost ratio."""
    indexed = runs.set_index(["variant", "task", "split"]).sort_index()
    ours, theirs = (indexed.loc[side.label] for side in (model, rival))
    keys = ["score", "seconds", "one row, µs"]
    a, b = (side[keys].groupby("task").mean() for side in (ours, theirs))
    table = pd.DataFrame({"ours": a["score"], "rival": b["score"], "lead": (a - b)["score"]})
    leads = (ours["score"] - theirs["score"]).dropna().groupby("task")
    table["across seeds"] = leads.apply(across_tasks)
    table["rival's seconds"], table["cost"] = b["seconds"], a["seconds"] / b["seconds"]
    table["chosen on"] = chosen = table.index.isin(CHOSEN_ON)
    show(title, table)
    for name, tasks in {"all": chosen | ~chosen, "chosen on": chosen, "held out": ~chosen}.items():
        if tasks.sum() > 1:
            part = table[tasks]
            ratios = (mean_ratio(a[key][tasks], b[key][tasks]) for key in keys[1:])
            cost, single = ("{:.2f} ({:.2f} to {:.2f})".format(*ratio) for ratio in ratios)
            print(
                f"{name}, {len(part)}: {part['ours'].mean():.4f} against {part['rival'].mean():.4f}"
                f", {across_tasks(part['lead'])}; cost {cost}; one prediction {single}"
            )
    return table


def across_tasks(leads: pd.Series) -> str:
    if len(leads) < 2:
        return f"{leads.mean():+.4f}"
    half = t_quantile(len(leads) - 1) * leads.sem()
    return f"{leads.mean():+.4f} ({leads.mean() - half:+.4f} to {leads.mean() + half:+.4f})"


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def judge_scale(fifth: int, targets: Targets, size: int = 5000) -> None:
    """Predict and learn a synthetic table that has gaps, drift and a column of 50,000 levels."""
    random, levels = np.random.default_rng(0), {"shop": 50, "customer": 50_000}
    texts = {name: [str(level) for level in range(count)] for name, count in levels.items()}
    schema = (*(RawColumn(n, "number") for n in "abcd"), *(RawColumn(n, "category") for n in texts))
    learner = create_learner(LEAN.model, Context(6, 2, schema=schema, temporal=True))
    seconds, sizes = np.zeros(5), np.zeros(5)
    for start in range(0, 5 * fifth, size):
        x = random.standard_normal((4, size))
        codes = {name: random.integers(n, size=size, dtype=np.int32) for name, n in levels.items()}
        logit = (
            x[0] * x[1] + np.sin(start / fifth) * x[2] + sum(c % 2 - 0.5 for c in codes.values())
        )
        y = (random.logistic(size=size) < logit).astype(np.int64)
        x[3, ::7] = np.nan
        columns = {name: Categories(codes[name], texts[name]) for name in texts}
        rows = RawRows.from_columns(
            schema, dict(zip("abcd", map(Numbers, x), strict=True)) | columns
        )
        with limit_threads(1):
            began = time.process_time()
            if start:
                learner.predict_proba(rows)
            learner.fit(Rows(rows, y), Rows(rows[:0], y[:0]), Monitor())
            seconds[start // fifth] += time.process_time() - began
        if (start + size) % fifth == 0:
            sizes[start // fifth] = learner.state_bytes()
    show(f"Each {fifth:,} rows", pd.DataFrame({"seconds": seconds, "MB": sizes / 1e6}).T)
    targets.at_most("the whole, over 5 times the first fifth", seconds.mean() / seconds[0], 1.2)
    targets.at_most("memory at the end, over that after a fifth", sizes[-1] / sizes[0], 1.01)


if __name__ == "__main__":
    main()
