"""A decision tree and a random forest."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.library import LibraryLearner

_LEAF = -1
_TREES_BETWEEN_CHECKS = 10  # for each thread


class _Trees(LibraryLearner):
    """Saved as tables of nodes, which outlast any version of scikit-learn."""

    tasks = BOTH_TASKS
    _nodes: State | None = None  # of a loaded model

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        self._nodes = None
        settings = self.settings | {
            "max_depth": self.settings["max_depth"] or None,
            "random_state": self.context.seed % 2**32,
        }
        with quietly():
            self._trees = [estimator.tree_ for estimator in self._grow(settings, train, monitor)]

    @abstractmethod
    def _grow(
        self, settings: dict[str, Any], train: Rows, monitor: Monitor
    ) -> list[BaseDecisionTree]: ...

    def _predict(self, x: Features) -> NDArray[np.floating]:
        total = np.zeros((len(x), len(self.seen) or 1))
        # Summed in order: a forest's own threads would add them as they happen to finish.
        if self._nodes is None:
            x = np.ascontiguousarray(x, dtype=np.float32)
            for tree in self._trees:
                total += tree.predict(x)
            trees = len(self._trees)
        else:
            for root in self._nodes["roots"]:
                total += self._nodes["value"][_leaves(self._nodes, root, x)]
            trees = len(self._nodes["roots"])
        return total / trees if self.context.regression else total

    def _export(self) -> State:
        if self._nodes is not None:
            return self._nodes
        trees = self._trees
        return {
            "roots": np.cumsum([0] + [tree.node_count for tree in trees[:-1]]),
            "left": np.concatenate([tree.children_left for tree in trees]),
            "right": np.concatenate([tree.children_right for tree in trees]),
            "feature": np.concatenate([tree.feature for tree in trees]),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "value": np.concatenate([tree.value[:, 0] for tree in trees]),
        }

    def _restore(self, state: State) -> None:
        names = ("roots", "left", "right", "feature", "threshold", "value")
        self._nodes = {name: state[name] for name in names}


class DecisionTree(_Trees):
    def _grow(
        self, settings: dict[str, Any], train: Rows, monitor: Monitor
    ) -> list[BaseDecisionTree]:
        kind = DecisionTreeRegressor if self.context.regression else DecisionTreeClassifier
        return [kind(**settings).fit(train.x, train.y)]


class RandomForest(_Trees):
    def _grow(
        self, settings: dict[str, Any], train: Rows, monitor: Monitor
    ) -> list[BaseDecisionTree]:
        kind = RandomForestRegressor if self.context.regression else RandomForestClassifier
        # Grown in batches, so that it can be cancelled. The trees are those of a single fit.
        forest = kind(**settings, warm_start=True, n_jobs=self.context.threads)
        wanted, batch = settings["n_estimators"], _TREES_BETWEEN_CHECKS * self.context.threads
        for grown in range(0, wanted, batch):
            monitor.check()
            forest.n_estimators = min(grown + batch, wanted)
            forest.fit(train.x, train.y)
        return forest.estimators_


def _leaves(nodes: State, root: int, x: Features) -> NDArray[np.intp]:
    """Return the leaf that each row reaches. A node's children are counted from its tree's root."""
    at = np.full(len(x), root, dtype=np.intp)
    while len(rows := np.flatnonzero(nodes["left"][at] != _LEAF)):
        node = at[rows]
        goes_left = x[rows, nodes["feature"][node]] <= nodes["threshold"][node]
        at[rows] = root + np.where(goes_left, nodes["left"][node], nodes["right"][node])
        if (at[rows] <= node).any():
            raise ValueError("a node's child comes before it")
    return at
