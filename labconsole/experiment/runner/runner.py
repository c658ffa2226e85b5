"""Takes plans and resumes, opens their meter and session, and hands their runs to the worker."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from labconsole.errors import LabError
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.control import Control
from labconsole.experiment.recording.recording import MeterSession, devices_of, local_meter
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.remaining import Remainder, remainder_of
from labconsole.experiment.runner.dispatcher import Dispatcher
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.preparing import prepare
from labconsole.experiment.supervisor import supervised
from labconsole.power.settings import MeterSettings
from labconsole.progress import Progress
from labconsole.session.enums import Status
from labconsole.session.events import Event, RecordingFailed
from labconsole.session.files import new_session_path
from labconsole.session.writing.recorder import Listener, Recorder
from labconsole.session.writing.start import continue_recording, start_recording


class Runner:
    """Any thread may call it. The listener is called from several, and must only enqueue."""

    def __init__(self, listener: Listener, *, watched: bool = False) -> None:
        """`watched` is for a listener that draws the samples, and so needs them promptly."""
        self._listener = listener
        self._metering = MeterSession(self._relay, watched=watched)
        self._control = Control(lambda deadline: supervised.announce(deadline=deadline))
        self._dispatcher = Dispatcher(self._metering, self._control, self._relay)
        self._report = self._dispatcher.report
        self._admitting = threading.Lock()
        self._trusted = ResumeOverrides()  # what the user has named, for going on after a crash

    @property
    def path(self) -> Path | None:
        return self._metering.path

    @property
    def busy(self) -> bool:
        return self._dispatcher.busy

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
                self._metering.record_to(path, start_recording)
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
            self._metering.record_to(
                file, lambda file, tell: continue_recording(file, bookmark, tell)
            )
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
        self._dispatcher.skip(run_id)

    def cancel_all(self) -> None:
        self._dispatcher.cancel_all()
        self.unpause()

    def close(self, timeout: float = 2.0) -> bool:
        """Interrupt the runs, idle the meter and close the file.

        False: a fit would not stop. Its thread cannot be killed, so the process must `os._exit`.
        """
        stopped = self._dispatcher.close(timeout)
        self._metering.close()
        self._leave_cluster()
        return stopped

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

    def _take_up(self, left: Remainder) -> None:
        recorder, rows = self._recorder, left.stored.rows
        source = recorder.meter[1].source
        left.start_over_unless_on(source)
        self._metering.baselines.watts = left.stored.idle_watts.get(source)
        self._dispatcher.precision.follow(left.imprecise)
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
        cluster = self._dispatcher.cluster
        if self.busy and (plan.cluster or cluster) and not (cluster and cluster.serves(plan)):
            raise LabError("Runs are going on elsewhere. Let them end before changing the cluster.")
        self._use(local_meter(plan), devices_of(plan, jobs))
        if cluster and not cluster.serves(plan):
            self._leave_cluster()
        if plan.cluster and self._dispatcher.cluster is None:
            from labconsole.experiment.cluster.joining import join_cluster

            self._dispatcher.cluster = join_cluster(plan)

    def _use(self, meter: MeterSettings, devices: frozenset[str] = frozenset()) -> None:
        if self._dispatcher.closed:
            raise LabError("labconsole is closing. Start it again to go on.")
        if self.busy and meter != self._metering.meter:
            raise LabError("Runs are being measured. Let them end before changing the meter.")
        self._metering.use(meter, frozenset() if self.busy else devices)

    def _leave_cluster(self) -> None:
        cluster, self._dispatcher.cluster = self._dispatcher.cluster, None
        if cluster:
            cluster.close()

    def _start(self, plan: Plan, jobs: Sequence[Job]) -> None:
        if self._recorder.failure:
            raise LabError(self._recorder.failure)
        self._trusted = self._trusted.trusting(plan)
        supervised.announce(session=self.path, overrides=self._trusted)
        self._dispatcher.start(jobs)

    def _relay(self, event: Event) -> None:
        if isinstance(event, RecordingFailed):
            self._dispatcher.interrupt()
        self._listener(event)
