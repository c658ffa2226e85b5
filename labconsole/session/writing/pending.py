"""Events are held back until the energy of the phases before them is known."""

import sys
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from labconsole.session.events import (
    PhaseEnded,
    PhaseMarked,
    PhaseMeasured,
    PhaseStarted,
    RunEnded,
    RunStarted,
    Stored,
    Warned,
)
from labconsole.session.writing import energy
from labconsole.session.writing.track import FlaggedSpan, Track

# A flag on a phase's samples may come this long after its end.
_LATEST_FLAG_US = 60_000_000


@dataclass(slots=True, eq=False)
class Phase:
    """A phase gets its end when it closes, and its energy a little later."""

    started: PhaseStarted
    tracks: Sequence[Track]  # the first meter's, then any second's
    ended: PhaseEnded | None = None
    energy: PhaseMeasured | None = None
    flags: tuple[PhaseMarked, ...] = ()
    is_lap: bool = False  # Nothing else holds a lap, so its energy is never asked for.

    @property
    def mean_watts(self) -> float | None:
        if self.energy is None or self.energy.joules is None:
            return None
        return self.energy.joules / ((self.energy.t_us - self.started.t_us) / 1e6)


# A minute has a million laps, and Python's collector passes over plain tuples. These are a phase's
# end, start, id, meter and run, and then the phase itself unless it is a lap without flags.
_Settled = tuple[int, int, int, int, int | None, Phase | None]


class PendingEvents:
    """This queue lets a segment reach the file together with its joules, or not at all."""

    def __init__(self) -> None:
        self._waiting: deque[Stored] = deque()
        self._unsettled: dict[int, Phase] = {}
        self._settled: deque[_Settled] = deque()  # the latest, in the order of their ends
        self._spans: deque[FlaggedSpan] = deque(maxlen=16)
        self._outlived: set[Track] = set()  # closed before one of their phases ended
        self._run_id: int | None = None
        self._warned: set[Hashable] = set()
        self.released = 0
        self.held_from_us = sys.maxsize  # Edges from this time on are still to be reported.

    @property
    def added(self) -> int:
        return self.released + len(self._waiting)

    def add(self, event: Stored) -> None:
        self._waiting.append(event)
        if isinstance(event, RunStarted | RunEnded) and event.attempt:
            self._run_id = event.run_id if isinstance(event, RunStarted) else None
            self._warned.clear()

    def add_edge(self, phase: Phase, edge: PhaseStarted | PhaseEnded) -> None:
        self._waiting.append(edge)
        if isinstance(edge, PhaseStarted):
            self._unsettled[edge.phase_id] = phase
            for track in phase.tracks:
                track.integrator.start(edge.phase_id, edge.t_us)
            for span in self._spans:
                self._flag(phase, span)
            return
        for track in phase.tracks:
            track.integrator.end(edge.phase_id, edge.t_us)
            if track.finished:
                self._outlived.add(track)

    def flag(self, span: FlaggedSpan) -> list[Phase]:
        """Flag every phase that the span touches, and return those phases."""
        self._spans.append(span)
        return [phase for phase in self._phases_since(span.start_us) if self._flag(phase, span)]

    def attribute(self, warning: Warned) -> list[Warned]:
        """Tie a meter's warning to the current run, or drop it if that run has had one like it."""
        likeness = warning.notice.likeness
        if likeness in self._warned:
            return []
        self._warned.add(likeness)
        return [replace(warning, run_id=self._run_id)]

    def settle(self, track: Track) -> None:
        """Take the energy of the phases that this meter's samples have passed."""
        for window in track.integrator.settle(min(track.horizon_us, self.held_from_us)):
            flags = energy.flags_of(window, track.meter_id)
            self._waiting += flags
            if track.second:
                self._waiting.append(energy.second_meter_event(window, track.meter_id))
                continue
            phase = self._unsettled[window.key]
            phase.energy = energy.first_meter_event(window, metered=phase.started.metered)
            phase.flags += tuple(flags)

    def release(self) -> list[Stored]:
        while self._outlived:
            self.settle(self._outlived.pop())
        events: list[Stored] = []
        while self._waiting:
            event = self._waiting[0]
            if isinstance(event, PhaseEnded) and event.phase_id in self._unsettled:
                phase = self._unsettled[event.phase_id]
                if phase.energy is None:
                    break
                start = self._unsettled.pop(event.phase_id).started
                place = event.t_us, start.t_us, start.phase_id, start.meter_id, start.run_id
                self._settled.append((*place, None if phase.is_lap and not phase.flags else phase))
                while self._settled[0][0] < event.t_us - _LATEST_FLAG_US:
                    self._settled.popleft()
                events += [event, phase.energy]
            else:
                events.append(event)
            self._waiting.popleft()
            self.released += 1
        return events

    def _phases_since(self, t_us: int) -> list[Phase]:
        phases, taken = list(self._unsettled.values()), []
        while self._settled and self._settled[-1][0] > t_us:
            end_us, start_us, phase_id, meter_id, run_id, phase = self._settled.pop()
            if phase is None:
                started = PhaseStarted(start_us, phase_id, meter_id, "", run_id)
                phase = Phase(started, (), PhaseEnded(end_us, phase_id, 0.0))
            phases.append(phase)
            taken.append((end_us, start_us, phase_id, meter_id, run_id, phase))
        self._settled += reversed(taken)
        return phases

    def _flag(self, phase: Phase, span: FlaggedSpan) -> bool:
        started = phase.started
        if started.t_us >= span.end_us or _end_us(phase) <= span.start_us:
            return False
        meter_id = started.meter_id if span.meter_id is None else span.meter_id
        if not any((old.meter_id, old.mark) == (meter_id, span.flag) for old in phase.flags):
            t_us = max(started.t_us, span.start_us)
            event = PhaseMarked(t_us, started.phase_id, meter_id, span.flag)
            phase.flags += (event,)
            self._waiting.append(event)
        return True


def _end_us(phase: Phase) -> float:
    return phase.ended.t_us if phase.ended else float("inf")
