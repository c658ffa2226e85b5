"""The metrics by which each task's runs are compared, and what to call them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from labconsole import metrics
from labconsole.metrics import Fold, Metric

STUDIED_MODEL = "imlp"
# An R squared under this has more than twice the squared error of predicting the mean.
FAR_BELOW = -1.0


@dataclass(frozen=True)
class Measures:
    """Rankings and reports take their scores from here, so that they suit any task."""

    task: str
    word: str  # the headline in short, as in "accuracy against energy"
    stem: str  # the headline in a column's name, as in `accuracy_gain`

    @property
    def headline(self) -> Metric:
        return metrics.headline(self.task)

    @property
    def loss(self) -> Metric:
        return metrics.loss_of(self.task)

    def scores(self, datasets: int = 1) -> tuple[Metric, ...]:
        """The headline and then the errors, of those that have a mean over so many datasets."""
        errors = (m for m in metrics.for_task(self.task) if m.headline and m.in_target_units)
        found = dict.fromkeys((self.headline, self.loss, *errors))
        return tuple(metric for metric in found if datasets == 1 or not metric.in_target_units)

    @property
    def ranked(self) -> tuple[Metric, ...]:
        """Those that are ranked and tested across datasets."""
        return metrics.ranked(self.task)

    @cached_property
    def continual(self) -> tuple[Metric, ...]:
        return tuple(metric for metric in metrics.CONTINUAL if metric.applies_to(self.task))

    @property
    def prequential(self) -> Metric | None:
        """The score on each segment before it is learned."""
        return next((metric for metric in self.continual if metric.fold is Fold.MEAN), None)


CLASSIFICATION = Measures("classification", "accuracy", "accuracy")
REGRESSION = Measures("regression", metrics.R2.name, metrics.R2.key)
BY_TASK = {measures.task: measures for measures in (CLASSIFICATION, REGRESSION)}


def measures_of(run: Mapping[str, object]) -> Measures:
    return BY_TASK.get(str(run.get("task")), CLASSIFICATION)
