"""imlp-plus without each of its parts, on validation rows of the 10 development tasks.

A fifth of each stream is held out for scoring; the test rows and the other 6 tasks are not used.
"accuracy" is balanced accuracy, and seconds are CPU seconds a stream. The fold moves a mean
accuracy by about 0.005: `--folds 5` takes five times as long, and tells the smaller parts apart.
"""

import argparse

from benchmarks.common import hardware
from benchmarks.imlp_plus_rig import (
    BY_CLASS,
    FOLDS,
    Job,
    Variant,
    development_files,
    run_jobs,
    show,
)
from labconsole.learners.info import Setting

WITHOUT: dict[str, Setting] = {
    "clusters": 0,
    "bins": 0,
    "optimiser": "adam",
    "average": 0.0,
    "restart": False,
    "shrink": 0.0,
    "spread": 0.0,
    "remember_first": False,
    "correlate": False,
    "distil": 0.0,
    "stream_shares": False,
    "calibrate": False,
}
# The parts that are switched off in each order. Some act only when the stream changes.
AT_A_CHANGE = ["restart", "shrink", "remember_first"]
PARTS = {
    "shuffled": [name for name in WITHOUT if name not in AT_A_CHANGE],
    "original": ["clusters", "correlate", "distil", "stream_shares", *AT_A_CHANGE],
    BY_CLASS: ["stream_shares", *AT_A_CHANGE],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small task")
    parser.add_argument("--workers", type=int, default=2, help="one-thread processes")
    parser.add_argument("--folds", type=int, default=1, choices=range(1, FOLDS + 1))
    options = parser.parse_args()
    print(hardware(), flush=True)
    files = development_files()[:1] if options.quick else development_files()
    jobs = [
        Job(variant, path, order, seed=fold, timed=variant.model == "imlp-plus", fold=fold)
        for order, parts in PARTS.items()
        for path in files
        for fold in range(options.folds)
        for variant in _variants(parts)
    ]
    runs = run_jobs(jobs, options.workers)
    for order, group in runs.groupby("order", sort=False):
        means = group.groupby("variant", sort=False)[["accuracy", "log loss", "seconds"]].mean()
        show(f"{len(files)} tasks, {order}", means)


def _variants(parts: list[str]) -> list[Variant]:
    changes = [(name, WITHOUT[name]) for name in parts]
    without = [Variant(f"{name}={off}", "imlp-plus", ((name, off),)) for name, off in changes]
    return [Variant("imlp-plus", "imlp-plus"), *without, Variant("lightgbm", "lightgbm")]


if __name__ == "__main__":
    main()
