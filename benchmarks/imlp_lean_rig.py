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
from labconsole.data.stream import Stream
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.streaming.model import StreamModel
from labconsole.experiment.streaming.scoring import Scorer, score
from labconsole.learners.base import Context, Learner, Monitor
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
        return " ".join([self.model, *self.policy.marks(), *changed])


@dataclass(frozen=True)
class Job:
    variant: Variant
    source: Path | str  # a file, or under TEMPORAL one of benchmarks.temporal's streams
    order: str
    split: int = 0  # it also moves the seed, which is all that it can do under TEMPORAL
    rows: int | None = None  # only the first ones of a temporal stream


def run_jobs(jobs: Sequence[Job], workers: int, decision: str) -> pd.DataFrame:
    """One row for each job. A worker is a process with one thread."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return pd.DataFrame(pool.map(_run, jobs, [decision] * len(jobs)))


def _run(job: Job, decision: str) -> dict[str, object]:
    variant = job.variant
    stream = _stream(job.source, job.order, job.split * (job.order != TEMPORAL), job.rows)
    context = Context(stream.x.shape[1], len(stream.summary.class_names), 42 + job.split)
    _warm_up(variant.model)
    model = StreamModel(
        variant.model, dict(variant.settings), context, stream, variant.policy, decision
    )
    seconds: Counter[PhaseName] = Counter()

    @contextmanager
    def timed(phase: PhaseName) -> Iterator[None]:
        start = time.process_time()
        yield
        seconds[phase] += time.process_time() - start

    pooled, history = Scorer(context.classes), []
    with limit_threads(1):
        for segment in range(stream.segments):
            if stream.temporal and (ahead := model.predict_segment(segment, timed)):
                pooled.add(stream.y[stream.rows_of(segment)], ahead)
            model.update(segment, Monitor(), timed)
            if not stream.temporal:
                history.append(score(stream.y_test, model.predict(stream.x_test, segment, timed)))
        single = _single_row_seconds(model.learner, stream)
    scores = pooled.scores() if stream.temporal else history[-1]
    return {
        "variant": variant.label,
        "task": Path(job.source).stem,
        "order": job.order,
        "split": job.split,
        "accuracy": scores["balanced_accuracy"],
        "over segments": np.mean([each["balanced_accuracy"] for each in history or [scores]]),
        "log loss": scores["log_loss"],
        "seconds": seconds.total(),
        "training": seconds[PhaseName.TRAIN],
        "one row, µs": 1e6 * single,
    }


def _single_row_seconds(learner: Learner, stream: Stream) -> float:
    rows = [row[None].copy() for row in stream.x[-_SINGLE_ROWS:]]
    start = time.process_time()
    for row in rows:
        learner.predict_proba(row)
    return (time.process_time() - start) / len(rows)


@lru_cache(maxsize=2)
def _stream(source: Path | str, order: str, split: int, rows: int | None) -> Stream:
    if order != TEMPORAL:
        return load_stream(str(source), DataOptions("class", order, "first-segment"), split=split)
    with tempfile.TemporaryDirectory() as folder:
        options = DataOptions("class", segment_size=500, protocol=TEMPORAL)
        return load_stream(str(first_rows(str(source), rows, folder)), options)


@cache
def _warm_up(model: str) -> None:
    warm_up(model, Context(features=8, classes=3))
