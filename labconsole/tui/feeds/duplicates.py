"""Which of a plan's runs a session has already, so that `r` during a run adds only the rest."""

import json
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.runner.prepared import Prepared
from labconsole.session.enums import Status
from labconsole.session.events import RunQueued
from labconsole.session.live.history import SessionState

_IN_HAND = (Status.QUEUED, Status.RUNNING, Status.DONE)
# The conditions that a job is made with. The data's are in its summary.
_GIVEN = ("delay", "scored_from", "code", "retrain", "history", "repeat")


def keys_in(state: SessionState) -> set[Hashable]:
    """Of the runs that are done, going on or waiting."""
    plans = {each.plan_id: plan_from_toml(each.plan) for each in state.history.plans}
    return {
        _key(result.run.queued, dataset.summary, result.conditions, plans[dataset.plan_id])
        for result in state.results
        if result.status in _IN_HAND
        and (dataset := result.run.dataset)
        and dataset.plan_id in plans
    }


def without(prepared: Prepared, keys: Collection[Hashable]) -> Prepared:
    if not keys:
        return prepared
    summaries = {stream: json.dumps(stream.summary.as_json()) for stream in prepared.streams}

    def key(job: Job) -> Hashable:
        return _key(job.run, summaries[job.stream], job.spec.conditions(), job.plan)

    jobs = [job for job in prepared.jobs if key(job) not in keys]
    used = {job.stream.summary.source for job in jobs}
    streams = [stream for stream in prepared.streams if stream.summary.source in used]
    return replace(prepared, jobs=jobs, streams=streams, duplicates=len(prepared.jobs) - len(jobs))


def _key(run: RunQueued, data: str, given: Mapping[str, object], plan: Plan) -> Hashable:
    """A run that is also served, audited or saved is another run."""
    model = (run.model, run.settings, run.seed, run.decision, run.threads)
    besides = (plan.device, plan.serve, plan.leakage, bool(plan.save_models))
    return data, model, tuple(given.get(name) for name in _GIVEN), besides
