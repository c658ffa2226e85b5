"""A session's events are folded into runs and their totals, without a query."""

from abc import ABC, abstractmethod

from labconsole.session import events
from labconsole.session.enums import PhaseName, RunKind, Status
from labconsole.session.live.costs import PhaseRecord
from labconsole.session.live.totals import RunHistory

_MOST_KEPT_SEGMENTS = 1024


class SessionFold(ABC):
    """This base follows the runs, meters and idle levels. A subclass decides what else is kept."""

    def __init__(self, *, alpha: float | None = 1.0) -> None:
        """Without an `alpha` only costs are totalled, which is quicker."""
        self._alpha = alpha
        self.runs: dict[int, RunHistory] = {}
        self.datasets: dict[int, events.DatasetAdded] = {}
        self.meters: dict[int, events.MeterOpened] = {}
        self.end_us = 0
        self._phases_by_id: dict[int, PhaseRecord] = {}
        self._early: list[events.Stored] = []
        self._idles: list[PhaseRecord] = []

    def add(self, event: events.Stored) -> None:
        # Live, progress arrives at once but a meter only when it is on disk, which can be later.
        if isinstance(event, events.PROGRESS) and (self._early or self._meter_unknown(event)):
            self._early.append(event)
            return
        if isinstance(event, events.SessionOpened):
            self.abandon()
        if event.t_us > self.end_us:
            self.end_us = event.t_us
        self._fold(event)

    def abandon(self) -> None:
        """End whatever a kill left open, since the recording has stopped."""
        for run_id, run in self.runs.items():
            if run.result().status == Status.RUNNING:
                attempt = run.attempts[-1][0].attempt
                self.add(events.RunEnded(self.end_us, run_id, attempt, status=Status.INTERRUPTED))

    def idle_watts(self, meter_id: int, t_us: float) -> float | None:
        for idle in reversed(self._idles):
            if idle.started.meter_id == meter_id and (idle.end_us or 0) <= t_us:
                return (
                    idle.joules / idle.seconds if idle.joules is not None and idle.seconds else None
                )
        return None

    def _fold(self, event: events.Stored) -> None:
        phase = self._phases_by_id.get(getattr(event, "phase_id", 0))
        match event:  # The commonest come first.
            case events.PhaseStarted():
                self._start_phase(event)
            case events.PhaseEnded() if phase:
                phase.end_us, phase.cpu_seconds = event.t_us, event.cpu_seconds
            case events.PhaseMeasured() if phase:
                self._measure_phase(phase, event)
            case events.SegmentFinished() if event.run_id in self.runs:
                self._add_to_run(self.runs[event.run_id], event)
            case events.EpochFinished() | events.Warned():
                pass  # neither changes a run's totals
            case events.SecondMeasured() if phase:
                phase.second = event
            case events.PhaseMarked() if phase and event.meter_id == phase.started.meter_id:
                phase.stored_flags += (event.mark,)
                if phase.started.billed and phase.started.run_id in self.runs:
                    self.runs[phase.started.run_id].flag(phase)
                    self._changed(phase.started.run_id, event.t_us)
            case events.RunQueued():
                dataset = None if event.dataset_id is None else self.datasets.get(event.dataset_id)
                self.runs[event.run_id] = RunHistory(event, dataset, self._alpha)
                self._changed(event.run_id, event.t_us)
            case events.DatasetAdded():
                self.datasets[event.dataset_id] = event
            case events.MeterOpened():
                self.meters[event.meter_id] = event
                early, self._early = self._early, []
                for held in early:
                    self.add(held)
            case _ if (run_id := getattr(event, "run_id", None)) in self.runs:
                self._add_to_run(self.runs[run_id], event)

    def _meter_unknown(self, event: events.Stored) -> bool:
        starts = (events.RunStarted, events.PhaseStarted)
        return isinstance(event, starts) and event.meter_id not in self.meters

    def _add_to_run(self, run: RunHistory, event: events.Stored) -> None:
        match event:
            case events.RunStarted():
                run.attempts.append((event, self.meters[event.meter_id]))
            case events.RunEnded():
                run.endings.append(event)
            case events.SegmentFinished():
                run.scores.append(event)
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

    @abstractmethod
    def _start_phase(self, event: events.PhaseStarted) -> None: ...

    def _follow_phase(self, event: events.PhaseStarted) -> PhaseRecord:
        idle_watts = self.idle_watts(event.meter_id, event.t_us)
        phase = PhaseRecord(event, self.meters.get(event.meter_id), idle_watts)
        self._phases_by_id[event.phase_id] = phase
        if (run := self.runs.get(event.run_id or 0)) and run.counts(event):
            run.add_phase(phase)
        return phase

    def _measure_phase(self, phase: PhaseRecord, event: events.PhaseMeasured) -> None:
        phase.measured, phase.end_us = event, event.t_us
        started = phase.started
        if started.phase == PhaseName.IDLE and started.run_id is None:
            if event.joules is not None and phase.seconds:
                self._idles.append(phase)
        elif started.billed and started.segment is None and started.run_id in self.runs:
            self._changed(started.run_id, event.t_us)

    def _changed(self, run_id: int, t_us: int) -> None:
        self.runs[run_id].touch(t_us)


class SessionTotals(SessionFold):
    """This keeps only the totals of finished runs and long streams, so its memory stays flat.

    The events must come in the order in which they were stored. A long stream's totals may lack
    a flag that came late, so whatever shows flags must read the file or a `SessionHistory`.
    """

    def _start_phase(self, event: events.PhaseStarted) -> None:
        run = self.runs.get(event.run_id or 0)
        if event.run_id is None or (run and run.counts(event) and not _is_done(run)):
            self._follow_phase(event)

    def _add_to_run(self, run: RunHistory, event: events.Stored) -> None:
        if not _is_done(run) or isinstance(event, events.RunStarted):
            super()._add_to_run(run, event)
        elif isinstance(event, events.ConditionSet):
            run.conditions.append(event)
        if _is_done(run):
            for phase in run.phases:
                self._phases_by_id.pop(phase.started.phase_id, None)
            run.keep_only_totals()
        elif len(run.scores) >= _MOST_KEPT_SEGMENTS and run.queued.kind == RunKind.STREAM:
            for phase in run.shed_segments():
                del self._phases_by_id[phase.started.phase_id]


def _is_done(run: RunHistory) -> bool:
    """A run that is measured again is no longer done."""
    if not run.endings:
        return False
    latest = run.attempts[-1][0].attempt if run.attempts else 0
    return any(ending.status == Status.DONE and ending.attempt >= latest for ending in run.endings)
