"""LightGBM that goes on boosting from the trees of the segments before."""

from collections.abc import Mapping

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.boosting.lightgbm import (
    export_trees,
    grow,
    library_parameters,
    load_trees,
    restore_trees,
)
from labconsole.learners.boosting.rounds import stops_early
from labconsole.learners.info import Setting

_TOKEN_WEIGHT = 1e-6


class WarmLightGBM(Learner):
    """Each segment adds a stage of trees, fitted to what the earlier stages get wrong on it.

    That is LightGBM's `init_model`, without writing out and parsing every old tree each time.
    """

    incremental = True

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.stages: list[lightgbm.Booster] = []
        self._exported: list[NDArray[np.uint8]] = []
        self._bias = np.zeros(1 if context.classes == 2 else context.classes)

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        counts = np.bincount(train.y, minlength=self.context.classes)
        if not self.stages:
            # Smoothed, so that a class that comes late does not start from minus infinity.
            log_counts = np.log(counts + 1.0)
            self._bias = np.diff(log_counts) if len(counts) == 2 else log_counts
        parameters = library_parameters(self.context, self.settings, len(counts), len(train.y))
        rows, weights = _with_token_rows(train, np.flatnonzero(counts == 0))
        train_set = lightgbm.Dataset(
            rows.x, rows.y, weight=weights, init_score=self._start(rows.x), params=parameters
        )
        validation_set = None
        if stops_early(self.settings, validation):
            validation_set = train_set.create_valid(
                validation.x, validation.y, init_score=self._start(validation.x), params=parameters
            )
        stage = grow(parameters, train_set, validation_set, self.settings, monitor)
        if stage.best_iteration:
            # The booster that grew the trees holds its histograms, which can be 100 MB a stage.
            self._exported.append(export_trees(stage))
            self.stages.append(restore_trees(self._exported[-1]))

    def predict_proba(self, x: Features) -> Probabilities:
        scores = self._scores(x)
        if self.context.classes == 2:
            return np.hstack([expit(-scores), expit(scores)])
        return softmax(scores, axis=1)

    def state(self) -> State:
        stages = {f"stage.{index}": trees for index, trees in enumerate(self._exported)}
        return {"bias": self._bias.copy(), **stages}

    def load_state(self, state: State) -> None:
        self._bias = state["bias"].reshape(self._bias.shape).copy()
        self._exported = [state[f"stage.{index}"] for index in range(len(state) - 1)]
        self.stages = [load_trees(trees) for trees in self._exported]

    def _scores(self, x: Features) -> NDArray[np.float64]:
        scores = np.tile(self._bias, (len(x), 1))
        for stage in self.stages if len(x) else ():
            added = stage.predict(x, raw_score=True, num_threads=self.context.threads)
            scores += np.asarray(added).reshape(scores.shape)
        return scores

    def _start(self, x: Features) -> NDArray[np.float64]:
        return self._scores(x).ravel(order="F")


def _with_token_rows(
    rows: Rows, absent: NDArray[np.intp]
) -> tuple[Rows, NDArray[np.float64] | None]:
    """Adds an all but weightless row of each absent class: LightGBM skips a class without one."""
    if not len(absent):
        return rows, None
    x = np.vstack([rows.x, np.repeat(rows.x[:1], len(absent), axis=0)])
    weights = np.concatenate([np.ones(len(rows.y)), np.full(len(absent), _TOKEN_WEIGHT)])
    return Rows(x, np.concatenate([rows.y, absent])), weights
