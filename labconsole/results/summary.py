"""The one summary of a group: who wins, how surely, and whose cost that is set against."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from labconsole.metrics import ENERGY, TIME, Metric
from labconsole.results.baselines import is_below_chance
from labconsole.results.groups import ComparisonGroup, Results
from labconsole.results.ranking import Ranking, best_first
from labconsole.results.variant import VariantResult

# A rival that takes at most this share of the winner's cost is cheap.
_CHEAP = 0.5


class RivalReason(StrEnum):
    """What makes a model the rival in cost."""

    NEXT_CHEAPEST = "the next cheapest"
    TIED = "the cheapest model that ties with it"
    CHEAP = "the best model at half its cost or less"
    CHEAPER = "the best of the cheaper models"
    LEARNS = "the best model that uses the features"


@dataclass(frozen=True, eq=False)
class ResultSummary:
    """`answer.py` puts it into words."""

    group: ComparisonGroup
    ranking: Ranking  # by the group's score, or else by `cost`
    cost: Metric  # energy, or time where energy cannot be compared
    cost_rival: VariantResult | None = None  # the strongest of the cheap rivals
    rival_reason: RivalReason | None = None

    @property
    def winner(self) -> VariantResult:
        return self.ranking.leader

    @property
    def choice(self) -> VariantResult | None:
        """Return the row that the answer recommends."""
        return self.cost_rival if self.rival_reason is RivalReason.TIED else self.winner

    @property
    def cost_ranking(self) -> Ranking | None:
        """The winner and its rival in cost, the cheaper first."""
        rival = self.cost_rival
        return Ranking.between(self.winner, rival, self.cost) if rival else None

    @cached_property
    def unbeaten(self) -> Ranking | None:
        """Return the winner and the best trivial baseline, unless the winner is surely ahead."""
        score = self.group.score
        known = [row for row in self.group.baselines if score and row.mean(score) is not None]
        if not (score and known) or self.winner.trivial:
            return None
        pair = Ranking.between(self.winner, best_first(known, score)[0], score)
        return pair if pair.leader is not self.winner or pair.tied else None

    @property
    def is_cheapest_of_its_tie(self) -> bool:
        if is_below_chance(self.winner, self.group.baselines, self.ranking.metric):
            return False
        comparable, tied = self.group.rivals(self.winner, self.cost), self.ranking.tied
        ours = self.spent(self.winner)
        return bool(tied) and all(row in comparable and self.spent(row) > ours for row in tied)

    def spent(self, row: VariantResult) -> float:
        return row.mean(self.cost) or 0.0


def summarise(results: Results) -> list[ResultSummary]:
    """Gives a summary for each group over datasets, and none if no run has finished."""
    return [_summary(group) for group in results.groups]


def is_choice(results: Results, row: VariantResult) -> bool:
    """Return whether the answer recommends this row, which may be of one dataset or of several."""
    chosen = filter(None, (summary.choice for summary in summarise(results)))
    return any(row.first in choice.runs for choice in chosen)


def _summary(group: ComparisonGroup) -> ResultSummary:
    enough = min(len(group.rows), 2)
    if group.score is None:
        metered = max((group.rivals(row, ENERGY) for row in group.rows), key=len)
        cost, rows = (ENERGY, metered) if len(metered) >= enough else (TIME, group.rows)
        return ResultSummary(group, group.ranking(rows[0], cost), cost)
    ranking = group.rankings(group.score)[0]
    cost = ENERGY if len(group.rivals(ranking.leader, ENERGY)) >= enough else TIME
    return ResultSummary(
        group, ranking, cost, *_rival(group, ranking, group.ranking(ranking.leader, cost))
    )


def _rival(
    group: ComparisonGroup, by_score: Ranking, by_cost: Ranking
) -> tuple[VariantResult, RivalReason] | tuple[None, None]:
    """Neither a baseline nor a model that is worse than chance counts as a rival in cost."""
    winner, score, cost = by_score.leader, by_score.metric, by_cost.metric
    rivals, ours = [row for row in by_cost.rows if row is not winner], winner.mean(cost)
    if not rivals or ours is None:
        return None, None
    if winner.trivial and not rivals[0].trivial:
        return best_first(rivals, score)[0], RivalReason.LEARNS
    cheaper = [row for row in rivals if (row.mean(cost) or 0.0) < ours]
    if not cheaper:
        return rivals[0], RivalReason.NEXT_CHEAPEST
    cheaper = [row for row in cheaper if not is_below_chance(row, group.baselines, score)]
    if not cheaper:
        return None, None
    if tied := [row for row in cheaper if row in by_score.tied]:
        return tied[0], RivalReason.TIED
    if cheap := [row for row in cheaper if (row.mean(cost) or 0.0) <= _CHEAP * ours]:
        return best_first(cheap, score)[0], RivalReason.CHEAP
    return best_first(cheaper, score)[0], RivalReason.CHEAPER
