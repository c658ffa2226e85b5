"""One model's pass over one stream, by the runner's own `StreamModel`, timed in CPU seconds."""

import multiprocessing
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.temporal import first_rows
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.data.streams.stream import Stream
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.streaming.model import StreamModel
from labconsole.experiment.streaming.scoring import Prediction, score, sums_of
from labconsole.learners.base import Context, Learner, Monitor, answer_of
from labconsole.learners.info import Setting
from labconsole.learners.runtime import limit_threads, warm_up
from labconsole.session.enums import PhaseName

TEMPORAL = "temporal"  # an order beside those of --order
_SINGLE_ROWS = 300


@dataclass(frozen=True)
class Variant:
    model: str
    retrain: str = "always"
    history: str = "all"
    settings: tuple[tuple[str, Setting], ...] = ()

    @property
    def policy(self) -> Policy:
        return Policy(self.retrain, self.history)

    @property
    def label(self) -> str:
        changed = [f"{name}={value}" for name, value in self.settings]
        return " ".join([self.model, *self.policy.name_words(), *changed])


@dataclass(frozen=True)
class Job:
    variant: Variant
    source: Path | str  # a file, or under TEMPORAL one of benchmarks.temporal's streams
    order: str
    split: int = 0  # it also moves the seed, which is all that it can do under TEMPORAL
    rows: int | None = None  # only the first ones of a temporal stream
    task: str = "classification"
    last_only: bool = False  # for a retrained model whose final score is all that is wanted


def run_jobs(jobs: Sequence[Job], workers: int, decision: str) -> pd.DataFrame:
    """One row for each job. A worker is a process with one thread."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return pd.DataFrame(pool.map(_run, jobs, [decision] * len(jobs)))


def _run(job: Job, decision: str) -> dict[str, object]:
    variant = job.variant
    split = job.split * (job.order != TEMPORAL)
    stream = _stream(job.source, job.order, split, job.rows, job.task)
    context = Context(stream.x.shape[1], len(stream.summary.class_names), 42 + job.split)
    _warm_up(variant.model, context.regression)
    model = StreamModel(
        variant.model, dict(variant.settings), context, stream, variant.policy, decision
    )
    seconds: Counter[PhaseName] = Counter()

    @contextmanager
    def timed(phase: PhaseName) -> Iterator[None]:
        start = time.process_time()
        yield
        seconds[phase] += time.process_time() - start

    ahead, history = [], []
    with limit_threads(1):
        for segment in range(stream.segments)[-1 if job.last_only else 0 :]:
            if stream.temporal and (prediction := model.predict_segment(segment, timed)):
                ahead.append(prediction)
            model.update(segment, Monitor(), timed)
            if not stream.temporal:
                prediction = model.predict(stream.x_test, segment, timed)
                history.append(score(stream.y_test, prediction))
        single = _single_row_seconds(model.learner, stream)
    truth = stream.y_test
    if stream.temporal:
        prediction = Prediction(*map(np.concatenate, zip(*ahead, strict=True)))
        truth = stream.y[-len(prediction.chosen) :]
        history = [score(truth, prediction)]
    headline = stream.task.headline
    if context.regression:
        half = len(stream.y) // 2
        later = score(truth[-half:], Prediction(*(each[-half:] for each in prediction)))
        own = {"r2": history[-1]["r2"], "later half": later["r2"]}
        own["sums"] = sums_of(truth, prediction)
    else:
        own = {"accuracy": history[-1][headline], "log loss": history[-1]["log_loss"]}
    return {
        "variant": variant.label,
        "task": Path(job.source).stem,
        "order": job.order,
        "split": job.split,
        **own,
        "over segments": np.mean([each[headline] for each in history]),
        "seconds": seconds.total(),
        "training": seconds[PhaseName.TRAIN],
        "one row, µs": 1e6 * single,
    }


def _single_row_seconds(learner: Learner, stream: Stream) -> float:
    rows = [row[None].copy() for row in stream.x[-_SINGLE_ROWS:]]
    start = time.process_time()
    for row in rows:
        answer_of(learner, row)
    return (time.process_time() - start) / len(rows)


@lru_cache(maxsize=2)
def _stream(source: Path | str, order: str, split: int, rows: int | None, task: str) -> Stream:
    target = "target" if task == "regression" else "class"
    if order != TEMPORAL:
        options = DataOptions(target, order, "first-segment", task=task, study=True)
        return load_stream(str(source), options, split=split)
    with tempfile.TemporaryDirectory() as folder:
        options = DataOptions(
            target, None, "first-segment", 500, protocol=TEMPORAL, task=task, study=True
        )
        return load_stream(str(first_rows(str(source), rows, folder)), options)


@cache
def _warm_up(model: str, regression: bool) -> None:
    warm_up(model, Context(features=8, classes=0 if regression else 3))
