"""A recording owns the meters and the session file, and starts and ends every run in it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from labconsole.conditions import Value
from labconsole.errors import LabError
from labconsole.experiment.recording.coverage import UNKNOWN_DEVICE, blind_spot
from labconsole.experiment.recording.idle import Baselines
from labconsole.experiment.recording.run import ActiveRun, Ending, set_conditions
from labconsole.notices.base import Notice
from labconsole.notices.meters import MeterPassedOver
from labconsole.power.identity import AUTO, kind_of, kind_of_spec
from labconsole.power.opening import open_sampler, open_second
from labconsole.power.readings import MeterInfo
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.power.turns import Turn
from labconsole.session.catalogue import remember
from labconsole.session.enums import Status, Unseen
from labconsole.session.events import Event, RunEnded, RunQueued, RunStarted, Warned
from labconsole.session.files import new_session_path
from labconsole.session.writing.committer import Listener
from labconsole.session.writing.recorder import Recorder
from labconsole.session.writing.start import reopen, start_recording
from labconsole.session.writing.store import Sink

# Two threads that start in the same second must not choose the same file name.
_CHOOSING_A_FILE = threading.Lock()


class Recording:
    """Open the meters, start a file, measure the idle level, and then `queue` and `run`.

    While there is no file, samples and events go to `memory` if that is given. `watched` is for a
    listener that draws the samples. `environment` describes the machine of a cluster's worker.
    """

    def __init__(
        self,
        listener: Listener = lambda _: None,
        *,
        memory: Sink | None = None,
        watched: bool = False,
        environment: str | None = None,
    ) -> None:
        self.settings: MeterSettings | None = None
        self.baselines = Baselines()
        self.shared_conditions: dict[str, Value] = {}  # These are stored with every run.
        self.shown_path: Path | None = None  # the session file, as the user wrote it
        self.absolute_path: Path | None = None  # A model may change the working directory.
        self._turn = Turn()
        self._listener, self._memory = listener, memory
        self._watched, self._environment = watched, environment
        self._recorder: Recorder | None = None
        self._sampler: Sampler | None = None
        self._second: Sampler | None = None
        self._devices: frozenset[str] = frozenset()
        self._blind_spots: dict[str, Notice | None] = {}  # by device
        self._unusable: dict[str, Warned] = {}  # why better meters were passed over
        self._endings: dict[tuple[int, int], RunEnded] = {}  # by run and attempt

    @property
    def recorder(self) -> Recorder:
        assert self._recorder, "nothing is being recorded"
        return self._recorder

    @property
    def meter(self) -> MeterInfo:
        assert self._sampler, "no meter is open"
        return self._sampler.info

    @property
    def path(self) -> Path:
        assert self.shown_path, "there is no session file"
        return self.shown_path

    def now_us(self) -> int:
        return self._recorder.now_us() if self._recorder else 0

    def wait_for_turn(self, settings: MeterSettings, waiting: Callable[[str | None], None]) -> None:
        """Wait in line if a meter may see the whole machine. `waiting` is as in `Turn.take`."""

        def wait(message: str | None) -> None:
            self._close_meters()  # Those ahead may need the device.
            waiting(message)

        specs = filter(None, (settings.spec, settings.also))
        if not all(kind_of_spec(spec).per_process for spec in specs):
            self._turn.take(wait)

    def end_turn(self) -> None:
        """Let the next measurement start. The meters stay open if none is waiting."""
        if self._turn.is_wanted:
            self._close_meters()
        self._turn.close()

    def end_turn_unless_needed(self) -> None:
        """Call this with the meters open, since `auto` may have found only the estimate."""
        samplers = filter(None, (self._sampler, self._second))
        if all(kind_of(sampler.info.source).per_process for sampler in samplers):
            self._turn.close()

    def open_meters(self, settings: MeterSettings, devices: frozenset[str] = frozenset()) -> None:
        """Open the meter and that of `--also`, unless they are open and cover these devices."""
        covered = settings.spec != AUTO or not devices or devices == self._devices
        if self._sampler and settings == self.settings and covered:
            return
        self._devices = devices or frozenset({"cpu"})
        self._close_meters()  # The new meter may be the same device, which opens only once.
        self._blind_spots, self._unusable = {}, {}
        first = open_sampler(settings, devices=self._devices, to_record=True)
        try:
            self._second = open_second(settings)
        except BaseException:
            first.close()
            raise
        self._sampler, self.settings = first, settings
        self._attach()

    def start_file(self, wanted_path: str | None) -> None:
        """Record to a new file, which is named by the time unless a path is given."""
        with _CHOOSING_A_FILE:
            self.record_to(new_session_path(wanted_path), start_recording)

    def record_to(self, path: Path, start: Callable[[Path, Listener], Recorder]) -> None:
        """Move the meters to the file that `start` opens. They stay open if that fails."""
        if self._recorder:
            self._recorder.close(keep_sampler=True)
        unusable = list(self._unusable.values())
        self._recorder = self.shown_path = self.absolute_path = None
        self._endings = {}
        try:
            self._recorder = start(path.absolute(), self._relay)
            self.shown_path, self.absolute_path = path, path.absolute()
            remember(path)
        finally:
            self._attach()
        for warning in unusable:  # A sampler reports these once, and every session needs them.
            self.recorder.emit(replace(warning, t_us=self.now_us()))

    def wake(self) -> bool:
        """Open the file again after a rest. Return False if it was moved or changed meanwhile."""
        if not self.recorder.committer.resting:
            return True
        assert self.absolute_path
        try:
            self.recorder.wake(
                reopen(self.absolute_path, self.recorder.committer.last_heartbeat_us)
            )
        except LabError:
            return False
        return True

    def measure_idle(
        self,
        seconds: float | None,
        say: Callable[[str], None] = lambda _: None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """Measure the idle level. None takes the meter's usual number of seconds."""
        if length := self.baselines.seconds(self.recorder, seconds):
            say(f"Measuring idle power for {length:g} s")
        self.baselines.take(self.recorder, seconds, sleep)

    def queue(self, run: RunQueued, conditions: Mapping[str, Value]) -> RunQueued:
        """Store a run that is yet to start, and return it with its number."""
        run = replace(run, t_us=self.now_us(), run_id=self.recorder.next_id("run"))
        self.recorder.emit(run)
        set_conditions(self.recorder, run.run_id, {**self.shared_conditions, **conditions})
        return run

    @contextmanager
    def run(
        self, run_id: int, device: str = UNKNOWN_DEVICE, attempt: int = 1, first_segment: int = 0
    ) -> Iterator[ActiveRun]:
        """Record one attempt at a queued run. The result's `phase` marks the work to measure.

        The attempt ends as the block sets its `ending`. Otherwise it is done, or interrupted if
        an exception leaves the block.
        """
        self.start_run(run_id, device, attempt, first_segment)
        if device not in self._blind_spots:
            self._blind_spots[device] = blind_spot(self.meter, device)
        run, status = ActiveRun(self.recorder, run_id, attempt, device), Status.INTERRUPTED
        if unseen := self._blind_spots[device]:
            run.flag_unseen(Unseen.DEVICE, unseen)
        try:
            yield run
            status = Status.DONE
        finally:
            run.store_findings(starts_over=attempt > 1 and not first_segment)
            run.ending = run.ending or Ending(status)
            self.end_run(run_id, attempt, run.ending)

    def start_run(self, run_id: int, device: str, attempt: int, first_segment: int) -> None:
        self.recorder.emit(
            RunStarted(
                t_us=self.now_us(),
                run_id=run_id,
                attempt=attempt,
                first_segment=first_segment,
                meter_id=self.recorder.meter[0],
                device=device,
            )
        )

    def end_run(self, run_id: int, attempt: int, ending: Ending) -> None:
        """Store how an attempt ended. Attempt 0 stands for a run that never started.

        Only the first call counts, since a closing thread ends a run whose fit will not stop.
        """
        ended = RunEnded(t_us=self.now_us(), run_id=run_id, attempt=attempt, **ending._asdict())
        if self._endings.setdefault((run_id, attempt), ended) is ended:
            self.recorder.emit(ended)

    def close(self) -> None:
        if self._recorder and self._recorder.forked:
            return  # Closing a child's copy of a sampler would end the parent's.
        try:
            if self._recorder:
                self._recorder.close()
        finally:
            for sampler in filter(None, (self._sampler, self._second)):
                sampler.close()
            self._turn.close()

    def _close_meters(self) -> None:
        if self._recorder and self._sampler:
            self._recorder.detach()
        self._sampler = self._second = self.settings = None

    def _attach(self) -> None:
        self.baselines = Baselines()
        if self._recorder is None and self._memory:
            self._recorder = Recorder(self._memory, self._relay)
        if self._recorder and self._sampler:
            self._recorder.attach(
                self._sampler,
                self.settings,
                also=self._second,
                watched=self._watched,
                environment=self._environment,
            )

    def _relay(self, event: Event) -> None:
        if isinstance(event, Warned) and event.kind == MeterPassedOver.KIND:
            self._unusable[event.message] = event
        self._listener(event)
