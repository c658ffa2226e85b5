"""A run's events give its totals at any moment. A test compares them with the view `results`."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

from labconsole import conditions
from labconsole.notices.flags import energy_note
from labconsole.session import events
from labconsole.session.enums import TRAINING_PHASES, Annotation, PhaseName, RunKind, Status
from labconsole.session.live.costs import Cost, PhaseRecord
from labconsole.session.live.tally import Figures, SegmentTotals, Tally


@dataclass(frozen=True, eq=False)
class RunTotals:
    run: "RunHistory"
    status: str
    started: bool
    error: str | None
    traceback: str | None
    device: str | None
    energy_source: str
    conditions: dict[str, conditions.Value]  # by the names of labconsole.conditions
    segments: list[SegmentTotals]
    fits: int  # the segments in which the model was fitted or updated
    cost: Cost
    figures: Figures  # by the keys of labconsole.metrics, and the names of a user's own scores
    blocks: list[str]  # the `sums` of the view `block_sums`
    serving: list[events.ServingMeasured]
    annotations: list[events.Annotated]  # those in force: the run's, and its variant's new names

    def annotated(self, kind: Annotation) -> str | None:
        return next((e.text for e in reversed(self.annotations) if e.kind == kind), None)

    @property
    def variant(self) -> str:
        """The variant's latest name. A measured command keeps its line."""
        queued = self.run.queued
        is_command = queued.kind == RunKind.MEASURE and queued.variant != queued.model
        return (not is_command and self.annotated(Annotation.RENAME)) or queued.variant

    @property
    def task(self) -> str | None:
        """This is None for a run without a dataset."""
        task = self.conditions["task"]
        return None if task is None else str(task)

    @cached_property
    def row(self) -> dict[str, Any]:
        """Return the totals under the column names of `results`, with `block_sums` added."""
        queued, dataset = self.run.queued, self.run.dataset
        return {
            **self.figures,
            **self.conditions,
            **{name: getattr(queued, name) for name in _QUEUED_COLUMNS},
            **{name: getattr(dataset, name, None) for name in _DATASET_COLUMNS},
            "model": (queued.kind == RunKind.MEASURE and self.annotated(Annotation.RENAME))
            or queued.model,
            "variant": self.variant,
            "exclusion": self.annotated(Annotation.EXCLUDE),
            "planned_segments": dataset and dataset.segments,
            "segments": len(self.segments),
            "fits": self.fits,
            "status": self.status,
            "error": self.error,
            "traceback": self.traceback,
            "cpu_seconds": self.cost.cpu_seconds,
            "flagged_joules": self.cost.flagged_joules,
            "energy_note": energy_note(self.cost.flags),
            "energy_flags": list(map(str, self.cost.flags)),
            "comparison_key": conditions.comparison_key(self.conditions),
            "block_sums": self.blocks,
        }


_QUEUED_COLUMNS = (
    *("run_id", "uid", "kind", "settings", "incremental", "network", "tuning_uid", "dataset_id"),
)
_DATASET_COLUMNS = ("dataset", "fingerprint", "task_id", "generated")


@dataclass(eq=False)
class RunHistory:
    queued: events.RunQueued
    dataset: events.DatasetAdded | None
    alpha: float | None = 1.0
    attempts: list[tuple[events.RunStarted, events.MeterOpened]] = field(default_factory=list)
    endings: list[events.RunEnded] = field(default_factory=list)
    conditions: list[events.ConditionSet] = field(default_factory=list)
    scores: list[events.SegmentFinished] = field(default_factory=list)
    logged: list[events.ScoreLogged] = field(default_factory=list)
    blocks: list[events.BlocksSummed] = field(default_factory=list)
    serving: list[events.ServingMeasured] = field(default_factory=list)
    phases: list[PhaseRecord] = field(default_factory=list)  # those that `counts`
    named_phases: list[PhaseRecord] = field(default_factory=list)  # all that the user marked
    trials: list[events.TrialFinished] = field(default_factory=list)
    annotations: list[events.Annotated] = field(default_factory=list)  # of its whole variant
    changed_us: int = 0
    _by_segment: dict[tuple[int | None, int | None], list[PhaseRecord]] = field(
        default_factory=dict
    )
    _outside_segments: list[PhaseRecord] = field(default_factory=list)
    _tally: Tally | None = None
    _tallied: tuple[int, int] = (0, 0)  # It is of so many attempts and `scores`.
    _has_shed: bool = False
    _latest: RunTotals | None = None
    _waiting: RunTotals | None = None

    @property
    def dataset_name(self) -> str:
        return self.dataset.dataset if self.dataset else ""

    @property
    def planned_segments(self) -> int | None:
        streams = self.queued.kind == RunKind.STREAM
        return self.dataset.segments if self.dataset and streams else None

    def counts(self, phase: events.PhaseStarted) -> bool:
        """A user's own segments may lie inside a billed phase, and say how that splits."""
        return phase.billed or (
            self.queued.kind == RunKind.MEASURE
            and phase.segment is not None
            and phase.phase in (*TRAINING_PHASES, PhaseName.INFER)
        )

    def add_phase(self, phase: PhaseRecord) -> None:
        self.phases.append(phase)
        if (segment := phase.started.segment) is None:
            self._outside_segments.append(phase)
        else:
            self._by_segment.setdefault((phase.started.attempt, segment), []).append(phase)

    def flag(self, phase: PhaseRecord) -> None:
        if self._tally:
            self._tally.flag(phase)

    def touch(self, t_us: int) -> None:
        self.changed_us, self._latest = max(self.changed_us, t_us), None
        if not self.attempts:
            self._waiting = None

    def result(self, t_us: float = math.inf) -> RunTotals:
        """Return the totals at `t_us`. The same object comes back until something changes."""
        if t_us >= self.changed_us:
            self._latest = self._latest or self._compute(math.inf)
            return self._latest
        if self.attempts and t_us < (start_us := self.attempts[0][0].t_us):
            self._waiting = self._waiting or self._compute(start_us - 1)
            return self._waiting
        return self._compute(t_us)

    def keep_only_totals(self) -> None:
        """Free the segments of a run that is done. Only its conditions can change after this."""
        given = self._conditions(math.inf, *(self.attempts[-1] if self.attempts else (None, None)))
        self._latest = replace(self.result(), conditions=given, segments=[], blocks=[])
        self.phases, self.scores, self.blocks, self._outside_segments = [], [], [], []
        self._by_segment, self._tally = {}, None

    def shed_segments(self) -> list[PhaseRecord]:
        """Free a running stream's finished segments, whose totals stay. Return their phases."""
        self.result()
        assert self._tally
        shed = [
            phase for place in self._tally.finished for phase in self._by_segment.pop(place, ())
        ]
        self.phases = [*self._outside_segments, *chain.from_iterable(self._by_segment.values())]
        self.scores, self.blocks, self._tally.segments, self._tally.finished = [], [], [], set()
        self._tallied, self._has_shed, self._latest = (self._tallied[0], 0), True, None
        return shed

    def _tally_at(self, t_us: float, attempts: list[events.RunStarted], nothing: Cost) -> Tally:
        """A stream's tally is carried on. A user's own phase may end after its segment."""
        count = bisect_right(self.scores, t_us, key=attrgetter("t_us"))
        tally, (attempted, first) = self._tally, self._tallied
        # A resume goes on after every finished segment, or else from the start.
        resumed = self._has_shed and all(later.first_segment for later in attempts[attempted:])
        carried = self.queued.kind == RunKind.STREAM and (attempted == len(attempts) or resumed)
        if not (tally and carried and first <= count):
            tally, first, self._has_shed = Tally(self.alpha), 0, False
        scores = self.scores[first:count]
        for later in attempts:
            number, redone = later.attempt, later.first_segment
            scores = [s for s in scores if s.attempt >= number or s.segment < redone]
        phases = (self._by_segment.get((score.attempt, score.segment), ()) for score in scores)
        ended = (_ended(some, t_us) for some in phases)
        tally.add(list(map(SegmentTotals, scores, ended, repeat(nothing))))
        self._tally, self._tallied = tally, (len(attempts), count)
        return tally

    def _compute(self, t_us: float) -> RunTotals:
        attempts = [pair for pair in self.attempts if pair[0].t_us <= t_us]
        started, meter = attempts[-1] if attempts else (None, None)
        since_us = started.t_us if started else 0
        ending = next((e for e in reversed(self.endings) if since_us <= e.t_us <= t_us), None)
        source = meter.source if meter else "none"
        tally = self._tally_at(t_us, [e for e, _ in attempts], self._cost_of_nothing(source))
        first_attempt = max((e.attempt for e, _ in attempts if not e.first_segment), default=0)
        outside = _ended(self._outside_segments, t_us)  # A command has such phases.
        current = (p for p in outside if (p.started.attempt or first_attempt) >= first_attempt)
        cost = tally.cost_with(current) or Cost.of([])
        logged = {e.name: events.finite(e.value) for e in self.logged if e.t_us <= t_us}
        # An undo takes the place of the annotation whose id it has.
        latest = {e.annotation_id: e for e in self.annotations if e.t_us <= t_us}
        annotations = [
            e
            for e in latest.values()
            if e.kind == Annotation.RENAME
            or (e.run_id == self.queued.run_id and e.kind != Annotation.UNDO)
        ]
        status = ending.status if ending else Status.RUNNING if started else Status.QUEUED
        excluded = any(e.kind == Annotation.EXCLUDE for e in annotations)
        return RunTotals(
            run=self,
            annotations=annotations,
            status=Status.EXCLUDED if excluded else status,
            started=started is not None,
            error=ending.error if ending else None,
            traceback=ending.traceback if ending else None,
            device=started.device if started else None,
            energy_source=source,
            conditions=self._conditions(t_us, started, meter),
            segments=tally.segments.copy(),
            fits=tally.fits,
            cost=cost,
            figures=tally.figures(logged, cost),
            blocks=[e.sums for e in self.blocks if (e.attempt, e.segment) in tally.finished],
            serving=[e for e in self.serving if e.t_us <= t_us and e.attempt >= first_attempt],
        )

    def _cost_of_nothing(self, source: str) -> Cost:
        if self.queued.kind != RunKind.STREAM:  # a user may have worked outside any phase
            return Cost(None, None, None)
        joules = None if source == "none" else 0.0
        return Cost(0.0, joules, joules)

    def _conditions(
        self, t_us: float, started: events.RunStarted | None, meter: events.MeterOpened | None
    ) -> dict[str, Any]:
        queued, dataset = self.queued, self.dataset
        stored = {e.name: e.value for e in self.conditions if e.t_us <= t_us}
        cumulative = queued.kind == RunKind.STREAM and not queued.incremental
        return {
            **{n: getattr(queued, n) for n in ("model", "variant", "seed", "decision", "threads")},
            "row_order": dataset and dataset.row_order,
            "preprocess": dataset and dataset.preprocess,
            "device": started and started.device,
            "host": meter and meter.host,
            "energy_source": meter and meter.source,
            "meter_settings": meter and meter.settings,
            **conditions.resolve(stored, on_dataset=dataset is not None, cumulative=cumulative),
        }


def _ended(phases: Iterable[PhaseRecord], t_us: float) -> list[PhaseRecord]:
    return [phase for phase in phases if phase.end_us is not None and phase.end_us <= t_us]
