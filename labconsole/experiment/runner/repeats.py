"""These functions repeat jobs in shuffled rounds, for `--repeats` and for `--precision`."""

import random
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.stopping import StoppingRule
from labconsole.experiment.streaming.job import StreamJob
from labconsole.session.enums import Status
from labconsole.session.writing.recorder import Recorder
from labconsole.statistics.intervals import Sample, cost_interval


def stopping_rule(plan: Plan) -> StoppingRule:
    return StoppingRule(plan.repeats, plan.precision, plan.max_repeats)


def with_repeats(first: Sequence[StreamJob]) -> list[StreamJob]:
    """Return one dataset's first round, followed by the others that `--repeats` asks for."""
    later = range(1, first[0].plan.repeats)
    return [*first, *(job for n in later for job in _shuffled(_repeated(j, n) for j in first))]


class ExtraRounds:
    """This adds rounds for the variants whose energy is less precise than their plan asks."""

    def __init__(self) -> None:
        self._series: dict[tuple[object, ...], list[StreamJob]] = defaultdict(list)

    def follow(self, jobs: Iterable[object]) -> None:
        for job in jobs:
            if isinstance(job, StreamJob) and job.plan.precision:
                self._series[id(job.plan), job.stream.summary.source, job.run.variant].append(job)

    def forget(self) -> None:
        self._series.clear()

    def next_round(self, recording: Recording) -> list[StreamJob]:
        """Queue the next round of one dataset. Every run that is followed must have ended."""
        wanted: list[StreamJob] = []
        for key, jobs in list(self._series.items()):
            if wanted and wanted[0].stream.summary.source != jobs[0].stream.summary.source:
                continue
            rounds = max(job.spec.repeat for job in jobs) + 1
            if _wants_more(jobs, rounds, recording.recorder):
                wanted += [_repeated(job, rounds) for job in jobs if not job.spec.repeat]
            else:
                del self._series[key]
        wanted = _shuffled(wanted)
        for job in wanted:
            job.enqueue(recording, job.run.dataset_id)
        if wanted:  # Listeners hear of a queued run once it is on disk, but of its start at once.
            recording.recorder.sync()
        self.follow(wanted)
        return wanted


def _wants_more(jobs: list[StreamJob], rounds: int, recorder: Recorder) -> bool:
    rule, last = stopping_rule(jobs[0].plan), jobs[-1].run
    runs = [recorder.totals(job.run.run_id) for job in jobs]
    if any(run.status != Status.DONE for run in runs):
        return False
    energy = cost_interval(
        Sample(run.cost.joules, job.run.seed, job.stream.summary.split)
        for job, run in zip(jobs, runs, strict=True)
    )
    if rule.wants_more(energy, rounds):
        return True
    rule.warn_if_unmet(recorder, last.variant, energy, rounds, last.run_id)
    return False


def _repeated(first: StreamJob, repeat: int) -> StreamJob:
    return StreamJob(
        run=replace(first.run, uid=uuid.uuid4().hex),
        spec=replace(first.spec, repeat=repeat),
        plan=first.plan,
        stream=first.stream,
    )


def _shuffled(jobs: Iterable[StreamJob]) -> list[StreamJob]:
    """The order depends on the round alone, so that a plan runs the same way each time."""
    ordered = list(jobs)
    random.Random(max((job.spec.repeat for job in ordered), default=0)).shuffle(ordered)
    return ordered
