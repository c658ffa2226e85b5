"""`with_seeds` runs a session's variants again with more seeds."""

import json
import uuid
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache

from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.identity import run_key
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.loading import check_plan
from labconsole.experiment.resume.stored import StoredSession
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.repeats import with_repeats
from labconsole.experiment.streaming.job import StreamJob
from labconsole.learners.registry import imported_info
from labconsole.session.enums import RunKind, Status
from labconsole.session.events import RunQueued


def runs_to_reseed(stored: StoredSession) -> list[RunQueued]:
    """A variant whose runs were all cancelled gets no more."""
    runs = [run for run in stored.runs.values() if run.kind == RunKind.STREAM]
    if runs := [run for run in runs if stored.rows[run.run_id]["status"] != Status.CANCELLED]:
        return runs
    raise LabError(f"{stored.path} holds no comparison to add seeds to. Start a new session.")


def with_seeds(present: Sequence[Job], seeds: Sequence[int]) -> list[Prepared]:
    """Prepare, for each plan of the `present` jobs, the runs with these seeds that it lacks."""

    @cache
    def summary(stream: Stream) -> str:
        return json.dumps(stream.summary.as_json())

    def key(job: Job) -> Hashable:
        return run_key(summary(job.stream), job.run, job.spec.conditions(), job.plan)

    have = set(map(key, present))
    plans: dict[int, dict[Stream, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in present:
        if not job.spec.repeat:
            plans[id(job.plan)][job.stream].append(job)
    additions = []
    for streams in plans.values():
        plan = replace(next(iter(streams.values()))[0].plan, seeds=tuple(seeds))
        datasets: dict[str, list[StreamJob]] = defaultdict(list)
        for stream, earlier in streams.items():
            variants = list({job.run.variant: job for job in earlier}.values())
            check_plan(plan, len(variants))
            for turn, seed in enumerate(seeds):
                first = turn % len(variants)  # A warming machine must favour no model.
                for job in (*variants[first:], *variants[:first]):
                    new = StreamJob(
                        run=replace(job.run, uid=uuid.uuid4().hex, seed=seed),
                        spec=replace(job.spec, code=imported_info(job.run.model).code),
                        plan=plan,
                        stream=stream,
                    )
                    if key(new) not in have:
                        have.add(key(new))
                        datasets[stream.summary.source].append(new)
        if jobs := [job for first_round in datasets.values() for job in with_repeats(first_round)]:
            additions.append(Prepared(plan, list(dict.fromkeys(job.stream for job in jobs)), jobs))
    return additions
