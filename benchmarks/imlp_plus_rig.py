"""What the imlp-plus benchmarks share: the development tasks, and one model's run of a stream."""

import multiprocessing
import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import suite_files
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.data.streams.stream import Stream
from labconsole.experiment.streaming.rows import training_rows
from labconsole.experiment.streaming.scoring import Prediction, score
from labconsole.learners.base import Context, Learner, Monitor
from labconsole.learners.info import Setting
from labconsole.learners.registry import create_learner, learner_class
from labconsole.learners.runtime import limit_threads, warm_up

DECISIONS = {"": "argmax", " balanced": "balanced"}  # by the suffix of their columns
_LEAKS = {"musk": ("molecule_name",)}  # columns that give the class away
FOLDS = 5
BY_CLASS = "sorted by class"  # an order beside those of --order


@dataclass(frozen=True)
class Variant:
    label: str
    model: str
    settings: tuple[tuple[str, Setting], ...] = ()


@dataclass(frozen=True)
class Job:
    variant: Variant
    path: Path
    order: str
    seed: int
    timed: bool = False  # fit and predict at every segment, as a run does
    prequential: bool = False
    fold: int | None = None  # score on this fifth of the stream, and never read the test rows


def development_files() -> list[Path]:
    """The 10 tasks that the defaults were chosen on: a seeded draw, made before any result."""
    files = suite_files()
    return [
        files[index] for index in sorted(np.random.default_rng(42).permutation(len(files))[:10])
    ]


def run_jobs(jobs: Sequence[Job], workers: int) -> pd.DataFrame:
    """One row for each job. A worker is a process with one thread."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    rows = []
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for row in pool.map(_run, jobs):
            rows.append(row)
            if sys.stderr.isatty():
                print(f"{len(rows)} of {len(jobs)} runs", end="\r", file=sys.stderr)
    return pd.DataFrame(rows)


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.4f}'.format, na_rep='')}", flush=True)


def _run(job: Job) -> dict[str, object]:
    stream = _stream(job.path, job.order)
    if job.fold is not None:
        stream = _with_validation_rows(stream, job.fold)
    model, settings = job.variant.model, dict(job.variant.settings)
    context = Context(stream.x.shape[1], len(stream.summary.class_names), job.seed)
    _warm_up(job.variant)
    kind, last = learner_class(model), stream.segments - 1
    learner: Learner | None = None
    seconds = 0.0
    ahead: dict[str, list[float]] = {suffix: [] for suffix in DECISIONS}
    with limit_threads(1):
        # A model that is rebuilt at each segment owes its last result to its last fit alone.
        for segment in range(0 if job.timed or kind.incremental else last, last + 1):
            if job.prequential and learner:
                rows = stream.rows_of(segment)
                answer = learner.predict_proba(stream.x[rows])
                for suffix, decision in DECISIONS.items():
                    chosen = stream.task.decide(answer, stream.y[: rows.start], decision)
                    ahead[suffix].append(float(np.mean(chosen == stream.y[rows])))
            first = segment if kind.incremental else 0
            train, validation = training_rows(
                stream,
                slice(stream.rows_of(first).start, stream.rows_of(segment).stop),
                segment,
                hold_out=kind.uses_validation,
            )
            if not kind.incremental:
                learner = None
            start = time.process_time()
            learner = learner or create_learner(model, context, settings)
            learner.fit(train, validation, Monitor())
            if job.timed or segment == last:
                probabilities = learner.predict_proba(stream.x_test)
            seconds += time.process_time() - start
    row: dict[str, object] = {
        "variant": job.variant.label,
        "task": job.path.stem,
        "order": job.order,
        "seconds": seconds if job.timed else np.nan,
    }
    for suffix, decision in DECISIONS.items():
        chosen = stream.task.decide(probabilities, stream.y, decision)
        scores = score(stream.y_test, Prediction(probabilities, chosen))
        row |= {f"accuracy{suffix}": scores["balanced_accuracy"], "log loss": scores["log_loss"]}
        row[f"prequential{suffix}"] = np.mean(ahead[suffix]) if ahead[suffix] else np.nan
    return row


@cache
def _stream(path: Path, order: str) -> Stream:
    if order != BY_CLASS:
        options = DataOptions(
            "class", order, "first-segment", study=True, drop=_LEAKS.get(path.stem, ())
        )
        return load_stream(str(path), options)
    stream = _stream(path, "shuffled")
    rows = np.argsort(stream.y, kind="stable")
    return replace(stream, x=stream.x[rows], y=stream.y[rows])


@cache
def _warm_up(variant: Variant) -> None:
    warm_up(variant.model, Context(features=8, classes=3), dict(variant.settings))


def _with_validation_rows(stream: Stream, fold: int) -> Stream:
    """The stream without every fifth row of each class. Those rows replace the test set."""
    held = np.zeros(len(stream.y), dtype=bool)
    held[np.argsort(stream.y, kind="stable")[fold::FOLDS]] = True
    segments = np.repeat(np.arange(stream.segments), stream.summary.segment_sizes)
    summary = replace(stream.summary, segment_sizes=tuple(np.bincount(segments[~held]).tolist()))
    x, y = stream.x, stream.y
    return Stream(summary, x[~held], y[~held], x[held], y[held], segments[held])
