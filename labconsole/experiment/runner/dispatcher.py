"""The worker thread takes jobs off the queue, and runs them here or on a cluster."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.jobs.execution import execute_job
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.recording.control import Control
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.retakes import Retakes
from labconsole.experiment.recording.run import Ending
from labconsole.experiment.runner.repeats import ExtraRounds
from labconsole.experiment.runner.worklist import Worklist
from labconsole.experiment.streaming.checkpoints import Checkpoints
from labconsole.experiment.streaming.job import StreamJob
from labconsole.notices.commands import MeasuredAgain
from labconsole.session.enums import Status
from labconsole.session.events import Activity, QueueEmptied, RecordingFailed
from labconsole.session.writing.committer import Listener
from labconsole.session.writing.recorder import Recorder

if TYPE_CHECKING:
    from labconsole.experiment.cluster.client import Cluster

# A checkpoint costs more than a short run does, and more as the session grows.
_CHECKPOINT_SECONDS = 5.0

_logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self,
        recording: Recording,
        control: Control,
        listener: Listener,
        after_job: Callable[[bool], object],
    ) -> None:
        """The worker calls `after_job` while it measures nothing, with whether jobs are left."""
        self._after_job = after_job
        self.cluster: Cluster | None = None
        self.extra_rounds = ExtraRounds()
        self.closed = False
        self._recording, self._control, self._listener = recording, control, listener
        self._work = Worklist()
        self.retakes: Retakes[StreamJob] = Retakes()
        self._prediction_files: set[Path] = set()
        self._worker: threading.Thread | None = None

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def start(self, jobs: Sequence[Job]) -> None:
        with self._work.lock:
            if self.closed:
                return
            self.extra_rounds.follow(jobs)
            self._work.add(jobs)
            files = {job.predictions_file() for job in jobs if isinstance(job, StreamJob)}
            self._prediction_files |= set(filter(None, files))
            if self._worker is None:
                self._worker = threading.Thread(
                    target=self._drain_queue, name="runner", daemon=True
                )
                self._worker.start()

    def skip(self, run_id: int | None = None) -> None:
        with self._work.lock:
            if run_id is not None:
                self._cancel_waiting(run_id)
            for job in list(self._work.taken):
                if run_id not in (None, job.run.run_id):
                    continue
                if self.cluster and job.plan.cluster and isinstance(job, StreamJob):
                    self.cluster.cancel(job)
                elif not self._control.stopped_as:
                    self._control.stop(Status.CANCELLED)

    def cancel_all(self) -> None:
        with self._work.lock:
            self.extra_rounds.forget()
            self.retakes.forget()
            self._cancel_waiting()
            self.skip()

    def interrupt(self) -> None:
        """Stop every run, and leave them resumable."""
        self._work.waiting = []
        self.extra_rounds.forget()
        self.retakes.forget()
        self._control.stop(Status.INTERRUPTED)

    def close(self, timeout: float) -> bool:
        """Return False if a fit would not stop in time."""
        with self._work.lock:
            self.closed, worker = True, self._worker
            self.interrupt()
        if worker:
            worker.join(timeout)
        self._end_taken()
        return not (worker and worker.is_alive())

    def report(self, message: str, fraction: float | None = None) -> None:
        self._listener(Activity(message, fraction))

    @property
    def _recorder(self) -> Recorder:
        return self._recording.recorder

    def _drain_queue(self) -> None:
        checkpointed_at = -math.inf
        while True:
            try:
                if (job := self._next_job()) is None:
                    return
                self._execute(job)
                self._merge_predictions()
                self._refill()
            except Exception as error:  # The model is not at fault, so the run stays resumable.
                _logger.debug("The runner stopped", exc_info=True)
                unexpected = f"The runner stopped: {error!r}. Resume to go on."
                self._listener(
                    RecordingFailed(str(error) if isinstance(error, LabError) else unexpected)
                )
                self._end_taken()
                checkpointed_at = -math.inf
            if not self._work.waiting or time.monotonic() - checkpointed_at > _CHECKPOINT_SECONDS:
                self._recorder.sync(checkpoint=True)
                checkpointed_at = time.monotonic()
            if not self.closed:
                self._after_job(bool(self._work.waiting))

    def _refill(self) -> None:
        with self._work.lock:
            if not (self._work.waiting or self.closed or self._recorder.failure):
                self._work.add(self._retake() or self.extra_rounds.next_round(self._recording))

    def _merge_predictions(self) -> None:
        for path in () if self._work.waiting else list(self._prediction_files):
            from labconsole.experiment.streaming.predictions import merge_parts  # imports Arrow

            merge_parts(path, self._recorder.queued_runs())

    def _next_job(self) -> Job | None:
        with self._work.lock:
            self._refill()
            if job := self._work.take():
                self._control.stop(None)
                return job
            if not self.closed:
                self._recorder.sync()
            self._worker = self._recording.baselines.dataset = None
            self._listener(QueueEmptied())
            return None

    def _retake(self) -> list[StreamJob]:
        if (job := self.retakes.take()) is None:
            return []
        self._recorder.warn(MeasuredAgain(), run_id=job.run.run_id)
        return [job]

    def _execute(self, job: Job) -> None:
        recording, control = self._recording, self._control
        if self.cluster and job.plan.cluster:
            self.cluster.execute(job, self._work, recording, control, self.report)
            self._recorder.sync()
            return
        checkpoints = None
        if isinstance(job, StreamJob) and recording.absolute_path:
            checkpoints = job.checkpoints = Checkpoints(recording.absolute_path, job.run)
        with suppress(Cancelled):
            self._measure_idle_before(job)
        if (status := control.stopped_as) is None:
            status = execute_job(job, recording, control)
        elif status != Status.INTERRUPTED:
            recording.end_run(job.run.run_id, 0, Ending(status))
        self._work.finish(job)
        self._recorder.sync()
        if status == Status.DONE and isinstance(job, StreamJob):
            disturbed = bool(self._recorder.totals(job.run.run_id).conditions["disturbed"])
            again = replace(job, attempt=job.attempt + 1, first_segment=0, earlier=[])
            self.retakes.note(again, recording.meter.source, job.attempt, disturbed=disturbed)
        if checkpoints and status != Status.INTERRUPTED and not self._recorder.failure:
            checkpoints.clear()

    def _measure_idle_before(self, job: Job) -> None:
        """Measure it once for each dataset of each plan."""
        recording, dataset = self._recording, (id(job.plan), job.stream.summary.source)
        if recording.baselines.dataset != dataset:
            with self._control.measuring():
                recording.measure_idle(job.plan.idle, self.report, self._control.sleep)
            recording.baselines.dataset = dataset

    def _end_taken(self) -> None:
        for job in list(self._work.taken):
            if self._work.finish(job):
                self._recording.end_run(job.run.run_id, job.attempt, Ending(Status.INTERRUPTED))

    def _cancel_waiting(self, run_id: int | None = None) -> None:
        for job in self._work.withdraw(run_id):
            self._recording.end_run(job.run.run_id, 0, Ending(Status.CANCELLED))
