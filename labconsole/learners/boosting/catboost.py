"""CatBoost, retrained on all the rows so far."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labconsole.data.encoding.encoder import MOST_CODES
from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.boosting.rounds import (
    as_array,
    code_columns,
    library_seed,
    row_weights,
    stops_early,
)
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.library import LibraryLearner

_LOSSES = {0: "RMSE", 2: "Logloss"}  # by the number of classes, which is 0 for regression


class CatBoost(LibraryLearner):
    tasks = BOTH_TASKS
    takes = "trees"

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        threads = self.context.threads
        loss = _LOSSES.get(len(self.seen), "MultiClass")
        self.booster = catboost.CatBoost(
            {
                **{
                    key: self.settings[key] for key in ("learning_rate", "max_depth", "l2_leaf_reg")
                },
                "iterations": self.settings["rounds"],
                # CatBoost copies every past loss for each callback, so it keeps no training ones.
                "loss_function": f"{loss}:hints=skip_train~true",
                "random_seed": library_seed(self.context.seed),
                "thread_count": threads,
                "one_hot_max_size": MOST_CODES + 1,  # The encoder has made the statistics already.
                "logging_level": "Silent",
                "allow_writing_files": False,
            }
        )
        weights = partial(row_weights, self.context, self.settings, train)
        stopping = {}
        if stops_early(self.settings, validation):
            stopping = {
                "eval_set": self._pool(*validation, weights(validation)),
                "early_stopping_rounds": self.settings["patience"],
                "use_best_model": True,
            }
        reporter = _Reporter(monitor, loss)
        self.booster.fit(self._pool(*train, weights(train)), callbacks=[reporter], **stopping)
        if reporter.raised:
            raise reporter.raised

    def _predict(self, x: Features) -> NDArray[np.floating]:
        threads, rows = self.context.threads, self._pool(x)
        kind = "RawFormulaVal" if self.context.regression else "Probability"
        return self.booster.predict(rows, prediction_type=kind, thread_count=threads)

    def _pool(self, x: Features, y: Any = None, weights: Any = None) -> catboost.Pool:
        # CatBoost locks the array that it is given against writing, so it gets a view.
        codes = code_columns(self.context)
        rows = with_categories(x.view(), codes)
        return catboost.Pool(
            rows, y, codes or None, weight=weights, thread_count=self.context.threads
        )

    def _export(self) -> State:
        # CatBoost reads a model from bytes, but writes one only to a file.
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.cbm")
            self.booster.save_model(str(path))
            return {"trees": as_array(path.read_bytes())}

    def _restore(self, state: State) -> None:
        self.booster = catboost.CatBoost().load_model(blob=state["trees"].tobytes())


def with_categories(x: Features, codes: list[int]) -> Any:
    """CatBoost takes categories only as whole numbers or text."""
    return pd.DataFrame(x).astype(dict.fromkeys(codes, np.int32)) if codes else x


class _Reporter:
    """Passes each round to the monitor, and carries what that raises around CatBoost's C++."""

    def __init__(self, monitor: Monitor, loss: str) -> None:
        self._monitor = monitor
        self._loss = loss
        self.raised: BaseException | None = None

    def after_iteration(self, info: Any) -> bool:
        losses = info.metrics.get("validation", {}).get(self._loss, [None])
        try:
            self._monitor.epoch(info.iteration - 1, validation_loss=losses[-1])
        except BaseException as error:
            self.raised = error
        return self.raised is None
