"""Which of a plan's runs a session has already, so that `r` during a run adds only the rest."""

import json
from collections.abc import Collection, Hashable
from dataclasses import replace

from labconsole.experiment.jobs.identity import run_key
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.runner.prepared import Prepared
from labconsole.session.enums import Status
from labconsole.session.live.history import SessionState

_WILL_HAVE = (Status.QUEUED, Status.RUNNING, Status.DONE)


def keys_in(state: SessionState) -> set[Hashable]:
    """Of the runs that are done, going on or waiting."""
    plans = {each.plan_id: plan_from_toml(each.plan) for each in state.history.plans}
    return {
        run_key(dataset.summary, result.run.queued, result.conditions, plans[dataset.plan_id])
        for result in state.results
        if result.status in _WILL_HAVE
        and (dataset := result.run.dataset)
        and dataset.plan_id in plans
    }


def without(prepared: Prepared, keys: Collection[Hashable]) -> Prepared:
    if not keys:
        return prepared
    summaries = {stream: json.dumps(stream.summary.as_json()) for stream in prepared.streams}

    def key(job: Job) -> Hashable:
        return run_key(summaries[job.stream], job.run, job.spec.conditions(), job.plan)

    jobs = [job for job in prepared.jobs if key(job) not in keys]
    used = {job.stream.summary.source for job in jobs}
    streams = [stream for stream in prepared.streams if stream.summary.source in used]
    return replace(prepared, jobs=jobs, streams=streams, duplicates=len(prepared.jobs) - len(jobs))
