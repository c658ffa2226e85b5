"""The one ranking: who leads in a metric, and who cannot be told from the leader."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from labconsole.metrics import CHOICES, CUSTOM, FORGETTING, STATE, TRANSFER, Fold, Metric
from labconsole.results.differences import Evidence, Method, evidence
from labconsole.results.variant import VariantResult
from labconsole.text import natural

_GAP_IN_A_SCORE = 0.02  # This much matters in a score that ends at 1, and this share in any other.
_GAP_IN_AN_ERROR = 0.05  # This share matters in an error that has no such end.


class Place(StrEnum):
    """How a row stands at the top of its rivals."""

    BEST = "best"  # It is better than each of them, beyond the noise.
    TIE = "tie"  # It is one of several that cannot be told apart.
    UNTESTED = "untested"  # It has the best figure, and nothing says how sure that is.


@dataclass(frozen=True, eq=False)
class Ranking:
    metric: Metric
    rows: Sequence[VariantResult]  # the best first
    baselines_aside: bool = False  # whether a baseline was not allowed to lead

    @classmethod
    def of(cls, rivals: Sequence[VariantResult], metric: Metric) -> "Ranking":
        """Trivial baselines are excluded from cost and forgetting, which they would always win."""
        free = metric.fold in (Fold.COST, Fold.NETSCORE) or metric in (FORGETTING, STATE, TRANSFER)
        eligible = [row for row in rivals if not (free and row.trivial)] or rivals
        return cls(metric, best_first(eligible, metric), len(eligible) < len(rivals))

    @classmethod
    def between(cls, one: VariantResult, other: VariantResult, metric: Metric) -> "Ranking":
        """Ranks two rows, even if one is a baseline."""
        return cls(metric, best_first([one, other], metric))

    @property
    def leader(self) -> VariantResult:
        return self.rows[0]

    @property
    def runner_up(self) -> VariantResult | None:
        return next(iter(self.rows[1:]), None)

    @cached_property
    def evidence(self) -> Mapping[VariantResult, Evidence]:
        """The test of the leader against each rival, the closest first."""
        return {rival: evidence(self.leader, rival, self.metric) for rival in self.rows[1:]}

    @property
    def tied(self) -> list[VariantResult]:
        """Return the rivals that are close behind, and within the noise.

        Noise can also hide a wide gap. Such a rival is not surely worse, but it does not tie.
        """
        close = gap_that_matters(self.metric, self.leader) / 2
        return [
            row
            for row, test in self.evidence.items()
            if test.differ is False and abs(test.lead.mean or 0.0) <= close
        ]

    @property
    def widest_gap(self) -> float | None:
        """Return the most by which the runner-up may be worse, if the gap has an interval."""
        lead = self.evidence[self.rows[1]].lead
        return None if lead.low is None or lead.high is None else max(-lead.low, lead.high)

    @property
    def is_level(self) -> bool:
        """Return whether the runner-up ties, and the interval rules out a gap that matters."""
        matters = gap_that_matters(self.metric, self.leader)
        return self.runner_up in self.tied and (self.widest_gap or 0.0) <= matters

    @property
    def weakest(self) -> tuple[VariantResult, Evidence]:
        """The rival over which the lead is least sure. A tested tie comes before an exact one."""

        def strength(test: Evidence) -> tuple[int, bool, bool, float]:
            by_sign = test.method is Method.SIGN
            return (False, None, True).index(test.differ), test.exact, by_sign, -test.p * by_sign

        return min(self.evidence.items(), key=lambda pair: strength(pair[1]))

    @cached_property
    def places(self) -> dict[VariantResult, Place]:
        """The leader and those that tie with it. A row without rivals has no place."""
        if not self.runner_up:
            return {}
        if self.tied:
            return dict.fromkeys([self.leader, *self.tied], Place.TIE)
        return {self.leader: Place.BEST if self.weakest[1].differ else Place.UNTESTED}


def gap_that_matters(metric: Metric, better: VariantResult) -> float:
    """Return the gap that would change a choice. Only a score that ranks models has one."""
    if metric.key not in (*CHOICES, CUSTOM.key):
        return math.inf
    if metric.bounds[1] == 1:
        return _GAP_IN_A_SCORE
    share = _GAP_IN_A_SCORE if metric.higher_is_better else _GAP_IN_AN_ERROR
    return share * abs(better.mean(metric) or 0.0)


def best_first(rows: Iterable[VariantResult], metric: Metric) -> list[VariantResult]:
    """Means that differ only by rounding go by label, so that every front end has one order."""
    sign = -1 if metric.higher_is_better else 1
    return sorted(
        rows, key=lambda row: (sign * float(f"{row.mean(metric) or 0.0:.12g}"), natural(row.label))
    )
