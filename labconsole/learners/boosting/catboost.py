"""CatBoost, retrained on all the rows so far."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.boosting.rounds import as_array, library_seed, stops_early
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.library import LibraryLearner

_LOSSES = {0: "RMSE", 2: "Logloss"}  # by the number of classes, which is 0 for regression


class CatBoost(LibraryLearner):
    tasks = BOTH_TASKS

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
                "logging_level": "Silent",
                "allow_writing_files": False,
            }
        )
        stopping = {}
        if stops_early(self.settings, validation):
            stopping = {
                "eval_set": catboost.Pool(validation.x, validation.y, thread_count=threads),
                "early_stopping_rounds": self.settings["patience"],
                "use_best_model": True,
            }
        reporter = _Reporter(monitor, loss)
        # CatBoost locks the array that it is given against writing, so it gets a view.
        rows = catboost.Pool(train.x.view(), train.y, thread_count=threads)
        self.booster.fit(rows, callbacks=[reporter], **stopping)
        if reporter.raised:
            raise reporter.raised

    def _predict(self, x: Features) -> NDArray[np.floating]:
        threads = self.context.threads
        rows = catboost.Pool(x.view(), thread_count=threads)
        kind = "RawFormulaVal" if self.context.regression else "Probability"
        return self.booster.predict(rows, prediction_type=kind, thread_count=threads)

    def _export(self) -> State:
        # CatBoost reads a model from bytes, but writes one only to a file.
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.cbm")
            self.booster.save_model(str(path))
            return {"trees": as_array(path.read_bytes())}

    def _restore(self, state: State) -> None:
        self.booster = catboost.CatBoost().load_model(blob=state["trees"].tobytes())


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
