"""The interface between the runner and a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.info import Setting

Features = NDArray[np.float32]
Labels = NDArray[np.int64]
Probabilities = NDArray[np.float64]
State = dict[str, NDArray[Any]]


class Rows(NamedTuple):
    x: Features
    y: Labels


@dataclass(frozen=True)
class Context:
    """What a model may know before it sees a row."""

    features: int
    classes: int
    seed: int = 42
    threads: int = 1
    device: str = "cpu"


class Monitor:
    """Watches one fit. Either call raises `Cancelled` once the user has stopped the run."""

    def check(self) -> None:
        """Call it often: once a batch, or once a boosting round."""

    def epoch(
        self,
        epoch: int,
        train_loss: float | None = None,
        validation_loss: float | None = None,
        validation_score: float | None = None,
    ) -> None:
        """Report an epoch or boosting round, counted from 0. The score is balanced accuracy."""
        self.check()


class Learner(ABC):
    """A classifier that learns a stream.

    An incremental learner lives for the whole run and is given each segment once. Any other is
    built anew at each segment and given all segments so far. Labels run from 0 to
    `context.classes - 1`, and any of them may be absent from the rows given.
    """

    incremental: ClassVar[bool] = False
    # When false, nothing is held out: `train` has every row and `validation` none.
    uses_validation: ClassVar[bool] = True

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        self.context = context
        self.settings: dict[str, Any] = dict(settings)

    @classmethod  # noqa: B027 - optional
    def check_settings(cls, settings: Mapping[str, Setting]) -> None:
        """Lets an outside model refuse its settings with `LabError` before anything runs."""

    @abstractmethod
    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        """Learn from the rows, without changing them. `validation` may be empty."""

    @abstractmethod
    def predict_proba(self, x: Features) -> Probabilities:
        """One column for each of `context.classes`. It changes nothing in the learner."""

    def state(self) -> State | None:
        """All that `load_state` needs to predict, and to go on learning, exactly as this would.

        The arrays hold numbers or bytes, never objects. None: this model cannot be saved.
        """
        return None

    def load_state(self, state: State) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot be loaded")

    def state_bytes(self) -> int | None:
        """The size of what the model keeps after a fit, or None if that is unknown."""
        state = self.state()
        return None if state is None else sum(array.nbytes for array in state.values())
