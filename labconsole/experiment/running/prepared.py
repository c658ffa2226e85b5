"""A checked plan with its jobs, and how they enter a session."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from labconsole.data.stream import Stream
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_to_toml
from labconsole.experiment.running.job import Job
from labconsole.session.events import DatasetAdded, PlanAdded
from labconsole.session.recorder import Recorder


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
