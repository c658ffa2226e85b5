"""The base of models that a library fits afresh, and the targets as that library is given them."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.info import Setting
from labconsole.learners.targets import TargetScaler
from labconsole.tasks import Answer, Targets


class _SeenClasses:
    """The training rows' classes, numbered from 0. Any other class gets probability 0."""

    def __init__(self, classes: int) -> None:
        self._shares = np.full(classes, 1 / classes)

    @property
    def seen(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._shares)

    def fit(self, targets: Targets) -> bool:
        """Returns whether they vary."""
        self._shares = np.bincount(targets, minlength=len(self._shares)) / len(targets)
        return len(self.seen) > 1

    def encoded(self, rows: Rows) -> Rows:
        if len(self.seen) == len(self._shares):
            return rows
        known = self._shares[rows.y] > 0
        x = rows.x if known.all() else rows.x[known]
        return Rows(x, np.searchsorted(self.seen, rows.y[known]))

    def decoded(self, answer: Answer) -> Answer:
        if answer.ndim == 1:
            answer = np.column_stack([1 - answer, answer])
        answer = answer / answer.sum(axis=1, keepdims=True)
        if answer.shape[1] == len(self._shares):
            return answer
        probabilities = np.zeros((len(answer), len(self._shares)))
        probabilities[:, self.seen] = answer
        return probabilities

    def constant(self, rows: int) -> Answer:
        return np.tile(self._shares, (rows, 1))

    def state(self) -> State:
        return {"shares": self._shares.copy()}

    def load_state(self, state: State) -> None:
        self._shares = state["shares"].reshape(self._shares.shape).copy()


class _StandardNumbers:
    """Standardised, so that a setting means the same in any unit, and float32 loses nothing."""

    seen = np.zeros(0, dtype=np.intp)

    def __init__(self) -> None:
        self._scaler = TargetScaler()

    def fit(self, targets: Targets) -> bool:
        self._scaler = TargetScaler()
        self._scaler.update(targets)
        return self._scaler.deviation > 0

    def encoded(self, rows: Rows) -> Rows:
        # A validation target can lie any number of deviations out, and the boosters refuse inf.
        return Rows(rows.x, self._scaler.scale(rows.y).clip(-1e15, 1e15))

    def decoded(self, answer: Answer) -> Answer:
        return self._scaler.unscale(answer.reshape(len(answer)))

    def constant(self, rows: int) -> Answer:
        return np.full(rows, self._scaler.mean)

    def state(self) -> State:
        return self._scaler.state()

    def load_state(self, state: State) -> None:
        self._scaler.load_state(state)


class _OwnUnits(_StandardNumbers):
    """Targets are not scaled, as an outside model's loss or settings may depend on their unit."""

    def encoded(self, rows: Rows) -> Rows:
        return rows

    def decoded(self, answer: Answer) -> Answer:
        return answer.reshape(len(answer))


class LibraryLearner(Learner):
    """Gives a library only the classes that have training rows, or standardised numbers.

    With equal targets, or no feature that varies, there is nothing to learn and some libraries
    raise, so the class shares or the mean are the answer.
    """

    def __init__(
        self, context: Context, settings: Mapping[str, Setting], *, standardise: bool = True
    ) -> None:
        super().__init__(context, settings)
        numbers = _StandardNumbers() if standardise else _OwnUnits()
        self._targets = numbers if context.regression else _SeenClasses(context.classes)
        self._trained = False

    @property
    def seen(self) -> NDArray[np.intp]:
        """The classes that have training rows: none for regression."""
        return self._targets.seen

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        self._trained = False
        if self._targets.fit(train.y) and (self.takes == "frame" or features_vary(train.x)):
            self._fit(self._targets.encoded(train), self._targets.encoded(validation), monitor)
            self._trained = True

    def predict(self, x: Features) -> Answer:
        if not self._trained or not len(x):
            return self._targets.constant(len(x))
        return self._targets.decoded(np.asarray(self._predict(x), dtype=np.float64))

    def predict_proba(self, x: Features) -> Probabilities:
        return self.predict(x)

    def state(self) -> State | None:
        arrays = self._export() if self._trained else {}
        return None if arrays is None else self._targets.state() | arrays

    def load_state(self, state: State) -> None:
        self._targets.load_state(state)
        self._trained = len(state) > 1
        if self._trained:
            self._restore(state)

    @abstractmethod
    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        """Labels run from 0 to `len(self.seen) - 1`, each with a training row. Numbers vary."""

    @abstractmethod
    def _predict(self, x: Features) -> NDArray[np.floating]:
        """Return a column for each seen class, only the second of two, or a number a row."""

    def _export(self) -> State | None:
        return None

    def _restore(self, state: State) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot be loaded")


def features_vary(x: Features) -> bool:
    # The last row nearly always settles it, without a pass over the matrix.
    return any(((rows != x[0]) & ~(np.isnan(rows) & np.isnan(x[0]))).any() for rows in (x[-1], x))
