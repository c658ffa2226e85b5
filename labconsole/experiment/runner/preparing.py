"""`prepare` turns a plan into its jobs. It writes nothing, so a bad plan changes nothing."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product
from pathlib import Path

from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.delay import Delay
from labconsole.experiment.plan.loading import check_plan, load_streams
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.policies import Trigger
from labconsole.experiment.plan.suitability import check_model, suited
from labconsole.experiment.plan.variants import (
    Variant,
    differences,
    distinct,
    variants_of,
)
from labconsole.experiment.recording.run import new_run
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.repeats import with_repeats
from labconsole.experiment.streaming.arrivals import Arrivals, check_scorable, first_after_labels
from labconsole.experiment.streaming.drift import RULE
from labconsole.experiment.streaming.job import StreamJob
from labconsole.experiment.streaming.objective import objectives_of
from labconsole.experiment.tuning.tuning_file import tuned_settings
from labconsole.learners.registry import defaults_of, imported_info
from labconsole.learners.runtime import device_warning, load_weights
from labconsole.notices.base import Notice
from labconsole.notices.runs import DecisionIgnored, ModelNote, NotSavable
from labconsole.progress import Progress
from labconsole.session.enums import RunKind


def prepare(plan: Plan, progress: Progress) -> Prepared:
    variants = variants_of(plan)
    check_plan(plan, len(variants))
    return prepare_on(plan, variants, load_streams(plan, progress))


def prepare_on(
    plan: Plan,
    variants: Sequence[Variant],
    streams: list[Stream],
    named: Collection[str] | None = None,
) -> Prepared:
    """Prepare the jobs for loaded streams, in which a dataset's splits follow each other.

    `named` is the models and groups as the user gave them, where the plan no longer has those.
    """
    jobs: list[StreamJob] = []
    variants, repeated = distinct(variants, [s.summary.segment_sizes for s in streams])
    notices = [*_notices(plan, variants, streams), *repeated]
    mixed = len({stream.summary.task for stream in streams}) > 1
    for _, grouped in groupby(streams, lambda stream: stream.summary.source):
        splits = list(grouped)
        kept, left_out = suited(variants, splits[0].summary, named or plan.models, mixed=mixed)
        # Only a temporal stream has late labels, and it has no other split.
        arrivals = Arrivals(splits[0], Delay.of(plan.delay, splits[0].summary.period))
        for stream, variant in product(splits, kept):
            check_model(variant.model, stream, variant.policy, arrivals.sizes)
        notices += [left_out] if left_out else []
        jobs += with_repeats(_first_round(plan, kept, splits))
        check_scorable(splits[0], arrivals, jobs[-1].spec.scored_from)
    if plan.save_predictions:
        from labconsole.experiment.streaming.predictions import check_destination

        check_destination(Path(plan.save_predictions).expanduser())
    objectives = objectives_of(plan, streams)
    for job in jobs:
        objective = objectives[job.stream]
        job.spec = replace(job.spec, metric=objective.metric, positive=objective.positive)
    if not plan.cluster:  # A cluster's workers load the weights themselves.
        _load_weights(jobs)
    return Prepared(plan, streams, jobs, notices)


def _load_weights(jobs: Sequence[StreamJob]) -> None:
    """Load them now, so that a missing file refuses the plan instead of failing a later run."""
    for job in {(j.run.model, j.run.settings, j.stream.summary.task): j for j in jobs}.values():
        if (info := imported_info(job.run.model)).pretrained:
            device = job.device()
            load_weights(info.name, job.spec.changed, job.stream.summary.task, device)


def _first_round(plan: Plan, variants: Sequence[Variant], splits: list[Stream]) -> list[StreamJob]:
    jobs = []
    samples = [(stream, seed) for stream in splits for seed in dict.fromkeys(plan.seeds)]
    for turn, (stream, seed) in enumerate(samples):
        # Each seed starts with another model, so that a warming machine favours none.
        first = turn % len(variants)
        jobs += [_job(plan, stream, each, seed) for each in (*variants[first:], *variants[:first])]
    # No model is judged on rows that tuned any of them.
    scored_from = max(job.spec.scored_from for job in jobs)
    for job in jobs:
        job.spec = replace(job.spec, scored_from=scored_from)
    return jobs


def _job(plan: Plan, stream: Stream, variant: Variant, seed: int) -> StreamJob:
    info, defaults = imported_info(variant.model), defaults_of(variant.model)
    if info.private and plan.decision == "balanced":
        raise LabError(
            f"{info.name} would not be private under --decision balanced, which keeps the exact "
            "count of each class. Use --decision argmax."
        )
    tuned = tuned_settings(plan, stream.summary, info)
    base = defaults | (tuned.settings if tuned else {})
    variant = replace(variant, chosen=(tuned.fixed if tuned else {}) | variant.chosen)
    settings = base | variant.chosen
    run = new_run(
        RunKind.STREAM,
        variant.model,
        variant.name(base, tuned=tuned is not None and not info.tuned_from),
        settings,
        seed=seed,
        decision=stream.task.decision(plan.decision),
        threads=variant.threads,
        incremental=info.incremental,
        network=info.network,
        tuning_uid=tuned.search if tuned else None,
    )
    delay, scored_from = Delay.of(plan.delay, stream.summary.period), plan.score_from
    if tuned and tuned.seen_segments:
        scored_from = max(scored_from, first_after_labels(stream, delay, tuned.seen_segments))
    spec = RunSpec(
        model=variant.model,
        changed=differences(settings, defaults),
        decision=plan.decision,
        policy=variant.policy,
        delay=delay,
        drift_rule=RULE if variant.policy and variant.policy.trigger is Trigger.DRIFT else None,
        scored_from=scored_from,
        code=info.code,
    )
    warnings = tuned.warnings if tuned else ()
    return StreamJob(run=run, spec=spec, plan=plan, stream=stream, tuning_warnings=warnings)


def _notices(plan: Plan, variants: Sequence[Variant], streams: list[Stream]) -> Iterator[Notice]:
    if plan.decision != Plan.decision and not all(s.task.decision(plan.decision) for s in streams):
        yield DecisionIgnored(plan.decision)
    models = [imported_info(model) for model in dict.fromkeys(each.model for each in variants)]
    network = any(info.network for info in models)
    if not plan.cluster and (no_cuda := device_warning(plan.device, network)):
        yield no_cuda
    for info in models:
        if info.notice:
            yield ModelNote(info.name, info.notice)
        if plan.save_models and not info.savable:
            yield NotSavable(info.name)
