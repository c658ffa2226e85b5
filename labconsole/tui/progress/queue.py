"""Describes the queue for the progress pane: its columns, its tally, its headline and its bar."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from labconsole import text
from labconsole.results.labels import short_names
from labconsole.session.enums import PhaseName, Status
from labconsole.tui import wording
from labconsole.tui.widgets.grid import GridColumn, model_column
from labconsole.tui.widgets.lines import Span, Spans, first_that_fits, width_of

if TYPE_CHECKING:
    from labconsole.session.live.history import SessionState
    from labconsole.session.live.totals import RunTotals
    from labconsole.tui.feeds.feed import Feed

_STATE_CELLS = len(Status.CANCELLED)
_DATASET_CELLS = 16
_LONGEST_MODEL, _SHORTEST_MODEL = 30, 13
_SEGMENTS = "segments"


class Queue:
    """Holds the current state of the runs. It is built again when one of them changes."""

    def __init__(self, results: Sequence[RunTotals]) -> None:
        self.results = results
        self.counts = Counter(run.status for run in results)
        datasets = {run.run.dataset_name for run in results}
        # Datasets, seeds, splits and repeats get a column only where there are several.
        self._dataset = min(_DATASET_CELLS, max(map(len, datasets))) if len(datasets) > 1 else 0
        self._samples = [
            name
            for name in ("seed", "split", "repeat")
            if len({run.conditions[name] for run in results}) > 1
        ]
        self._variants = {run.variant for run in results}
        self._model = self._name_cells(_LONGEST_MODEL)
        fixed = [_STATE_CELLS, max(7, self._dataset)] if self._dataset else [_STATE_CELLS]
        self._others = sum(cells + 2 for cells in (*fixed, *map(len, self._samples))) + 1

    @property
    def full_width(self) -> int:
        return self._others + self._model + 2 + len(_SEGMENTS)

    @property
    def least_width(self) -> int:
        """The width needed with the models' names shortened, and the segments out of view."""
        return self._others + self._name_cells(_SHORTEST_MODEL)

    @property
    def has_ended(self) -> bool:
        return not (self.counts[Status.QUEUED] or self.counts[Status.RUNNING])

    def columns(self, width: int, pause: str) -> list[GridColumn[RunTotals]]:
        def sample(name: str) -> GridColumn[RunTotals]:
            return GridColumn(name, lambda run: wording.or_blank(run.conditions[name]), right=True)

        def state(run: RunTotals) -> Span:
            return Span(pause, "warn bold") if run is held else wording.status(run, pause)

        # Between two runs, a pause holds the next.
        waiting = (run for run in self.results if run.status == Status.QUEUED)
        held = next(waiting, None) if pause and not self.counts[Status.RUNNING] else None
        dataset: GridColumn[RunTotals] = GridColumn(
            "dataset", lambda run: run.run.dataset_name, limit=max(7, self._dataset)
        )
        room = max(_SHORTEST_MODEL, width - self._others - len(_SEGMENTS) - 2)
        return [
            GridColumn("state", state),
            model_column(lambda run: run.variant, self.results, room),
            *([dataset] if self._dataset else []),
            *map(sample, self._samples),
            GridColumn(_SEGMENTS, wording.segments_done, right=True),
        ]

    def title(self) -> str:
        """Runs that were stopped have not run, and are counted apart."""
        ran = self.counts[Status.DONE] + self.counts[Status.FAILED] + self.counts[Status.EXCLUDED]
        runs = f"{ran:,} of {text.plural(len(self.results), 'run')}"
        apart = self._tally(Status.FAILED, Status.CANCELLED, Status.INTERRUPTED, Status.EXCLUDED)
        return " · ".join([runs, *apart])

    def bar(self, current: RunTotals | None, seconds_left: float | None, width: int) -> Spans:
        if not self.results:
            return []
        if self.has_ended:
            note = ""
        elif seconds_left is None:
            note = " time left unknown"
        else:
            seconds = math.ceil(seconds_left)
            left = f"{seconds} s" if seconds < 60 else text.duration(seconds)
            note = f" about {left} left"
        share = len(current.segments) / (current.run.planned_segments or 1) if current else 0
        parts = {
            "accent": self.counts[Status.DONE] + self.counts[Status.EXCLUDED] + share,
            "bad": self.counts[Status.FAILED],
            "warn": self.counts[Status.CANCELLED] + self.counts[Status.INTERRUPTED],
        }
        cells, filled, runs, spans = max(0, width - len(note)), 0, 0.0, []
        for tone, count in parts.items():
            runs += count
            edge = round(cells * runs / len(self.results))
            spans.append(Span("━" * (edge - filled), tone))
            filled = edge
        return [*spans, Span("━" * (cells - filled), "faint"), Span(note, "muted")]

    def headline(self, feed: Feed, state: SessionState, width: int) -> Spans:
        current, phase, word = state.current, state.phase, wording.pause(feed, state)
        pause = [Span(f"{word}  ", "warn bold")] if word else []
        if feed.activity and phase is None:
            share = feed.activity.fraction
            return [
                *pause,
                Span(feed.activity.message + ("" if share is None else f" {share:.0%}")),
            ]
        if phase and phase.started.phase == PhaseName.IDLE:
            so_far = max(0, feed.now_us - phase.started.t_us) // 1_000_000
            return [*pause, Span(f"Measuring idle power, {so_far} s: leave the machine alone")]
        if current is None:
            return [*pause, self._between_runs(feed)]
        parts = []
        if planned := current.run.planned_segments:
            at = phase.started.segment if phase else None
            segment = min(planned, 1 + (len(current.segments) if at is None else at))
            parts.append(f"segment {segment}/{planned}")
        parts += [phase.started.phase] if phase else []
        parts += [] if state.epoch is None else [f"epoch {state.epoch + 1}"]
        detail = Span("  " + " · ".join(parts))
        room = max(8, width - width_of([*pause, detail]))
        return first_that_fits(
            width,
            [*pause, Span(wording.run_name(current), "bold"), detail],
            [*pause, Span(short_names(self._variants, room)[current.variant], "bold"), detail],
        )

    def _between_runs(self, feed: Feed) -> Span:
        counts = self.counts
        if feed.stopped and (counts[Status.INTERRUPTED] or counts[Status.QUEUED]):
            return Span("Interrupted. Press R to resume.", "warn")
        # The runner outlasts its last run by a moment, and may yet add rounds for `--precision`.
        if counts[Status.QUEUED] or feed.measuring or not self.results:
            return Span(("Waiting" if self.results else ""), "muted")
        tally = ", ".join(self._tally(Status.DONE, Status.FAILED, Status.CANCELLED))
        if self.results[-1].status == Status.CANCELLED:
            return Span(f"Stopped: {tally}", "warn")
        return Span(f"Finished: {tally}", "muted")

    def _name_cells(self, width: int) -> int:
        return max(map(len, ["model", *short_names(self._variants, width).values()]))

    def _tally(self, *statuses: Status) -> list[str]:
        return [f"{self.counts[status]:,} {status}" for status in statuses if self.counts[status]]
