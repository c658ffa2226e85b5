"""A support vector machine, with probabilities from an inner cross-validation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC

from labconsole.learners.base import Features, Labels, Monitor, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.seen_classes import SeenClassesLearner

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


class SupportVectors(SeenClassesLearner):
    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        class WatchedSVC(SVC):
            """libsvm cannot be interrupted, so a cancel takes effect between its fits."""

            def fit(self, x: Features, y: Labels, sample_weight: Any = None) -> SVC:
                monitor.check()
                return super().fit(x, y, sample_weight)

        machine = WatchedSVC(
            C=self.settings["C"],
            kernel=self.settings["kernel"],
            gamma=self.settings["gamma"] or "scale",
        )
        folds = stratified_folds(train.y, self.settings["folds"], self.context.seed)
        with quietly():
            self.estimator = CalibratedClassifierCV(machine, cv=folds, ensemble=False)
            self.estimator.fit(train.x, train.y)

    def _predict(self, x: Features) -> NDArray[np.floating]:
        return self.estimator.predict_proba(x)

    def state(self) -> State | None:
        return None

    def state_bytes(self) -> int | None:
        if not self._trained:
            return self._shares.nbytes
        machine = self.estimator.calibrated_classifiers_[0].estimator
        return machine.support_vectors_.nbytes + machine.dual_coef_.nbytes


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
