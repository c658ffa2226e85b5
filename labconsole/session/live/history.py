"""The console's record of a whole session, live or played back.

Nothing is overwritten, so playback asks how things stood at any time without folding again.
"""

import math
from array import array
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from labconsole.session import events
from labconsole.session.enums import Annotation, PhaseName, RunKind, Status
from labconsole.session.live.costs import PhaseRecord
from labconsole.session.live.fold import SessionFold
from labconsole.session.live.totals import RunTotals


@dataclass(frozen=True, eq=False)
class SessionState:
    """This is how the session stood at one time."""

    history: "SessionHistory"
    results: list[RunTotals]  # the very same list for as long as no result changes
    current: RunTotals | None  # the run in progress that started last
    meter: events.MeterOpened | None
    phase: PhaseRecord | None  # the one that is open
    epoch: int | None
    idle_watts: float | None
    warnings: list[events.Warned]


class SessionHistory(SessionFold):
    def __init__(self, *, alpha: float = 1.0) -> None:
        super().__init__(alpha=alpha)
        self.plans: list[events.PlanAdded] = []
        self.phases: dict[str, list[PhaseRecord]] = {}  # by host, in order of start
        self.gaps: list[events.SamplesLost] = []
        self.warnings: list[events.Warned] = []
        self.variants: dict[str, int] = {}  # numbered as they come, which fixes their colours
        self._annotations: dict[str, list[events.Annotated]] = defaultdict(list)  # by variant
        self.segment_ends = array("q")
        self._epoch_times, self._epochs = array("q"), array("q")
        self._changes = array("q")  # when any result changed
        self._cached: tuple[int, list[RunTotals], RunTotals | None] = (0, [], None)

    def _fold(self, event: events.Stored) -> None:
        match event:
            case events.EpochFinished():
                self.add_epochs([event.t_us], [event.epoch])
            case events.RunQueued():
                self.variants.setdefault(event.variant, len(self.variants))
            case events.SegmentFinished() if event.run_id in self.runs:
                insort(self.segment_ends, event.t_us)
            case events.PlanAdded():
                self.plans.append(event)
            case events.SamplesLost():
                self.gaps.append(event)
            case events.Warned():
                self.warnings.append(event)
            case events.Annotated() if run := self.runs.get(event.run_id or 0):
                run.annotations.append(event)
                if event.kind == Annotation.RENAME:
                    self.variants.setdefault(event.text, self.variants[run.queued.variant])
                for other in self.runs.values():
                    if other.annotations is run.annotations:
                        other.touch(event.t_us)
        super()._fold(event)
        if isinstance(event, events.RunQueued):
            self.runs[event.run_id].annotations = self._annotations[event.variant]

    def add_epochs(self, times_us: Iterable[int], epochs: Iterable[int]) -> None:
        """A night has millions, and the console shows only which one is in progress."""
        self._epoch_times.extend(times_us)
        self._epochs.extend(epochs)

    def abandon(self) -> None:
        for phases in self.phases.values():
            if phases[-1].end_us is None:
                phases[-1].cut_us = phases[-1].cut_us or self.end_us
        super().abandon()

    def host_of(self, meter_id: int) -> str:
        meter = self.meters.get(meter_id)
        return meter.host if meter else ""

    def at(self, t_us: float = math.inf) -> SessionState:
        revision = bisect_right(self._changes, t_us)
        if self._cached[0] != revision:
            results = [run.result(t_us) for run in self.runs.values() if run.queued.t_us <= t_us]
            running = [result for result in results if result.status == Status.RUNNING]
            current = max(running, key=lambda r: r.run.attempts[-1][0].t_us, default=None)
            self._cached = (revision, results, current)
        _, results, current = self._cached
        meter = self._meter(t_us, current)
        phase = self.phase_at(meter.host, t_us) if meter else None
        epochs = bisect_right(self._epoch_times, t_us)
        in_phase = phase and epochs and self._epoch_times[epochs - 1] >= phase.started.t_us
        return SessionState(
            self,
            results,
            current,
            meter,
            phase,
            self._epochs[epochs - 1] if in_phase else None,
            self.idle_watts(meter.meter_id, t_us) if meter else None,
            [warning for warning in self.warnings if warning.t_us <= t_us],
        )

    def phase_at(self, host: str, t_us: float) -> PhaseRecord | None:
        phases = self.phases.get(host, [])
        started = bisect_right(phases, t_us, key=lambda phase: phase.started.t_us)
        return phases[started - 1] if started and phases[started - 1].open_at(t_us) else None

    def second_meter_of(self, meter_id: int) -> events.MeterOpened | None:
        return next((m for m in self.meters.values() if m.beside_meter_id == meter_id), None)

    def _meter(self, t_us: float, current: RunTotals | None) -> events.MeterOpened | None:
        if current:
            started = [start for start, _ in current.run.attempts if start.t_us <= t_us]
            return self.meters.get(started[-1].meter_id)
        firsts = [meter for meter in self.meters.values() if meter.beside_meter_id is None]
        opened = [meter for meter in firsts if meter.t_us <= t_us]
        return opened[-1] if opened else next(iter(firsts), None)

    def _start_phase(self, event: events.PhaseStarted) -> None:
        phases = self.phases.setdefault(self.host_of(event.meter_id), [])
        # A cluster's runs overlap, so their phases do not come in order.
        insort(phases, phase := self._follow_phase(event), key=attrgetter("started.t_us"))
        run = self.runs.get(event.run_id or 0)
        if run and run.queued.kind == RunKind.MEASURE and event.phase != PhaseName.TOTAL:
            run.named_phases.append(phase)

    def _measure_phase(self, phase: PhaseRecord, event: events.PhaseMeasured) -> None:
        super()._measure_phase(phase, event)
        if self._idles and self._idles[-1] is phase:
            # Live, the samples of an idle baseline come in after the next phases have begun.
            for later in reversed(self.phases.get(self.host_of(phase.started.meter_id), [])):
                if later is phase:
                    break
                later.idle_watts = self.idle_watts(later.started.meter_id, later.started.t_us)

    def _changed(self, run_id: int, t_us: int) -> None:
        insort(self._changes, t_us)
        super()._changed(run_id, t_us)
