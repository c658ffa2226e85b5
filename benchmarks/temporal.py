"""Updating against retraining on six streams in time order, in segments of 500 rows."""

import argparse
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import pyarrow.parquet as pq

from benchmarks.common import SHARED, hardware, run_command

STREAMS = (
    "timed/bank-marketing",
    "timed/hotel-cancellations",
    "timed/occupancy",
    "timed/spam-corpus-top500",
    "extra/electricity",
    "extra/gas-drift-batches-1-6",
)
UPDATED = "majority,last-label,imlp,imlp-plus,hoeffding-tree,adaptive-forest"
PLANS = (
    ("--models", f"{UPDATED},linear"),
    ("--models", "lightgbm-lean", "--retrain", "always,once,every:4,growth:0.3,drift"),
    ("--models", "lightgbm-lean", "--retrain", "always,drift", "--history", 8),
)
COMMON = ("--protocol", "temporal", "--segment-size", 500, "--target", "class", "--device", "cpu")


def first_rows(stream: str, rows: int | None, folder: str) -> Path:
    """A copy in time order, without the column that says so."""
    source = SHARED / "datasets" / f"{stream}.parquet"
    table = pq.read_table(source)
    if "time" in table.column_names:
        table = table.sort_by("time").drop_columns("time")
    pq.write_table(table.slice(0, rows), copy := Path(folder, source.name))
    return copy


def print_table(runs: list[dict[str, Any]]) -> None:
    names = [name.partition("-")[0] for name in dict.fromkeys(run["dataset"] for run in runs)]
    print(f"| Model | {' | '.join(names)} | Mean | Log loss | Seconds | Joules |")
    print("|---" * (len(names) + 5) + "|")
    for variant in dict.fromkeys(run["variant"] for run in runs):
        own = [run for run in runs if run["variant"] == variant]
        scores = [run["balanced_accuracy"] for run in own]
        cells = [
            f"{value:.3f}" for value in (*scores, mean(scores), mean(r["log_loss"] for r in own))
        ]
        cells += [f"{sum(run[key] for run in own):.3g}" for key in ("seconds", "joules")]
        print(f"| {variant} | {' | '.join(cells)} |")
    print(
        f"\nPooled balanced accuracy. Costs are totals; joules are from {runs[0]['energy_source']}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="use only the first rows of each stream")
    parser.add_argument("--quick", action="store_true", help="a small trial that proves nothing")
    options = parser.parse_args()
    rows = 1500 if options.quick else options.rows
    print(
        f"{hardware()}\n{f'The first {rows:,}' if rows else 'All'} rows of each stream\n",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        files = [first_rows(stream, rows, folder) for stream in STREAMS]
        common = ("run", *files, "--study", *COMMON, "--idle", 0, "--format", "json")
        print_table(
            [run for plan in PLANS for run in run_command(*common, *plan, cwd=folder).rows()]
        )


if __name__ == "__main__":
    main()
