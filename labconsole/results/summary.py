"""A `ResultSummary` is the decision on one group: which variant to use, and against which rival."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from labconsole.metrics import ENERGY, TIME, Metric
from labconsole.results.baselines import is_below_chance
from labconsole.results.groups import ComparisonGroup, Results
from labconsole.results.ranking import Ranking, best_first
from labconsole.results.variant import VariantResult

_CHEAP = 0.5  # A rival that takes at most this share of the choice's cost is cheap.
_SUMMARIES: WeakKeyDictionary[Results, list["ResultSummary"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ResultSummary:
    """`answer.py` puts it into words."""

    group: ComparisonGroup

    @cached_property
    def ranking(self) -> Ranking:
        """Rank the variants by their score, or by their cost if they have none.

        Trivial baselines take part only if nothing else ran.
        """
        if not (score := self.group.score):
            rows = self._metered if self.cost is ENERGY else self.group.rows
            return self.group.ranking(rows[0], self.cost)
        ranking = self.group.rankings(score)[0]
        return Ranking(score, [row for row in ranking.rows if not row.trivial] or ranking.rows)

    @cached_property
    def cost(self) -> Metric:
        """Return energy, or time where the best variant's energy compares with no other's."""
        if not self.group.score:
            return ENERGY if len(self._metered) >= min(len(self.group.rows), 2) else TIME
        metered = set(self.group.rivals(self.best, ENERGY)).intersection(self.ranking.rows)
        enough = self.best in metered and len(metered) >= min(len(self.ranking.rows), 2)
        return ENERGY if enough else TIME

    @property
    def best(self) -> VariantResult:
        return self.ranking.leader

    @cached_property
    def baseline(self) -> VariantResult | None:
        """Return the best trivial baseline, whether it was run or scored beside the models."""
        score = self.ranking.metric
        rows = [*self.group.baselines, *(row for row in self.group.rows if row.trivial)]
        known = [row for row in rows if self.group.score and row.mean(score) is not None]
        return next(iter(best_first(known, score)), None)

    @cached_property
    def equals(self) -> list[VariantResult]:
        """Return the best variant and those that tie with it, if they have learnt something."""
        if not self.has_learnt(self.best):
            return []
        baselines, score = self.group.baselines, self.ranking.metric
        tied = (row for row in self.ranking.tied if not is_below_chance(row, baselines, score))
        return [self.best, *filter(self.has_learnt, tied)]

    @cached_property
    def choice(self) -> VariantResult | None:
        """Return the cheapest of the equals. A command is chosen only if it is surely cheapest."""
        if not self.group.score:
            return self.best if self.ranking.runner_up and self.ranking.weakest[1].differ else None
        priced = self.priced(self.equals) or self.equals[:1]
        return min(priced, key=self.spent, default=None)

    @cached_property
    def rival(self) -> VariantResult | None:
        """Return the variant that the choice is set against.

        That is the best one, or else the costliest that ties with it, or else the second best.
        """
        if self.choice not in (None, self.best):
            return self.best
        return max(self.priced(self.equals[1:]), key=self.spent, default=self.ranking.runner_up)

    @cached_property
    def cheaper(self) -> VariantResult | None:
        """Return the best variant that costs less than the choice, preferring a cheap one."""
        ours, score = self.spent(self.choice or self.best), self.ranking.metric
        rows = [
            row
            for row in self.priced(self.ranking.rows)
            if self.spent(row) < ours and not is_below_chance(row, self.group.baselines, score)
        ]
        cheap = [row for row in rows if self.spent(row) <= _CHEAP * ours]
        return next(iter(cheap or rows), None)

    def against_baseline(self, row: VariantResult) -> Ranking | None:
        """Rank a variant and the best trivial baseline, if there is one."""
        return Ranking.between(row, self.baseline, self.ranking.metric) if self.baseline else None

    def priced(self, rows: Sequence[VariantResult]) -> list[VariantResult]:
        """Keep the rows whose cost compares with that of the best."""
        rivals = self.group.rivals(self.best, self.cost)
        return [row for row in rows if row in rivals]

    def spent(self, row: VariantResult) -> float:
        return row.mean(self.cost) or 0.0

    def has_learnt(self, row: VariantResult) -> bool:
        """Return whether it scores better than every trivial baseline, and ties with none."""
        pair = self.against_baseline(row)
        return not row.trivial and (not pair or (pair.leader is row and not pair.tied))

    @property
    def _metered(self) -> list[VariantResult]:
        return max((self.group.rivals(row, ENERGY) for row in self.group.rows), key=len)


def summarise(results: Results) -> list[ResultSummary]:
    """Return a summary for each group over datasets. There is none until a run has finished."""
    if results not in _SUMMARIES:
        _SUMMARIES[results] = list(map(ResultSummary, results.groups))
    return _SUMMARIES[results]


def is_choice(results: Results, row: VariantResult) -> bool:
    """Return whether the answer recommends this row, which may be of one dataset or of several."""
    chosen = filter(None, (summary.choice for summary in summarise(results)))
    return any(row.first in choice.runs for choice in chosen)
