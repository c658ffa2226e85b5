"""All that imlp-plus does differently for classes and for numbers.

Tensors are laid out as outputs x rows, like the network's.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from labconsole.learners.base import Context, Features, Labels, State
from labconsole.learners.cluster_memory.clusters import Clusters
from labconsole.learners.nets.tensors import to_array
from labconsole.learners.plus.network import Weights
from labconsole.learners.targets import TargetScaler
from labconsole.tasks import Answer, Targets

_TARGET_WEIGHT = 0.25  # in the squared distance between rows, beside 1 for all the features


class Objective(ABC):
    columns: int  # of a row in the memory
    classes: int  # that the memory keeps apart

    def observe(self, y: Targets, clusters: Clusters, *networks: Weights) -> None:  # noqa: B027
        """Sees a segment's targets first, and moves what is kept if their scale has moved."""

    @abstractmethod
    def remembered(self, x: Features, y: Targets) -> tuple[Features, Labels]:
        """Scaled rows and their targets, as the memory takes them."""

    @abstractmethod
    def recalled(self, rows: Features, labels: Labels) -> tuple[Features, NDArray[Any]]:
        """The network's inputs and the outputs to learn, for rows in the memory's form."""

    @abstractmethod
    def expected(self, logits: Tensor) -> Tensor:
        """The outputs that these logits would teach another network."""

    @abstractmethod
    def loss(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """The mean loss, which autograd can follow, and its derivative by the logits."""

    @abstractmethod
    def answer(self, logits: Tensor) -> Answer: ...

    def state(self) -> State:
        return {}

    def load_state(self, state: State) -> None:  # noqa: B027 - optional
        pass


class CrossEntropy(Objective):
    def __init__(self, features: int, classes: int) -> None:
        self.columns, self.classes = features, classes

    def remembered(self, x: Features, y: Targets) -> tuple[Features, Labels]:
        return x, y

    def recalled(self, rows: Features, labels: Labels) -> tuple[Features, NDArray[Any]]:
        return rows, np.arange(self.classes)[:, None] == labels

    def expected(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=0)

    def loss(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        logs, rows = logits.log_softmax(dim=0), truth.shape[1]
        return (logs * truth).sum() / -rows, logs.detach().exp().sub_(truth).div_(rows)

    def answer(self, logits: Tensor) -> Answer:
        return to_array(logits.softmax(dim=0).T)


class SquaredError(Objective):
    """The standardised target is one more column in the memory, whose rows are of one class."""

    classes = 1

    def __init__(self, features: int) -> None:
        self.columns = features + 1
        self._weight = math.sqrt(_TARGET_WEIGHT * features)
        self._scaler = TargetScaler()

    def observe(self, y: Targets, clusters: Clusters, *networks: Weights) -> None:
        gain, shift = self._scaler.update(y)
        clusters.mean[:, -1] = clusters.mean[:, -1] * gain + shift * self._weight
        clusters.scatter[:, -1] *= gain**2
        for weights in networks:
            weights.output.mul_(gain)
            weights.output[:, 0].add_(shift)  # the constant unit's

    def remembered(self, x: Features, y: Targets) -> tuple[Features, Labels]:
        column = (self._scaler.scale(y) * self._weight).astype(np.float32)
        return np.column_stack([x, column]), np.zeros(len(y), dtype=np.int64)

    def recalled(self, rows: Features, labels: Labels) -> tuple[Features, NDArray[Any]]:
        return rows[:, :-1], rows[:, -1:].T / self._weight

    def expected(self, logits: Tensor) -> Tensor:
        return logits

    def loss(self, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        errors = logits - truth
        return errors.square().mean(), errors.detach() * (2 / truth.shape[1])

    def answer(self, logits: Tensor) -> Answer:
        return self._scaler.unscale(to_array(logits[0]))

    def state(self) -> State:
        return self._scaler.state()

    def load_state(self, state: State) -> None:
        self._scaler.load_state(state)


def objective_of(context: Context) -> Objective:
    if context.regression:
        return SquaredError(context.features)
    return CrossEntropy(context.features, context.classes)
