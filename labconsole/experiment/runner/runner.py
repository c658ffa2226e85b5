"""The runner takes plans and resumes, opens their recording, and hands their jobs to the worker."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.jobs.job import Job, devices_of
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.control import Control
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.run import Ending
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.remaining import Remainder, remainder_of
from labconsole.experiment.runner.dispatcher import Dispatcher
from labconsole.experiment.runner.milestones import Milestone, reach
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.preparing import prepare
from labconsole.experiment.runner.remote import RemoteControl
from labconsole.experiment.supervisor import supervised
from labconsole.power.identity import AUTO, NO_METER
from labconsole.power.settings import MeterSettings
from labconsole.progress import Progress
from labconsole.session.annotating import AnnotationRequest, annotate
from labconsole.session.enums import Status
from labconsole.session.events import Activity, Event, QueueEmptied, RecordingFailed, RunEnded
from labconsole.session.files import new_session_path
from labconsole.session.writing.committer import Listener
from labconsole.session.writing.recorder import Recorder
from labconsole.session.writing.start import MemorySink, continue_recording


class Runner:
    """Any thread may call it. The listener is called from several, and must only enqueue."""

    def __init__(self, listener: Listener, *, watched: bool = False) -> None:
        """`watched` is for a listener that draws the samples, and so needs them promptly.

        Such a runner outlives its plans, and so it closes the file between them.
        """
        self._listener, self._watched = listener, watched
        self._recording = Recording(self._relay, memory=MemorySink(keep=False), watched=watched)
        self._control = Control(lambda deadline: supervised.announce(deadline=deadline))
        self._dispatcher = Dispatcher(self._recording, self._control, self._relay, self._after_job)
        self._report = self._dispatcher.report
        self._admitting = threading.Lock()
        self._trusted = ResumeOverrides()  # what the user has named, for going on after a crash
        self._remote: RemoteControl | None = None
        self._failed: list[int] = []  # the runs that no milestone has named yet
        self._failure = ""  # why the plan cannot go on

    @property
    def path(self) -> Path | None:
        return self._recording.shown_path

    @property
    def busy(self) -> bool:
        return self._dispatcher.busy

    @property
    def recording(self) -> bool:
        return self.path is not None and not self._recorder.committer.resting

    @property
    def paused(self) -> bool:
        return self._control.paused

    def now_us(self) -> int:
        return self._recording.now_us()

    def watch(self, meter: MeterSettings) -> None:
        """Open the meter and send its samples, whether or not there is a session yet."""
        with self._admitting:
            self._open_meters(meter)
        self._end_turn_if_idle()

    def submit(
        self, plan: Plan, preparer: Callable[[Plan, Progress], Prepared] = prepare
    ) -> Prepared:
        """Check the plan, load its data and queue its runs. The first plan opens the session.

        Return what was prepared. If all of its runs were duplicates, nothing is stored.
        """
        with self._admission():
            moves = self._needs_new_session(plan.session)
            if moves:
                new_session_path(plan.session)  # A bad path is refused before the data is loaded.
            prepared = preparer(plan, self._report)
            if prepared.duplicates and not prepared.jobs:
                return prepared
            self._open_meter_or_cluster(plan, prepared.jobs)
            if moves or not self._recording.wake():
                self._recording.start_file(plan.session)
            prepared.record(self._recording)
            self._recorder.sync(checkpoint=True)
            self._start(plan, prepared.jobs)
            return prepared

    def resume(
        self,
        path: str | Path,
        overrides: ResumeOverrides | None = None,
        recall: Callable[[Remainder], object] = lambda _: None,
    ) -> bool:
        """Queue a session's unfinished runs. If it has none, return False and change nothing.

        `recall` is shown what the session holds, before any new event.
        """
        file, overrides = Path(path).expanduser(), overrides or ResumeOverrides()
        with self._admission():
            if self.busy:
                raise LabError("Runs are going on. Let them end, or cancel them, before resuming.")
            left = remainder_of(file, overrides, self._report)
            recall(left)
            if left.plan is None:
                if overrides.after_crash:
                    reach(Milestone("ended", file.absolute()))
                return False
            added = [job for each in left.additions for job in each.jobs]
            self._open_meter_or_cluster(left.plan, [*left.jobs, *left.finished, *added])
            bookmark = left.stored.bookmark
            self._recording.record_to(
                file, lambda file, listener: continue_recording(file, bookmark, listener)
            )
            self._trusted = overrides
            self._requeue(left)
            self._start(left.plan, [*left.jobs, *added])
            return True

    def annotate(self, request: AnnotationRequest) -> None:
        """Annotate this runner's own session, whether its file is open or at rest."""
        with self._admission():
            path, recorder = self._recording.absolute_path, self._recorder
            assert path
            if self.recording:
                annotate(path, request, lambda e: recorder.emit(replace(e, t_us=self.now_us())))
                recorder.sync()
            else:
                for event in annotate(path, request):
                    self._listener(event)

    def between_segments(self) -> AbstractContextManager[None]:
        """Hold the runs once the current segment ends, for work that would disturb them."""
        return self._control.hold()

    def pause(self) -> None:
        self._control.set_paused(True)

    def unpause(self) -> None:
        self._control.set_paused(False)

    def skip(self, run_id: int | None = None) -> None:
        """Cancel one waiting or running run. By default, cancel whatever is running."""
        self._dispatcher.skip(run_id)

    def cancel_all(self) -> None:
        self._dispatcher.cancel_all()
        self.unpause()

    def close(self, timeout: float = 2.0) -> bool:
        """Interrupt the runs, idle the meter and close the file.

        Return False if a fit would not stop. Its thread cannot be killed, so call `os._exit`.
        """
        stopped = self._dispatcher.close(timeout)
        self._close_remote()
        self._recording.close()
        self._leave_cluster()
        return stopped

    @property
    def _recorder(self) -> Recorder:
        return self._recording.recorder

    @contextmanager
    def _admission(self) -> Iterator[None]:
        try:
            with self._admitting:
                if self.busy:
                    self._report("Waiting for the segment to end", None)
                with self._control.hold():
                    yield
        finally:
            self._end_turn_if_idle()

    def _end_turn_if_idle(self) -> None:
        """Whoever holds the lock calls this again afterwards."""
        if self._admitting.acquire(blocking=False):
            try:
                if not (self.busy or self._dispatcher.closed):
                    self._close_remote()
                    self._recording.end_turn()
                    if self._watched and self.path:
                        self._recorder.rest()
            finally:
                self._admitting.release()

    def _wait_in_line(self, message: str | None) -> None:
        if self._dispatcher.closed:
            raise Cancelled
        if message:
            self._listener(Activity(message, in_line=True))

    def _needs_new_session(self, wanted: str | None) -> bool:
        if self.path is None or self._recorder.failure:
            return True
        moves = wanted is not None and Path(wanted).expanduser().resolve() != self.path.resolve()
        if moves and self.busy:
            raise LabError(
                f"Runs are going to {self.path}. Let them end before choosing another file."
            )
        return moves

    def _requeue(self, left: Remainder) -> None:
        recorder, rows = self._recorder, left.stored.rows
        source = recorder.meter[1].source
        left.start_over_unless_on(source)
        self._recording.baselines.watts = left.stored.idle_watts.get(source)
        self._dispatcher.extra_rounds.follow(left.finished)
        self._dispatcher.retakes.waiting += left.disturbed
        for job in left.jobs:
            if rows[job.run.run_id]["status"] == Status.FAILED:  # It must wait like the rest.
                self._recording.end_run(job.run.run_id, job.attempt - 1, Ending(Status.INTERRUPTED))
        for prepared in left.additions:
            prepared.record(self._recording)
        recorder.sync(checkpoint=True)

    def _open_meter_or_cluster(self, plan: Plan, jobs: Sequence[Job]) -> None:
        if not self.busy and plan.cluster in (None, "local"):
            self._recording.wait_for_turn(plan.meter, self._wait_in_line)
        self._report("Starting the cluster" if plan.cluster else "Opening the meter", None)
        cluster = self._dispatcher.cluster
        if self.busy and (plan.cluster or cluster) and not (cluster and cluster.serves(plan)):
            raise LabError("Runs are going on elsewhere. Let them end before changing the cluster.")
        # A cluster's workers open the meters, so its client must not hold one.
        meter = replace(plan.meter, spec=NO_METER, also=None) if plan.cluster else plan.meter
        self._open_meters(meter, devices_of(plan, jobs))
        if not plan.cluster or plan.meter.spec == AUTO:
            self._recording.end_turn_unless_needed()
        if cluster and not cluster.serves(plan):
            self._leave_cluster()
        if plan.cluster and self._dispatcher.cluster is None:
            from labconsole.experiment.cluster.joining import join_cluster

            self._dispatcher.cluster = join_cluster(plan)

    def _open_meters(self, meter: MeterSettings, devices: frozenset[str] = frozenset()) -> None:
        if self._dispatcher.closed:
            raise LabError("labconsole is closing. Start it again to go on.")
        if self.busy and meter != self._recording.settings:
            raise LabError("Runs are being measured. Let them end before changing the meter.")
        self._recording.open_meters(meter, frozenset() if self.busy else devices)

    def _leave_cluster(self) -> None:
        cluster, self._dispatcher.cluster = self._dispatcher.cluster, None
        if cluster:
            cluster.close()

    def _start(self, plan: Plan, jobs: Sequence[Job]) -> None:
        if self._recorder.failure:
            raise LabError(self._recorder.failure)
        self._trusted = self._trusted.trusting(plan)
        supervised.announce(session=self.path, overrides=self._trusted)
        self._failure = ""
        if self._remote is None and self._recording.absolute_path:
            self._remote = RemoteControl(self._recording.absolute_path, self._control)
        self._dispatcher.start(jobs)

    def _close_remote(self) -> None:
        remote, self._remote = self._remote, None
        if remote:
            remote.close()

    def _after_job(self, jobs_left: bool) -> None:
        session, failed, self._failed = self._recording.absolute_path, self._failed, []
        assert session
        if failed:
            reach(Milestone("failed", session, tuple(failed)))
        if not jobs_left:
            reach(Milestone("stopped" if self._failure else "ended", session, cause=self._failure))

    def _relay(self, event: Event) -> None:
        if isinstance(event, RecordingFailed):
            self._failure = event.message
            self._dispatcher.interrupt()
        elif isinstance(event, RunEnded) and event.status == Status.FAILED:
            self._failed.append(event.run_id)
        elif isinstance(event, QueueEmptied):
            self._end_turn_if_idle()
        self._listener(event)
