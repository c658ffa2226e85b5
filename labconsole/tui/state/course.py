"""The course of a session, folded from its events. Live runs and playback feed the same fold.

Nothing is overwritten, so playback asks how things stood at any time without folding again.
"""

import math
from array import array
from bisect import bisect_right, insort
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from labconsole.session import events
from labconsole.tui.state.runs import Phase, Result, Run

_PROGRESS = (events.RunStarted, events.PhaseStarted, events.PhaseEnded, events.EpochFinished)


@dataclass(frozen=True, eq=False)
class Moment:
    """How things stood at one time."""

    course: "Course"
    results: list[Result]  # the very same list for as long as no result changes
    current: Result | None  # the run in progress that started last
    meter: events.MeterOpened | None
    phase: Phase | None  # the one that is open
    epoch: int | None
    idle_watts: float | None
    warnings: list[events.Warned]


class Course:
    def __init__(self) -> None:
        self.runs: dict[int, Run] = {}
        self.datasets: dict[int, events.DatasetAdded] = {}
        self.meters: dict[int, events.MeterOpened] = {}
        self.plans: list[events.PlanAdded] = []
        self.phases: dict[str, list[Phase]] = {}  # by host, in order of start
        self.gaps: list[events.SamplesLost] = []
        self.warnings: list[events.Warned] = []
        self.variants: dict[str, int] = {}  # numbered as they come, which fixes their colours
        self.segment_ends = array("q")
        self.end_us = 0
        self._phases_by_id: dict[int, Phase] = {}
        self._early: list[events.Stored] = []
        self._idles: list[Phase] = []
        self._epoch_times, self._epochs = array("q"), array("q")
        self._changes = array("q")  # when any result changed
        self._cached: tuple[int, list[Result], Result | None] = (0, [], None)

    def add(self, event: events.Stored) -> None:
        # Live, progress is told at once but a meter only when it is on disk, so it can come later.
        if isinstance(event, _PROGRESS) and (self._early or self._meter_unknown(event)):
            self._early.append(event)
            return
        if isinstance(event, events.SessionOpened):
            self.abandon()
        self.end_us = max(self.end_us, event.t_us)
        match event:
            case events.EpochFinished():
                self.add_epochs([event.t_us], [event.epoch])
            case events.PhaseStarted():
                self._start_phase(event)
            case events.PhaseEnded() if event.phase_id in self._phases_by_id:
                self._phases_by_id[event.phase_id].end_us = event.t_us
            case events.PhaseMeasured() if event.phase_id in self._phases_by_id:
                self._measure_phase(self._phases_by_id[event.phase_id], event)
            case events.SegmentFinished() if event.run_id in self.runs:
                self._changed(event.run_id, event.t_us).scores.append(event)
                insort(self.segment_ends, event.t_us)
            case events.RunQueued():
                dataset = None if event.dataset_id is None else self.datasets.get(event.dataset_id)
                self.runs[event.run_id] = Run(event, dataset)
                self.variants.setdefault(event.variant, len(self.variants))
                self._changed(event.run_id, event.t_us)
            case events.RunStarted() if event.run_id in self.runs:
                source = self._source_of(event.meter_id)
                self._changed(event.run_id, event.t_us).attempts.append((event, source))
            case events.RunEnded() if event.run_id in self.runs:
                self._changed(event.run_id, event.t_us).endings.append(event)
            case events.TrialFinished() if event.run_id in self.runs:
                self._changed(event.run_id, event.t_us).trials.append(event)
            case events.DatasetAdded():
                self.datasets[event.dataset_id] = event
            case events.MeterOpened():
                self.meters[event.meter_id] = event
                early, self._early = self._early, []
                for held in early:
                    self.add(held)
            case events.PlanAdded():
                self.plans.append(event)
            case events.SamplesLost():
                self.gaps.append(event)
            case events.Warned():
                self.warnings.append(event)

    def add_epochs(self, times_us: Iterable[int], epochs: Iterable[int]) -> None:
        """A night has millions, and the console shows only which one is in progress."""
        self._epoch_times.extend(times_us)
        self._epochs.extend(epochs)

    def abandon(self) -> None:
        """The recording has stopped, so whatever a kill left open ends here."""
        for phases in self.phases.values():
            if phases[-1].end_us is None:
                phases[-1].cut_us = phases[-1].cut_us or self.end_us
        for run_id, run in self.runs.items():
            if run.result().status == "running":
                attempt = run.attempts[-1][0].attempt
                self.add(events.RunEnded(self.end_us, run_id, attempt, "interrupted"))

    def host_of(self, meter_id: int) -> str:
        meter = self.meters.get(meter_id)
        return meter.host if meter else ""

    def at(self, t_us: float = math.inf) -> Moment:
        revision = bisect_right(self._changes, t_us)
        if self._cached[0] != revision:
            results = [run.result(t_us) for run in self.runs.values() if run.queued.t_us <= t_us]
            running = [result for result in results if result.status == "running"]
            current = max(running, key=lambda r: r.run.attempts[-1][0].t_us, default=None)
            self._cached = (revision, results, current)
        _, results, current = self._cached
        meter = self._meter(t_us, current)
        phase = self.phase_at(meter.host, t_us) if meter else None
        epochs = bisect_right(self._epoch_times, t_us)
        in_phase = phase and epochs and self._epoch_times[epochs - 1] >= phase.started.t_us
        return Moment(
            self,
            results,
            current,
            meter,
            phase,
            self._epochs[epochs - 1] if in_phase else None,
            self._idle_watts(meter.meter_id, t_us) if meter else None,
            [warning for warning in self.warnings if warning.t_us <= t_us],
        )

    def phase_at(self, host: str, t_us: float) -> Phase | None:
        phases = self.phases.get(host, [])
        started = bisect_right(phases, t_us, key=lambda phase: phase.started.t_us)
        return phases[started - 1] if started and phases[started - 1].open_at(t_us) else None

    def _meter_unknown(self, event: events.Stored) -> bool:
        starts = (events.RunStarted, events.PhaseStarted)
        return isinstance(event, starts) and event.meter_id not in self.meters

    def _source_of(self, meter_id: int) -> str:
        meter = self.meters.get(meter_id)
        return meter.source if meter else "none"

    def _meter(self, t_us: float, current: Result | None) -> events.MeterOpened | None:
        if current:
            started = [start for start, _ in current.run.attempts if start.t_us <= t_us]
            return self.meters.get(started[-1].meter_id)
        opened = [meter for meter in self.meters.values() if meter.t_us <= t_us]
        return opened[-1] if opened else next(iter(self.meters.values()), None)

    def _idle_watts(self, meter_id: int, t_us: float) -> float | None:
        for idle in reversed(self._idles):
            if idle.started.meter_id == meter_id and (idle.end_us or 0) <= t_us:
                return (
                    idle.joules / idle.seconds if idle.joules is not None and idle.seconds else None
                )
        return None

    def _start_phase(self, event: events.PhaseStarted) -> None:
        phase = Phase(
            event, self._source_of(event.meter_id), self._idle_watts(event.meter_id, event.t_us)
        )
        self._phases_by_id[event.phase_id] = phase
        phases = self.phases.setdefault(self.host_of(event.meter_id), [])
        insort(phases, phase, key=attrgetter("started.t_us"))  # a cluster's runs overlap
        if event.billed and event.run_id in self.runs:
            self.runs[event.run_id].phases.append(phase)

    def _measure_phase(self, phase: Phase, event: events.PhaseMeasured) -> None:
        phase.measured, phase.end_us = event, event.t_us
        started = phase.started
        if (
            started.phase == "idle"
            and started.run_id is None
            and event.joules is not None
            and phase.seconds
        ):
            self._idles.append(phase)
            # Live, the samples of an idle come in after the next phases have begun.
            for later in reversed(self.phases[self.host_of(started.meter_id)]):
                if later is phase:
                    break
                later.idle_watts = self._idle_watts(later.started.meter_id, later.started.t_us)
        elif started.billed and started.segment is None and started.run_id in self.runs:
            self._changed(started.run_id, event.t_us)

    def _changed(self, run_id: int, t_us: int) -> Run:
        insort(self._changes, t_us)
        run = self.runs[run_id]
        run.touch(t_us)
        return run
