"""All that a network does differently for classes and for numbers: targets, loss, score, answer."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from labconsole.learners.base import Context, State
from labconsole.learners.targets import Rescaling, TargetScaler
from labconsole.tasks import Answer, Targets


class ValidationScore(NamedTuple):
    headline: float  # balanced accuracy, or R squared
    loss: float

    def beats(self, other: "ValidationScore | None") -> bool:
        """The higher headline wins, and then the lower loss. A diverged score never does."""
        if not math.isfinite(self.loss):
            return False
        return other is None or (self.headline, -self.loss) > (other.headline, -other.loss)


class TrainingObjective(ABC):
    """`outputs` are a module's, rows x `context.task.outputs`, and `y` is `encoded` targets."""

    def observe(self, *targets: Targets) -> Rescaling | None:
        """Take in a fit's targets before they are encoded, and return how their scale moved."""
        return None

    @abstractmethod
    def encoded(self, targets: Targets) -> NDArray[Any]: ...

    @abstractmethod
    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Return the mean loss. `y` may also be soft targets, in the shape of `outputs`."""

    @abstractmethod
    def expected(self, outputs: Tensor) -> Tensor:
        """Return the soft targets that these outputs would teach another network."""

    @abstractmethod
    def score(self, outputs: Tensor, y: Tensor) -> ValidationScore: ...

    @abstractmethod
    def answer(self, outputs: Tensor) -> Answer: ...

    def state(self) -> State:
        return {}

    def load_state(self, state: State) -> None:  # noqa: B027 - optional
        pass


class CrossEntropy(TrainingObjective):
    def encoded(self, targets: Targets) -> NDArray[Any]:
        return np.asarray(targets, dtype=np.int64)

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return nn.functional.cross_entropy(outputs, y)

    def expected(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=1)

    def score(self, outputs: Tensor, y: Tensor) -> ValidationScore:
        """scikit-learn's balanced accuracy and log loss, without its millisecond of checks."""
        labels = y.cpu().numpy()
        is_right = outputs.cpu().numpy().argmax(axis=1) == labels
        counts = np.bincount(labels)
        present = counts > 0
        recalls = np.bincount(labels, weights=is_right)[present] / counts[present]
        # fsum is exact, so the same recalls in another order are a tie and not a gain.
        return ValidationScore(math.fsum(recalls) / len(recalls), self.loss(outputs, y).item())

    def answer(self, outputs: Tensor) -> Answer:
        return outputs.double().softmax(dim=1).cpu().numpy()


class SquaredError(TrainingObjective):
    """The targets are standardised by all those seen so far."""

    def __init__(self) -> None:
        self.scaler = TargetScaler()

    def observe(self, *targets: Targets) -> Rescaling:
        return self.scaler.update(*targets)

    def encoded(self, targets: Targets) -> NDArray[Any]:
        return self.scaler.scale(targets).astype(np.float32)

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return nn.functional.mse_loss(outputs[:, 0], y.flatten())

    def expected(self, outputs: Tensor) -> Tensor:
        return outputs

    def score(self, outputs: Tensor, y: Tensor) -> ValidationScore:
        truth = y.cpu().numpy().astype(np.float64)
        error = float(np.square(outputs[:, 0].cpu().numpy() - truth).mean())
        # Equal targets have no variance, so that of all targets seen, which is 1, stands in.
        variance = float((truth - truth[0]).var()) or 1.0
        return ValidationScore(1 - error / variance, error)

    def answer(self, outputs: Tensor) -> Answer:
        return self.scaler.unscale(outputs[:, 0].cpu().numpy())

    def state(self) -> State:
        return self.scaler.state()

    def load_state(self, state: State) -> None:
        self.scaler.load_state(state)


def objective_of(context: Context) -> TrainingObjective:
    return SquaredError() if context.regression else CrossEntropy()
