"""A workload lists the fits and the predictions that a job makes, by their rows."""

import random
from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.data.streams.splitting import HELD_OUT_SHARE
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.policies import Policy, Trigger
from labconsole.experiment.streaming.arrivals import Arrivals
from labconsole.experiment.streaming.job import StreamJob
from labconsole.experiment.tuning.spaces import Dimension
from labconsole.learners.info import Setting

_DRAWS = 3  # A search is timed at this many points of its space.


class Workload(NamedTuple):
    fits: NDArray[np.int64]  # Each fit has this many rows.
    predicted: NDArray[np.int64]  # Each step predicts this many rows.
    learnt: NDArray[np.int64]  # The fit that predicts them had this many.


def workloads(job: Job) -> tuple[Workload, Workload]:
    """Return the least and the most work of a run or a trial. They differ under `drift`."""
    policy = job.spec.policy or Policy()
    if not (isinstance(job, StreamJob) or job.stream.temporal):
        rows = len(job.stream.y)
        streamed = job.run.incremental and getattr(job, "objective", "") == "stream"
        fits = np.array(job.stream.summary.segment_sizes if streamed else [rows])
        trial = Workload(fits, np.array([int(rows * HELD_OUT_SHARE) + 1]), fits[-1:])
        return trial, trial
    if policy.trigger is Trigger.DRIFT:
        least, most = (Policy(retrain, policy.history) for retrain in ("once", "always"))
        return _streamed(job, least), _streamed(job, most)
    return (_streamed(job, policy),) * 2


def _streamed(job: Job, policy: Policy) -> Workload:
    stream, arrivals = job.stream, Arrivals(job.stream, job.spec.delay)
    segments = getattr(job, "segments", 0) or stream.segments
    totals = np.cumsum([0, *arrivals.sizes]).tolist()
    steps, fits, rows_at_fit = [], [], 0
    for batch, step in enumerate(arrivals.steps[: bisect_left(arrivals.steps, segments)]):
        if not batch or policy.is_scheduled(batch, totals[batch + 1], rows_at_fit):
            first = batch if job.run.incremental else policy.first_segment(batch)
            rows_at_fit = totals[batch + 1]
            steps.append(step)
            fits.append(rows_at_fit - totals[first])
    left = np.arange(max(job.first_segment, steps[0] + stream.temporal), segments)
    predicted = np.array(stream.summary.segment_sizes)[left] + len(stream.y_test)
    newest = np.searchsorted(steps, left, "left" if stream.temporal else "right") - 1
    # A resumed model that is retrained makes its last fit again.
    done = max(bisect_left(steps, job.first_segment) - (not job.run.incremental), 0)
    return Workload(np.array(fits[done:], np.int64), predicted, np.array(fits)[newest])


def settings_to_time(job: Job) -> list[dict[str, Setting]]:
    """Return a run's settings, or a Latin hypercube sample of the space of a search."""
    if isinstance(job, StreamJob):
        return [job.spec.changed]
    draws: list[dict[str, Any]] = [{} for _ in range(_DRAWS)]
    shuffler = random.Random(0)
    for dimension in getattr(job, "space", ()):
        for draw, place in zip(draws, shuffler.sample(range(_DRAWS), _DRAWS), strict=True):
            draw[dimension.name] = _quantile(dimension, (place + 0.5) / _DRAWS)
    return [draw | job.spec.changed for draw in draws]


def _quantile(dimension: Dimension, share: float) -> Setting:
    if dimension.choices:
        return dimension.choices[int(share * len(dimension.choices))]
    low, high = dimension.low, dimension.high
    value = low * (high / low) ** share if dimension.log else low + (high - low) * share
    return round(value) if dimension.whole else value
