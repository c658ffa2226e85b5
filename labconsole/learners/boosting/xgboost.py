"""XGBoost, retrained on all the rows so far."""

from functools import partial
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.boosting.rounds import (
    as_array,
    boost,
    code_columns,
    fitting_threads,
    library_seed,
    row_weights,
    stops_early,
)
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.library import LibraryLearner

# By the number of classes, which is 0 for regression.
_OBJECTIVES: dict[int, dict[str, Any]] = {
    0: {"objective": "reg:squarederror", "eval_metric": "rmse"},
    2: {"objective": "binary:logistic", "eval_metric": "logloss"},
}


class XGBoost(LibraryLearner):
    tasks = BOTH_TASKS
    takes = "trees"

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        options: dict[str, Any] = {"nthread": fitting_threads(self.context, len(train.y))}
        if codes := set(code_columns(self.context)):
            kinds = ["c" if place in codes else "q" for place in range(self.context.features)]
            options |= {"feature_types": kinds, "enable_categorical": True}
        weights = partial(row_weights, self.context, self.settings, train)
        sets: list[Any] = [xgboost.QuantileDMatrix(*train, weight=weights(train), **options)]
        if watched := stops_early(self.settings, validation):
            sets.append(xgboost.DMatrix(*validation, weight=weights(validation), **options))
        booster = xgboost.Booster(self._parameters() | {"nthread": options["nthread"]}, sets)

        def add_round(index: int) -> bool:
            booster.update(sets[0], index)
            return True

        def validation_loss() -> float:
            return float(booster.eval_set([(sets[1], "validation")]).rpartition(":")[2])

        keep = boost(add_round, validation_loss if watched else None, self.settings, monitor)
        self.booster = booster[:keep]
        self.booster.set_param({"nthread": self.context.threads})

    def _predict(self, x: Features) -> NDArray[np.floating]:
        return self.booster.inplace_predict(x)

    def _export(self) -> State:
        return {"trees": as_array(self.booster.save_raw("ubj"))}

    def _restore(self, state: State) -> None:
        self.booster = xgboost.Booster(model_file=bytearray(state["trees"].tobytes()))
        self.booster.set_param({"nthread": self.context.threads})

    def _parameters(self) -> dict[str, Any]:
        classes = len(self.seen)
        objective = _OBJECTIVES.get(classes) or {
            "objective": "multi:softprob",
            "eval_metric": "mlogloss",
            "num_class": classes,
        }
        tuned = ("learning_rate", "max_depth", "reg_alpha", "reg_lambda")
        return {
            **{name: self.settings[name] for name in tuned},
            **objective,
            "seed": library_seed(self.context.seed),
            "verbosity": 0,
        }
