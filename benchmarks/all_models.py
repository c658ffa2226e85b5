"""The study's 15 models on optdigits and spambase, shuffled, beside the study's log loss.

A run's result is its last segment's, and a cumulative model is rebuilt from nothing for it, so only
that fit is made. An incremental model learns every segment. The CPU seconds are of those fits.
"""

import argparse
import csv
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from typing import NamedTuple

from sklearn.metrics import balanced_accuracy_score, log_loss

from benchmarks.common import SHARED, Targets, suite_files
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.data.streams.splitting import validation_split
from labconsole.data.streams.stream import Stream
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.registry import STUDY_MODELS, create_learner, model_info
from labconsole.learners.runtime import limit_threads, warm_up

TASK_IDS = {"optdigits": "28", "spambase": "43"}
SLOWEST = ("tabnet", "danet")  # started first, so that the workers finish together


class Result(NamedTuple):
    balanced_accuracy: float
    log_loss: float
    cpu_seconds: float


@cache
def stream_of(dataset: str) -> Stream:
    path = next(path for path in suite_files() if path.stem == dataset)
    return load_stream(str(path), DataOptions(target="class", order="shuffled", study=True))


def last_result(model: str, dataset: str, quick: bool) -> Result:
    stream = stream_of(dataset)
    context = Context(stream.x.shape[1], len(stream.summary.class_names))
    warm_up(model, context)
    learner = create_learner(model, context, model_info(model).quick if quick else {})
    seconds = 0.0
    with limit_threads(1):
        for segment in range(0 if learner.incremental else stream.segments - 1, stream.segments):
            rows = stream.rows_of(segment, cumulative=not learner.incremental)
            x, y = stream.x[rows], stream.y[rows]
            train, validation = (Rows(x[part], y[part]) for part in validation_split(y, segment))
            start = time.process_time()
            learner.fit(train, validation, Monitor())
            seconds += time.process_time() - start
        probabilities = learner.predict_proba(stream.x_test)
    accuracy = balanced_accuracy_score(stream.y_test, probabilities.argmax(axis=1))
    return Result(accuracy, log_loss(stream.y_test, probabilities), seconds)


def print_table(results: dict[tuple[str, str], Result]) -> None:
    with (SHARED / "published" / "log_loss.csv").open(newline="") as file:
        published = {row["task_id"]: row for row in csv.DictReader(file)}
    for dataset, task_id in TASK_IDS.items():
        print(f"\n| {dataset} | Balanced accuracy | Log loss | The study's | CPU seconds |")
        print("|---|---|---|---|---|")
        for model in STUDY_MODELS:
            accuracy, loss, seconds = results[model, dataset]
            theirs = published[task_id][model]
            print(f"| {model} | {accuracy:.3f} | {loss:.3f} | {theirs} | {seconds:.2f} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few epochs or rounds; no targets")
    parser.add_argument("--workers", type=int, default=2, help="processes, of one thread each")
    options = parser.parse_args()
    targets = Targets()
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as workers:
        jobs = {
            (model, dataset): workers.submit(last_result, model, dataset, options.quick)
            for model in dict.fromkeys((*SLOWEST, *STUDY_MODELS))
            for dataset in TASK_IDS
        }
    results = {key: job.result() for key, job in jobs.items()}
    print_table(results)
    for model in () if options.quick else STUDY_MODELS:
        lower = min(results[model, dataset].balanced_accuracy for dataset in TASK_IDS)
        target = 0.6 if model == "decision-tree" else 0.75
        targets.at_least(f"{model}, the lower balanced accuracy", lower, target)
    targets.finish()


if __name__ == "__main__":
    main()
