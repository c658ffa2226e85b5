"""A `Requirement` says how good a variant must be: above a floor, or as good as a rival."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from labconsole import metrics
from labconsole.errors import LabError
from labconsole.metrics import Metric
from labconsole.results.differences import evidence
from labconsole.results.groups import ComparisonGroup
from labconsole.results.measures import Measures
from labconsole.results.options import AdviceOptions
from labconsole.results.ranking import Ranking, best_first, gap_that_matters
from labconsole.results.summary import ResultSummary
from labconsole.results.variant import VariantResult
from labconsole.results.wording import capitalised
from labconsole.statistics.intervals import Interval


class Floor(StrEnum):
    """This says whether a variant reaches the score that was asked for. The best comes first."""

    MET = "yes"
    BARELY_MET = "within noise"
    UNTESTED = "yes, untested"
    BARELY_MISSED = "no, within noise"
    MISSED = "no"


@dataclass(frozen=True)
class Requirement:
    """The question as it applies to one task."""

    measures: Measures
    metric: Metric
    limit: float | None  # the worst value that will do
    tolerance: float | None = None
    current: VariantResult | None = None
    reference: VariantResult | None = None  # the variant that others must be as good as
    summary: ResultSummary | None = None  # It says who is good enough if nothing else was asked.

    @classmethod
    def of(cls, options: AdviceOptions, measures: Measures) -> "Requirement":
        metric = metrics.named(options.metric) if options.metric else measures.headline
        if options.at_most is not None:
            return cls(
                measures, measures.loss if metric.higher_is_better else metric, options.at_most
            )
        if options.at_least is not None and not metric.higher_is_better:
            raise LabError(f"A lower {metric.name} is better. Give its limit to --at-most.")
        # A floor of 0 asks nothing of an accuracy, but it does of R squared.
        asks_nothing = options.at_least == metric.bounds[0]
        return cls(measures, metric, None if asks_nothing else options.at_least)

    def among(
        self,
        rivals: Sequence[VariantResult],
        current: VariantResult | None,
        tolerance: float | None,
    ) -> "Requirement":
        """A limit stands alone unless a tolerance is given too."""
        if self.limit is None and tolerance is None and current is None:
            summary = ResultSummary(ComparisonGroup(rivals, self.metric))
            return replace(self, reference=summary.best, summary=summary)
        compares = self.limit is None or tolerance is not None
        reference = (current or best_first(rivals, self.metric)[0]) if compares else None
        return replace(self, tolerance=tolerance, current=current, reference=reference)

    @property
    def word(self) -> str:
        """The metric in short, such as "accuracy"."""
        return self.measures.word if self.metric is self.measures.headline else self.metric.name

    @property
    def heading(self) -> str:
        return capitalised(self.word)

    @property
    def bound(self) -> str:
        return "floor" if self.metric.higher_is_better else "limit"

    @property
    def phrase(self) -> str:
        """Such as "a balanced accuracy of 0.85", or "the AUC of lightgbm, within the noise"."""
        name, parts = self.metric.name, []
        if self.limit is not None:
            article = "an" if name[0].isupper() else "a"  # R squared, RMSE, MAE and AUC
            less = "" if self.metric.higher_is_better else " or less"
            parts.append(f"{article} {name} of {self.limit:g}{less}")
        if self.reference:
            margin = "the noise" if self.tolerance is None else f"{self.tolerance:g}"
            whose = "the current" if self.current else "the best"
            parts.append(f"{whose} {name} to within {margin}")
        return " and ".join(parts)

    def merit(self, value: float) -> float:
        """Higher for a better value."""
        return value if self.metric.higher_is_better else -value

    def shortfall(self, row: VariantResult, rival: VariantResult) -> Interval:
        """Return by how much the row scores worse than its rival, on the same rows."""
        better, worse = (rival, row) if self.metric.higher_is_better else (row, rival)
        return evidence(better, worse, self.metric).lead

    def judge(self, row: VariantResult) -> Floor:
        verdicts = [self._by_limit(row), self._by_reference(row)]
        return max(verdicts, key=list(Floor).index)

    def _by_reference(self, row: VariantResult) -> Floor:
        if self.summary and not self.summary.has_learnt(row):
            return Floor.MISSED
        if not self.reference or self.reference is row:
            return Floor.MET
        loss, allowed = self.shortfall(row, self.reference), self.tolerance or 0.0
        if loss.low is None or loss.high is None:
            return Floor.UNTESTED if (loss.mean or 0.0) <= allowed else Floor.MISSED
        if loss.low > allowed:
            return Floor.MISSED
        if self.tolerance is not None:  # It is a promise, so the whole interval must keep it.
            return Floor.MET if loss.high <= allowed else Floor.BARELY_MISSED
        pair = Ranking.between(row, self.reference, self.metric)
        if not (row in self.summary.equals if self.summary else pair.leader is row or pair.tied):
            return Floor.BARELY_MISSED
        surely = loss.high <= gap_that_matters(self.metric, self.reference)
        return Floor.MET if surely else Floor.BARELY_MET

    def _by_limit(self, row: VariantResult) -> Floor:
        if self.limit is None:
            return Floor.MET
        limit, score = self.merit(self.limit), row.sampling_interval(self.metric)
        reached = self.merit(score.mean or 0.0) >= limit
        if score.low is None or score.high is None:
            return Floor.UNTESTED if reached else Floor.MISSED
        worst, best = sorted(map(self.merit, (score.low, score.high)))
        if reached:
            return Floor.MET if worst >= limit else Floor.BARELY_MET
        return Floor.BARELY_MISSED if best >= limit else Floor.MISSED
