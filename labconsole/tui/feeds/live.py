"""The live feed owns the console's runner, and collects the events that it sends."""

import threading
import time
from collections import deque
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.runner.preparing import prepare
from labconsole.experiment.runner.runner import Runner
from labconsole.learners import registry
from labconsole.power.identity import NO_METER
from labconsole.power.settings import MeterSettings
from labconsole.session import events
from labconsole.session.live.history import SessionHistory, SessionState
from labconsole.session.reading.playback import read_samples
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.bursts import taking_turns
from labconsole.tui.feeds import duplicates
from labconsole.tui.feeds.feed import Feed, SamplesByMeter, add_samples, read_history
from labconsole.tui.sessions import markers

_NEWS = (
    events.MeterOpened,
    events.RunEnded,
    events.Warned,
    events.QueueEmptied,
    events.RecordingFailed,
)


@dataclass
class _Prelude:
    """Holds what came before the runner's events: nothing, or the file that it resumes."""

    history: SessionHistory = field(default_factory=SessionHistory)
    samples: SamplesByMeter = field(default_factory=dict)


class LiveFeed(Feed):
    """`poll` is for the interface's thread. The methods that block are for jobs."""

    live = True

    def __init__(self) -> None:
        super().__init__()
        self._events: deque[events.Event | _Prelude] = deque()
        self._prelude = _Prelude()
        self._lock = threading.RLock()
        self._closed = self._unwatched = False
        self._marked: Path | None = None
        self._round = 0  # how often everything was cancelled
        self._loading = threading.local()
        self.runner = Runner(self._listen, watched=True)

    @property
    def now_us(self) -> int:
        return self.runner.now_us()

    @property
    def path(self) -> Path | None:
        return self.runner.path

    @property
    def recording(self) -> bool:
        return self.runner.recording

    @property
    def paused(self) -> bool:
        return self.runner.paused

    @property
    def measuring(self) -> bool:
        return self.runner.busy and not (self.paused and self.state().phase is None)

    @property
    def has_work(self) -> bool:
        """Whether runs go on, or a plan or a resume is loading."""
        if not self._lock.acquire(blocking=False):
            return True
        self._lock.release()
        return self.runner.busy

    def state(self) -> SessionState:
        return self.history.at()

    @taking_turns()
    def poll(self) -> list[events.Event]:
        """Takes in the new events, and returns those that should be reported to the user."""
        news: list[events.Event] = []
        while self._events:
            match event := self._events.popleft():
                case _Prelude():
                    self.history, self.samples = event.history, event.samples
                    self.silent = None
                case events.PowerSamples():
                    add_samples(self.samples, self.history, [event])
                    self.silent = self.silent if event.second else None
                case events.MeterSilent():
                    self.silent = event
                case events.MeterOpened():
                    self.meter_trouble, self.silent = "", None
                case events.Activity():
                    self.activity = event
                case events.RunStarted() if run := self.history.runs.get(event.run_id):
                    self.activity = events.Activity(_warming_up(run.queued.model))
                case events.PhaseStarted() | events.RunEnded() | events.QueueEmptied():
                    self.activity = None
            if isinstance(event, events.Stored):
                self.history.add(event)
            if isinstance(event, _NEWS):
                news.append(event)
        return news

    def known_runs(self) -> set[Hashable]:
        """Returns the keys, for `submit`, of the runs that are done, running or queued."""
        return duplicates.keys_in(self.state())

    def say(self, message: str) -> None:
        """Shows a status message until the runner sends its own."""
        self._events.append(events.Activity(message))

    def watch(self, meter: MeterSettings) -> None:
        """Shows the meter, even without a recording. Runs in progress keep their own meter."""
        with self._lock:
            if not (self.runner.busy or self._closed):
                self.runner.watch(meter)

    def submit(self, plan: Plan, besides: Collection[Hashable] = ()) -> tuple[int, int]:
        """Queues its runs, but those with these keys. Returns how many joined, and of how many.

        Raises `Cancelled` after `cancel_all`, as soon as loading reports its progress.
        """
        self._loading.round = self._round
        with self._lock:
            new = self.runner.submit(
                plan, lambda plan, progress: duplicates.without(prepare(plan, progress), besides)
            )
        return len(new.jobs), len(new.jobs) + new.duplicates

    def cancel_all(self) -> None:
        self._round += 1
        self.runner.cancel_all()

    def resume(self, path: Path, overrides: ResumeOverrides) -> bool:
        """Returns False if the session has no run left to do."""
        self._loading.round = self._round
        with self._lock:
            self.end_session()
            with open_sessions([path]) as sessions:
                history = read_history(sessions)
                self._prelude = _Prelude(
                    history, add_samples({}, history, read_samples(sessions, with_second=True))
                )
            try:
                return self.runner.resume(path, overrides)
            finally:
                self._prelude = _Prelude()

    def end_session(self) -> None:
        """Closes the recording, so that the next run starts another."""
        with self._lock:
            if self.runner.busy:
                raise LabError("Runs are still going on. Let them end, or cancel them with c.")
            if self.path is not None and not self._closed:
                markers.mark_closed(self.path)
                self._marked = None
                self.runner.close()
                self._events.append(_Prelude())
                self.runner = Runner(self._listen, watched=True)

    @contextmanager
    def meter_released(self) -> Iterator[None]:
        """Closes the meter for a check, which opens it itself. No run starts meanwhile."""
        with self._lock:
            if self.runner.busy:
                raise LabError("Runs are being measured. Let them end before checking the meter.")
            self.watch(MeterSettings(NO_METER))
            yield

    @contextmanager
    def unmeasured(self) -> Iterator[None]:
        """Waits for a segment's end and holds the runs, so that this work is billed to none."""
        with self.runner.between_segments():
            yield

    def finish_unwatched(self) -> None:
        """Waits for the runs to end, and keeps no events, since no pane will take them."""
        self._unwatched = True
        while self.has_work:
            time.sleep(0.25)

    def close(self) -> bool:
        """Stops the runs and closes the recording. Returns False if a fit would not stop."""
        timeout = 0.0 if self._closed else 2.0  # a signal has waited for it already
        self._closed = True
        return self.runner.close(timeout)

    def _listen(self, event: events.Event) -> None:
        cancelled = getattr(self._loading, "round", self._round) != self._round
        if cancelled and isinstance(event, events.Activity):
            raise Cancelled
        if isinstance(event, events.SessionOpened):
            self._events.append(self._prelude)  # the clock starts again
            self._prelude = _Prelude()
        elif isinstance(event, events.RunStarted) and (path := self.path) and path != self._marked:
            # Here and not in `poll`, since the model may crash before the next frame.
            self._marked = path
            markers.mark_open(path)
        elif isinstance(event, events.QueueEmptied):
            self._marked = None  # Another console may clear the marker of a file at rest.
        if not self._unwatched:
            self._events.append(event)


def _warming_up(model: str) -> str:
    if registry.is_built_in(model) and registry.model_info(model).compiled:
        return f"Loading {model}; a first use compiles, unbilled"
    return f"Warming up {model}, unbilled"
