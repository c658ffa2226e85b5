"""k nearest neighbours."""

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.library import LibraryLearner


class NearestNeighbours(LibraryLearner):
    """The model is its training rows, so a saved one holds them."""

    tasks = BOTH_TASKS

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        self._index(train)

    def _predict(self, x: Features) -> NDArray[np.floating]:
        estimator = self.estimator
        return estimator.predict(x) if self.context.regression else estimator.predict_proba(x)

    def _export(self) -> State:
        return {"x": self._rows.x, "y": self._rows.y}

    def _restore(self, state: State) -> None:
        self._index(Rows(state["x"], state["y"]))

    def _index(self, rows: Rows) -> None:
        self._rows = rows
        settings = self.settings | {"n_neighbors": min(self.settings["n_neighbors"], len(rows.y))}
        kind = KNeighborsRegressor if self.context.regression else KNeighborsClassifier
        with quietly():
            self.estimator = kind(**settings, n_jobs=self.context.threads)
            self.estimator.fit(rows.x, rows.y)
