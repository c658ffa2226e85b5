"""Measures runs again, in shuffled rounds: `--repeats` times, and on until `--precision` is met."""

import random
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from labconsole import text
from labconsole.experiment.streaming.job import StreamJob
from labconsole.session.enums import Status
from labconsole.session.writing.recorder import Recorder
from labconsole.statistics.intervals import Interval, Sample, cost_interval, is_precise

GAVE_UP = "precision"  # the kind of its warning


def with_repeats(first: Sequence[StreamJob]) -> list[StreamJob]:
    """One dataset's first round, followed by the others that `--repeats` asks for."""
    later = range(1, first[0].plan.repeats)
    return [*first, *(job for n in later for job in _shuffled(_again(j, n) for j in first))]


class Precision:
    """Adds rounds for the variants whose energy is not yet known as well as their plan asks."""

    def __init__(self) -> None:
        self._series: dict[tuple[object, ...], list[StreamJob]] = defaultdict(list)

    def follow(self, jobs: Iterable[object]) -> None:
        for job in jobs:
            if isinstance(job, StreamJob) and job.plan.precision:
                self._series[id(job.plan), job.stream.summary.source, job.run.variant].append(job)

    def forget(self) -> None:
        self._series.clear()

    def next_round(self, recorder: Recorder) -> list[StreamJob]:
        """Queues it for one dataset. Every run that is followed must have ended."""
        wanted: list[StreamJob] = []
        for key, jobs in list(self._series.items()):
            if wanted and wanted[0].stream.summary.source != jobs[0].stream.summary.source:
                continue
            if _wants_more(jobs, recorder):
                repeat = max(job.repeat for job in jobs) + 1
                wanted += [_again(job, repeat) for job in jobs if not job.repeat]
            else:
                del self._series[key]
        wanted = _shuffled(wanted)
        for job in wanted:
            job.enqueue(recorder, job.run.dataset_id or 0)
        if wanted:  # listeners hear of a queued run once it is on disk, and of its start at once
            recorder.sync()
        self.follow(wanted)
        return wanted


def is_settled(samples: Iterable[Sample], precision: float) -> bool:
    return is_precise(cost_interval(samples), precision)


def _wants_more(jobs: list[StreamJob], recorder: Recorder) -> bool:
    plan, last = jobs[0].plan, jobs[-1].run
    runs = [recorder.totals(job.run.run_id) for job in jobs]
    if not plan.precision or any(run.status != Status.DONE for run in runs):
        return False
    interval = cost_interval(
        Sample(run.cost.joules, job.run.seed, job.stream.summary.split)
        for job, run in zip(jobs, runs, strict=True)
    )
    if is_precise(interval, plan.precision):
        return False
    repeats = max(job.repeat for job in jobs) + 1
    if interval.mean is not None and repeats < plan.max_repeats:
        return True
    recorder.warn(GAVE_UP, _gave_up(interval, plan.precision, repeats), run_id=last.run_id)
    return False


def _gave_up(interval: Interval, precision: float, repeats: int) -> str:
    asked = f"--precision {precision * 100:g}%"
    if interval.mean is None:
        return f"{asked} cannot be reached, since these runs have no joules."
    reached = "unknown" if interval.precision is None else f"±{interval.precision:.1%}"
    return (
        f"{asked} was not reached in {text.plural(repeats, 'repeat')}: the energy's interval is "
        f"{reached}. Raise --max-repeats, quieten the machine, or, if seeds or splits differ in "
        "cost, give more of them."
    )


def _again(first: StreamJob, repeat: int) -> StreamJob:
    return replace(
        first,
        run=replace(first.run, uid=uuid.uuid4().hex),
        conditions=first.conditions | {"repeat": str(repeat), "disturbed": ""},
        attempt=1,
        first_segment=0,
        earlier=[],
        checkpoints=None,
        tuning_doubt=None,
    )


def _shuffled(jobs: Iterable[StreamJob]) -> list[StreamJob]:
    """In an order that depends on the round alone, so that a plan is the same each time."""
    ordered = list(jobs)
    random.Random(max((job.repeat for job in ordered), default=0)).shuffle(ordered)
    return ordered
