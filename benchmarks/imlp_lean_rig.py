"""One model's pass over one stream, by the runner's own `StreamModel`, timed in CPU seconds."""

import multiprocessing
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.common import SHARED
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

# These are orders beside those of --order. A table keeps its time column, and is cut by its period.
TEMPORAL, TABLE = "temporal", "table"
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
    running: bool = False  # or else --preprocess first-segment
    period: str | None = None
    drop: tuple[str, ...] = ()


def run_jobs(jobs: Sequence[Job], workers: int, decision: str) -> pd.DataFrame:
    """One row for each job. A worker is a process with one thread."""
    if workers == 1:
        return pd.DataFrame(_run(job, decision) for job in jobs)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return pd.DataFrame(pool.map(_run, jobs, [decision] * len(jobs)))


def _run(job: Job, decision: str) -> dict[str, object]:
    variant = job.variant
    split = job.split * (job.order not in (TEMPORAL, TABLE))
    stream = _stream(replace(job, variant=Variant(""), split=split, last_only=False))
    classes = len(stream.summary.class_names)
    context = Context(stream.summary.features, classes, 42 + job.split)
    context = replace(context, schema=stream.schema, temporal=stream.temporal)
    _warm_up(variant.model, replace(context, seed=0))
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
        "score": history[-1]["auc_roc" if job.order == TABLE and classes else headline],
        "over segments": np.mean([each[headline] for each in history]),
        "seconds": seconds.total(),
        "training": seconds[PhaseName.TRAIN],
        "one row, µs": 1e6 * single,
    }


def _single_row_seconds(learner: Learner, stream: Stream) -> float:
    rows = [stream.x[[-1 - back]] for back in range(_SINGLE_ROWS)]
    start = time.process_time()
    for row in rows:
        answer_of(learner, row)
    return (time.process_time() - start) / len(rows)


@lru_cache(maxsize=2)
def _stream(job: Job) -> Stream:
    preprocess = "running" if job.running else "first-segment"
    options = DataOptions(preprocess=preprocess, drop=job.drop, task=job.task, study=True)
    if job.order == TABLE:
        path = SHARED / "datasets" / f"{job.source}.parquet"
        names, time = pq.read_schema(path).names, "time" if job.period else None
        task = "regression" if names[-1] == "target" else "classification"
        drop = tuple(name for name in names if name == "labelled_at")
        options = replace(options, time=time, period=job.period, task=task, drop=drop)
        return load_stream(str(path), replace(options, protocol=TEMPORAL))
    if job.order != TEMPORAL:
        return load_stream(str(job.source), replace(options, order=job.order), split=job.split)
    with tempfile.TemporaryDirectory() as folder:
        path = first_rows(str(job.source), job.rows, folder)
        return load_stream(str(path), replace(options, segment_size=500, protocol=TEMPORAL))


_warm_up = cache(warm_up)
