"""Turns a plan into its jobs. Nothing is written until all of it has passed."""

from dataclasses import replace

from labconsole.data.stream import Stream
from labconsole.experiment.plan.loading import Progress, check_plan, load_streams
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.variants import Variant, defaults_of, differences, variants_of
from labconsole.experiment.running.job import unnumbered_run
from labconsole.experiment.running.prepared import Prepared
from labconsole.experiment.streaming.job import StreamJob
from labconsole.experiment.tuning.files import tuned_settings
from labconsole.learners.registry import model_info


def prepare(plan: Plan, progress: Progress) -> Prepared:
    variants = variants_of(plan)
    check_plan(plan)
    streams = load_streams(plan, progress)
    jobs = []
    for stream in streams:
        for turn, seed in enumerate(dict.fromkeys(plan.seeds)):
            # Each seed starts with another model, so that a warming machine favours none.
            first = turn % len(variants)
            jobs += [_job(plan, stream, each, seed) for each in variants[first:] + variants[:first]]
    return Prepared(plan, streams, jobs)


def _job(plan: Plan, stream: Stream, variant: Variant, seed: int) -> StreamJob:
    info, defaults = model_info(variant.model), defaults_of(variant.model)
    tuned = tuned_settings(plan, stream.summary, info)
    base = defaults | (tuned.settings if tuned else {})
    variant = replace(variant, chosen=(tuned.fixed if tuned else {}) | variant.chosen)
    settings = base | variant.chosen
    run = unnumbered_run(
        "stream",
        variant.model,
        variant.name(base, tuned=tuned is not None and not info.tuned_from),
        settings,
        seed=seed,
        decision=plan.decision,
        threads=plan.threads[0],
        incremental=info.incremental,
        network=info.network,
        tuning_uid=tuned.search if tuned else None,
    )
    changed, doubt = differences(settings, defaults), tuned.doubt if tuned else None
    return StreamJob(run=run, plan=plan, stream=stream, changed=changed, tuning_doubt=doubt)
