"""`remainder_of` works out from a session what is left to do.

The file may be a stranger's. Whatever in it would run code, write somewhere or reach a device or
another machine is used only if the user names it again.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from labconsole.conditions import measuring_key
from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.loading import check_plan
from labconsole.experiment.plan.options import with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.policies import Trigger
from labconsole.experiment.recording.retakes import needs_retake
from labconsole.experiment.resume.extending import models_to_add, prepare_additions
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.secrets import with_secrets, without_secrets
from labconsole.experiment.resume.seeds import runs_to_reseed, with_seeds
from labconsole.experiment.resume.stored import StoredSession, read_session
from labconsole.experiment.resume.unsaved import segments_of, unsaved_runs
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.repeats import stopping_rule
from labconsole.experiment.streaming.job import StreamJob
from labconsole.learners.registry import imported_info
from labconsole.metrics import canonical, is_function
from labconsole.notices.runs import PrecisionMissed
from labconsole.power.identity import kind_of_spec
from labconsole.power.specs import spec_to_resume
from labconsole.privacy.digests import machine_of, this_machine
from labconsole.progress import Progress
from labconsole.session.enums import RunKind, Status
from labconsole.session.events import RunQueued, Warned
from labconsole.statistics.intervals import Sample, cost_interval


@dataclass
class Remainder:
    stored: StoredSession
    jobs: list[StreamJob] = field(default_factory=list)
    # The finished runs of variants whose `--precision` is still to be reached.
    imprecise: list[StreamJob] = field(default_factory=list)
    disturbed: list[StreamJob] = field(default_factory=list)  # to be measured again
    additions: list[Prepared] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the user, about what they asked for

    @property
    def finished(self) -> list[StreamJob]:
        """Return the runs that are done, and still lead to more work."""
        return [*self.imprecise, *self.disturbed]

    @property
    def plan(self) -> Plan | None:
        """Return one of the plans that have work left."""
        plans = [job.plan for job in (*self.jobs, *self.finished)]
        plans += [prepared.plan for prepared in self.additions]
        return plans[0] if plans else None

    def start_over_unless_on(self, source: str) -> None:
        """One run's figures never come from two machines, meters, devices or versions of code."""
        for job in (job for job in self.jobs if job.first_segment):
            then, code = self.stored.rows[job.run.run_id], imported_info(job.run.model).code
            now = {
                "host": this_machine(),
                "energy_source": source,
                "meter_settings": job.plan.meter.unusual(source),
                "device": job.device(),
            }
            then = then | {"host": machine_of(then["host"])}
            edited = then["code"] not in (None, code)
            if job.plan.cluster or edited or measuring_key(then) != measuring_key(now):
                job.first_segment, job.earlier = 0, []


def remainder_of(
    path: Path, overrides: ResumeOverrides, progress: Progress, *, dry_run: bool = False
) -> Remainder:
    stored = read_session(path)
    wanted = {Status.QUEUED, Status.INTERRUPTED}
    if overrides.retry_failed:
        wanted.add(Status.FAILED)
    unsaved = unsaved_runs(stored.events) if overrides.save_models else set()
    left = [
        run
        for run in stored.runs.values()
        if stored.rows[run.run_id]["status"] in wanted or run.run_id in unsaved
    ]
    disturbed = [r for r in stored.runs.values() if _awaits_retake(stored, r) and r not in left]
    added, notes = models_to_add(stored, without_secrets(stored, overrides))
    imprecise = [run for run in _imprecise(stored) if run not in (*left, *disturbed)]
    measured = [run for run in stored.runs.values() if run.kind == RunKind.MEASURE]
    reseeded = runs_to_reseed(stored) if overrides.seeds else []
    for run in (*measured, *left, *imprecise, *disturbed, *reseeded):
        check_resumable(path, run, overrides)
    stored_metrics = {given.get("metric") for given in stored.conditions.values()}
    if not stored_metrics.issuperset(map(canonical, overrides.metrics)):
        raise LabError(
            "A resumed session keeps its own metric. Leave out --metric, or give it to `report`."
        )
    if left or imprecise or added or reseeded:
        named = [stored.conditions[run.run_id].get("metric") for run in (*left, *imprecise)]
        if added or reseeded:
            named += [*stored_metrics, *(plan.metric for plan in stored.plans.values())]
        check_metrics(path, named, overrides)
    if overrides.save_predictions:
        from labconsole.experiment.streaming import predictions  # imports Arrow

        # A killed process may have left the parts of runs that it finished.
        file = Path(overrides.save_predictions).expanduser()
        predictions.check_destination(file)
        if not dry_run:
            predictions.merge_parts(file, stored.runs.values())

    @cache
    def plan_of(plan_id: int) -> Plan:
        return _as_named(stored, stored.plans[plan_id], overrides)

    @cache
    def stream_of(dataset_id: int) -> Stream:
        return stored.load(stored.datasets[dataset_id], progress, **overrides.reading)

    def job_of(run: RunQueued) -> StreamJob:
        dataset, row = stored.dataset_of(run), stored.rows[run.run_id]
        done = stored.finished.get(run.run_id, []) if row["status"] == Status.INTERRUPTED else []
        if run.run_id in unsaved and row["status"] == Status.DONE:
            done = segments_of(run.run_id, stored.events)
        plan, run = plan_of(dataset.plan_id), with_secrets(run, overrides)
        spec = RunSpec.from_stored(run, stored.conditions[run.run_id], plan.decision)
        if done and spec.policy and spec.policy.trigger is Trigger.DRIFT and not spec.drift_rule:
            done = []
            notes.append(f"{run.variant} starts over, since the drift policy has changed.")
        return StreamJob(
            run=run,
            spec=spec,
            plan=plan,
            stream=stream_of(dataset.dataset_id),
            attempt=row["attempts"] + 1,
            first_segment=len(done),
            earlier=done,
        )

    remainder = Remainder(stored, notes=notes)
    remainder.jobs, remainder.imprecise, remainder.disturbed = (
        list(map(job_of, runs)) for runs in (left, imprecise, disturbed)
    )
    if added:
        remainder.additions = prepare_additions(stored, added, overrides, plan_of, stream_of)
        queued = {job.run.model for prepared in remainder.additions for job in prepared.jobs}
        present = {run.model for run in stored.runs.values()} - queued
        notes += [f"The session has these variants of {m} already." for m in added if m in present]
    if reseeded:
        new = [job for prepared in remainder.additions for job in prepared.jobs]
        more = with_seeds([*map(job_of, reseeded), *new], overrides.seeds)
        remainder.additions += more
        notes += [] if more else ["The session has these seeds already."]
    return remainder


def _awaits_retake(stored: StoredSession, run: RunQueued) -> bool:
    row = stored.rows[run.run_id]
    return (
        (run.kind, row["status"]) == (RunKind.STREAM, Status.DONE)
        and not stored.plans[stored.dataset_of(run).plan_id].cluster
        and needs_retake(row["energy_source"], row["attempts"], disturbed=bool(row["disturbed"]))
    )


def _imprecise(stored: StoredSession) -> list[RunQueued]:
    gave_up = {
        e.run_id for e in stored.events if isinstance(e, Warned) and e.kind == PrecisionMissed.KIND
    }
    series: dict[tuple[int, str, str], list[RunQueued]] = defaultdict(list)
    for run in stored.runs.values():
        if run.kind == RunKind.STREAM:
            dataset = stored.dataset_of(run)
            series[dataset.plan_id, dataset.source, run.variant].append(run)
    imprecise = []
    for (plan_id, *_), runs in series.items():
        rule = stopping_rule(stored.plans[plan_id])
        rows = [stored.rows[run.run_id] for run in runs]
        statuses = {row["status"] for row in rows}
        if not rule.precision or statuses & {Status.FAILED, Status.CANCELLED, Status.EXCLUDED}:
            continue
        samples = (Sample(row["joules"], row["seed"], row["split"]) for row in rows)
        settled = statuses == {Status.DONE} and rule.is_met(cost_interval(samples))
        if not settled and not any(run.run_id in gave_up for run in runs):
            imprecise += runs
    return imprecise


def check_metrics(path: Path, names: Iterable[str | None], overrides: ResumeOverrides) -> None:
    for name in names:
        if is_function(name) and name not in overrides.metrics:
            raise LabError(
                f"{path} would import and run the metric {name}. "
                f"If you trust it, add --metric {name}."
            )


def check_resumable(path: Path, run: RunQueued, overrides: ResumeOverrides) -> None:
    if run.kind == RunKind.TUNE:
        raise LabError(
            f"{path} holds a search. Give its `labconsole tune` command, in a new session."
        )
    if run.kind != RunKind.STREAM:
        raise LabError(f"{path} measured another program, which cannot be resumed. Run it again.")
    if ":" in run.model and run.model not in overrides.models:
        raise LabError(
            f"{path} would import and run the class {run.model}. "
            f"If you trust it, add --models {run.model}."
        )


def _as_named(stored: StoredSession, plan: Plan, overrides: ResumeOverrides) -> Plan:
    if plan.save_models and not overrides.save_models:
        raise LabError(
            f"{stored.path} was saving its models to {plan.save_models}. "
            "Say where they go now, with --save-models DIR."
        )
    if plan.save_predictions and not overrides.save_predictions:
        raise LabError(
            f"{stored.path} was saving its predictions. Name that file again, with "
            "--save-predictions FILE.parquet."
        )
    if plan.cluster not in (None, "local") and not overrides.cluster:
        raise LabError(
            f"{stored.path} was running on a cluster. "
            "Say where it goes on, with --cluster ADDRESS or --cluster local."
        )
    cluster = overrides.cluster or plan.cluster
    plan = replace(
        _with_meter(stored, plan, overrides),
        save_models=overrides.save_models,
        save_predictions=overrides.save_predictions,
        cluster=cluster,
        workers=plan.workers if cluster == "local" else None,
        timeout=overrides.timeout or plan.timeout,
    )
    check_plan(plan)
    return plan


def _with_meter(stored: StoredSession, plan: Plan, overrides: ResumeOverrides) -> Plan:
    """Use the kind of meter that was last used, in place of `auto`, and with no address."""
    if overrides.meter:
        return replace(plan, meter=overrides.meter)
    options, also = dict(overrides.meter_options), plan.meter.also
    if "meter" not in options:
        source = None if plan.cluster else stored.last_source
        options["meter"] = spec_to_resume(source, plan.meter.spec)
    if also and "also" not in options:
        if kind_of_spec(also).remote:
            raise LabError(
                f"{stored.path} had a second meter, and an address in a session is never "
                f"contacted. Give --also {kind_of_spec(also).usage} again, or --also none."
            )
        options["also"] = spec_to_resume(None, also)
    return with_options(plan, options)
