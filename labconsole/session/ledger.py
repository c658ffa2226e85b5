"""Holds events back until the energy of the phases before them is known."""

from collections import deque
from dataclasses import dataclass, replace

from labconsole.session.energy import first_meter_event
from labconsole.session.events import (
    PhaseEnded,
    PhaseMeasured,
    PhaseStarted,
    RunEnded,
    RunStarted,
    Stored,
    Warned,
)
from labconsole.session.track import Track


@dataclass
class Phase:
    """A marked interval. It gets its end when it closes, and its energy a little later."""

    started: PhaseStarted
    ended: PhaseEnded | None = None
    energy: PhaseMeasured | None = None

    @property
    def mean_watts(self) -> float | None:
        if self.energy is None or self.energy.joules is None:
            return None
        return self.energy.joules / ((self.energy.t_us - self.started.t_us) / 1e6)


class Ledger:
    """So a segment reaches the file together with its joules, or not at all."""

    def __init__(self) -> None:
        self._waiting: deque[Stored] = deque()
        self._phases: dict[int, Phase] = {}
        self._run_id: int | None = None
        self._warned: set[str] = set()
        self.released = 0

    def open(self, phase: Phase) -> None:
        self._phases[phase.started.phase_id] = phase

    def add(self, event: Stored, track: Track | None) -> None:
        self._waiting.append(event)
        match event:
            case PhaseStarted(t_us, phase_id) if track and phase_id in self._phases:
                track.integrator.start(phase_id, t_us)
            case PhaseEnded(t_us, phase_id) if track and phase_id in self._phases:
                track.integrator.end(phase_id, t_us)
            case RunStarted() | RunEnded() if event.attempt:
                self._run_id = event.run_id if isinstance(event, RunStarted) else None
                self._warned.clear()

    def attribute(self, warning: Warned) -> Warned | None:
        """A meter's warning, tied to the run going on. None if that run has had its kind."""
        if warning.kind in self._warned:
            return None
        self._warned.add(warning.kind)
        return replace(warning, run_id=self._run_id)

    def settle(self, track: Track) -> None:
        for window in track.integrator.settle(track.horizon_us):
            phase = self._phases[window.key]
            phase.energy = first_meter_event(window, metered=phase.started.metered)

    def release(self) -> list[Stored]:
        events: list[Stored] = []
        while self._waiting:
            event = self._waiting[0]
            if isinstance(event, PhaseEnded) and event.phase_id in self._phases:
                energy = self._phases[event.phase_id].energy
                if energy is None:
                    break
                del self._phases[event.phase_id]
                events += [event, energy]
            else:
                events.append(event)
            self._waiting.popleft()
            self.released += 1
        return events
