"""A `Tally` carries a run's totals on as segments finish, and never looks at one twice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labconsole import metrics
from labconsole.metrics import Fold
from labconsole.session import events
from labconsole.session.enums import TRAINING_PHASES, PhaseName
from labconsole.session.live.costs import Cost, PhaseRecord, total

Figures = dict[str, float | None]

_AVERAGED = [metric for metric in metrics.METRICS if metric.fold in (Fold.MEAN, Fold.NETSCORE)]
_PARTS: dict[str, str] = dict.fromkeys(TRAINING_PHASES, PhaseName.TRAIN)


@dataclass(frozen=True, slots=True)
class SegmentTotals:
    score: events.SegmentFinished  # with its `scores`, `pooled`, `retrained` and `note`
    phases: list[PhaseRecord]
    nothing: Cost  # what a part costs that has no phase

    def value(self, key: str) -> float | None:
        """Return one of this segment's scores."""
        return events.finite(self.score.scores.get(key))

    def cost(self, part: str) -> Cost:
        """Return the cost of `infer`, or of `train`, which includes watching for drift."""
        phases = [phase for phase in self.phases if _part_of(phase) == part]
        return Cost.of(phases) if phases else self.nothing

    @property
    def joules(self) -> float | None:
        return self.weighed_joules(1.0)

    def weighed_joules(self, alpha: float) -> float | None:
        by_part: Figures = {}
        for phase in self.phases:
            part, joules = _part_of(phase), phase.joules
            earlier = by_part.get(part, 0.0)
            by_part[part] = None if joules is None or earlier is None else earlier + joules
        train, infer = (by_part.get(part, self.nothing.joules) for part in ("train", "infer"))
        return None if train is None or infer is None else train + alpha * infer


def _part_of(phase: PhaseRecord) -> str:
    return _PARTS.get(phase.started.phase, phase.started.phase)


class Tally:
    def __init__(self, alpha: float | None) -> None:
        self.segments: list[SegmentTotals] = []
        self.finished: set[tuple[int | None, int | None]] = set()  # Each is an attempt's segment.
        self.fits = 0
        self._alpha = alpha
        self._cost: Cost | None = None
        self._latest: Figures = {}
        self._pooled: Figures = {}
        self._sums: Figures = {metric.key: 0.0 for metric in _AVERAGED}
        self._counts = dict.fromkeys(self._sums, 0)
        self._unscored_joules: float | None = 0.0

    def add(self, segments: Sequence[SegmentTotals]) -> None:
        self.segments += segments
        self._cost = self.cost_with(phase for segment in segments for phase in segment.phases)
        self.finished.update((s.score.attempt, s.score.segment) for s in segments)
        self.fits += sum(segment.score.retrained for segment in segments)
        if self._alpha is None:
            return
        scored = []
        for segment in segments:
            self._latest.update(segment.score.scores)
            self._pooled.update(segment.score.pooled)
            # In NetScore-T, the energy of segments without a score goes to the next that has one.
            joules = total([self._unscored_joules, segment.weighed_joules(self._alpha)])
            if any(segment.value(main.key) is not None for main in metrics.MAIN_SCORES):
                scored.append((segment, joules))
                joules = 0.0
            self._unscored_joules = joules
        for metric in _AVERAGED:
            source = metric.source or metric
            if metric.fold is Fold.MEAN:
                known = (segment for segment in segments if source.key in segment.score.scores)
                terms: list[float | None] = [
                    value for segment in known if (value := segment.value(source.key)) is not None
                ]
            else:
                terms = [
                    None if value is None else metrics.netscore(source, value, joules)
                    for segment, joules in scored
                    if (value := segment.value(source.key)) is not None
                    or not source.may_be_undefined
                ]
            self._sums[metric.key] = total([self._sums[metric.key], *terms])
            self._counts[metric.key] += len(terms)

    def flag(self, phase: PhaseRecord) -> None:
        """Take a flag that came after its phase's segment."""
        if self._cost and (phase.started.attempt, phase.started.segment) in self.finished:
            flags = tuple(phase.flags)
            joules = phase.joules if len(flags) == 1 else None  # An earlier flag has counted them.
            self._cost = self._cost.plus(Cost(0.0, 0.0, 0.0, flags, 0.0, joules or 0.0))

    def cost_with(self, phases: Iterable[PhaseRecord]) -> Cost | None:
        """Return the cost of the segments and of these phases, or None if nothing was billed."""
        if not (billed := [phase for phase in phases if phase.started.billed]):
            return self._cost
        return self._cost.plus(Cost.of(billed)) if self._cost else Cost.of(billed)

    def figures(self, logged: Figures, cost: Cost) -> Figures:
        whole = {name: events.finite(value) for name, value in (self._pooled | logged).items()}
        figures = {name: events.finite(value) for name, value in self._latest.items()} | whole
        for metric in metrics.METRICS:
            key = metric.key
            match metric.fold:
                case Fold.LATEST:
                    figures.setdefault(key, None)
                case Fold.RUN:
                    figures[key] = whole.get(key)
                case Fold.COST:
                    figures[key] = getattr(cost, key)
                case _ if not metric.stored or whole.get(key) is None:
                    summed, count = self._sums[key], self._counts[key]
                    figures[key] = summed / count if count and summed is not None else None
        return figures
