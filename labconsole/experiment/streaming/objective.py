"""An `Objective` is the user's measure on one dataset: the metric, and the positive class."""

import inspect
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labconsole import metrics
from labconsole.data.streams.stream import Stream, Summary
from labconsole.data.table import folded, level_numbers
from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.plugins.importing import import_named
from labconsole.tasks import Answer, Targets

_RARE_SHARE = 0.25


@dataclass(frozen=True)
class Objective:
    metric: str | None = None  # a metric's key or `module:function`; None is the task's own
    positive: str | None = None  # the class that the user named
    class_names: tuple[str, ...] = ()
    class_counts: tuple[int, ...] = ()

    @classmethod
    def on(
        cls, summary: Summary, metric: str | None = None, positive: str | None = None
    ) -> "Objective":
        return cls(metric, positive, summary.class_names, summary.class_counts)

    @property
    def function(self) -> str | None:
        return self.metric if metrics.is_function(self.metric) else None

    @property
    def positive_label(self) -> int | None:
        """Return the class that was named, or else the rarer of two."""
        if self.positive is not None:
            return self.class_names.index(self.positive)
        counts = self.class_counts
        return int(counts[1] <= counts[0]) if len(counts) == 2 else None

    def call(self, targets: Targets, answer: Answer, chosen: Targets) -> float:
        """Call the user's function as scikit-learn calls a metric. NaN stands for undefined."""
        assert self.function
        function, label = import_named(self.function), self.positive_label
        if label is not None:
            targets, chosen = (targets == label).astype(int), (chosen == label).astype(int)
            answer = answer[:, label]
        elif self.class_names:
            names = np.array(level_numbers(self.class_names) or self.class_names)
            names = names.astype(int) if names.dtype == float and not (names % 1).any() else names
            targets, chosen = names[targets], names[chosen]
        given = answer if _takes_probabilities(function) else chosen
        try:
            with warnings.catch_warnings(action="ignore"):
                value = float(function(targets.copy(), given.copy()))
        except Exception as error:
            raise LabError(
                f"The metric {self.function} failed ({type(error).__name__}: {error}). It must "
                "take the truth and the answers, and return one number."
            ) from error
        return value if math.isfinite(value) else math.nan

    def check(self, targets: Targets) -> None:
        """Try the user's function on perfect answers, so that a faulty one refuses the plan."""
        if self.function:
            classes = len(self.class_names)
            sample = targets[np.unique(targets, return_index=True)[1][:1000]].repeat(2)
            answer = sample[:, None] == np.arange(classes) if classes else sample
            self.call(sample, answer.astype(float), sample)


def objectives_of(plan: Plan, streams: Sequence[Stream]) -> dict[Stream, Objective]:
    """Return each stream's objective. An option that suits none of them refuses the plan."""
    objectives = {stream: _objective(plan, stream.summary) for stream in streams}
    first, chosen = streams[0].summary, objectives.values()
    if plan.metric and not any(o.metric == metrics.canonical(plan.metric) for o in chosen):
        suited = [key for key, metric in metrics.CHOICES.items() if metric.applies_to(first.task)]
        raise LabError(
            f"{first.name} is {first.task}, which has no {metrics.named(plan.metric).name}. "
            f"Give --metric one of {', '.join(suited)}."
        )
    if plan.positive is not None and all(o.positive is None for o in chosen):
        hint = suggest(plan.positive, first.class_names) if first.class_names else "Leave it out."
        raise LabError(f"{first.name} has no class {plan.positive!r} for --positive. {hint}")
    for stream, objective in objectives.items():
        objective.check(stream.y)
    return objectives


def _objective(plan: Plan, summary: Summary) -> Objective:
    metric, names, counts = (
        metrics.canonical(plan.metric),
        summary.class_names,
        summary.class_counts,
    )
    if metric is None or not metrics.named(metric).applies_to(summary.task):
        # Most models never choose a rare class, so their balanced accuracies would all be 0.5.
        is_rare = len(counts) == 2 and min(counts) < _RARE_SHARE * sum(counts)
        is_users = bool(summary.decided)  # It is empty under --study, and for OpenML tasks.
        metric = metrics.AUC.key if is_rare and is_users else None
    alike = (name for name in names if plan.positive and folded(name) == folded(plan.positive))
    positive = plan.positive if plan.positive in names else next(alike, None)
    return Objective.on(summary, metric, positive)


def _takes_probabilities(function: Callable[..., Any]) -> bool:
    try:
        second = list(inspect.signature(function).parameters)[1]
    except (IndexError, TypeError, ValueError):
        return False
    return "score" in second or "prob" in second
