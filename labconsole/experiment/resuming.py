"""Works out from a session what is left to do.

The file may be a stranger's. Whatever in it would run code, write somewhere or reach a device or
another machine is used only if the user names it again.
"""

import json
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labconsole.data.loading import load_stream
from labconsole.data.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.plan.loading import Progress, check_plan
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.plan.variants import defaults_of, differences
from labconsole.experiment.streaming.job import StreamJob
from labconsole.learners.runtime import resolve_device
from labconsole.power.settings import MeterSettings
from labconsole.session.events import DatasetAdded, RunQueued
from labconsole.session.opening import Bookmark, bookmark_of
from labconsole.session.playback import read_table
from labconsole.session.reader import Sessions, open_sessions

_SPEC_OF_SOURCE = {"pmd-usb": "pmd", "pmd2": "pmd"}


@dataclass(frozen=True)
class ResumeOverrides:
    meter: MeterSettings | None = None
    models: Sequence[str] = ()
    save_models: str | None = None
    cluster: str | None = None


@dataclass(frozen=True)
class Remainder:
    jobs: list[StreamJob]
    bookmark: Bookmark
    # By run: the host, energy source, meter settings and device that it has had so far.
    conditions: dict[int, tuple[str | None, ...]]
    idle_watts: dict[str, float]  # the last idle level, by energy source

    def start_over_unless_on(self, source: str) -> None:
        """One run's figures never come from two machines, meters or devices."""
        for job in (job for job in self.jobs if job.first_segment):
            device = resolve_device(job.plan.device, bool(job.run.network))
            now = (socket.gethostname(), source, job.plan.meter.unusual(source), device)
            if job.plan.cluster or self.conditions[job.run.run_id] != now:
                job.first_segment, job.earlier = 0, []


def remainder_of(path: Path, named: ResumeOverrides, progress: Progress) -> Remainder:
    with open_sessions([path]) as sessions:
        if sessions.file().live:
            raise LabError(f"{path} is still being recorded. Stop that first, or wait for it.")
        left = sessions.query(
            "SELECT run_id, attempts, host, energy_source, meter_settings, device FROM queue "
            "WHERE status IN ('queued', 'interrupted') ORDER BY run_id"
        ).rows
        runs = {run.run_id: run for run in read_table(sessions, RunQueued)}
        datasets = {each.dataset_id: each for each in read_table(sessions, DatasetAdded)}
        plans = _plans(path, sessions, named)
        earlier = _finished_segments(sessions)
        bookmark = bookmark_of(sessions)
        idle = sessions.query(
            "SELECT energy_source, arg_max(idle_watts, t_start) FROM phases "
            "WHERE idle_watts IS NOT NULL GROUP BY energy_source"
        ).rows
    for run_id, *_ in left:
        _check_resumable(path, runs[run_id], named)
    streams: dict[int, Stream] = {}
    jobs: list[StreamJob] = []
    for run_id, attempts, *_ in left:
        run = runs[run_id]
        dataset = datasets[run.dataset_id or 0]
        plan = _as_named(path, plans[dataset.plan_id], named)
        if dataset.dataset_id not in streams:
            progress(f"Loading {dataset.dataset}", len(jobs) / len(left))
            streams[dataset.dataset_id] = _same_stream(dataset, plan, progress)
        done = earlier.get(run_id, [])
        jobs.append(
            StreamJob(
                run=run,
                plan=plan,
                stream=streams[dataset.dataset_id],
                changed=differences(json.loads(run.settings), defaults_of(run.model)),
                attempt=attempts + 1,
                first_segment=len(done),
                earlier=done,
            )
        )
    return Remainder(jobs, bookmark, {row[0]: row[2:] for row in left}, dict(idle))


def _plans(path: Path, sessions: Sessions, named: ResumeOverrides) -> dict[int, Plan]:
    """Each plan, with the kind of meter that it was last recorded on in place of `auto`."""
    sources = sessions.query("SELECT arg_max(source, t_us) FROM meters WHERE environment IS NULL")
    source = sources.rows[0][0]
    plans = {}
    for plan_id, text in sessions.query("SELECT plan_id, plan FROM plans").rows:
        try:
            plan = plan_from_toml(text)
        except LabError as error:
            raise LabError(f"The plan in {path} cannot be read. {error}") from error
        spec = plan.meter.spec
        if source and not plan.cluster:
            spec = _SPEC_OF_SOURCE.get(source, source)
        # Without its port: discovery finds a meter, and sends nothing to any other device.
        meter = named.meter or replace(plan.meter, spec=spec.partition(":")[0])
        plans[plan_id] = replace(plan, meter=meter)
    return plans


def _finished_segments(sessions: Sessions) -> dict[int, list[list[float | None]]]:
    return dict(
        sessions.query(
            "SELECT run_id, list(s.retention ORDER BY segment) "
            "FROM segment_scores AS s JOIN segments USING (run_id, attempt, segment) "
            "JOIN queue USING (run_id) WHERE status = 'interrupted' GROUP BY run_id"
        ).rows
    )


def _check_resumable(path: Path, run: RunQueued, named: ResumeOverrides) -> None:
    if run.kind == "tune":
        raise LabError(
            f"{path} holds a search. Give its `labconsole tune` command, in a new session."
        )
    if run.kind != "stream":
        raise LabError(f"{path} measured another program, which cannot be resumed. Run it again.")
    if ":" in run.model and run.model not in named.models:
        raise LabError(
            f"{path} would import and run the class {run.model}. "
            f"If you trust it, add --models {run.model}."
        )


def _as_named(path: Path, plan: Plan, named: ResumeOverrides) -> Plan:
    if plan.save_models and not named.save_models:
        raise LabError(
            f"{path} was saving its models to {plan.save_models}. "
            "Say where they go now, with --save-models DIR."
        )
    if plan.cluster not in (None, "local") and not named.cluster:
        raise LabError(
            f"{path} was running on the cluster {plan.cluster}. "
            "Say where it goes on, with --cluster ADDRESS or --cluster local."
        )
    cluster = named.cluster or plan.cluster
    workers = plan.workers if cluster == "local" else None
    plan = replace(plan, save_models=named.save_models, cluster=cluster, workers=workers)
    check_plan(plan)
    return plan


def _same_stream(dataset: DatasetAdded, plan: Plan, progress: Progress) -> Stream:
    stream = load_stream(dataset.source, plan.data, progress)
    sizes = json.loads(dataset.summary)["segment_sizes"]
    summary = stream.summary
    if summary.fingerprint != dataset.fingerprint or list(summary.segment_sizes) != sizes:
        raise LabError(
            f"{dataset.source} has changed since the session began (its fingerprint differs). "
            "Put the original back, or start a new session."
        )
    return replace(stream, summary=replace(summary, name=dataset.dataset))
