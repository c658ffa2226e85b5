"""LightGBM, retrained on all the rows so far."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Context, Features, Monitor, Rows, State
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
from labconsole.learners.saving.tree_text import checked_tree_text

_HISTOGRAM_MEGABYTES = 256 * 16 / 2**20  # of one feature in one leaf, at most
_RARE_SHARE = 0.01
_OURS = ("rounds", "patience", "class_weight")  # LightGBM gets every other setting as it is.
_OBJECTIVES: dict[int, dict[str, Any]] = {
    0: {"objective": "regression", "metric": "rmse"},
    2: {"objective": "binary", "metric": "binary_logloss"},
}


class LightGBM(LibraryLearner):
    tasks = BOTH_TASKS
    takes = "trees"

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        parameters = library_parameters(self.context, self.settings, len(self.seen), len(train.y))
        if self.context.unscaled and len(self.seen) > 2:
            parameters |= _for_rare_classes(train)
        weights = partial(row_weights, self.context, self.settings, train)
        train_set = lightgbm.Dataset(
            *train,
            weight=weights(train),
            categorical_feature=code_columns(self.context),
            params=parameters,
        )
        validation_set = None
        if stops_early(self.settings, validation):
            validation_set = train_set.create_valid(
                *validation, weight=weights(validation), params=parameters
            )
        self.booster = grow(parameters, train_set, validation_set, self.settings, monitor)

    def _predict(self, x: Features) -> NDArray[np.floating]:
        return np.asarray(self.booster.predict(x, num_threads=self.context.threads))

    def _export(self) -> State:
        return {"trees": export_trees(self.booster)}

    def _restore(self, state: State) -> None:
        self.booster = load_trees(state["trees"])


def library_parameters(
    context: Context, settings: Mapping[str, Any], classes: int, rows: int
) -> dict[str, Any]:
    """`classes` is 0 for regression."""
    objective = _OBJECTIVES.get(classes) or {
        "objective": "multiclass",
        "metric": "multi_logloss",
        "num_class": classes,
    }
    # LightGBM's 100 rows for a group of levels would leave a short history without any such split.
    groups = {"min_data_per_group": min(100, 1 + rows // 10), "cat_smooth": min(10, rows / 50)}
    leaves = rows // settings["min_data_in_leaf"] + 2
    return {
        **{name: value for name, value in settings.items() if name not in _OURS},
        **objective,
        **(groups if code_columns(context) else {}),
        "seed": library_seed(context.seed),
        "num_threads": fitting_threads(context, rows),
        "verbosity": -1,
        "deterministic": True,
        # Left open, LightGBM times both layouts at every fit and takes the winner.
        "force_col_wise": True,
        # A cache for the leaves that the rows can fill, not for all 512. The trees are the same.
        "histogram_pool_size": leaves * context.features * _HISTOGRAM_MEGABYTES,
    }


def _for_rare_classes(train: Rows) -> dict[str, Any]:
    """A rare class's leaves have tiny curvature, so their steps explode and end the boosting early.

    Bounding the steps mends that. Weak splits and fine bins are given up to pay for the rounds.
    """
    if np.bincount(train.y).min() >= _RARE_SHARE * len(train.y):
        return {}
    return {"max_delta_step": 4, "min_gain_to_split": min(20, len(train.y) / 500), "max_bin": 63}


def grow(
    parameters: dict[str, Any],
    train: lightgbm.Dataset,
    validation: lightgbm.Dataset | None,
    settings: Mapping[str, Any],
    monitor: Monitor,
) -> lightgbm.Booster:
    """Return a booster that predicts with the trees up to its best round."""
    booster = lightgbm.Booster(parameters, train)
    if validation is not None:
        booster.add_valid(validation, "validation")
    booster.best_iteration = boost(
        lambda _: not booster.update(),
        None if validation is None else lambda: booster.eval_valid()[0][2],
        settings,
        monitor,
    )
    return booster.free_dataset()


def export_trees(booster: lightgbm.Booster) -> NDArray[np.uint8]:
    return as_array(booster.model_to_string().encode())


def restore_trees(trees: NDArray[np.uint8]) -> lightgbm.Booster:
    return lightgbm.Booster(model_str=trees.tobytes().decode())


def load_trees(trees: NDArray[np.uint8]) -> lightgbm.Booster:
    """Check text from a file, which LightGBM would trust, and then restore its trees."""
    return lightgbm.Booster(model_str=checked_tree_text(trees.tobytes().decode()))
