"""Metrics from predicted probabilities. They equal scikit-learn's, at a fraction of the cost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Labels, Probabilities

_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Scores:
    balanced_accuracy: float
    f1_macro: float
    log_loss: float
    auc_roc: float | None


def checked(probabilities: object, rows: int, classes: int) -> Probabilities:
    """A model's answer, or an error rather than a score that means nothing."""
    answer = np.asarray(probabilities, dtype=np.float64)
    if answer.shape != (rows, classes):
        raise ValueError(
            f"the model gave probabilities of shape {answer.shape}, not {rows, classes}"
        )
    if not np.isfinite(answer).all():
        raise ValueError("the model's probabilities are not finite, so its training diverged")
    if answer.min(initial=0) < 0 or np.abs(answer.sum(axis=1) - 1).max(initial=0) > 1e-3:
        raise ValueError("the model's probabilities are negative or do not sum to 1")
    return answer


def decide(probabilities: Probabilities, seen_labels: Labels, decision: str) -> Labels:
    """The chosen classes. `balanced` divides by each class's share of the labels seen so far."""
    if decision == "balanced":
        counts = np.bincount(seen_labels, minlength=probabilities.shape[1])
        probabilities = np.where(counts > 0, probabilities / np.maximum(counts, 1), -1.0)
    return probabilities.argmax(axis=1)


def score(labels: Labels, chosen: Labels, probabilities: Probabilities) -> Scores:
    classes = probabilities.shape[1]
    true = np.bincount(labels, minlength=classes)
    either = true + np.bincount(chosen, minlength=classes)
    hits = np.bincount(labels[labels == chosen], minlength=classes)
    of_truth = probabilities[np.arange(len(labels)), labels]
    return Scores(
        balanced_accuracy=float(np.mean(hits[true > 0] / true[true > 0])),
        f1_macro=float(np.mean(2 * hits[either > 0] / either[either > 0])),
        log_loss=float(-np.log(np.clip(of_truth, _EPSILON, 1 - _EPSILON)).mean()),
        auc_roc=_macro_auc(labels, probabilities, np.flatnonzero(true)),
    )


def _macro_auc(
    labels: Labels, probabilities: Probabilities, present: NDArray[np.intp]
) -> float | None:
    if len(present) < 2:
        return None
    areas = []
    for label in [1] if probabilities.shape[1] == 2 else present:
        column, own = probabilities[:, label], labels == label
        positives, negatives = np.sort(column[own]), np.sort(column[~own])
        below = negatives.searchsorted(positives, "left") + negatives.searchsorted(
            positives, "right"
        )
        areas.append(below.mean() / 2 / len(negatives))
    return float(np.mean(areas))


class Retention:
    """Accuracy on each segment's test rows as the stream goes on, and what follows from it."""

    def __init__(self, test_segments: Labels, segments: int) -> None:
        self._test_segments = test_segments
        self._counts = np.bincount(test_segments, minlength=segments)
        self._when_learned = np.full(segments, np.nan)
        self._best = np.full(segments, np.nan)
        self._segment = 0

    def accuracies(self, correct: NDArray[np.bool_]) -> list[float | None]:
        hits = np.bincount(self._test_segments[correct], minlength=len(self._counts))
        pairs = zip(hits.tolist(), self._counts.tolist(), strict=True)
        return [hit / count if count else None for hit, count in pairs]

    def add(self, accuracies: Sequence[float | None]) -> tuple[float | None, float | None]:
        """Take the next segment's accuracies. Gives its backward transfer and forgetting."""
        now, segment = np.array(accuracies, dtype=np.float64), self._segment
        transfer, forgetting = _mean(now - self._when_learned), _mean(self._best - now)
        self._when_learned[segment] = now[segment]
        self._best[: segment + 1] = np.fmax(self._best, now)[: segment + 1]
        self._segment += 1
        return transfer, forgetting

    def replay(self, earlier: Iterable[Sequence[float | None]]) -> None:
        for accuracies in earlier:
            self.add(accuracies)


def _mean(values: NDArray[np.float64]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
