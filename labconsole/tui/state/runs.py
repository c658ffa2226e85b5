"""One run's history, and its result at any moment. It follows the SQL view `results`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labconsole.session import events


@dataclass(slots=True, eq=False)
class Phase:
    started: events.PhaseStarted
    source: str
    idle_watts: float | None = None  # the latest idle level when it began
    end_us: int | None = None
    cut_us: int | None = None  # when the recording stopped, for one that never ended
    measured: events.PhaseMeasured | None = None

    def open_at(self, t_us: float) -> bool:
        until_us = self.end_us or self.cut_us
        return self.started.t_us <= t_us and (until_us is None or t_us < until_us)

    @property
    def seconds(self) -> float | None:
        return None if self.end_us is None else (self.end_us - self.started.t_us) / 1e6

    @property
    def joules(self) -> float | None:
        return self.measured.joules if self.measured else None

    @property
    def net_joules(self) -> float | None:
        if self.joules is None or self.idle_watts is None or self.seconds is None:
            return None
        return self.joules - self.idle_watts * self.seconds


@dataclass(frozen=True, slots=True)
class Cost:
    """The sum of some phases. A figure is None if any phase's is unknown."""

    seconds: float | None
    joules: float | None
    net_joules: float | None
    note: str | None

    @classmethod
    def of(cls, phases: list[Phase]) -> Cost:
        measured = [phase.measured for phase in phases if phase.measured and phase.source != "none"]
        doubts = {
            "under-sampled": any(energy.samples < 2 for energy in measured),
            "partly covered": any(energy.coverage < 1 for energy in measured),
        }
        return cls(
            total(phase.seconds for phase in phases),
            total(phase.joules for phase in phases),
            total(phase.net_joules for phase in phases),
            ", ".join(doubt for doubt, found in doubts.items() if found) or None,
        )


@dataclass(frozen=True, slots=True)
class Segment:
    score: events.SegmentFinished
    phases: list[Phase]

    @property
    def joules(self) -> float | None:
        return total(phase.joules for phase in self.phases)

    def cost(self, name: str) -> Cost:
        return Cost.of([phase for phase in self.phases if phase.started.phase == name])


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    run: Run
    status: str
    started: bool
    error: str | None
    device: str | None
    energy_source: str
    segments: list[Segment]
    cost: Cost
    figures: dict[str, float | None]  # by the names of the columns of `results`


@dataclass(eq=False)
class Run:
    queued: events.RunQueued
    dataset: events.DatasetAdded | None
    attempts: list[tuple[events.RunStarted, str]] = field(default_factory=list)  # with the source
    endings: list[events.RunEnded] = field(default_factory=list)
    scores: list[events.SegmentFinished] = field(default_factory=list)
    phases: list[Phase] = field(default_factory=list)  # the billed ones
    trials: list[events.TrialFinished] = field(default_factory=list)
    changed_us: int = 0
    _latest: Result | None = None
    _waiting: Result | None = None

    @property
    def dataset_name(self) -> str:
        return self.dataset.dataset if self.dataset else ""

    @property
    def planned_segments(self) -> int | None:
        return self.dataset.segments if self.dataset and self.queued.kind == "stream" else None

    @cached_property
    def data_key(self) -> Hashable:
        dataset = self.dataset
        return dataset and (dataset.dataset, dataset.fingerprint, dataset.segments)

    @cached_property
    def rules(self) -> Hashable:
        """Runs that differ in these are never compared or pooled."""
        dataset = self.dataset
        return dataset and (dataset.row_order, dataset.preprocess, self.queued.decision)

    def touch(self, t_us: int) -> None:
        self.changed_us, self._latest = max(self.changed_us, t_us), None

    def result(self, t_us: float = math.inf) -> Result:
        """As things stood at `t_us`. Only a run caught in the middle is worked out afresh."""
        if t_us >= self.changed_us:
            self._latest = self._latest or self._work_out(t_us)
            return self._latest
        if self.attempts and t_us < self.attempts[0][0].t_us:
            self._waiting = self._waiting or self._work_out(-1)
            return self._waiting
        return self._work_out(t_us)

    def _work_out(self, t_us: float) -> Result:
        attempts = [pair for pair in self.attempts if pair[0].t_us <= t_us]
        started, source = attempts[-1] if attempts else (None, "none")
        since_us = started.t_us if started else 0
        ending = next((e for e in reversed(self.endings) if since_us <= e.t_us <= t_us), None)

        def superseded(score: events.SegmentFinished) -> bool:
            return any(
                later.attempt > score.attempt and later.first_segment <= score.segment
                for later, _ in attempts
            )

        by_segment: dict[tuple[int | None, int | None], list[Phase]] = {}
        for phase in self.phases:
            if phase.end_us is not None and phase.end_us <= t_us:
                place = (phase.started.attempt, phase.started.segment)
                by_segment.setdefault(place, []).append(phase)
        segments = [
            Segment(score, by_segment.get((score.attempt, score.segment), []))
            for score in self.scores
            if score.t_us <= t_us and not superseded(score)
        ]
        billed = [phase for segment in segments for phase in segment.phases]
        for (_, segment), phases in by_segment.items():
            if segment is None:  # a search or a command
                billed += phases
        cost = Cost.of(billed)
        return Result(
            self,
            ending.status if ending else "running" if started else "queued",
            started is not None,
            ending.error if ending else None,
            started.device if started else None,
            source,
            segments,
            cost,
            _figures(segments, cost),
        )


def total(values: Iterable[float | None]) -> float | None:
    """None when there is nothing to add, or any part is unknown."""
    parts = list(values)
    return None if not parts or None in parts else sum(parts)  # type: ignore[arg-type]


def mean(values: Iterable[float | None]) -> float | None:
    parts = list(values)
    whole = total(parts)
    return None if whole is None else whole / len(parts)


def _figures(segments: list[Segment], cost: Cost) -> dict[str, float | None]:
    figures = {"seconds": cost.seconds, "joules": cost.joules, "net_joules": cost.net_joules}
    if not segments:
        return figures
    scores = [segment.score for segment in segments]
    last = scores[-1]
    energies = [segment.joules for segment in segments]
    scales = [math.log10(joules + 1) for joules in energies if joules is not None and joules > 0]
    if len(scales) == len(scores) and all(scales):
        pairs = list(zip(scores, scales, strict=True))
        figures["netscore_ba"] = mean(s.balanced_accuracy / scale for s, scale in pairs)
        figures["netscore_ll"] = mean(1 / (s.log_loss + 1e-7) / scale for s, scale in pairs)
    return figures | {
        "balanced_accuracy": last.balanced_accuracy,
        "f1_macro": last.f1_macro,
        "log_loss": last.log_loss,
        "auc_roc": last.auc_roc,
        "prequential_accuracy": mean(
            s.prequential_accuracy for s in scores if s.prequential_accuracy is not None
        ),
        "backward_transfer": last.backward_transfer,
        "forgetting": last.forgetting,
        "state_bytes": last.state_bytes,
    }
