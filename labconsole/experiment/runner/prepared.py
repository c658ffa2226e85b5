"""A `Prepared` is a checked plan with its jobs, ready to be stored in a session."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labconsole.data.streams.stream import Stream
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.loading import table_for
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_to_toml
from labconsole.experiment.recording.recording import Recording
from labconsole.notices.base import Notice
from labconsole.notices.runs import OtherVersions
from labconsole.session.events import DatasetAdded, PlanAdded
from labconsole.session.writing.environment import changed_versions
from labconsole.session.writing.recorder import Recorder


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    streams: list[Stream]
    jobs: Sequence[Job]
    notices: Sequence[Notice] = ()  # the warnings that are known before any run
    duplicates: int = 0  # how many jobs were left out because the session has them already

    def record(self, recording: Recording) -> None:
        """Store the plan, its datasets and its queue, which gives each run its number."""
        recorder = recording.recorder
        plan_id = recorder.next_id("plan")
        toml = plan_to_toml(self._repeatable())
        recorder.emit(PlanAdded(t_us=recorder.now_us(), plan_id=plan_id, plan=toml))
        dataset_ids = {stream: add_dataset(recorder, plan_id, stream) for stream in self.streams}
        for notice in self.notices:
            recorder.warn(notice)
        if changed := changed_versions(self.plan.versions):
            recorder.warn(OtherVersions(changed))
        for job in self.jobs:
            job.enqueue(recording, dataset_ids[job.stream])

    def _repeatable(self) -> Plan:
        """Return the plan with absolute paths, so that it runs from any folder."""
        plan, summaries = self.plan, [stream.summary for stream in self.streams]
        labels = plan.data.labels and str(Path(plan.data.labels).expanduser().absolute())
        return replace(
            plan,
            datasets=tuple(dict.fromkeys(summary.source for summary in summaries)),
            targets={each.source: each.target for each in summaries} if plan.targets else {},
            per_dataset={
                s.source: table for s in summaries if (table := table_for(plan, s.source))
            },
            data=replace(plan.data, labels=labels),
            session=None,
            fingerprints={},  # The session has its own record of both.
            versions={},
        )


def add_dataset(recorder: Recorder, plan_id: int, stream: Stream) -> int:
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
            summary=json.dumps(summary.as_json()),
        )
    )
    for warning in () if summary.split else summary.warnings:
        recorder.warn(warning, dataset_id=dataset_id)
    return dataset_id
