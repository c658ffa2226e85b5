"""These functions run a session's finished runs again, and set the two sets of scores together."""

import math
import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.remaining import check_metrics, check_resumable
from labconsole.experiment.resume.secrets import with_secrets
from labconsole.experiment.resume.stored import StoredSession
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.streaming.job import StreamJob
from labconsole.metrics import LEAKAGE, METRICS, STATE, Fold
from labconsole.power.identity import NO_METER
from labconsole.power.settings import MeterSettings
from labconsole.progress import Progress
from labconsole.session.enums import RunKind, Status

_SCORES = [
    metric.key
    for metric in METRICS
    if metric.fold in (Fold.LATEST, Fold.MEAN) and metric not in (STATE, *LEAKAGE)
]


def prepare_again(
    stored: StoredSession, overrides: ResumeOverrides, progress: Progress
) -> tuple[list[Prepared], dict[str, int]]:
    """Return the work, which measures and saves nothing, and the run that each new uid repeats."""
    runs = [
        run
        for number, run in stored.runs.items()
        if (run.kind, stored.rows[number]["status"]) == (RunKind.STREAM, Status.DONE)
    ]
    if not runs:
        raise LabError(f"{stored.path} has no finished run of a model. Give one that `run` made.")
    for run in runs:
        check_resumable(stored.path, run, overrides)
    check_metrics(stored.path, (stored.rows[run.run_id]["metric"] for run in runs), overrides)

    @cache
    def stream_of(dataset_id: int) -> Stream:
        return stored.load(stored.datasets[dataset_id], progress)

    @cache
    def plan_of(plan_id: int) -> Plan:
        then = stored.plans[plan_id]
        return Plan(
            then.datasets,
            then.models,
            data=then.data,
            meter=MeterSettings(NO_METER),
            decision=then.decision,
            device=then.device,
            idle=0,
        )

    jobs: dict[int, list[StreamJob]] = defaultdict(list)
    originals = {}
    for run in runs:
        dataset, again = stored.dataset_of(run), with_secrets(run, overrides)
        plan, uid = plan_of(dataset.plan_id), uuid.uuid4().hex
        spec = RunSpec.from_stored(again, stored.conditions[run.run_id], plan.decision)
        stream, originals[uid] = stream_of(dataset.dataset_id), run.run_id
        job = StreamJob(run=replace(again, uid=uid), spec=spec, plan=plan, stream=stream)
        jobs[dataset.plan_id].append(job)
    return [
        Prepared(plan_of(plan_id), list(dict.fromkeys(job.stream for job in same)), same)
        for plan_id, same in jobs.items()
    ], originals


def widest_difference(then: Mapping[str, Any], now: Mapping[str, Any]) -> tuple[float, str]:
    """Return it with its score's name. Above 1 it is relative, and a lost score's is infinite."""
    return max(
        (
            (math.inf if now[key] is None else abs(now[key] - was) / max(1, abs(was)), key)
            for key in _SCORES
            if (was := then[key]) is not None
        ),
        key=lambda pair: pair[0],
        default=(0.0, _SCORES[0]),
    )
