"""The recorder puts a session's events and samples in order, to be committed once a second."""

import logging
import os
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.notices.flags import Flag
from labconsole.notices.runs import Suspended
from labconsole.power.readings import MeterInfo, monotonic_us
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.session import events as ev
from labconsole.session.live.costs import Cost, PhaseRecord
from labconsole.session.live.fold import SessionTotals
from labconsole.session.live.totals import RunTotals
from labconsole.session.writing.committer import Committer, Listener
from labconsole.session.writing.pending import PendingEvents, Phase
from labconsole.session.writing.store import RawSamples, Sink
from labconsole.session.writing.suspend_detector import SuspendDetector
from labconsole.session.writing.track import DrainResult, FlaggedSpan, Track

_WATCHED_TICK_SECONDS = 0.25
_HURRIED_TICK_SECONDS = 0.01
_COMMIT_SECONDS = 1.0


class Recorder:
    """Every method may be called from any thread. In a forked child it records nothing."""

    def __init__(
        self,
        sink: Sink,
        listener: Listener,
        *,
        start_us: int = 0,
        last_ids: Mapping[str, int] | None = None,
        history: SessionTotals | None = None,
    ) -> None:
        self.committer = Committer(sink, listener)
        self.origin_us = monotonic_us() - start_us
        self._ids = Counter(last_ids)
        self._ids_lock = threading.Lock()
        self._history = history or SessionTotals(alpha=None)
        self._inbox: deque[tuple[ev.Stored, Phase | None]] = deque()
        self._pending = PendingEvents()
        self._tracks: tuple[Track, ...] = ()  # the first meter's, then any second's
        self._ready: list[ev.Stored] = []
        self._raw: list[RawSamples] = []
        self._cpu_seconds = self._sampler_cpu_seconds = 0.0
        self._committed_at = time.monotonic()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._watched = False
        self._quiet_until = 0.0
        self._pid = os.getpid()
        self._suspensions: deque[tuple[int, int]] = deque()
        self._watch = SuspendDetector(lambda *span: self._suspensions.append(span))
        threading.Thread(target=self._keep_recording, name="recorder", daemon=True).start()

    def now_us(self) -> int:
        return monotonic_us() - self.origin_us

    def next_id(self, kind: str) -> int:
        with self._ids_lock:
            self._ids[kind] += 1
            return self._ids[kind]

    @property
    def meter(self) -> tuple[int, MeterInfo]:
        assert self._tracks, "no meter is attached"
        return self._tracks[0].meter_id, self._tracks[0].sampler.info

    @property
    def failure(self) -> str | None:
        return self.committer.failure

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def sampler_cpu_seconds(self) -> float:
        return sum(track.sampler.cpu_seconds() for track in self._tracks)

    def emit(self, event: ev.Stored, phase: Phase | None = None) -> None:
        """Record an event. It never waits, so it is safe inside a measured phase."""
        if not self._closed.is_set():
            self._inbox.append((event, phase))
            if isinstance(event, ev.PROGRESS):
                self.committer.notify(event)

    def emit_together(self, events: Sequence[ev.Stored]) -> None:
        """Record events that are not `PROGRESS` in one commit."""
        if not self._closed.is_set():
            self._inbox.extend([(event, None) for event in events])

    def warn(self, notice: Notice, **about: int | None) -> None:
        """Record a warning about the `run_id` or `dataset_id` given, or else about the session."""
        self.emit(ev.Warned.of(self.now_us(), notice, **about))

    @contextmanager
    def phase(self, name: str, **fields: Any) -> Iterator[Phase]:
        """Mark an interval. `fields` are those of `PhaseStarted`."""
        if self.forked:
            raise LabError(
                "A phase cannot be marked in a forked process. Mark it in the parent, around "
                "the child's work, which is then billed to it."
            )
        tracks, phase_id = self._tracks, self.next_id("phase")
        if not tracks:
            raise LabError("The recording has ended. Mark phases inside its `with` block.")
        first, *others = (track.sampler for track in tracks)
        for other in others:
            other.mark()
        marked_us, cpu_before = first.mark_start()
        start_us = marked_us - self.origin_us
        started = ev.PhaseStarted(start_us, phase_id, tracks[0].meter_id, phase=name, **fields)
        phase = Phase(started, tracks)
        self.emit(started, phase)
        try:
            yield phase
        finally:
            if not self.forked:
                marked_us, cpu_after = first.mark_end()
                end_us = max(marked_us - self.origin_us, start_us + 1)
                phase.ended = ev.PhaseEnded(end_us, phase_id, cpu_seconds=cpu_after - cpu_before)
                for other in others:
                    other.mark()
                self.emit(phase.ended, phase)

    @contextmanager
    def holding(self) -> Iterator[tuple[Track, ...]]:
        """Yield the meters, and keep their samples for phases that are emitted after they end."""
        with self._lock:
            self._pending.held_from_us = self.now_us()
        try:
            yield self._tracks
        finally:
            with self._lock:
                self._pending.held_from_us = sys.maxsize

    def energy_of(self, phase: Phase) -> Cost:
        """Return a finished phase's cost, after waiting for the samples that pass its end."""
        if phase.ended is None:
            raise LabError("This phase has not ended. Ask for its joules after its `with` block.")
        self._hurry_until(lambda: phase.energy is not None)
        started = phase.started
        flags = tuple(event.mark for event in phase.flags if event.meter_id == started.meter_id)
        idle_watts = self._history.idle_watts(started.meter_id, started.t_us)
        meter, end_us = phase.tracks[0].opened, phase.ended.t_us
        record = PhaseRecord(started, meter, idle_watts, end_us, None, phase.energy, None, flags)
        return Cost.of([record])

    def queued_runs(self) -> list[ev.RunQueued]:
        with self._lock:
            return [run.queued for run in self._history.runs.values()]

    def totals(self, run_id: int) -> RunTotals:
        """Return a run's status, conditions and cost, from all that was emitted."""
        if self._inbox or self._ready or self._pending.added > self._pending.released:
            self.sync()
        with self._lock:
            return self._history.runs[run_id].result()

    def attach(
        self,
        sampler: Sampler,
        settings: MeterSettings | None = None,
        *,
        also: Sampler | None = None,
        watched: bool = False,
        environment: str | None = None,
    ) -> None:
        """Close the last sampler, record this one instead, and wait for its first sample.

        `also` is recorded beside it, and counts toward nothing. `watched` takes the samples four
        times a second instead of once, for a listener that draws them.
        """
        with self._lock:
            self._finish_tracks()
            tracks: list[Track] = []
            for opened_sampler in (sampler, also) if also else (sampler,):
                opened = Track.describe(
                    opened_sampler.info,
                    t_us=self.now_us(),
                    meter_id=self.next_id("meter"),
                    environment=environment,
                    settings=settings.unusual(opened_sampler.info.source) if settings else "",
                    beside_meter_id=tracks[0].meter_id if tracks else None,
                )
                tracks.append(
                    Track(opened_sampler, opened, self.origin_us, lambda: self.next_id("stretch"))
                )
                self._ready.append(opened)
            self._tracks, self._watched = tuple(tracks), watched
            self._commit()
        self._await_samples(tracks[-1].opened.t_us)

    def rest(self) -> None:
        """Close the file. Until `wake`, samples go only to the listener, and events wait."""
        with self._working():
            if not (self.committer.resting or self.failure or self._closed.is_set()):
                self._tick()
                self._commit(checkpoint=True, last=True)
                self.committer.rest()

    def wake(self, sink: Sink) -> None:
        """Record again, on the same clock, to the file that `rest` closed."""
        with self._lock:
            self._tick()
            self._commit()
            for track in self._tracks:
                track.end_stretch()
            self.committer.wake(sink)
        self._await_samples(self.now_us())

    def detach(self) -> None:
        """Take the samplers' last readings, and close them."""
        with self._lock:
            self._finish_tracks()

    def adopt(self, events: Sequence[ev.Stored], samples: Sequence[RawSamples]) -> None:
        """Store what another recorder made, energy included, all in one commit."""
        with self._lock:
            self._tick()
            self._ready += events
            self._raw += samples
            for event in events:
                if isinstance(event, ev.PROGRESS):
                    self.committer.notify(event)
            self._commit(checkpoint=True)

    def sync(self, *, checkpoint: bool = False) -> None:
        """Wait until all that was emitted is on disk, with the energy of its phases."""
        if self.forked:
            return
        with self._working():
            self._tick()
        wanted = self._pending.added
        self._hurry_until(lambda: self._pending.released >= wanted)
        with self._working():
            if not self._closed.is_set():
                self._commit(checkpoint=checkpoint)

    def commit_before(self, seconds: float) -> None:
        """Commit now if one is due, and then do nothing for so long, to stay out of a burst."""
        with self._working():
            if not self._closed.is_set():
                self._quiet_until = 0.0
                self._tick()
                self._commit_if_due()
                self._quiet_until = time.monotonic() + seconds

    def close(self, *, keep_sampler: bool = False) -> None:
        if self.forked:
            return
        with self._lock:
            if self._closed.is_set():
                return
            self._closed.set()
            try:
                self._watch.stop()
                if not keep_sampler:
                    self._finish_tracks()
                self._tick()
                self._commit(checkpoint=True, last=True)
                self._tracks = ()
            finally:
                self.committer.close()

    def _await_samples(self, after_us: int) -> None:
        self._hurry_until(
            lambda: all(t.sampler.mark() > 0 and t.horizon_us > after_us for t in self._tracks)
        )

    def _hurry_until(self, done: Callable[[], bool]) -> None:
        while not (done() or self._closed.is_set() or self.failure or self.forked):
            with self._working():
                for track in self._tracks:
                    track.sampler.hurry()
                self._tick()
            if not done():
                time.sleep(_HURRIED_TICK_SECONDS)

    def _keep_recording(self) -> None:
        while not self._closed.wait(self._seconds_to_next_tick()):
            with self._working():
                if self._closed.is_set():
                    return
                if time.monotonic() >= self._quiet_until:
                    self._tick()
                    self._commit_if_due()

    def _seconds_to_commit(self) -> float:
        return max(self._committed_at + _COMMIT_SECONDS, self._quiet_until) - time.monotonic()

    def _commit_if_due(self) -> None:
        if self._seconds_to_commit() <= 0:
            self._commit()

    def _seconds_to_next_tick(self) -> float:
        longest = _WATCHED_TICK_SECONDS if self._watched else _COMMIT_SECONDS
        return max(min(self._seconds_to_commit(), longest), _HURRIED_TICK_SECONDS)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Admit one thread at a time, and count its CPU time as the recorder's."""
        with self._lock:
            began = time.thread_time()
            try:
                yield
            except Exception as error:  # runs must not go on unrecorded
                logging.getLogger(__name__).exception("The recorder stopped")
                self.committer.fail(f"The recorder stopped: {error!r}. What was stored is safe.")
            self._cpu_seconds += time.thread_time() - began

    def _tick(self) -> None:
        self._take([(track, track.drain(self.now_us())) for track in self._tracks])

    def _take(self, drained: Iterable[tuple[Track, DrainResult]]) -> None:
        """The inbox is read after the samplers, so no edge can lie behind a meter's horizon."""
        pending = self._pending
        while self._inbox:
            event, phase = self._inbox.popleft()
            if phase and isinstance(event, (ev.PhaseStarted, ev.PhaseEnded)):
                pending.add_edge(phase, event)
            else:
                pending.add(event)
        for track, result in drained:
            self._raw += result.raw
            for event in result.stored:
                self._ready += pending.attribute(event) if isinstance(event, ev.Warned) else [event]
            for span in result.flagged:
                pending.flag(span)
            for live in result.live:
                self.committer.notify(live)
            pending.settle(track)
        while self._suspensions:
            self._flag_suspension(*(t_us - self.origin_us for t_us in self._suspensions.popleft()))
        self._ready += pending.release()

    def _flag_suspension(self, start_us: int, end_us: int) -> None:
        notice = Suspended((end_us - start_us) / 1e6)
        phases = self._pending.flag(FlaggedSpan(start_us, end_us, Flag.SUSPENDED))
        for run_id in {phase.started.run_id for phase in phases} - {None}:
            self._pending.add(ev.Warned.of(end_us, notice, run_id))

    def _finish_tracks(self) -> None:
        self._sampler_cpu_seconds += self.sampler_cpu_seconds()
        self._take([(track, track.close(self.now_us)) for track in self._tracks])
        self._tracks = ()

    def _commit(self, *, checkpoint: bool = False, last: bool = False) -> None:
        events, samples, self._ready, self._raw = self._ready, self._raw, [], []
        for event in events:
            self._history.add(event)
        self._committed_at = time.monotonic()
        heartbeat = ev.Heartbeat(
            self.now_us(),
            unix_us=time.time_ns() // 1000,
            recorder_cpu_seconds=self._cpu_seconds,
            sampler_cpu_seconds=self._sampler_cpu_seconds + self.sampler_cpu_seconds(),
            closed=last,
        )
        self.committer.commit(events, samples, heartbeat, checkpoint=checkpoint)
