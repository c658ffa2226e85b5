"""The task is what is predicted. It decides the split, the answer, the loss and the metrics."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labconsole.metrics import Metric, for_task

Indices = NDArray[np.intp]
Targets = NDArray[Any]
Answer = NDArray[np.float64]

_EPSILON = float(np.finfo(np.float64).eps)
_SUM_TOLERANCE = 1e-3
# Beyond any target. Larger predictions would overflow the variance of a squared error.
_LARGEST_PREDICTION = 1e50

_generators = threading.local()


class ColumnKind(StrEnum):
    NUMERIC = "numeric"
    CATEGORICAL = "categorical"
    CODE = "code"
    KEY = "key"


@dataclass(frozen=True)
class ColumnType:
    """This says where one column of the user's table lies in the matrix that a model gets.

    A numeric column is one feature. A categorical one is `width` one-hot features, which are all
    zero for a level that has none. A code is one feature: a level's number from 1, or 0 for a rare
    or unknown level. A key is one feature too: a hash of the level's text, or 0 if it is unknown.
    """

    name: str
    kind: ColumnKind
    start: int
    width: int = 1
    span: tuple[float, float] | None = None  # The values of a derived feature lie mostly in it.

    @property
    def features(self) -> slice:
        return slice(self.start, self.start + self.width)


def column_types(encoding: Iterable[Mapping[str, Any]]) -> tuple[ColumnType, ...]:
    """Return the columns of a stream's or a saved model's `encoding`, in the matrix's order."""
    types, start = [], 0
    for column in encoding:
        if "levels" in column:
            kind, width = ColumnKind.CATEGORICAL, len(column["levels"])
        else:
            kind, width = ColumnKind.NUMERIC, 1
        types.append(ColumnType(column["name"], kind, start, width))
        start += width
    return tuple(types)


class Task(ABC):
    name: ClassVar[str]
    headline: ClassVar[str]  # the key of the metric that ranks models

    @property
    @abstractmethod
    def outputs(self) -> int:
        """Return how many numbers a model answers for each row."""

    @abstractmethod
    def checked(self, answer: object, rows: int) -> Answer:
        """Return a model's answer for `rows` rows. Raise `ValueError` if it cannot be scored."""

    @abstractmethod
    def decide(
        self, answer: Answer, seen: Targets | None = None, decision: str = "argmax"
    ) -> Targets:
        """Return one prediction a row. `seen` has the targets that the model has learnt from."""

    @abstractmethod
    def losses(self, targets: Targets, answer: Answer) -> NDArray[np.float64]:
        """Return the loss of each row."""

    def decision(self, asked: str) -> str | None:
        """Return the rule that `decide` follows when asked for this one, as a run records it."""
        return asked

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return tuple(for_task(self.name))

    def loss(self, targets: Targets, answer: Answer) -> float:
        return float(self.losses(targets, answer).mean())

    @staticmethod
    def split(targets: ArrayLike, share: float, seed: int) -> tuple[Indices, Indices]:
        """Return the rows that are kept and the `share` that is held out, both shuffled."""
        rows = len(np.asarray(targets))
        held = held_out_rows(rows, share)
        shuffled = _seeded(seed).permutation(rows)
        return shuffled[held:], shuffled[:held]


@dataclass(frozen=True)
class Classification(Task):
    """Targets run from 0 to `classes - 1`, and an answer has a probability for each."""

    name: ClassVar[str] = "classification"
    headline: ClassVar[str] = "balanced_accuracy"

    classes: int

    @property
    def outputs(self) -> int:
        return self.classes

    def checked(self, answer: object, rows: int) -> Answer:
        probabilities = np.asarray(answer, dtype=np.float64)
        if probabilities.shape != (rows, self.classes):
            raise ValueError(
                f"the model gave probabilities of shape {probabilities.shape}, "
                f"not {rows, self.classes}"
            )
        if rows == 1:  # Each call of NumPy's would cost more than a small model's answer.
            [row] = probabilities.tolist()
            if min(row) >= 0 and abs(sum(row) - 1) <= _SUM_TOLERANCE:
                return probabilities
        if not np.isfinite(probabilities).all():
            raise ValueError("the model's probabilities are not finite, so its training diverged")
        error = np.abs(probabilities.sum(axis=1) - 1).max(initial=0)
        if probabilities.min(initial=0) < 0 or error > _SUM_TOLERANCE:
            raise ValueError("the model's probabilities are negative or do not sum to 1")
        return probabilities

    def decide(
        self, answer: Answer, seen: Targets | None = None, decision: str = "argmax"
    ) -> Targets:
        """The `balanced` decision divides by each class's share of the labels in `seen`."""
        if decision == "balanced" and seen is not None:
            return self.balanced(answer, np.bincount(seen, minlength=self.classes))
        return answer.argmax(axis=1)

    @staticmethod
    def balanced(answer: Answer, counts: Indices) -> Targets:
        return np.where(counts > 0, answer / np.maximum(counts, 1), -1.0).argmax(axis=1)

    def losses(self, targets: Targets, answer: Answer) -> NDArray[np.float64]:
        """Return the log loss, clipped as scikit-learn's is."""
        of_truth = answer[np.arange(len(targets)), targets]
        return -np.log(np.clip(of_truth, _EPSILON, 1 - _EPSILON))

    @staticmethod
    def split(targets: ArrayLike, share: float, seed: int) -> tuple[Indices, Indices]:
        """The split is stratified where the classes allow it.

        It draws the same rows as scikit-learn's `train_test_split`, which the tests check. One
        split is needed at every segment, where that function's overhead would show.
        """
        labels = np.asarray(targets)
        held = held_out_rows(len(labels), share)
        kept = len(labels) - held
        counts = np.unique(labels, return_counts=True)[1]
        if counts.min() < 2 or len(counts) > min(kept, held):
            return Task.split(labels, share, seed)

        random = _seeded(seed)
        kept_counts = _apportion(counts, kept, random)
        _apportion(counts - kept_counts, held, random)  # all that remain, but it may draw numbers
        order, parts = np.argsort(labels, kind="stable"), []
        for end, size, count in zip(np.cumsum(counts), counts, kept_counts, strict=True):
            rows = order[end - size + random.permutation(size)]
            parts.append((rows[:count], rows[count:]))
        first, second = (np.concatenate(side) for side in zip(*parts, strict=True))
        return random.permutation(first), random.permutation(second)


@dataclass(frozen=True)
class Regression(Task):
    """Targets are numbers in the table's own units, and an answer is one number a row."""

    name: ClassVar[str] = "regression"
    headline: ClassVar[str] = "r2"

    @property
    def outputs(self) -> int:
        return 1

    def checked(self, answer: object, rows: int) -> Answer:
        values = np.array(answer, dtype=np.float64)  # a copy: the model may reuse its array
        if values.shape not in ((rows,), (rows, 1)):
            raise ValueError(f"the model gave predictions of shape {values.shape}, not {(rows,)}")
        if not (np.abs(values) < _LARGEST_PREDICTION).all():
            raise ValueError(
                "the model's predictions are enormous or not finite, so its training diverged"
            )
        return values.reshape(rows)

    def decide(
        self, answer: Answer, seen: Targets | None = None, decision: str = "argmax"
    ) -> Targets:
        return answer

    def decision(self, asked: str) -> None:
        return None

    def losses(self, targets: Targets, answer: Answer) -> NDArray[np.float64]:
        """Return the squared error."""
        return np.square(answer - targets)


@cache
def task_of(classes: int) -> Task:
    """A target without classes is a number."""
    return Classification(classes) if classes else Regression()


def held_out_rows(rows: int, share: float) -> int:
    return math.ceil(share * rows)


def _seeded(seed: int) -> np.random.RandomState:
    """Each thread keeps a generator, since making one costs as much as splitting 200 rows."""
    if not hasattr(_generators, "random"):
        _generators.random = np.random.RandomState()
    _generators.random.seed(seed)
    return _generators.random


def _apportion(counts: Indices, total: int, random: np.random.RandomState) -> Indices:
    """Divides `total` in proportion to `counts` by the largest remainder, with random ties."""
    exact = counts / counts.sum() * total
    shares = exact.astype(np.intp)
    remainders = exact - shares
    spare = total - int(shares.sum())
    for remainder in np.unique(remainders)[::-1]:
        if spare <= 0:
            break
        tied = np.flatnonzero(remainders == remainder)
        chosen = tied[random.permutation(len(tied))[:spare]]
        shares[chosen] += 1
        spare -= len(chosen)
    return shares
