"""`estimate` times each variant of some jobs, and adds up how long they will take.

The range spans what cannot be known beforehand: early stopping (`pace.py`), the fits under `drift`
and the points of a search (`workload.py`), the rounds from --repeats to --max-repeats under
--precision, and a local cluster's speed-up, from full to none. The idle baselines are added.

The time is unknown for a model that fails or takes 20 s over one small fit, on a remote cluster,
while another process measures the whole machine, and for all that is untimed after `MOST_SECONDS`.
The console does not download a dataset to time it.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from labconsole import text
from labconsole.experiment.estimate.pace import Bounds, seconds_of
from labconsole.experiment.estimate.probe import Clock, Probe, Prober, thinned
from labconsole.experiment.estimate.workload import Workload, settings_to_time, workloads
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.recording.idle import SHORT_SECONDS
from labconsole.experiment.runner.repeats import stopping_rule
from labconsole.power.identity import AUTO, kind_of, kind_of_spec
from labconsole.power.turns import Turn
from labconsole.progress import Progress
from labconsole.session.enums import RunKind

MOST_SECONDS = 120.0  # No probe starts after this.
_SHARED_SECONDS, _LEAST_BUDGET, _MOST_BUDGET = 30.0, 0.2, 2.0
_SEARCH_DOUBT = np.array([0.6, 1.6])  # A search moves away from the settings that were timed.
_UNITS = (("days", 86_400, 3), ("h", 3_600, 2), ("min", 60, 1))  # Each is used from so many.


@dataclass(frozen=True)
class Duration:
    """The seconds cover what could be timed, and `unknown` says why the rest could not."""

    low: float = 0.0
    high: float = 0.0
    unknown: tuple[str, ...] = ()

    def __add__(self, other: "Duration") -> "Duration":
        unknown = tuple(dict.fromkeys(self.unknown + other.unknown))
        return Duration(self.low + other.low, self.high + other.high, unknown)

    def __str__(self) -> str:
        if self.unknown:
            return f"unknown, but at least {_rounded(self.low)}" if self.low >= 60 else "unknown"
        if self.high < 60:
            return "under a minute"
        (low, unit), high = _rounded(self.low).split(), _rounded(self.high)
        if f"{low} {unit}" == high:
            return f"about {high}"
        return f"{low} to {high}" if high.endswith(f" {unit}") else f"{low} {unit} to {high}"


def _rounded(seconds: float) -> str:
    unit, size = next(((u, size) for u, size, n in _UNITS if seconds >= n * size), ("s", 1))
    return f"{max(round(float(f'{seconds / size:.2g}')), 1):,} {unit}"


@dataclass
class TimeEstimate:
    runs: dict[Job, Duration] = field(default_factory=dict)
    extras: dict[str, Duration] = field(default_factory=dict)  # This time belongs to no model.
    left_out: list[str] = field(default_factory=list)  # The work of these flags is not counted.
    workers: int = 1

    @property
    def total(self) -> Duration:
        total = sum((*self.runs.values(), *self.extras.values()), Duration())
        return replace(total, low=total.low / self.workers)

    def lines(self) -> list[str]:
        """Describe the total, and then each variant from the slowest down."""
        parts: dict[str, Duration] = defaultdict(Duration)
        for job, duration in self.runs.items():
            parts[job.run.variant] += duration
        ordered = [*sorted(parts.items(), key=lambda part: -part[1].high), *self.extras.items()]
        width = max((len(name) for name, _ in ordered), default=0)
        lines = [f"Estimated time: {self.total}"]
        for name, duration in ordered:
            why = f" ({'; '.join(duration.unknown)})" if duration.unknown else ""
            lines.append(text.printable(f"  {name:{width}}  {duration}{why}"))
        if self.left_out:
            lines.append(f"This leaves out the work of {text.listed(self.left_out)}.")
        return lines


class _Occupied(Exception):
    pass


def estimate(
    jobs: Sequence[Job],
    progress: Progress,
    *,
    source: str | None = None,
    finished: Iterable[Job] = (),
    clock: Clock = time.perf_counter,
) -> TimeEstimate:
    """`source` is the meter's, if it is open. `--precision` may repeat the `finished` jobs.

    `progress` is called several times a second, and may raise to give up.
    """
    finished = set(finished)
    alike: dict[tuple[object, ...], list[Job]] = defaultdict(list)
    # The largest tables come first, so that what is left untimed matters least.
    for job in sorted((*jobs, *finished), key=lambda job: -job.stream.summary.rows):
        data = job.stream.summary.source, id(job.plan)
        alike[job.run.model, job.run.settings, job.run.threads, data].append(job)
    probes = sum(len(settings_to_time(group[0])) for group in alike.values())
    budget = float(np.clip(_SHARED_SECONDS / max(probes, 1), _LEAST_BUDGET, _MOST_BUDGET))
    result, ends_at, why = TimeEstimate(), time.monotonic() + MOST_SECONDS, ""
    with closing(Turn()) as turn, closing(Prober()) as prober:
        for done, group in enumerate(alike.values()):

            def waiting(job: Job = group[0], share: float = done / len(alike)) -> None:
                progress(f"Timing {job.run.variant} on {job.stream.summary.name}", share)

            if group[0].plan.cluster not in (None, "local"):
                why = "it runs on a cluster's machines"
            elif time.monotonic() >= ends_at:
                why = "the plan has too many models and datasets to time them all"
            if why := why or _take(turn):
                result.runs |= dict.fromkeys(group, Duration(unknown=(why,)))
            else:
                result.runs |= _timed(group, prober, waiting, budget, clock)
    for job in finished:
        result.runs[job] = replace(result.runs[job], low=0.0)
    if jobs:
        _add_extras(result, jobs, source)
    return result


def _take(turn: Turn) -> str:
    """Keep other measurements from starting. If one is going on, say so instead of waiting."""

    def give_up(message: str | None) -> None:
        if message:
            raise _Occupied

    try:
        turn.take(give_up)
    except _Occupied:
        return "timing it would disturb another measurement"
    return ""


def _timed(
    group: Sequence[Job], prober: Prober, waiting: Callable[[], None], budget: float, clock: Clock
) -> dict[Job, Duration]:
    """Time jobs that differ only in their seeds, splits, policies, repeats and progress."""
    kinds = {(job.spec.policy, job.first_segment): job for job in group}
    work = {kind: workloads(job) for kind, job in kinds.items()}
    job, most = (
        group[0],
        Workload(*map(np.concatenate, zip(*(w[1] for w in work.values()), strict=True))),
    )
    incremental, stream = bool(job.run.incremental), thinned(job.stream)
    fits = most.fits if len(most.fits) else np.ones(1)
    fit_rows = int(np.mean(fits) if incremental else fits.max())
    predicted_rows = int(most.predicted.max(initial=1))
    seconds: dict[object, list[Bounds]] = defaultdict(list)
    for changed in settings_to_time(job):
        spec, context = replace(job.spec, changed=changed), job.context(job.device())
        probe = Probe(spec, context, stream, fit_rows, predicted_rows, budget, clock)
        timings = prober.time(probe, waiting)
        if isinstance(timings, str):
            return dict.fromkeys(group, Duration(unknown=(f"it {timings}",)))
        for kind in kinds:
            bounds = seconds_of(timings, probe.settings, work[kind], incremental=incremental)
            seconds[kind].append(bounds)
    means = {kind: np.mean(bounds, axis=0) for kind, bounds in seconds.items()}
    return {job: _of_job(job, means[job.spec.policy, job.first_segment]) for job in group}


def _of_job(job: Job, seconds: Bounds) -> Duration:
    """Scale one pass over the stream by a search's trials, or by the rounds of `--precision`."""
    if job.run.kind == RunKind.TUNE:
        low, high = seconds * cast(Any, job).trials_left() * _SEARCH_DOUBT
    else:
        low, high = np.minimum(seconds, job.plan.timeout or np.inf)
        high *= stopping_rule(job.plan).most_rounds / job.plan.repeats
    return Duration(float(low), float(high))


def _add_extras(result: TimeEstimate, jobs: Sequence[Job], source: str | None) -> None:
    plan = jobs[0].plan
    kind = kind_of(source) if source else kind_of_spec(plan.meter.spec)
    first = plan.idle if plan.idle is not None and kind.has_readings else kind.idle_seconds
    datasets = len({job.stream.summary.source for job in jobs})
    if idle := first + min(first, SHORT_SECONDS) * (datasets - 1):
        unsure = not source and plan.idle is None and plan.meter.spec == AUTO
        result.extras["idle power"] = Duration(0.0 if unsure else idle, idle)
    result.left_out = [f"--{name}" for name in ("serve", "leakage") if getattr(plan, name)]
    if plan.cluster == "local":
        result.workers = plan.workers or os.cpu_count() or 1
