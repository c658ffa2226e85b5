"""imlp-plus against retrained LightGBM on the suite, and against other learners on drift.

One thread, `--preprocess first-segment`, and CPU seconds of training and inference. "accuracy" is
balanced accuracy; the columns marked "balanced" choose classes as `--decision balanced` does.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.common import SHARED, Targets, suite_files
from benchmarks.imlp_plus_rig import DECISIONS, Job, Variant, development_files, run_jobs, show

PLUS = Variant("imlp-plus", "imlp-plus")
LIGHTGBM = Variant("lightgbm", "lightgbm")
LIBRARY_DEFAULTS = Variant(
    "lightgbm at library defaults",
    "lightgbm",
    (
        ("rounds", 100),
        ("patience", 0),
        ("num_leaves", 31),
        ("learning_rate", 0.1),
        ("lambda_l1", 0.0),
        ("lambda_l2", 0.0),
    ),
)
DRIFT_RIVALS = [Variant(name, name) for name in ("imlp", "finetune", "lightgbm-warm")]
DRIFT_FILES = [
    SHARED / "datasets" / "extra" / f"{name}.parquet"
    for name in ("electricity", "gas-drift-batches-1-6")
]
UNSEEN = SHARED / "datasets" / "extra" / "musk.parquet"  # shown apart, and in no target
MARGIN = 0.015


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two small tasks, one seed")
    parser.add_argument("--workers", type=int, default=2, help="one-thread processes")
    parser.add_argument("--seeds", type=int, default=3, help="how many, counted from 0")
    parser.add_argument("--csv", type=Path, help="also write every run's figures here")
    options = parser.parse_args()
    files, drift_files, seeds = suite_files(), DRIFT_FILES, list(range(options.seeds))
    if options.quick:
        files = [path for path in files if path.stem in ("churn", "phoneme")]
        drift_files, seeds = files[-1:], [0]
    targets = Targets()
    jobs = [
        Job(variant, path, "original", seed, prequential=True)
        for path in drift_files
        for seed in seeds
        for variant in (PLUS, *DRIFT_RIVALS)
    ]
    drift_runs = len(jobs)
    jobs += [
        Job(variant, path, order, seed, timed=order == "shuffled")
        for order in ("shuffled", "original")
        for path in (files if options.quick else [*files, UNSEEN])
        for seed in seeds
        for variant in (PLUS, LIGHTGBM, LIBRARY_DEFAULTS)
    ]
    runs = run_jobs(jobs, options.workers)
    if options.csv:
        runs.to_csv(options.csv, index=False)
    suite, drift = runs.iloc[drift_runs:], runs.iloc[:drift_runs]
    unseen = suite["task"] == UNSEEN.stem
    if unseen.any():
        show(UNSEEN.stem, _means(suite[unseen]))
    suite = suite[~unseen]
    _show_suite(suite)
    columns = [f"prequential{suffix}" for suffix in DECISIONS]
    prequential = drift.groupby(["task", "variant"], sort=False)[columns].mean()
    show("Prequential accuracy, in the files' order", prequential)
    print()
    _judge(targets, _means(suite), prequential)
    targets.finish()


def _means(runs: pd.DataFrame) -> pd.DataFrame:
    columns = ["accuracy", "accuracy balanced", "log loss", "seconds"]
    return runs.groupby(["order", "variant"], sort=False)[columns].mean()


def _show_suite(runs: pd.DataFrame) -> None:
    development = runs["task"].isin([path.stem for path in development_files()])
    groups = {"All": runs, "Development": runs[development], "Held-out": runs[~development]}
    for name, group in groups.items():
        if len(group):
            show(f"{name} tasks ({group['task'].nunique()})", _means(group))
    pair = runs.assign(held_out=~development)[runs["variant"] != LIBRARY_DEFAULTS.label]
    for order, group in pair.groupby("order", sort=False):
        values = ["accuracy", "log loss", "seconds"]
        show(f"Each task, {order}", group.pivot_table(values, ["held_out", "task"], "variant"))


def _judge(targets: Targets, means: pd.DataFrame, prequential: pd.DataFrame) -> None:
    def of(variant: Variant, order: str, column: str) -> float:
        return float(means.loc[(order, variant.label), column])

    def lead(order: str, column: str) -> float:
        return of(PLUS, order, column) - of(LIGHTGBM, order, column)

    targets.at_most("log loss over lightgbm's, shuffled", lead("shuffled", "log loss"), MARGIN)
    share = of(PLUS, "shuffled", "seconds") / of(LIGHTGBM, "shuffled", "seconds")
    targets.at_most("time as a share of lightgbm's", share, 1 / 3)
    for suffix, decision in DECISIONS.items():
        for order, least in (("shuffled", 0.0), ("original", -MARGIN)):
            name = f"balanced accuracy over lightgbm's, {order}, --decision {decision}"
            targets.at_least(name, lead(order, f"accuracy{suffix}"), least)
        for task, scores in prequential[f"prequential{suffix}"].unstack().iterrows():
            best = scores.drop(PLUS.label).idxmax()
            name = f"prequential accuracy over the best rival's ({best}), {task}, {decision}"
            targets.at_least(name, scores[PLUS.label] - scores[best], 1e-6)


if __name__ == "__main__":
    main()
