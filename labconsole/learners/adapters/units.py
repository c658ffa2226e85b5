"""The units in which another library's regressor is given its targets."""

import numpy as np
from numpy.typing import ArrayLike

from labconsole.learners.base import State
from labconsole.learners.info import Parameter
from labconsole.learners.targets import TargetScaler
from labconsole.tasks import Answer, Targets

SETTING = "standardise_targets"


def parameter(default: bool) -> dict[str, Parameter]:
    return {SETTING: Parameter(default, "give a regressor targets of mean 0 and deviation 1")}


class FixedUnits:
    """An incremental model keeps the scale of the first targets that vary, or their units.

    It then stays, since nothing could move what the model has learnt to a later scale.
    """

    def __init__(self, *, standardise: bool) -> None:
        self._scaler = TargetScaler() if standardise else None

    @property
    def known(self) -> bool:
        """Until they are, there is nothing to learn, and any answer decodes to the one target."""
        return self._scaler is None or self._scaler.deviation > 0

    def encoded(self, targets: Targets) -> Targets:
        if self._scaler is None:
            return targets.copy()
        if not self.known:
            self._scaler.update(targets)
        return self._scaler.scale(targets)

    def state(self) -> State:
        return self._scaler.state() if self._scaler else {}

    def load_state(self, state: State) -> None:
        if self._scaler:
            self._scaler.load_state(state)

    def decoded(self, answer: ArrayLike) -> Answer:
        values = np.asarray(answer, dtype=np.float64)
        if values.shape[1:] == (1,):
            values = values[:, 0]
        # An infinite answer must fail the run, and not be clipped into a number.
        finite = np.isfinite(values).all()
        return self._scaler.unscale(values) if self._scaler and finite else values
