"""The worker thread, which takes jobs off the queue and runs them here or on a cluster."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.jobs.job import Job, carry_out
from labconsole.experiment.recording.control import Control
from labconsole.experiment.recording.recording import MeterSession
from labconsole.experiment.runner.repeats import Precision
from labconsole.experiment.runner.worklist import Worklist
from labconsole.experiment.streaming.checkpoints import Checkpoints
from labconsole.experiment.streaming.job import StreamJob
from labconsole.session.enums import Status
from labconsole.session.events import Activity, QueueEmptied, RecordingFailed, RunEnded
from labconsole.session.writing.recorder import Listener, Recorder

if TYPE_CHECKING:
    from labconsole.experiment.cluster.client import Cluster

_logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, metering: MeterSession, control: Control, listener: Listener) -> None:
        self.cluster: Cluster | None = None
        self.precision = Precision()
        self.closed = False
        self._metering, self._control, self._listener = metering, control, listener
        self._work = Worklist()
        self._worker: threading.Thread | None = None

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def start(self, jobs: Sequence[Job]) -> None:
        with self._work.lock:
            if self.closed:
                return
            self.precision.follow(jobs)
            self._work.add(jobs)
            if self._worker is None:
                self._worker = threading.Thread(target=self._work_off, name="runner", daemon=True)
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
            self.precision.forget()
            self._cancel_waiting()
            self.skip()

    def interrupt(self) -> None:
        """Stops everything, and leaves it all resumable."""
        self._work.waiting = []
        self.precision.forget()
        self._control.stop(Status.INTERRUPTED)

    def close(self, timeout: float) -> bool:
        """False if a fit would not stop in time."""
        with self._work.lock:
            self.closed, worker = True, self._worker
            self.interrupt()
        if worker:
            worker.join(timeout)
        self._end_taken()
        return not (worker and worker.is_alive())

    def report(self, message: str, fraction: float | None) -> None:
        self._listener(Activity(message, fraction))

    @property
    def _recorder(self) -> Recorder:
        assert self._metering.recorder
        return self._metering.recorder

    def _work_off(self) -> None:
        while True:
            try:
                if (job := self._next_job()) is None:
                    return
                self._do(job)
            except Exception as error:  # no fault of the model's, so the run stays resumable
                _logger.debug("The runner stopped", exc_info=True)
                unexpected = f"The runner stopped: {error!r}. Resume to go on."
                self._listener(
                    RecordingFailed(str(error) if isinstance(error, LabError) else unexpected)
                )
                self._end_taken()
            self._recorder.sync(checkpoint=True)

    def _next_job(self) -> Job | None:
        with self._work.lock:
            if not (self._work.waiting or self.closed or self._recorder.failure):
                self._work.add(self.precision.next_round(self._recorder))
            if job := self._work.take():
                self._control.stop(None)
                return job
            if not self.closed:
                self._recorder.sync()
            self._worker = self._metering.idled_for = None
            self._listener(QueueEmptied())
            return None

    def _do(self, job: Job) -> None:
        if self.cluster and job.plan.cluster:
            self.cluster.carry_out(job, self._work, self._recorder, self._control, self.report)
            return
        checkpoints = None
        if isinstance(job, StreamJob) and self._metering.file:
            checkpoints = job.checkpoints = Checkpoints(self._metering.file, job.run)
        with suppress(Cancelled):
            self._idle_before(job)
        if self._control.stopped_as:
            ended = job.ending(self._recorder, self._control.stopped_as, began=False)
        else:
            ended = carry_out(job, self._recorder, self._control)
        self._end(job, ended)
        if checkpoints and ended.status != Status.INTERRUPTED:
            self._recorder.sync()
            if not self._recorder.failure:
                checkpoints.clear()

    def _idle_before(self, job: Job) -> None:
        metering = self._metering
        if metering.idled_for != (dataset := (id(job.plan), job.stream.summary.source)):
            with self._control.measuring():
                if seconds := metering.baselines.seconds(self._recorder, job.plan.idle):
                    self.report(f"Measuring idle power for {seconds:g} s", None)
                metering.baselines.take(self._recorder, job.plan.idle, self._control.sleep)
            metering.idled_for = dataset

    def _end(self, job: Job, ended: RunEnded) -> None:
        never_began = ended.attempt == 0 and ended.status == Status.INTERRUPTED
        if self._work.finish(job) and not never_began:
            self._recorder.emit(ended)

    def _end_taken(self) -> None:
        for job in list(self._work.taken):
            self._end(job, job.ending(self._recorder, Status.INTERRUPTED))

    def _cancel_waiting(self, run_id: int | None = None) -> None:
        for job in self._work.withdraw(run_id):
            self._recorder.emit(job.ending(self._recorder, Status.CANCELLED, began=False))
