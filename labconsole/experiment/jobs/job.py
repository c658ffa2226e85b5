"""A job says what to run. `execute_job` runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from labconsole.data.streams.stream import Stream
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.recording import Recording
from labconsole.learners.base import Context
from labconsole.learners.runtime import resolve_device
from labconsole.notices.base import Notice
from labconsole.session.events import RunQueued


@dataclass(eq=False, kw_only=True)
class Job(ABC):
    run: RunQueued
    spec: RunSpec
    plan: Plan
    stream: Stream
    attempt: int = 1
    first_segment: int = 0
    tuning_warnings: tuple[Notice, ...] = ()

    @abstractmethod
    def work(self, running: RunContext) -> None: ...

    def enqueue(self, recording: Recording, dataset_id: int | None) -> None:
        conditions = self.stream.summary.run_conditions | self.spec.conditions()
        self.run = recording.queue(
            replace(self.run, dataset_id=dataset_id),
            {name: value for name, value in conditions.items() if value},
        )
        for warning in self.tuning_warnings:
            recording.recorder.warn(warning, run_id=self.run.run_id)

    def device(self) -> str:
        """Return where the model would run on this machine."""
        return resolve_device(self.plan.device, bool(self.run.network))

    def context(self, device: str) -> Context:
        summary = self.stream.summary
        assert self.run.seed is not None
        return Context(
            features=summary.features,
            classes=len(summary.class_names),
            seed=self.run.seed,
            threads=self.run.threads or 1,
            device=device,
            column_types=self.stream.column_types,
            schema=self.stream.schema,
            temporal=self.stream.temporal,
        )


def devices_of(plan: Plan, jobs: Sequence[Job]) -> frozenset[str]:
    """Return the devices that this process will use. On a cluster it uses none."""
    networks = () if plan.cluster else {bool(job.run.network) for job in jobs}
    return frozenset(resolve_device(plan.device, network) for network in networks)
