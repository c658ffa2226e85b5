"""The metrics by which runs are compared, and what to call them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from labconsole import metrics
from labconsole.metrics import CUSTOM, Fold, Metric

STUDIED_MODEL = "imlp"
# An R squared under this has more than twice the squared error of predicting the mean.
FAR_BELOW = -1.0


@dataclass(frozen=True)
class Measures:
    """Rankings and reports take their scores from here, so that they suit any task and metric."""

    task: str
    headline: Metric  # the score that ranks models
    custom: Metric = CUSTOM  # the user's function, under its name and with its direction

    @property
    def word(self) -> str:
        """Return the headline in short, as in "accuracy against energy"."""
        return "accuracy" if self.headline is metrics.ACCURACY else self.headline.name

    @property
    def stem(self) -> str:
        """Return the headline as it stands in a column's name, such as `accuracy_gain`."""
        return "accuracy" if self.headline is metrics.ACCURACY else self.headline.key

    @property
    def loss(self) -> Metric:
        return metrics.loss_of(self.task)

    def named(self, metric: Metric) -> Metric:
        return self.custom if metric is CUSTOM else metric

    def scores(self, datasets: int = 1) -> tuple[Metric, ...]:
        """The headline and then the errors, of those that have a mean over so many datasets."""
        errors = (m for m in metrics.for_task(self.task) if m.headline and m.in_target_units)
        found = dict.fromkeys((self.headline, self.loss, *errors))
        return tuple(metric for metric in found if datasets == 1 or not metric.in_target_units)

    @property
    def ranked(self) -> tuple[Metric, ...]:
        """Those that are ranked and tested across datasets."""
        return tuple(dict.fromkeys((self.headline, *metrics.ranked(self.task))))

    @cached_property
    def continual(self) -> tuple[Metric, ...]:
        return tuple(metric for metric in metrics.CONTINUAL if metric.applies_to(self.task))

    @property
    def prequential(self) -> Metric | None:
        """The score on each segment before it is learned."""
        return next((metric for metric in self.continual if metric.fold is Fold.MEAN), None)


def measures_of(run: Mapping[str, object]) -> Measures:
    return measures_among([run])


def measures_among(runs: Sequence[Mapping[str, object]], asked: str | None = None) -> Measures:
    """Return the one choice for runs that are compared: that asked for, or else the newest stored.

    A metric is passed over if the task lacks it, or if it has no mean over these datasets.
    """
    task, function = (runs[0].get(name) for name in ("task", "score_function"))
    [task] = metrics.tasks_among([task])
    several = len({run.get("dataset") for run in runs}) > 1
    for name in (asked, *(run.get("metric") for run in reversed(runs))):
        is_ours = name == function if metrics.is_function(name) else name in metrics.CHOICES
        metric = metrics.named(str(name)) if is_ours else None
        if metric and metric.applies_to(task) and not (several and metric.in_target_units):
            return _measures(task, metric, function)
    return _measures(task, metrics.headline(task), function)


@cache
def _measures(task: str, headline: Metric, function: object) -> Measures:
    custom = metrics.named(str(function)) if metrics.is_function(function) else CUSTOM
    return Measures(task, headline, custom)
