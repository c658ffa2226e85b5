"""The runner sends jobs to a `Cluster`, which stores the recordings that come back."""

from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from distributed import Client

from labconsole import __version__, text
from labconsole.errors import Cancelled, LabError
from labconsole.experiment.cluster import worker
from labconsole.experiment.cluster.feeding import feed
from labconsole.experiment.cluster.shipment import Shipment
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.execution import execute_job
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.control import Control
from labconsole.experiment.recording.coverage import UNKNOWN_DEVICE
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.run import Ending
from labconsole.experiment.runner.worklist import Worklist
from labconsole.experiment.streaming.job import StreamJob
from labconsole.experiment.streaming.predictions import part_of
from labconsole.experiment.tuning.search import NextTrial, Outcomes, SearchJob
from labconsole.experiment.tuning.trial import Outcome
from labconsole.files import made_from, write_whole
from labconsole.notices.base import Notice
from labconsole.notices.runs import NotSaved, SearchUnmetered, WorkersShareCpu, WorkersShareMeter
from labconsole.power.identity import kind_of, kind_of_spec
from labconsole.progress import Progress
from labconsole.session.enums import PhaseName, Status
from labconsole.session.writing.recorder import Recorder


class Cluster:
    def __init__(self, client: Client, plan: Plan) -> None:
        self.resources = ExitStack()
        self._client = client
        self._plan = plan
        self._cancelled: set[Job] = set()
        self._warned: set[tuple[Recorder, Notice]] = set()
        self._machines: dict[str, str] = {}  # by worker
        shared = self._shared_machines()
        alone = [address for address, machine in self._machines.items() if machine not in shared]
        if alone:
            for address, problem in client.run(
                worker.meter_problem, plan.meter, workers=alone
            ).items():
                if problem:
                    raise LabError(f"On the worker {address}: {problem}")
        machines = text.plural(len(set(self._machines.values())), "machine")
        self.description = f"Cluster: {text.plural(len(self._machines), 'worker')} on {machines}."
        if shared:
            self.description += f" {self._sharing_warning(plan)}"

    def serves(self, plan: Plan) -> bool:
        ours = (self._plan.cluster, self._plan.workers, self._plan.meter)
        return self._client.status == "running" and (plan.cluster, plan.workers, plan.meter) == ours

    def cancel(self, job: Job) -> None:
        self._cancelled.add(job)

    def close(self) -> None:
        with suppress(OSError):
            self.resources.close()

    def execute(
        self, first: Job, work: Worklist, recording: Recording, control: Control, report: Progress
    ) -> None:
        """Execute this job. If it is a run, the runs that wait behind it go in parallel."""
        if isinstance(first, SearchJob):
            self._search(first, recording, control)
            work.finish(first)
            return
        taken = [first]

        def next_job() -> StreamJob | None:
            job = taken.pop() if taken else work.take(lambda job: isinstance(job, StreamJob))
            report(f"On the cluster: {', '.join(job.run.variant for job in work.taken)}", None)
            return job if isinstance(job, StreamJob) else None

        def task_for(job: StreamJob) -> partial[Shipment | None]:
            return partial(worker.run_job, job, self._client.id, self._shared_machines())

        try:
            for job, result in feed(
                self._client, control, next_job, task_for, lambda job: job not in self._cancelled
            ):
                if work.finish(job):
                    self._store(job, result, recording)
        except Cancelled:
            for left in list(work.taken):  # nothing of them was stored, so they still wait
                work.finish(left)

    def _store(self, job: StreamJob, result: object, recording: Recording) -> None:
        run_id, recorder = job.run.run_id, recording.recorder
        if result is None:
            recording.end_run(run_id, 0, Ending(Status.CANCELLED))
        elif isinstance(result, LabError):
            # The run is not at fault, and that worker would fail every other run as well.
            raise LabError(f"A worker cannot measure: {result} Then go on with --resume.")
        elif not isinstance(result, Shipment):
            recording.start_run(run_id, UNKNOWN_DEVICE, job.attempt, job.first_segment)
            recording.end_run(run_id, job.attempt, Ending(Status.FAILED, str(result)))
        else:
            # Ask again, since a second worker may have joined that machine during the run.
            if result.machine in self._shared_machines() or result.shared:
                self._warn_once(recorder, self._sharing_warning(job.plan))
                if not kind_of(result.source).per_process:
                    result = result.unmetered()
            unsaved = None
            if result.model and job.plan.save_models:
                try:
                    with made_from(job.stream.summary.source, job.plan.data.labels):
                        write_whole(job.model_file(job.plan.save_models), result.model)
                except LabError as error:
                    unsaved = NotSaved(str(error))
            if result.predictions and (file := job.predictions_file()):
                with made_from(job.stream.summary.source, job.plan.data.labels):
                    write_whole(part_of(file, job.run), result.predictions)
            result.store(recorder)
            if unsaved:  # It must follow the attempt's start, or a resume would not see it.
                recorder.warn(unsaved, run_id=run_id)

    def _search(self, job: SearchJob, recording: Recording, control: Control) -> None:
        recording.recorder.warn(SearchUnmetered(), run_id=job.run.run_id)
        devices = self._client.run(worker.device_of_networks, job.plan.device, on_error="ignore")
        on_cuda = set(devices.values()) == {"cuda"}
        # The client only steers, so it needs no GPU of its own.
        steering = replace(job.plan, device="cpu")
        spread = partial(self._spread_trials, job)
        execute_job(
            replace(job, plan=steering, spread=spread, spread_on_cuda=on_cuda), recording, control
        )

    def _spread_trials(
        self, job: SearchJob, running: RunContext, next_trial: NextTrial
    ) -> Outcomes:
        with running.run.phase(PhaseName.TUNE):
            for asked, result in feed(
                self._client,
                running.control,
                next_trial,
                lambda asked: partial(worker.run_trial, job, asked[1]),
            ):
                failed = Outcome("failed", problem=str(result))
                yield asked, result if isinstance(result, Outcome) else failed

    def _shared_machines(self) -> frozenset[str]:
        workers = list(self._client.nthreads())
        if new := [address for address in workers if address not in self._machines]:
            for address, answer in self._client.run(
                worker.identify, workers=new, on_error="return"
            ).items():
                if isinstance(answer, OSError):
                    continue  # it has just gone
                if isinstance(answer, BaseException) or answer[1] != __version__:
                    raise LabError(
                        f"The worker {address} does not have labconsole {__version__}. "
                        "Install the same version there."
                    )
                self._machines[address] = answer[0]
        counts = Counter(self._machines[name] for name in workers if name in self._machines)
        return frozenset(machine for machine, count in counts.items() if count > 1)

    def _sharing_warning(self, plan: Plan) -> Notice:
        per_process = kind_of_spec(plan.meter.spec).per_process
        return WorkersShareCpu() if per_process else WorkersShareMeter()

    def _warn_once(self, recorder: Recorder, notice: Notice) -> None:
        if (recorder, notice) not in self._warned:
            self._warned.add((recorder, notice))
            recorder.warn(notice)
