"""These functions add models to a session's comparison, on its datasets and under its rules."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.identity import run_key
from labconsole.experiment.jobs.spec import stored_delay, stored_number
from labconsole.experiment.plan.options import with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.variants import variants_of
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.stored import StoredSession
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.preparing import prepare_on
from labconsole.learners.registry import expand_models, imported_info
from labconsole.session.enums import RunKind, Status
from labconsole.session.events import RunQueued


def models_to_add(stored: StoredSession, overrides: ResumeOverrides) -> tuple[list[str], list[str]]:
    """Return the models to add, and a note on each named model that has nothing to do."""
    if overrides.added is None:
        return [], []
    options = overrides.added
    described = {key.rpartition(".")[0] for key in options.get("set", {})}
    for_all = bool(options.keys() - {"set", "names"})
    added, notes = [], []
    for model in expand_models(overrides.models):
        rows = [row for row in stored.rows.values() if row["model"] == model]
        waiting = any(row["status"] in (Status.QUEUED, Status.INTERRUPTED) for row in rows)
        known = any(row["code"] in (None, imported_info(model).code) for row in rows)
        if for_all or model in described or not (known or waiting):
            added.append(model)
        elif not (waiting or overrides.retry_failed or overrides.seeds):
            notes.append(f"{model} is in the session already, so it was not added.")
    if options and not added:
        raise LabError("On a resume, these options are for models to add. Name them with --models.")
    return added, notes


def prepare_additions(
    stored: StoredSession,
    models: list[str],
    overrides: ResumeOverrides,
    plan_of: Callable[[int], Plan],
    stream_of: Callable[[int], Stream],
) -> list[Prepared]:
    """Prepare, for each plan of the session, the runs of these models that it lacks."""
    runs = [run for run in stored.runs.values() if run.kind == RunKind.STREAM]
    if not runs:
        raise LabError(f"{stored.path} holds no comparison to add a model to. Start a new session.")

    def key(on: RunQueued, run: RunQueued, given: Mapping[str, object], plan: Plan) -> Hashable:
        return run_key(stored.dataset_of(on).summary, run, given, plan)

    plans = {
        number: plan_of(number)
        for number in dict.fromkeys(stored.dataset_of(run).plan_id for run in runs)
    }
    have = {
        key(run, run, stored.conditions[run.run_id], plans[stored.dataset_of(run).plan_id])
        for run in runs
    }
    additions = []
    for plan_id, stored_plan in plans.items():
        plan_runs = [run for run in runs if stored.dataset_of(run).plan_id == plan_id]
        soonest = min(_scored_from(stored.conditions[run.run_id]) for run in plan_runs)
        plan = replace(stored_plan, settings={}, names={}, tuned=False, score_from=soonest)
        plan = with_options(plan, {"models": tuple(models), **(overrides.added or {})})
        a_run_on = {stream_of(run.dataset_id or 0): run for run in plan_runs}
        prepared = prepare_on(plan, variants_of(plan), list(a_run_on), overrides.models)
        wanted = {}
        for job in prepared.jobs:
            earlier = a_run_on[job.stream]
            # After a search it differs between datasets, and a plan has one for all.
            first = _scored_from(stored.conditions[earlier.run_id])
            job.spec = replace(job.spec, scored_from=max(first, job.spec.scored_from))
            # A session of 0.1.0 counts its delay in segments, even under --period.
            job.spec = replace(job.spec, delay=stored_delay(stored.conditions[earlier.run_id]))
            # The session keeps its metric, whatever the default now is.
            metric = stored.conditions[earlier.run_id].get("metric") or None
            job.spec = replace(job.spec, metric=metric)
            wanted[key(earlier, job.run, job.spec.conditions(), plan)] = job
        if jobs := [job for identity, job in wanted.items() if identity not in have]:
            additions.append(replace(prepared, jobs=jobs))
        have |= wanted.keys()
    return additions


def _scored_from(conditions: Mapping[str, str]) -> int:
    return stored_number(conditions, "scored_from")
