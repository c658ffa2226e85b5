"""IMLP on long and on wide generated data: its memory, and how its training time grows."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.common import Targets, is_quick, run_command


def write_table(path: Path, rows: int, features: int) -> None:
    """Five classes that a fixed random network assigns, with noise."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)
    first, second = random.normal(size=(features, 16)), random.normal(size=(16, 5))
    x = random.standard_normal((features, rows), dtype=np.float32)
    scores = np.tanh(x.T @ first / np.sqrt(features)) @ second + random.normal(size=(rows, 5))
    columns = {f"x{index}": column for index, column in enumerate(x)}
    pq.write_table(pa.table(columns | {"class": scores.argmax(axis=1)}), path)


def stream(folder: str, rows: int, features: int, *options: object) -> tuple[dict[str, Any], float]:
    path = Path(folder, f"{rows}x{features}.parquet")
    # In a process of its own, or the run would inherit this one's peak memory.
    with ProcessPoolExecutor(1) as helper:
        helper.submit(write_table, path, rows, features).result()
    common = ("--study", "--models", "imlp", "--device", "cpu", "--idle", 0, "--format", "json")
    usage = run_command("run", path, *common, *options, cwd=folder)
    [run] = usage.rows()
    print(
        f"{rows:,} x {features:,}: {run['segments']} segments, trained in "
        f"{run['train_seconds']:.1f} s, balanced accuracy {run['balanced_accuracy']:.3f}, "
        f"peak {usage.gigabytes:.2f} GB",
        flush=True,
    )
    return run, usage.gigabytes


def main() -> None:
    shrink = 20 if is_quick(__doc__) else 1
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        size = ("--segment-size", 10_000 // shrink)
        short, _ = stream(folder, 100_000 // shrink, 50, *size)
        long, gigabytes = stream(folder, 1_000_000 // shrink, 50, *size)
        wide, _ = stream(folder, 10_000 // shrink, 2000)
    targets.at_most("peak memory on a million rows", gigabytes, 3, " GB")
    growth = long["train_seconds"] / short["train_seconds"]
    targets.at_most("training time for ten times the rows", growth, 12, "x")
    targets.at_least(
        "segments finished with 2,000 features", wide["segments"], wide["planned_segments"]
    )
    targets.finish()


if __name__ == "__main__":
    main()
