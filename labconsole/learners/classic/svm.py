"""A support vector machine. For classes, its probabilities come from an inner cross-validation.

scikit-learn deprecates `SVC(probability=True)`. Its replacement calibrates each class's count of
votes, which can double the log loss, so the pairwise margins are calibrated here as libsvm does.
"""

from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

from labconsole.learners.base import Features, Labels, Monitor, Rows, State
from labconsole.learners.classic.pairwise import Floats, couple, fit_sigmoid
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.library import LibraryLearner

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]

_CELLS_AT_ONCE = 2**20
_ARRAYS = ("gamma", "vectors", "vector_counts", "weights", "intercepts")


class SupportVectors(LibraryLearner):
    """Its support vectors are training rows, so a saved one holds those."""

    tasks = BOTH_TASKS

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        gamma = self.settings["gamma"] or 1 / (train.x.shape[1] * train.x.var(dtype=np.float64))
        self._arrays = self._machine(train, gamma, monitor)
        if not self.context.regression:
            self._arrays["sigmoids"] = self._sigmoids(train, gamma, monitor)

    def _predict(self, x: Features) -> NDArray[np.floating]:
        answer = self._numbers if self.context.regression else self._probabilities
        return np.vstack([answer(x[chunk]) for chunk in self._chunks(self._arrays, len(x))])

    def _export(self) -> State:
        return self._arrays

    def _restore(self, state: State) -> None:
        names = _ARRAYS if self.context.regression else (*_ARRAYS, "sigmoids")
        self._arrays = {name: state[name] for name in names}

    def _numbers(self, x: Features) -> Floats:
        machine = self._arrays
        return self._kernel(machine, x) @ machine["weights"].T + machine["intercepts"]

    def _probabilities(self, x: Features) -> Floats:
        slopes, offsets = self._arrays["sigmoids"].T
        return couple(self._margins(self._arrays, x) * slopes + offsets, len(self.seen))

    def _sigmoids(self, train: Rows, gamma: float, monitor: Monitor) -> Floats:
        x, y = train
        # For each row, its held-out margin in the pair of its own class and each other one.
        margins = np.zeros((len(y), len(self.seen)))
        pair_of = np.zeros((len(self.seen),) * 2, dtype=np.intp)
        pairs = list(combinations(range(len(self.seen)), 2))
        for pair, (first, second) in enumerate(pairs):
            pair_of[first, second] = pair_of[second, first] = pair
        for kept, held in stratified_folds(y, self.settings["folds"], self.context.seed):
            machine = self._machine(Rows(x[kept], y[kept]), gamma, monitor)
            for chunk in self._chunks(machine, len(held)):
                rows = held[chunk]
                every_pair = self._margins(machine, x[rows])
                margins[rows] = np.take_along_axis(every_pair, pair_of[y[rows]], axis=1)
        by_class = [margins[y == label] for label in range(len(self.seen))]
        return np.array([fit_sigmoid(by_class[a][:, b], by_class[b][:, a]) for a, b in pairs])

    def _machine(self, rows: Rows, gamma: float, monitor: Monitor) -> State:
        monitor.check()  # libsvm cannot be interrupted
        kind = SVR if self.context.regression else SVC
        with quietly():
            svm = kind(C=self.settings["C"], kernel=self.settings["kernel"], gamma=gamma).fit(*rows)
        return {
            "gamma": np.array(gamma),
            "vectors": svm.support_vectors_,
            "vector_counts": svm.n_support_,
            "weights": svm.dual_coef_,
            "intercepts": svm.intercept_,
        }

    def _kernel(self, machine: State, x: Features) -> Floats:
        return pairwise_kernels(
            x.astype(np.float64),
            machine["vectors"],
            self.settings["kernel"],
            filter_params=True,
            gamma=float(machine["gamma"]),
            coef0=0,
        )

    def _margins(self, machine: State, x: Features) -> Floats:
        """SVC's one-against-one decision function, by matrix products instead of row by row."""
        kernel = self._kernel(machine, x)
        spans = pairwise([0, *np.cumsum(machine["vector_counts"])])
        pulls = np.stack([kernel[:, a:b] @ machine["weights"][:, a:b].T for a, b in spans], axis=1)
        first, second = np.triu_indices(len(self.seen), 1)
        return pulls[:, first, second - 1] + pulls[:, second, first] + machine["intercepts"]

    def _chunks(self, machine: State, rows: int) -> list[slice]:
        size = max(1, _CELLS_AT_ONCE // max(len(machine["vectors"]), len(self.seen) ** 2))
        return [slice(start, start + size) for start in range(0, rows, size)]


def stratified_folds(y: Labels, count: int, seed: int) -> list[Fold]:
    """(train, held-out) row numbers. Every class is in every training part, even one of one row."""
    count = min(count, len(y))
    shuffled = np.random.default_rng(seed).permutation(len(y))
    fold_of = np.empty(len(y), dtype=np.intp)
    fold_of[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % count
    alone = np.bincount(y)[y] == 1
    return [
        (np.flatnonzero((fold_of != fold) | alone), np.flatnonzero(fold_of == fold))
        for fold in range(count)
    ]
