"""imlp-lean as a `Learner`. What it does with a segment depends on the task."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from labconsole.learners.base import Context, Features, Labels, Learner, Monitor, Rows, State
from labconsole.learners.info import BOTH_TASKS, Setting
from labconsole.learners.lean.classification.classifier import Classifier
from labconsole.learners.lean.classification.new_classes import widened_state
from labconsole.learners.lean.parts import Parts, on_torch
from labconsole.learners.lean.regression.regressor import Regressor
from labconsole.learners.runtime import Implementation
from labconsole.tasks import Answer

_PREDICTION_ROWS = 2048


class IMLPLean(Learner):
    incremental = True
    uses_validation = False
    tasks = BOTH_TASKS
    takes = "keys"

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.parts: Parts = (Regressor if context.regression else Classifier)(
            context, self.settings
        )

    @property
    def implementation(self) -> Implementation:
        autograd = on_torch(self.context, self.settings)
        return Implementation.AUTOGRAD if autograd else Implementation.HAND_WRITTEN

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        if len(train.y):
            # The matrices are too small to share out, and NumPy's and SciPy's pools would contend.
            with nullcontext() if self.parts.spending.resting else _blas().limit(limits=1):
                self.parts.learn(train, monitor)

    def answer(self, x: Features, *, precise: bool = False) -> Answer:
        """`precise` is slower, but rounds a row alike wherever it stands among the others."""
        if len(x) <= _PREDICTION_ROWS:
            return self.parts.answer(x, precise=precise)
        blocks = np.array_split(x, math.ceil(len(x) / _PREDICTION_ROWS))
        return np.concatenate([self.parts.answer(block, precise=precise) for block in blocks])

    predict = predict_proba = answer

    def with_classes(self, classes: int, places: Labels) -> Learner:
        wider = IMLPLean(replace(self.context, classes=classes), self.settings)
        assert isinstance(self.parts, Classifier) and isinstance(wider.parts, Classifier)
        wider.load_state(widened_state(self.parts, wider.parts, places))
        return wider

    def rows_kept(self) -> int:
        return len(self.parts.kept)

    def state(self) -> State:
        return self.parts.state()

    def load_state(self, state: State) -> None:
        self.parts.load_state(state)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
