"""Checks a plan and loads its data. Nothing is written until all of it has passed."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from labconsole.data.loading import load_stream
from labconsole.data.sources import expand
from labconsole.data.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.job import Job, unnumbered_run
from labconsole.experiment.plan import Plan
from labconsole.experiment.plan_file import plan_to_toml
from labconsole.experiment.streaming import StreamJob
from labconsole.experiment.tuning.files import tuned_settings
from labconsole.experiment.variants import Variant, defaults_of, differences, variants_of
from labconsole.files import check_writable
from labconsole.learners.registry import model_info
from labconsole.learners.runtime import resolve_device
from labconsole.session.events import DatasetAdded, PlanAdded
from labconsole.session.recorder import Recorder

Progress = Callable[[str, float | None], None]


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    streams: list[Stream]
    jobs: Sequence[Job]

    def record(self, recorder: Recorder) -> None:
        """Store the plan, its datasets and its queue, which gives each run its number."""
        plan_id = recorder.next_id("plan")
        sources = tuple(stream.summary.source for stream in self.streams)
        repeatable = replace(self.plan, datasets=sources, session=None)
        recorder.emit(PlanAdded(recorder.now_us(), plan_id, plan_to_toml(repeatable)))
        dataset_ids = {stream: _add_dataset(recorder, plan_id, stream) for stream in self.streams}
        for job in self.jobs:
            job.enqueue(recorder, dataset_ids[job.stream])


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


def check_plan(plan: Plan) -> None:
    if not plan.datasets:
        raise LabError("No dataset was chosen. Give one or more, such as `labconsole run digits`.")
    if not plan.seeds:
        raise LabError("No seed was chosen. Give one or more, such as --seeds 0,1,2.")
    if plan.workers is not None and plan.cluster != "local":
        raise LabError("--workers sets the size of a local cluster. Add --cluster local.")
    if plan.save_models:
        check_writable(Path(plan.save_models).expanduser(), "--save-models")
    if plan.device == "cuda" and plan.cluster in (None, "local"):
        resolve_device(plan.device, network=True)


def load_streams(plan: Plan, progress: Progress) -> list[Stream]:
    sources = expand(plan.datasets)
    streams: dict[str, Stream] = {}
    for index, source in enumerate(sources):

        def report(message: str, fraction: float | None, done: int = index) -> None:
            progress(message, (done + (fraction or 0)) / len(sources))

        report(f"Loading {Path(source).name}", 0)
        stream = load_stream(source, plan.data, report)
        streams.setdefault(stream.summary.source, stream)
    return _named_apart(list(streams.values()))


def _named_apart(streams: list[Stream]) -> list[Stream]:
    """Two files of one name must not look like one dataset."""
    names = [stream.summary.name for stream in streams]
    return [
        replace(stream, summary=replace(stream.summary, name=stream.summary.source))
        if names.count(stream.summary.name) > 1
        else stream
        for stream in streams
    ]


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
        threads=plan.threads,
        incremental=info.incremental,
        network=info.network,
        tuning_uid=tuned.search if tuned else None,
    )
    changed, doubt = differences(settings, defaults), tuned.doubt if tuned else None
    return StreamJob(run=run, plan=plan, stream=stream, changed=changed, tuning_doubt=doubt)


def _add_dataset(recorder: Recorder, plan_id: int, stream: Stream) -> int:
    summary, dataset_id = stream.summary, recorder.next_id("dataset")
    recorder.emit(
        DatasetAdded(
            t_us=recorder.now_us(),
            dataset_id=dataset_id,
            plan_id=plan_id,
            dataset=summary.name,
            source=summary.source,
            fingerprint=summary.fingerprint,
            task_id=summary.task_id,
            generated=summary.generated,
            rows=summary.rows,
            features=summary.features,
            classes=len(summary.class_names),
            segments=stream.segments,
            row_order=summary.order,
            preprocess=summary.preprocess,
            summary=json.dumps(asdict(summary)),
        )
    )
    for warning in summary.warnings:
        recorder.warn("data", warning, dataset_id=dataset_id)
    return dataset_id
