"""Tells a headless user what the runner is doing."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from labconsole import text
from labconsole.cli.progress import Bar
from labconsole.cli.results import warning_line
from labconsole.data.describe import describe
from labconsole.data.stream import Summary
from labconsole.session import events as ev


@dataclass
class _Run:
    title: str
    dataset: str
    variant: str
    steps: int  # segments, or a search's trials
    done: int = 0
    accuracy: float | None = None
    status: str | None = None


class Narrator:
    def __init__(self, bar: Bar) -> None:
        self.failure: str | None = None
        self.finished = False
        self._bar = bar
        self._datasets: dict[int | None, ev.DatasetAdded] = {}
        self._runs: dict[int | None, _Run] = {}
        self._meters: set[str] = set()
        self._doing, self._epoch = "Starting", ""
        self._recording = False

    def say(self, line: str) -> None:
        self._bar.say(line)

    def recall_all(self, events: Iterable[ev.Event], notes: Iterable[str]) -> None:
        for event in events:
            self.recall(event)
        for note in notes:
            self.say(note)

    def recall(self, event: ev.Event) -> None:
        """Take in an event without a word, as for what came before a resume."""
        match event:
            case ev.DatasetAdded():
                self._datasets[event.dataset_id] = event
            case ev.RunQueued():
                self._runs[event.run_id] = _new_run(event, self._datasets[event.dataset_id])
            case ev.SegmentFinished():
                run = self._runs[event.run_id]
                run.done, run.accuracy = (
                    event.segment + 1,
                    (event.pooled or event.scores).get("balanced_accuracy"),
                )
            case ev.TrialFinished():
                run = self._runs[event.run_id]
                run.done = event.trial + 1
                self._doing = f"{run.title}: {run.done}/{run.steps} trials done"
            case ev.RunEnded() if event.status != "interrupted":
                self._runs[event.run_id].status = event.status

    def hear(self, event: ev.Event) -> None:
        self.recall(event)
        match event:
            case ev.SessionOpened():
                self._recording = True
            case ev.MeterOpened() if self._recording and event.source != "none":
                self._announce_meter(event)
            case ev.DatasetAdded():
                summary = Summary(**json.loads(event.summary) | {"warnings": ()})
                for line in describe(summary):
                    self._bar.say(line)
            case ev.Warned():
                self._bar.say(self._warning(event))
            case ev.Activity():
                self._doing, self._epoch = event.message, ""
                self._bar(event.message, self._fraction() if self._runs else event.fraction)
            case ev.RunStarted():
                self._doing, self._epoch = f"{self._runs[event.run_id].title}: warming up", ""
            case ev.PhaseStarted() if event.run_id is not None:
                self._doing, self._epoch = self._place(event), ""
            case ev.EpochFinished():
                self._epoch = f", epoch {event.epoch + 1}"
            case ev.RunEnded():
                self._bar.say(self._ending(event))
            case ev.RecordingFailed():
                self.failure = event.message
            case ev.QueueEmptied():
                self.finished = True

    def draw(self) -> None:
        self._bar(self._doing + self._epoch, self._fraction())

    def _fraction(self) -> float:
        runs = self._runs.values()
        done = sum(1 if run.status else run.done / max(run.steps, 1) for run in runs)
        return done / max(len(runs), 1)

    def _place(self, phase: ev.PhaseStarted) -> str:
        run = self._runs[phase.run_id]
        if phase.segment is not None:
            return f"{run.title}: segment {phase.segment + 1}/{run.steps}"
        trials = f"{run.done}/{run.steps} trials done" if run.done else "searching"
        return f"{run.title}: {trials if phase.phase == 'tune' else 'fitting again to resume'}"

    def _announce_meter(self, meter: ev.MeterOpened) -> None:
        line = meter_line(meter)
        if line not in self._meters:
            self._meters.add(line)
            self._bar.say(line)

    def _warning(self, event: ev.Warned) -> str:
        run, dataset = self._runs.get(event.run_id), self._datasets.get(event.dataset_id)
        name = run.dataset if run else dataset and dataset.dataset
        return warning_line(
            {"dataset": name, "variant": run and run.variant, "message": event.message}
        )

    def _ending(self, event: ev.RunEnded) -> str:
        run = self._runs[event.run_id]
        line = f"Run {event.run_id}/{len(self._runs)} {event.status}: {run.title}"
        if event.error or run.accuracy is None:
            return f"{line}: {event.error}" if event.error else line
        return f"{line}, balanced accuracy {text.score(run.accuracy)}"


def meter_line(meter: ev.MeterOpened) -> str:
    which = "Meter" if meter.beside_meter_id is None else "Second meter"
    where = f" on {meter.host}" if meter.environment else ""
    why = f" Chosen because {meter.reason.rstrip('.')}." if meter.reason else ""
    return f"{which}{where}: {meter.source}, {meter.description.rstrip('.')}.{why}"


def _new_run(run: ev.RunQueued, dataset: ev.DatasetAdded) -> _Run:
    title = f"{run.variant} on {dataset.dataset}"
    if run.kind == "tune":
        trials = json.loads(run.settings)["trials"]
        return _Run(title, dataset.dataset, run.variant, trials)
    return _Run(f"{title}, seed {run.seed}", dataset.dataset, run.variant, dataset.segments)
