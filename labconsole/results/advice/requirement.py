"""How good a variant must be, and whether it is."""

from dataclasses import dataclass
from enum import StrEnum

from labconsole import metrics
from labconsole.errors import LabError
from labconsole.metrics import Metric
from labconsole.results.measures import Measures
from labconsole.results.options import AdviceOptions
from labconsole.results.wording import capitalised
from labconsole.statistics.intervals import Interval


class Floor(StrEnum):
    """Whether a variant reaches the score that was asked for."""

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
        """Such as "a balanced accuracy of 0.85". Empty without a limit."""
        if self.limit is None:
            return ""
        article = "an" if self.metric.name[0].isupper() else "a"  # R squared, RMSE, MAE and AUC
        less = "" if self.metric.higher_is_better else " or less"
        return f"{article} {self.metric.name} of {self.limit:g}{less}"

    def merit(self, value: float) -> float:
        """Higher for a better value."""
        return value if self.metric.higher_is_better else -value

    def judge(self, score: Interval) -> Floor:
        if self.limit is None:
            return Floor.MET
        limit = self.merit(self.limit)
        reached = self.merit(score.mean or 0.0) >= limit
        if score.low is None or score.high is None:
            return Floor.UNTESTED if reached else Floor.MISSED
        worst, best = sorted(map(self.merit, (score.low, score.high)))
        if reached:
            return Floor.MET if worst >= limit else Floor.BARELY_MET
        return Floor.BARELY_MISSED if best >= limit else Floor.MISSED
