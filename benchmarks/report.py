"""Times `labconsole report` on 36 datasets, 17 models and 3 seeds.

The session is made up, in the shape of the study's: its tasks, segments, joules and log losses.
Every run has block sums for a test set of the task's size.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import LABCONSOLE, Targets
from labconsole.analysis.tables.study import published
from labconsole.data.catalogue import TASKS
from labconsole.metrics import ENERGY, LOG_LOSS
from tests.analysis.made_up import MadeUpSession, block_sums


def make_session(path: Path, datasets: int, models: int, seeds: int) -> None:
    joules, losses = published(ENERGY), published(LOG_LOSS)
    names = ["imlp", "lightgbm", *joules.columns.drop(["imlp", "lightgbm"])][:models]
    random = np.random.default_rng(0)
    with MadeUpSession(path, "emulated") as session:
        for task in TASKS[:datasets]:
            dataset = session.dataset(
                task.name, task.segments, task_id=task.task_id, rows=task.rows, classes=task.classes
            )
            steps = np.arange(1, task.segments + 1)
            for model in names:
                shares = np.ones(task.segments) if model.startswith("imlp") else steps
                for seed in range(seeds):
                    noise = random.lognormal(0, 0.04, (2, task.segments))
                    loss = (losses.at[task.task_id, model] + 0.25 / steps) * noise[0]
                    spent = joules.at[task.task_id, model] * shares / shares.sum() * noise[1]
                    accuracy = 0.45 + 0.55 * np.exp(-loss)
                    sampled = task is TASKS[0] and seed == 0
                    sums = block_sums(accuracy[-1], round(0.15 * task.rows), task.classes, seed)
                    session.run(
                        dataset,
                        model,
                        accuracy,
                        spent,
                        loss=loss,
                        seed=seed,
                        sampled=sampled,
                        sums=sums,
                    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="8 datasets, 2 models and 2 seeds")
    parser.add_argument("--keep", type=Path, help="leave the session and report in this folder")
    arguments = parser.parse_args()
    datasets, models, seeds = (8, 2, 2) if arguments.quick else (36, 17, 3)
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        session, out = folder / "made-up.duckdb", folder / "report"
        make_session(session, datasets, models, seeds)
        began = time.perf_counter()
        subprocess.run([*LABCONSOLE, "report", session, "--out", out], check=True)
        seconds = time.perf_counter() - began
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        figures, tables = (len(list(out.glob(kind))) for kind in ("figures/*.png", "tables/*.csv"))
    print(f"{figures} figures and {tables} tables, each in three formats")
    print(f"{usage.ru_utime + usage.ru_stime:.1f} CPU seconds")
    targets.at_most(f"{datasets} datasets, {models} models, {seeds} seeds", seconds, 30, " s")
    targets.finish()


if __name__ == "__main__":
    main()
