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
from labconsole.learners.boosting.rounds import code_columns, row_weights, stops_early
from labconsole.learners.info import BOTH_TASKS, Setting
from labconsole.learners.targets import Numbers, TargetScaler
from labconsole.tasks import Answer

_TOKEN_WEIGHT = 1e-6

# The training rows, their weights and the validation rows, as LightGBM is given them.
_Prepared = tuple[Rows, Numbers | None, Rows]


class _LogOdds:
    """For classes, the stages add up to log odds."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self.bias = np.zeros(1 if classes == 2 else classes)

    def prepare(self, train: Rows, validation: Rows, stages: int) -> _Prepared:
        counts = np.bincount(train.y, minlength=self._classes)
        if not stages:
            # Smoothed, so that a class that comes late does not start from minus infinity.
            log_counts = np.log(counts + 1.0)
            self.bias = np.diff(log_counts) if len(counts) == 2 else log_counts
        return *_with_token_rows(train, np.flatnonzero(counts == 0)), validation

    def gain(self, stage: int) -> float:
        return 1.0

    def answer(self, scores: Numbers) -> Answer:
        if self._classes == 2:
            return np.hstack([expit(-scores), expit(scores)])
        return softmax(scores, axis=1)

    def state(self) -> State:
        return {"bias": self.bias.copy()}

    def load_state(self, state: State) -> None:
        self.bias = state["bias"].reshape(self.bias.shape).copy()


class _StandardScores:
    """For numbers, they add up to standardised targets.

    Each stage was grown on the scale of its time, and its gain brings it to today's.
    """

    def __init__(self) -> None:
        self._scaler = TargetScaler()
        self._gains = np.zeros(0)
        self.bias = np.zeros(1)

    def prepare(self, train: Rows, validation: Rows, stages: int) -> _Prepared:
        gain, shift = self._scaler.update(train.y, validation.y)
        self._gains = np.append(self._gains[:stages] * gain, 1.0)
        if stages:  # until there is one, the answer follows the mean
            self.bias = self.bias * gain + shift
        scale = self._scaler.scale
        return Rows(train.x, scale(train.y)), None, Rows(validation.x, scale(validation.y))

    def gain(self, stage: int) -> float:
        return float(self._gains[stage])

    def answer(self, scores: Numbers) -> Answer:
        return self._scaler.unscale(scores[:, 0])

    def state(self) -> State:
        return {"bias": self.bias.copy(), "gains": self._gains.copy(), **self._scaler.state()}

    def load_state(self, state: State) -> None:
        self.bias, self._gains = state["bias"].reshape(1).copy(), state["gains"].ravel().copy()
        self._scaler.load_state(state)


class WarmLightGBM(Learner):
    """Each segment adds a stage of trees, fitted to what the earlier stages get wrong on it.

    That is LightGBM's `init_model`, without writing out and parsing every old tree each time.
    """

    incremental = True
    tasks = BOTH_TASKS
    takes = "trees"

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.stages: list[lightgbm.Booster] = []
        self._exported: list[NDArray[np.uint8]] = []
        self._link = _StandardScores() if context.regression else _LogOdds(context.classes)

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        context = self.context
        parameters = library_parameters(context, self.settings, context.classes, len(train.y))
        rows, weights, validation = self._link.prepare(train, validation, len(self.stages))
        if (balancing := row_weights(context, self.settings, train, rows)) is not None:
            weights = balancing if weights is None else balancing * weights
        train_set = lightgbm.Dataset(
            *rows,
            weight=weights,
            init_score=self._start(rows.x),
            categorical_feature=code_columns(context),
            params=parameters,
        )
        validation_set = None
        if stops_early(self.settings, validation):
            validation_set = train_set.create_valid(
                *validation,
                weight=row_weights(context, self.settings, train, validation),
                init_score=self._start(validation.x),
                params=parameters,
            )
        stage = grow(parameters, train_set, validation_set, self.settings, monitor)
        if stage.best_iteration:
            # The booster that grew the trees holds its histograms, which can be 100 MB a stage.
            self._exported.append(export_trees(stage))
            self.stages.append(restore_trees(self._exported[-1]))

    def predict(self, x: Features) -> Answer:
        return self._link.answer(self._scores(x))

    def predict_proba(self, x: Features) -> Probabilities:
        return self.predict(x)

    def state(self) -> State:
        stages = {f"stage.{index}": trees for index, trees in enumerate(self._exported)}
        return self._link.state() | stages

    def load_state(self, state: State) -> None:
        self._link.load_state(state)
        stages = len(state) - len(self._link.state())
        self._exported = [state[f"stage.{index}"] for index in range(stages)]
        self.stages = [load_trees(trees) for trees in self._exported]

    def _scores(self, x: Features) -> Numbers:
        scores = np.tile(self._link.bias, (len(x), 1))
        for index, stage in enumerate(self.stages if len(x) else ()):
            added = stage.predict(x, raw_score=True, num_threads=self.context.threads)
            scores += self._link.gain(index) * np.asarray(added).reshape(scores.shape)
        return scores

    def _start(self, x: Features) -> Numbers:
        return self._scores(x).ravel(order="F")


def _with_token_rows(rows: Rows, absent: NDArray[np.intp]) -> tuple[Rows, Numbers | None]:
    """Adds an all but weightless row of each absent class: LightGBM skips a class without one."""
    if not len(absent):
        return rows, None
    x = np.vstack([rows.x, np.repeat(rows.x[:1], len(absent), axis=0)])
    weights = np.concatenate([np.ones(len(rows.y)), np.full(len(absent), _TOKEN_WEIGHT)])
    return Rows(x, np.concatenate([rows.y, absent])), weights
