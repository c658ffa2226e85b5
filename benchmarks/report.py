"""Times `labconsole report` on 36 datasets, every built-in classifier and 3 seeds.

The session is synthetic, in the shape of the study's: its tasks, segments, joules and log losses.
A model that the study lacks borrows the figures of one that it has. Every run has block sums for
a test set of the task's size, and the first seed is also served and audited for leakage.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.common import LABCONSOLE, Targets
from labconsole.analysis.tables.study import published
from labconsole.data.sources.catalogue import TASKS
from labconsole.learners.registry import list_models
from labconsole.metrics import ENERGY, LOG_LOSS
from labconsole.session.events import LeakageMeasured
from labconsole.statistics.blocks import BlockSums
from tests.analysis.synthetic import SyntheticSession

MODELS = [info for info in list_models() if "classification" in info.tasks]


def block_sums(accuracy: float, rows: int, classes: int, random: np.random.Generator) -> str:
    """With confidences in many bins and mistakes among all classes, as a real model has them."""
    labels = np.arange(rows) % classes
    mistakes = (random.random(rows) > accuracy) * random.integers(1, classes, rows)
    chosen = (labels + mistakes) % classes
    confidence = 1 - (1 - 1 / classes) * random.beta(0.5, 1.5, rows)[:, None]
    answers = np.where(np.eye(classes)[chosen], confidence, (1 - confidence) / (classes - 1))
    return BlockSums.of(labels, chosen, answers).to_json()


def make_session(path: Path, datasets: int, models: int, seeds: int) -> None:
    joules, losses = published(ENERGY), published(LOG_LOSS)
    lenders = cycle(joules.columns)
    like = {info.name: info.name if info.name in joules else next(lenders) for info in MODELS}
    chosen, random = [MODELS[0], *MODELS[:0:-1]][:models], np.random.default_rng(0)
    with SyntheticSession(path, "emulated") as session:
        for task in TASKS[:datasets]:
            dataset = session.dataset(
                task.name, task.segments, task_id=task.task_id, rows=task.rows, classes=task.classes
            )
            steps = np.arange(1, task.segments + 1)
            for info, seed in ((info, seed) for info in chosen for seed in range(seeds)):
                shares = np.ones(task.segments) if info.incremental else steps
                noise = random.lognormal(0, 0.04, (2, task.segments))
                loss = (losses.at[task.task_id, like[info.name]] + 0.25 / steps) * noise[0]
                spent = joules.at[task.task_id, like[info.name]] * shares / shares.sum() * noise[1]
                accuracy = 0.45 + 0.55 * np.exp(-loss)
                run_id = session.run(
                    dataset,
                    info.name,
                    accuracy,
                    spent,
                    loss=loss,
                    seed=seed,
                    sampled=task is TASKS[0] and seed == 0 and info is MODELS[0],
                    sums=block_sums(accuracy[-1], round(0.15 * task.rows), task.classes, random),
                    serving={1: spent[-1] / 1e4} if seed == 0 else None,
                )
                if seed == 0:
                    auc = random.uniform(0.5, 0.6)
                    found = (auc, auc - 0.02, auc + 0.02, 0.02, 0.01, 0.03, 0.0, 0.0, 0.0, 0)
                    place = (session.now, run_id, 1, None, None)
                    session.events.append(LeakageMeasured(*place, 500, 500, *found, None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="8 datasets, 2 models and 2 seeds")
    parser.add_argument(
        "--models", type=int, default=len(MODELS), help="only imlp and the newest, so many in all"
    )
    parser.add_argument("--keep", type=Path, help="leave the session and report in this folder")
    arguments = parser.parse_args()
    datasets, models, seeds = (8, 2, 2) if arguments.quick else (36, arguments.models, 3)
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        session, out = folder / "synthetic.duckdb", folder / "report"
        make_session(session, datasets, models, seeds)
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([*LABCONSOLE, "report", session, "--out", out], check=True)
        seconds = time.perf_counter() - began
        cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        page = (out / "index.html").read_bytes()
    figures, tables, megabytes = page.count(b"<figure "), page.count(b'id="table-'), len(page) / 1e6
    print(f"{figures} figures and {tables} tables, in a page of {megabytes:.1f} MB")
    print(f"{cpu_seconds:.1f} CPU seconds")
    targets.at_most(f"{datasets} datasets, {models} models, {seeds} seeds", seconds, 30, " s")
    targets.finish()


if __name__ == "__main__":
    main()
