"""The `Narrator` reports what the runner is doing when there is no console."""

import json
from collections.abc import Iterable

from labconsole.cli.progress import Bar
from labconsole.cli.results import warning_line
from labconsole.data.describe import describe, describe_briefly
from labconsole.data.streams.stream import Summary
from labconsole.notices.runs import Busy
from labconsole.power.identity import kind_of
from labconsole.results.measures import measures_of
from labconsole.session import events as ev
from labconsole.session.enums import PhaseName, RunKind, Status
from labconsole.session.live.fold import SessionTotals
from labconsole.session.live.totals import RunHistory

_AFTER_THE_STREAM: dict[str, str] = {
    PhaseName.SERVE: "serving",
    PhaseName.START_UP: "timing a job's start-up",
    PhaseName.AUDIT: "auditing leakage",
}


class Narrator:
    def __init__(self, bar: Bar, *, verbose: bool = False, introduces: bool = True) -> None:
        """If it `introduces`, it names the datasets, the meter and the session's file."""
        self.said: set[str] = set()  # This holds warnings and errors, which the results leave out.
        self.verbose, self.introduces = verbose, introduces
        self.failure: str | None = None
        self.finished = False
        self._bar = bar
        self._history = SessionTotals()
        self._shares: dict[int, float] = {}  # how much of each run is done
        self._once: set[object] = set()
        self._doing: str | ev.PhaseStarted = "Starting"  # A phase is worded only when drawn.
        self._epoch = ""
        self._recording = False

    def say(self, line: str) -> None:
        self._bar.say(line)

    def recall_all(self, events: Iterable[ev.Stored], notes: Iterable[str]) -> None:
        """Silently take in the events from before a resume, and then print the notes."""
        for event in events:
            self._take_in(event)
        for note in notes:
            self.say(note)

    def hear(self, event: ev.Event) -> None:
        if isinstance(event, (ev.PhaseEnded, ev.PhaseMeasured)):  # No cost is narrated.
            return
        if isinstance(event, ev.PhaseStarted):
            if event.run_id is not None:
                self._doing, self._epoch = event, ""
            return
        self._recording |= isinstance(event, ev.SessionOpened)
        if self._recording and isinstance(event, ev.Stored):
            self._take_in(event)
        runs = self._history.runs
        match event:
            case ev.MeterOpened() if self._recording and kind_of(event.source).has_readings:
                self._say_once(meter_line(event, verbose=self.verbose))
            case ev.DatasetAdded() if self.introduces:
                summary = Summary(**json.loads(event.summary) | {"warnings": ()})
                for line in dataset_lines(summary, verbose=self.verbose):
                    self._say_once(line, (summary.name, line))
            case ev.Warned():
                self._warn(event)
            case ev.Activity():
                if event.in_line:
                    self._say_once(event.message)
                self._doing, self._epoch = event.message, ""
                self._bar(event.message, self._fraction() if runs else event.fraction)
            case ev.RunStarted():
                self._doing, self._epoch = f"{_title(runs[event.run_id])}: warming up", ""
            case ev.TrialFinished():
                run = runs[event.run_id]
                self._doing = f"{_title(run)}: {_trials_done(run)}"
            case ev.EpochFinished():
                self._epoch = f", epoch {event.epoch + 1}"
            case ev.RunEnded():
                if self.verbose or (event.error and event.error not in self.said):
                    self.say(self._ending(event))
                    self.said.add(event.error or "")
            case ev.RecordingFailed():
                self.failure = event.message
            case ev.QueueEmptied():
                self.finished = True

    def draw(self) -> None:
        if isinstance(doing := self._doing, ev.PhaseStarted):
            run = self._history.runs[doing.run_id or 0]
            doing = f"{_title(run)}: {_place(run, doing)}"
        self._bar(doing + self._epoch, self._fraction())

    def _take_in(self, event: ev.Stored) -> None:
        if self.verbose or not isinstance(event, ev.SegmentFinished):  # Tallies are slow.
            self._history.add(event)
        run = self._history.runs.get(getattr(event, "run_id", None) or 0)
        match event:
            case ev.SegmentFinished() if run:
                self._shares[event.run_id] = (event.segment + 1) / (run.planned_segments or 1)
            case ev.TrialFinished() if run:
                self._shares[event.run_id] = (event.trial + 1) / _trials(run)
            case ev.RunEnded() if event.status != Status.INTERRUPTED:
                self._shares[event.run_id] = 1

    def _fraction(self) -> float:
        return sum(self._shares.values()) / max(len(self._history.runs), 1)

    def _say_once(self, line: str, key: object = None) -> None:
        if (key or line) not in self._once:
            self._once.add(key or line)
            self.say(line)

    def _warn(self, event: ev.Warned) -> None:
        """Print only the first warning of each kind about runs.

        A busy machine is left to the results, since a disturbed run may yet be measured again.
        """
        run = self._history.runs.get(event.run_id or 0)
        if run and (event.kind == Busy.KIND or event.kind in self._once):
            return
        dataset = run.dataset if run else self._history.datasets.get(event.dataset_id or 0)
        about = {"dataset": dataset and dataset.dataset, "variant": run and run.queued.variant}
        self._say_once(warning_line(about | {"message": event.message}), run and event.kind)
        self.said.add(event.message)

    def _ending(self, event: ev.RunEnded) -> str:
        run = self._history.runs[event.run_id]
        line = f"Run {event.run_id}/{len(self._history.runs)} {event.status}: {_title(run)}"
        totals = run.result()
        headline = measures_of(totals.conditions).headline
        score = totals.figures.get(headline.key)
        if event.error or score is None:
            return f"{line}: {event.error}" if event.error else line
        return f"{line}, {headline.name} {headline.show(score)}"


def dataset_lines(summary: Summary, *, verbose: bool) -> list[str]:
    """A dataset's first split speaks for the others."""
    if summary.split:
        return []
    return describe(summary) if verbose else [describe_briefly(summary)]


def meter_line(meter: ev.MeterOpened, *, verbose: bool) -> str:
    which = "Meter" if meter.beside_meter_id is None else "Second meter"
    where = f" on {meter.host}" if meter.environment else ""
    if not verbose:
        is_fallback = meter.reason and kind_of(meter.source).label
        why = " (`labconsole meter` says why)" if is_fallback else ""
        return f"{which}{where}: {meter.source}{why}."
    why = f" Chosen because {meter.reason.rstrip('.')}." if meter.reason else ""
    return f"{which}{where}: {meter.source}, {meter.description.rstrip('.')}.{why}"


def _title(run: RunHistory) -> str:
    queued = run.queued
    title = f"{queued.variant} on {run.dataset_name}"
    if queued.kind == RunKind.TUNE:
        return title
    samples = {each.name: each.value for each in run.conditions if each.name in ("split", "repeat")}
    return ", ".join([title, f"seed {queued.seed}", *(f"{k} {v}" for k, v in samples.items())])


def _place(run: RunHistory, phase: ev.PhaseStarted) -> str:
    if phase.segment is not None:
        return f"segment {phase.segment + 1}/{run.planned_segments}"
    if phase.phase == PhaseName.TUNE:
        return _trials_done(run) if run.trials else "searching"
    return _AFTER_THE_STREAM.get(phase.phase, "fitting again to resume")


def _trials(run: RunHistory) -> int:
    return max(json.loads(run.queued.settings)["trials"], 1)


def _trials_done(run: RunHistory) -> str:
    return f"{run.trials[-1].trial + 1}/{_trials(run)} trials done"
