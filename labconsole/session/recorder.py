"""The one writer of a session: it takes events and samples, and commits them once a second."""

import logging
import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from labconsole.errors import LabError
from labconsole.power.readings import MeterInfo, monotonic_us
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.session import events as ev
from labconsole.session.ledger import Ledger, Phase
from labconsole.session.store import RawSamples, Sink
from labconsole.session.track import Harvest, Track

Listener = Callable[[ev.Event], None]

_TICK_SECONDS = 0.25
_HURRIED_TICK_SECONDS = 0.01
_COMMIT_SECONDS = 0.95
_CHECKPOINT_SECONDS = 60.0
_STANDSTILL_SECONDS = 1.5
# Listeners get these at once. They get all others only when those are safe on disk.
_PROGRESS = (ev.RunStarted, ev.PhaseStarted, ev.PhaseEnded, ev.EpochFinished)


class Recorder:
    """Every method may be called from any thread."""

    def __init__(
        self,
        sink: Sink,
        listener: Listener,
        *,
        start_us: int = 0,
        last_ids: Mapping[str, int] | None = None,
    ) -> None:
        self.failure: str | None = None
        self.committed_segment: dict[int, int] = {}  # by run
        self._sink = sink
        self._listener = listener
        self._origin_us = monotonic_us() - start_us
        self._ids = Counter(last_ids)
        self._ids_lock = threading.Lock()
        self._inbox: deque[ev.Stored] = deque()
        self._ledger = Ledger()
        self._sampler: Sampler | None = None
        self._track: Track | None = None
        self._ready: list[ev.Stored] = []
        self._raw: list[RawSamples] = []
        self._taken = 0
        self._cpu_seconds = self._sampler_cpu_seconds = 0.0
        self._committed_at = self._checkpointed_at = time.monotonic()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_recording, name="recorder", daemon=True).start()

    def now_us(self) -> int:
        return monotonic_us() - self._origin_us

    def next_id(self, kind: str) -> int:
        with self._ids_lock:
            self._ids[kind] += 1
            return self._ids[kind]

    @property
    def meter(self) -> tuple[int, MeterInfo]:
        assert self._track and self._sampler, "no meter is attached"
        return self._track.meter_id, self._sampler.info

    def sampler_cpu_seconds(self) -> float:
        return self._sampler.cpu_seconds() if self._sampler else 0.0

    def emit(self, event: ev.Stored) -> None:
        """Record an event. It never waits, so it is safe inside a measured phase."""
        if not self._closed.is_set():
            self._inbox.append(event)
            if isinstance(event, _PROGRESS):
                self._tell(event)

    def warn(self, kind: str, message: str, **about: int | None) -> None:
        self.emit(ev.Warned(self.now_us(), kind, message, **about))

    @contextmanager
    def phase(
        self, name: str, *, cpu_clock: Callable[[], float] = time.process_time, **fields: Any
    ) -> Iterator[Phase]:
        """Mark an interval. `fields` are those of `PhaseStarted`."""
        sampler, phase_id = self._sampler, self.next_id("phase")
        if sampler is None:
            raise LabError("The recording has ended. Mark phases inside its `with` block.")
        start_us, cpu_before = sampler.mark() - self._origin_us, cpu_clock()
        phase = Phase(ev.PhaseStarted(start_us, phase_id, self.meter[0], name, **fields))
        self._ledger.open(phase)
        self.emit(phase.started)
        try:
            yield phase
        finally:
            cpu_seconds, end_us = cpu_clock() - cpu_before, sampler.mark() - self._origin_us
            phase.ended = ev.PhaseEnded(max(end_us, start_us + 1), phase_id, cpu_seconds)
            self.emit(phase.ended)

    def attach(
        self,
        sampler: Sampler,
        settings: MeterSettings | None = None,
        *,
        environment: str | None = None,
    ) -> None:
        """Record this sampler in place of the last, which is closed. Waits for its first sample."""
        with self._lock:
            self._finish_track()
            info, start_us = sampler.info, self.now_us()
            self._sampler = sampler
            self._track = track = Track(
                self.next_id("meter"),
                origin_us=self._origin_us,
                start_us=start_us,
                sampled=info.source != "none",
                next_stretch=lambda: self.next_id("stretch"),
            )
            about = (info.source, info.description, info.reason, info.sample_rate, environment)
            unusual = settings.unusual(info.source) if settings else ""
            host = socket.gethostname()
            self._ready += [ev.MeterOpened(start_us, track.meter_id, host, *about, unusual)]
            self._commit()
        self._hurry_until(lambda: sampler.mark() > 0 and track.horizon_us > start_us)

    def detach(self) -> None:
        """Take the sampler's last readings, and close it."""
        with self._lock:
            self._finish_track()

    def adopt(self, events: Sequence[ev.Stored], samples: Sequence[RawSamples]) -> None:
        """Store what another recorder made, energy included, all in one commit."""
        with self._lock:
            self._tick()
            self._ready += events
            self._raw += samples
            for event in events:
                if isinstance(event, _PROGRESS):
                    self._tell(event)
            self._commit(checkpoint=True)

    def sync(self, *, checkpoint: bool = False) -> None:
        """Wait until all that was emitted is on disk, with the energy of its phases."""
        with self._working():
            self._tick()
        wanted = self._taken
        self._hurry_until(lambda: self._ledger.released >= wanted)
        with self._working():
            if not self._closed.is_set():
                self._commit(checkpoint=checkpoint)

    def close(self, *, keep_sampler: bool = False) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            self._closed.set()
            try:
                if not keep_sampler:
                    self._finish_track()
                self._tick()
                self._commit(checkpoint=True)
                self._track = self._sampler = None
            finally:
                self._sink.close()

    def _hurry_until(self, done: Callable[[], bool]) -> None:
        while not done() and not self._closed.is_set() and not self.failure:
            with self._working():
                self._tick()
            if not done():
                time.sleep(_HURRIED_TICK_SECONDS)

    def _keep_recording(self) -> None:
        clocks = (time.monotonic(), time.process_time())
        while not self._closed.wait(_TICK_SECONDS):
            earlier, clocks = clocks, (time.monotonic(), time.process_time())
            with self._working():
                if self._closed.is_set():
                    return
                self._tick()
                self._notice_standstill(clocks[0] - earlier[0], clocks[1] - earlier[1])
                if time.monotonic() - self._committed_at >= _COMMIT_SECONDS:
                    self._commit()

    def _notice_standstill(self, seconds: float, cpu_seconds: float) -> None:
        if seconds > _STANDSTILL_SECONDS and cpu_seconds < seconds / 10:
            message = (
                f"labconsole stood still for {seconds:.0f} s, as after Ctrl+Z. A phase that was "
                "open is charged that time and its energy, so measure it again."
            )
            warning = self._ledger.attribute(ev.Warned(self.now_us(), "suspended", message))
            self._ready += [warning] if warning and warning.run_id else []

    @contextmanager
    def _working(self) -> Iterator[None]:
        """One thread at a time, with its CPU time counted as the recorder's."""
        with self._lock:
            began = time.thread_time()
            try:
                yield
            except Exception as error:  # runs must not go on unrecorded
                self._fail(f"The recorder stopped: {error!r}. What was stored is safe.")
            self._cpu_seconds += time.thread_time() - began

    def _tick(self, harvest: Harvest | None = None) -> None:
        track = self._track
        if harvest is None and track and self._sampler:
            harvest = track.take(self._sampler.drain(), self.now_us())
        while self._inbox:
            self._ledger.add(self._inbox.popleft(), track)
            self._taken += 1
        if harvest and track:
            self._raw += harvest.raw
            for event in harvest.stored:
                kept = self._ledger.attribute(event) if isinstance(event, ev.Warned) else event
                self._ready += [kept] if kept else []
            for live in harvest.live:
                self._tell(live)
            self._ledger.settle(track)
        self._ready += self._ledger.release()

    def _finish_track(self) -> None:
        if self._track and self._sampler:
            self._sampler_cpu_seconds += self._sampler.cpu_seconds()
            self._tick(self._track.finish(self._sampler.close(), self.now_us()))
        self._track = self._sampler = None

    def _commit(self, *, checkpoint: bool = False) -> None:
        events, samples, self._ready, self._raw = self._ready, self._raw, [], []
        if self.failure:
            return
        self._committed_at = time.monotonic()
        costs = (self._cpu_seconds, self._sampler_cpu_seconds + self.sampler_cpu_seconds())
        unix_us = time.time_ns() // 1000
        events.append(ev.Heartbeat(self.now_us(), unix_us, *costs, self._closed.is_set()))
        try:
            self._sink.write(events, samples)
            for event in events:
                if isinstance(event, ev.SegmentFinished):
                    self.committed_segment[event.run_id] = event.segment
                if not isinstance(event, _PROGRESS):
                    self._tell(event)
            if checkpoint or self._committed_at - self._checkpointed_at > _CHECKPOINT_SECONDS:
                self._checkpointed_at = self._committed_at
                self._sink.checkpoint()
        except LabError as error:
            self._fail(str(error))

    def _fail(self, message: str) -> None:
        if self.failure is None:
            self.failure = message
            self._tell(ev.RecordingFailed(message))

    def _tell(self, event: ev.Event) -> None:
        try:
            self._listener(event)
        except Exception:  # a faulty display must not cost the recording
            logging.getLogger(__name__).exception("A listener failed")
