"""Carries out plans, one run at a time, in a worker thread."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.plan.loading import Progress
from labconsole.experiment.plan.overrides import ResumeOverrides
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.preparing import prepare
from labconsole.experiment.resuming import Remainder, remainder_of
from labconsole.experiment.rounds import Precision
from labconsole.experiment.running import supervised
from labconsole.experiment.running.control import Control
from labconsole.experiment.running.job import Job, carry_out
from labconsole.experiment.running.meter_session import MeterSession, devices_of, local_meter
from labconsole.experiment.running.prepared import Prepared
from labconsole.experiment.running.worklist import Worklist
from labconsole.experiment.streaming.checkpoints import Checkpoints
from labconsole.experiment.streaming.job import StreamJob
from labconsole.power.settings import MeterSettings
from labconsole.session.enums import Status
from labconsole.session.events import Activity, Event, QueueEmptied, RecordingFailed, RunEnded
from labconsole.session.files import new_session_path
from labconsole.session.opening import continue_recording, start_recording
from labconsole.session.recorder import Listener, Recorder

if TYPE_CHECKING:
    from labconsole.experiment.cluster.client import Cluster

_logger = logging.getLogger(__name__)


class Runner:
    """Any thread may call it. The listener is called from several, and must only enqueue."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._metering = MeterSession(self._relay)
        self._control = Control(lambda deadline: supervised.announce(deadline=deadline))
        self._work = Worklist()
        self._worker: threading.Thread | None = None
        self._cluster: Cluster | None = None
        self._admitting = threading.Lock()
        self._closed = False
        self._file = Path()
        self._trusted = ResumeOverrides()  # what the user has named, for going on after a crash
        self._precision = Precision()
        self._earlier: dict[int, dict[str, Any]] = {}  # runs that ended before a resume

    @property
    def path(self) -> Path | None:
        return self._metering.path

    @property
    def busy(self) -> bool:
        return self._worker is not None

    @property
    def paused(self) -> bool:
        return self._control.paused

    def now_us(self) -> int:
        return self._metering.recorder.now_us() if self._metering.recorder else 0

    def watch(self, meter: MeterSettings) -> None:
        """Open the meter and send its samples, whether or not there is a session yet."""
        with self._admitting:
            self._use(meter)

    def submit(self, plan: Plan, preparer: Callable[[Plan, Progress], Prepared] = prepare) -> None:
        """Check the plan, load its data and queue its runs. The first plan opens the session."""
        with self._admission():
            moves = self._needs_new_session(plan.session)
            if moves:
                new_session_path(plan.session)
            prepared = preparer(plan, self._report)
            self._equip(plan, prepared.jobs)
            if moves:
                path = new_session_path(plan.session)
                self._record_to(path, start_recording)
            prepared.record(self._recorder)
            self._recorder.sync(checkpoint=True)
            self._start(plan, prepared.jobs)

    def resume(
        self,
        path: str | Path,
        overrides: ResumeOverrides | None = None,
        recall: Callable[[Remainder], object] = lambda _: None,
    ) -> bool:
        """Queue what a session left unfinished. False, and the file untouched, if it left none.

        `recall` is shown what the session holds, before any new event.
        """
        file, overrides = Path(path).expanduser(), overrides or ResumeOverrides()
        with self._admission():
            if self.busy:
                raise LabError("Runs are going on. Let them end, or cancel them, before resuming.")
            left = remainder_of(file, overrides, self._report)
            recall(left)
            if left.plan is None:
                return False
            added = [job for each in left.additions for job in each.jobs]
            self._equip(left.plan, [*left.jobs, *left.imprecise, *added])
            bookmark = left.stored.bookmark
            self._record_to(file, lambda file, tell: continue_recording(file, bookmark, tell))
            self._trusted = overrides
            self._take_up(left)
            self._start(left.plan, [*left.jobs, *added])
            return True

    def between_segments(self) -> AbstractContextManager[None]:
        """Holds the runs, once the current segment ends, for work that would bend a measurement."""
        return self._control.hold()

    def pause(self) -> None:
        self._control.set_paused(True)

    def unpause(self) -> None:
        self._control.set_paused(False)

    def skip(self, run_id: int | None = None) -> None:
        """Cancel one run, waiting or going on. By default, whatever is going on."""
        with self._work.lock:
            if run_id is not None:
                self._cancel_waiting(run_id)
            for job in list(self._work.taken):
                if run_id not in (None, job.run.run_id):
                    continue
                if self._cluster and job.plan.cluster and isinstance(job, StreamJob):
                    self._cluster.cancel(job)
                elif not self._control.stopped_as:
                    self._control.stop(Status.CANCELLED)

    def cancel_all(self) -> None:
        with self._work.lock:
            self._precision.forget()
            self._cancel_waiting()
            self.skip()
        self.unpause()

    def close(self, timeout: float = 2.0) -> bool:
        """Interrupt the runs, idle the meter and close the file.

        False: a fit would not stop. Its thread cannot be killed, so the process must `os._exit`.
        """
        with self._work.lock:
            self._closed, worker = True, self._worker
            self._interrupt()
        if worker:
            worker.join(timeout)
        for job in list(self._work.taken):
            self._end(job, job.ending(self._recorder, Status.INTERRUPTED))
        self._metering.close()
        self._leave_cluster()
        return not (worker and worker.is_alive())

    @property
    def _recorder(self) -> Recorder:
        assert self._metering.recorder
        return self._metering.recorder

    @contextmanager
    def _admission(self) -> Iterator[None]:
        with self._admitting:
            if self.busy:
                self._report("Waiting for the segment to end", None)
            with self._control.hold():
                yield

    def _needs_new_session(self, wanted: str | None) -> bool:
        if self.path is None or self._recorder.failure:
            return True
        moves = wanted is not None and Path(wanted).expanduser().resolve() != self.path.resolve()
        if moves and self.busy:
            raise LabError(
                f"Runs are going to {self.path}. Let them end before choosing another file."
            )
        return moves

    def _record_to(self, path: Path, start: Callable[[Path, Listener], Recorder]) -> None:
        # Absolute, since a model may change the working folder.
        self._file = path.absolute()
        self._metering.record_to(path, partial(start, self._file))
        self._precision, self._earlier = Precision(), {}

    def _take_up(self, left: Remainder) -> None:
        recorder, rows = self._recorder, left.stored.rows
        source = recorder.meter[1].source
        left.start_over_unless_on(source)
        self._metering.baselines.watts = left.stored.idle_watts.get(source)
        self._precision.follow(left.imprecise)
        self._earlier = {job.run.run_id: rows[job.run.run_id] for job in left.imprecise}
        for job in left.jobs:
            if rows[job.run.run_id]["status"] == Status.FAILED:  # so that it waits, like the rest
                ended = job.ending(recorder, Status.INTERRUPTED)
                recorder.emit(replace(ended, attempt=job.attempt - 1))
        for prepared in left.additions:
            prepared.record(recorder)
        recorder.sync(checkpoint=True)

    def _equip(self, plan: Plan, jobs: Sequence[Job]) -> None:
        """Open the plan's meter or its cluster."""
        self._report("Starting the cluster" if plan.cluster else "Opening the meter", None)
        cluster = self._cluster
        if self.busy and (plan.cluster or cluster) and not (cluster and cluster.serves(plan)):
            raise LabError("Runs are going on elsewhere. Let them end before changing the cluster.")
        self._use(local_meter(plan), devices_of(plan, jobs))
        if cluster and not cluster.serves(plan):
            self._leave_cluster()
        if plan.cluster and self._cluster is None:
            from labconsole.experiment.cluster.joining import join_cluster

            self._cluster = join_cluster(plan)

    def _use(self, meter: MeterSettings, devices: frozenset[str] = frozenset()) -> None:
        if self._closed:
            raise LabError("labconsole is closing. Start it again to go on.")
        if self.busy and meter != self._metering.meter:
            raise LabError("Runs are being measured. Let them end before changing the meter.")
        self._metering.use(meter, frozenset() if self.busy else devices)

    def _leave_cluster(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()

    def _start(self, plan: Plan, jobs: Sequence[Job]) -> None:
        if self._recorder.failure:
            raise LabError(self._recorder.failure)
        self._trusted = self._trusted.trusting(plan)
        supervised.announce(session=self.path, overrides=self._trusted)
        with self._work.lock:
            if self._closed:
                return
            self._precision.follow(jobs)
            self._work.add(jobs)
            if self._worker is None:
                self._worker = threading.Thread(target=self._work_off, name="runner", daemon=True)
                self._worker.start()

    def _work_off(self) -> None:
        while job := self._next_job():
            try:
                self._do(job)
            except Exception as error:  # no fault of the model's, so the run stays resumable
                _logger.debug("The runner stopped", exc_info=True)
                unexpected = f"The runner stopped: {error!r}. Resume to go on."
                self._relay(
                    RecordingFailed(str(error) if isinstance(error, LabError) else unexpected)
                )
                for taken in list(self._work.taken):
                    self._end(taken, taken.ending(self._recorder, Status.INTERRUPTED))
            self._recorder.sync(checkpoint=True)

    def _next_job(self) -> Job | None:
        with self._work.lock:
            if not (self._work.waiting or self._closed or self._recorder.failure):
                self._work.add(self._precision.next_round(self._recorder, self._outcome))
            job = self._work.take()
            if job:
                self._control.stop(None)
                return job
            if not self._closed:
                self._recorder.sync()
            self._worker = self._metering.idled_for = None
            self._listener(QueueEmptied())
            return None

    def _outcome(self, run_id: int) -> tuple[str, float | None]:
        if row := self._earlier.get(run_id):
            return row["status"], row["joules"]
        totals = self._recorder.totals(run_id)
        return totals.status, totals.figures.get("joules")

    def _do(self, job: Job) -> None:
        if self._cluster and job.plan.cluster:
            self._cluster.carry_out(job, self._work, self._recorder, self._control, self._report)
            return
        if isinstance(job, StreamJob):
            job.checkpoints = Checkpoints(self._file, job.run)
        with suppress(Cancelled):
            self._idle_before(job)
        if self._control.stopped_as:
            ended = job.ending(self._recorder, self._control.stopped_as, began=False)
        else:
            ended = carry_out(job, self._recorder, self._control)
        self._end(job, ended)
        if isinstance(job, StreamJob) and job.checkpoints and ended.status != Status.INTERRUPTED:
            self._recorder.sync()
            if not self._recorder.failure:
                job.checkpoints.clear()

    def _idle_before(self, job: Job) -> None:
        metering = self._metering
        if metering.idled_for != (dataset := (id(job.plan), job.stream.summary.source)):
            with self._control.measuring():
                if seconds := metering.baselines.seconds(self._recorder, job.plan.idle):
                    self._report(f"Measuring idle power for {seconds:g} s", None)
                metering.baselines.take(self._recorder, job.plan.idle, self._control.sleep)
            metering.idled_for = dataset

    def _end(self, job: Job, ended: RunEnded) -> None:
        never_began = ended.attempt == 0 and ended.status == Status.INTERRUPTED
        if self._work.finish(job) and not never_began:
            self._recorder.emit(ended)

    def _cancel_waiting(self, run_id: int | None = None) -> None:
        for job in self._work.withdraw(run_id):
            self._recorder.emit(job.ending(self._recorder, Status.CANCELLED, began=False))

    def _interrupt(self) -> None:
        self._work.waiting = []
        self._precision.forget()
        self._control.stop(Status.INTERRUPTED)

    def _relay(self, event: Event) -> None:
        if isinstance(event, RecordingFailed):
            self._interrupt()
        self._listener(event)

    def _report(self, message: str, fraction: float | None) -> None:
        self._listener(Activity(message, fraction))
