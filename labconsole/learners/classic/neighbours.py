"""k nearest neighbours."""

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier

from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.seen_classes import SeenClassesLearner


class NearestNeighbours(SeenClassesLearner):
    """The model is its training rows, so a saved one holds them."""

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        self._index(train)

    def _predict(self, x: Features) -> NDArray[np.floating]:
        return self.estimator.predict_proba(x)

    def _export(self) -> State:
        return {"x": self._rows.x, "y": self._rows.y}

    def _restore(self, state: State) -> None:
        self._index(Rows(state["x"], state["y"]))

    def _index(self, rows: Rows) -> None:
        self._rows = rows
        settings = self.settings | {"n_neighbors": min(self.settings["n_neighbors"], len(rows.y))}
        with quietly():
            self.estimator = KNeighborsClassifier(**settings, n_jobs=self.context.threads)
            self.estimator.fit(rows.x, rows.y)
