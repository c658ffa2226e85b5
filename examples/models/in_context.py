"""TabICL, a pretrained model that is shown the recent rows. It needs `pip install tabicl`.

From this folder:

labconsole run drift --models in_context:TabICL,lightgbm --protocol temporal --history 2,4

It learns nothing in a fit, and reads the training rows at every prediction. `--history` bounds
that cost, and keeps a long stream within the limit on rows.

It has run on both tasks with tabicl 2.2.0 and small, randomly initialised checkpoints. It is not
tested with the published weights.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from tabicl import TabICLClassifier, TabICLRegressor

from labconsole import Limits, Parameter, PretrainedLearner
from labconsole.learners.base import Features, Monitor, Probabilities, Rows
from labconsole.learners.info import Setting

ESTIMATORS = {"classification": TabICLClassifier, "regression": TabICLRegressor}


class TabICL(PretrainedLearner):
    """TabICL, with the training rows as its context."""

    tasks = ("classification", "regression")
    # The largest tables that its authors pretrained it on. It runs on larger ones too.
    limits = Limits(rows=48_000, features=100)
    uses_validation = False
    network = True
    parameters: ClassVar = {
        "checkpoint": Parameter("", "a file of weights; by default TabICL fetches its own"),
        "n_estimators": Parameter(8, "views of the table whose answers are averaged", 1, 32),
    }
    weights_settings = ("checkpoint",)
    quick: ClassVar = {"n_estimators": 1}

    # TabICL reads its checkpoint in every fit, by the private `_load_model`. So that is called
    # once here, and replaced in `fit`.
    @classmethod
    def load_weights(cls, settings: Mapping[str, Setting], task: str, device: str) -> Any:
        file = settings["checkpoint"] or None
        estimator = ESTIMATORS[task](model_path=file, allow_auto_download=file is None)
        estimator._load_model()
        return estimator.model_.to(device)

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        self.estimator = ESTIMATORS[self.context.task.name](
            n_estimators=self.settings["n_estimators"],
            device=self.context.device,
            random_state=self.context.seed,
        )
        self.estimator.model_ = self.weights
        self.estimator._load_model = lambda: None
        self.estimator.fit(train.x, train.y)

    def predict_proba(self, x: Features) -> Probabilities:
        # A class may be absent from the recent rows.
        probabilities = np.zeros((len(x), self.context.classes))
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(x)
        return probabilities

    def predict(self, x: Features) -> Any:
        return self.estimator.predict(x)
