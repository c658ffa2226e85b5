"""The base of models whose library knows only the classes that it is shown."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.info import Setting


class SeenClassesLearner(Learner):
    """Numbers the training rows' classes from 0 for a library, and widens its answer again.

    A class without a training row gets probability 0. With one class, or no feature that varies,
    there is nothing to learn and some libraries raise, so the class shares are the answer.
    """

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self._shares = np.full(context.classes, 1 / context.classes)
        self._trained = False

    @property
    def seen(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._shares)

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        self._trained = False
        self._shares = np.bincount(train.y, minlength=self.context.classes) / len(train.y)
        if len(self.seen) > 1 and features_vary(train.x):
            self._fit(self._renumbered(train), self._renumbered(validation), monitor)
            self._trained = True

    def predict_proba(self, x: Features) -> Probabilities:
        if not self._trained or not len(x):
            return np.tile(self._shares, (len(x), 1))
        answer = np.asarray(self._predict(x), dtype=np.float64)
        if answer.ndim == 1:
            answer = np.column_stack([1 - answer, answer])
        probabilities = np.zeros((len(x), self.context.classes))
        probabilities[:, self.seen] = answer / answer.sum(axis=1, keepdims=True)
        return probabilities

    def state(self) -> State | None:
        arrays = self._export() if self._trained else {}
        return None if arrays is None else {"shares": self._shares.copy(), **arrays}

    def load_state(self, state: State) -> None:
        self._shares = state["shares"].reshape(self.context.classes).copy()
        self._trained = len(state) > 1
        if self._trained:
            self._restore(state)

    @abstractmethod
    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        """Every class from 0 to `len(self.seen) - 1` has a training row, and there is no other."""

    @abstractmethod
    def _predict(self, x: Features) -> NDArray[np.floating]:
        """A column for each seen class, or for two classes the second one's probability alone."""

    def _export(self) -> State | None:
        return None

    def _restore(self, state: State) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot be loaded")

    def _renumbered(self, rows: Rows) -> Rows:
        if len(self.seen) == self.context.classes:
            return rows
        known = self._shares[rows.y] > 0
        x = rows.x if known.all() else rows.x[known]
        return Rows(x, np.searchsorted(self.seen, rows.y[known]))


def features_vary(x: Features) -> bool:
    # The last row nearly always settles it, without a pass over the matrix.
    return bool((x[-1] != x[0]).any() or (x != x[0]).any())
