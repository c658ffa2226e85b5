"""A session, folded from its events. The recorder, a live console and playback all use this.

Nothing is overwritten, so playback asks how things stood at any time without folding again.
"""

import math
from array import array
from bisect import bisect_right, insort
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from labconsole.session import events
from labconsole.session.enums import PhaseName, Status
from labconsole.session.live.costs import PhaseRecord
from labconsole.session.live.totals import RunHistory, RunTotals


@dataclass(frozen=True, eq=False)
class SessionState:
    """How things stood at one time."""

    history: "SessionHistory"
    results: list[RunTotals]  # the very same list for as long as no result changes
    current: RunTotals | None  # the run in progress that started last
    meter: events.MeterOpened | None
    phase: PhaseRecord | None  # the one that is open
    epoch: int | None
    idle_watts: float | None
    warnings: list[events.Warned]


class SessionHistory:
    def __init__(self, *, alpha: float = 1.0, totals_only: bool = False) -> None:
        """`totals_only` keeps memory flat: it frees all but the totals of the runs that are done.

        The events must then come in the order in which they were stored.
        """
        self._alpha, self._totals_only = alpha, totals_only
        self.runs: dict[int, RunHistory] = {}
        self.datasets: dict[int, events.DatasetAdded] = {}
        self.meters: dict[int, events.MeterOpened] = {}
        self.plans: list[events.PlanAdded] = []
        self.phases: dict[str, list[PhaseRecord]] = {}  # by host, in order of start
        self.gaps: list[events.SamplesLost] = []
        self.warnings: list[events.Warned] = []
        self.variants: dict[str, int] = {}  # numbered as they come, which fixes their colours
        self.segment_ends = array("q")
        self.end_us = 0
        self._phases_by_id: dict[int, PhaseRecord] = {}
        self._early: list[events.Stored] = []
        self._idles: list[PhaseRecord] = []
        self._epoch_times, self._epochs = array("q"), array("q")
        self._changes = array("q")  # when any result changed
        self._cached: tuple[int, list[RunTotals], RunTotals | None] = (0, [], None)

    def add(self, event: events.Stored) -> None:
        # Live, progress is told at once but a meter only when it is on disk, so it can come later.
        if isinstance(event, events.PROGRESS) and (self._early or self._meter_unknown(event)):
            self._early.append(event)
            return
        if isinstance(event, events.SessionOpened):
            self.abandon()
        self.end_us = max(self.end_us, event.t_us)
        match event:
            case events.EpochFinished():
                if not self._totals_only:
                    self.add_epochs([event.t_us], [event.epoch])
            case events.PhaseStarted():
                self._start_phase(event)
            case events.PhaseEnded() if event.phase_id in self._phases_by_id:
                self._phases_by_id[event.phase_id].end_us = event.t_us
            case events.PhaseMeasured() if event.phase_id in self._phases_by_id:
                self._measure_phase(self._phases_by_id[event.phase_id], event)
            case events.SecondMeasured() if event.phase_id in self._phases_by_id:
                self._phases_by_id[event.phase_id].second = event
            case events.PhaseMarked() if event.phase_id in self._phases_by_id:
                self._flag_phase(self._phases_by_id[event.phase_id], event)
            case events.RunQueued():
                dataset = None if event.dataset_id is None else self.datasets.get(event.dataset_id)
                self.runs[event.run_id] = RunHistory(event, dataset, self._alpha)
                self.variants.setdefault(event.variant, len(self.variants))
                self._changed(event.run_id, event.t_us)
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
            case _ if (run_id := getattr(event, "run_id", None)) in self.runs:
                self._add_to_run(self.runs[run_id], event)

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
            if run.result().status == Status.RUNNING:
                attempt = run.attempts[-1][0].attempt
                self.add(events.RunEnded(self.end_us, run_id, attempt, status=Status.INTERRUPTED))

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

    def _meter_unknown(self, event: events.Stored) -> bool:
        starts = (events.RunStarted, events.PhaseStarted)
        return isinstance(event, starts) and event.meter_id not in self.meters

    def second_meter_of(self, meter_id: int) -> events.MeterOpened | None:
        return next((m for m in self.meters.values() if m.beside_meter_id == meter_id), None)

    def _add_to_run(self, run: RunHistory, event: events.Stored) -> None:
        if self._is_frozen(run):
            if isinstance(event, events.ConditionSet):
                run.conditions.append(event)
                run.keep_only_totals()
            return
        match event:
            case events.RunStarted():
                run.attempts.append((event, self.meters[event.meter_id]))
            case events.RunEnded():
                run.endings.append(event)
            case events.SegmentFinished():
                run.scores.append(event)
                if not self._totals_only:
                    insort(self.segment_ends, event.t_us)
            case events.ConditionSet():
                run.conditions.append(event)
            case events.ScoreLogged():
                run.logged.append(event)
            case events.BlocksSummed():
                run.blocks.append(event)
            case events.ServingMeasured():
                run.serving.append(event)
            case events.TrialFinished():
                run.trials.append(event)
        self._changed(run.queued.run_id, event.t_us)
        if self._is_frozen(run):
            for phase in run.phases:
                self._phases_by_id.pop(phase.started.phase_id, None)
            run.keep_only_totals()

    def _is_frozen(self, run: RunHistory) -> bool:
        return self._totals_only and any(end.status == Status.DONE for end in run.endings)

    def _meter(self, t_us: float, current: RunTotals | None) -> events.MeterOpened | None:
        if current:
            started = [start for start, _ in current.run.attempts if start.t_us <= t_us]
            return self.meters.get(started[-1].meter_id)
        firsts = [meter for meter in self.meters.values() if meter.beside_meter_id is None]
        opened = [meter for meter in firsts if meter.t_us <= t_us]
        return opened[-1] if opened else next(iter(firsts), None)

    def idle_watts(self, meter_id: int, t_us: float) -> float | None:
        for idle in reversed(self._idles):
            if idle.started.meter_id == meter_id and (idle.end_us or 0) <= t_us:
                return (
                    idle.joules / idle.seconds if idle.joules is not None and idle.seconds else None
                )
        return None

    def _start_phase(self, event: events.PhaseStarted) -> None:
        run = None if event.run_id is None else self.runs.get(event.run_id)
        counts = run is not None and run.counts(event) and not self._is_frozen(run)
        if self._totals_only and not counts and event.run_id is not None:
            return
        idle_watts = self.idle_watts(event.meter_id, event.t_us)
        phase = PhaseRecord(event, self.meters.get(event.meter_id), idle_watts)
        self._phases_by_id[event.phase_id] = phase
        if not self._totals_only:
            phases = self.phases.setdefault(self.host_of(event.meter_id), [])
            insort(phases, phase, key=attrgetter("started.t_us"))  # a cluster's runs overlap
        if run and counts:
            run.phases.append(phase)

    def _flag_phase(self, phase: PhaseRecord, event: events.PhaseMarked) -> None:
        if event.meter_id == phase.started.meter_id:
            phase.stored_flags += (event.mark,)
            if phase.started.billed and phase.started.run_id in self.runs:
                self._changed(phase.started.run_id, event.t_us)

    def _measure_phase(self, phase: PhaseRecord, event: events.PhaseMeasured) -> None:
        phase.measured, phase.end_us = event, event.t_us
        started = phase.started
        if (
            started.phase == PhaseName.IDLE
            and started.run_id is None
            and event.joules is not None
            and phase.seconds
        ):
            self._idles.append(phase)
            # Live, the samples of an idle come in after the next phases have begun.
            for later in reversed(self.phases.get(self.host_of(started.meter_id), [])):
                if later is phase:
                    break
                later.idle_watts = self.idle_watts(later.started.meter_id, later.started.t_us)
        elif started.billed and started.segment is None and started.run_id in self.runs:
            self._changed(started.run_id, event.t_us)

    def _changed(self, run_id: int, t_us: int) -> None:
        if not self._totals_only:
            insort(self._changes, t_us)
        self.runs[run_id].touch(t_us)
