"""A `LossWatch` decides when `--retrain drift` fits a model again."""

import json
import math
from dataclasses import asdict, dataclass, field

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import State
from labconsole.tasks import Answer, Classification, Targets, Task

RULE = "loss"  # Runs store this, since those of 0.1.0 watched the error rate.

_STANDARD_ERRORS = 4.0  # A rise is sure beyond this.
_LEAST_RISE = 0.05  # A smaller share of the loss is not worth a fit.
_FEWEST_ROWS = 16  # Each side of a comparison needs these.
_CUT_RATIO = 1.25
_PATIENCE = 1.3  # While the loss stays high, the rows since its rise grow by this between fits.
_LARGEST_LOG_LOSS = 5.0

Totals = list[float]  # These are the rows, the sum of their losses, and the sum of its squares.


@dataclass
class LossWatch:
    """It asks for a fit when the loss rises, and for more, ever further apart, until it is back.

    It also asks at a new class, and when the rows have doubled and the model has done no better
    since its fit than the base rate. A model that was fitted on too little never gets worse.
    """

    totals: list[Totals] = field(default_factory=lambda: [[0.0] * 3])  # They run from the rise.
    level: float | None = None  # This is the loss to get back to.
    # These rows had been watched since the rise when the model was last fitted.
    fitted_at: Totals = field(default_factory=lambda: [0.0] * 3)
    scale: float = 0.0  # This is a regression's usual error, from the first rows that have any.
    sums: list[float] = field(default_factory=list)  # These count each class, or add the targets.
    rows: int = 0
    rows_at_fit: int = 0
    lead: float = 0.0  # Since its fit, the model has lost this much less than the base rate.

    def update(self, task: Task, targets: Targets, answer: Answer | None) -> bool:
        """Take new labels and the present model's answers, if it exists. Return True to fit."""
        classes, due = isinstance(task, Classification), True
        sums = (
            np.bincount(targets, minlength=task.outputs) if classes else np.array([targets.sum()])
        )
        if answer is not None:
            before, losses = np.array(self.sums), self._losses(task, targets, answer)
            base_rate = np.broadcast_to(before / self.rows, answer.shape)
            self.lead += float((self._losses(task, targets, base_rate) - losses).sum())
            useless = self.lead < 0 and self.rows + len(targets) >= 2 * self.rows_at_fit
            due = self._is_high(losses) or useless or (classes and bool(sums[before == 0].any()))
            sums = sums + before
        self.sums, self.rows = sums.tolist(), self.rows + len(targets)
        if due:
            self.rows_at_fit, self.lead = self.rows, 0.0
        return due

    def state(self) -> State:
        return {"watch": np.frombuffer(json.dumps(asdict(self)).encode(), np.uint8)}

    @classmethod
    def from_state(cls, state: State) -> "LossWatch":
        return cls(**json.loads(state["watch"].tobytes()))

    def _is_high(self, losses: NDArray[np.float64]) -> bool:
        now = _plus(self.totals[-1], [len(losses), float(losses.sum()), float(losses @ losses)])
        self.totals.append(now)
        if (cut := self._rise()) is not None:
            before = self.totals[cut]
            self.level = min(before[1] / before[0], self.level or math.inf)
            self.fitted_at = _plus(now, before, -1)
            self.totals = [[0.0] * 3, self.fitted_at]
            return True
        rows, loss, _ = _plus(now, self.fitted_at, -1)
        if self.level is None or rows < _FEWEST_ROWS or now[0] < _PATIENCE * self.fitted_at[0]:
            return False
        if loss / rows <= (1 + _LEAST_RISE) * self.level:
            self.level, self.totals = None, [[0.0] * 3, _plus(now, self.fitted_at, -1)]
            return False
        self.fitted_at = now
        return True

    def _losses(self, task: Task, targets: Targets, answer: Answer) -> NDArray[np.float64]:
        """Return losses that have no unit, and that no single row can sway."""
        if isinstance(task, Classification):
            return np.minimum(task.losses(targets, answer), _LARGEST_LOG_LOSS)
        errors = np.abs(answer - targets)
        self.scale = self.scale or float(np.median(errors) or errors.mean())
        return np.log1p(errors / (self.scale or 1))

    def _rise(self) -> int | None:
        """Return the place in `totals` after which the loss is most surely higher, if it is."""
        now, surest, cut, back = self.totals[-1], _STANDARD_ERRORS, None, 1
        spread = math.sqrt(max(now[2] / now[0] - (now[1] / now[0]) ** 2, 1e-12))
        while (place := len(self.totals) - 1 - back) > 0:
            before, after = self.totals[place], _plus(now, self.totals[place], -1)
            rise = after[1] / after[0] - before[1] / before[0]
            if (
                min(before[0], after[0]) >= _FEWEST_ROWS
                and rise > _LEAST_RISE * before[1] / before[0]
            ):
                share = 1 / before[0] + 1 / after[0]
                # The second term allows for a few large losses among few rows.
                if (size := rise / (spread * math.sqrt(share) + spread * share * 2)) > surest:
                    surest, cut = size, place
            back = math.ceil(back * _CUT_RATIO)
        return cut


def _plus(first: Totals, second: Totals, sign: int = 1) -> Totals:
    return [a + sign * b for a, b in zip(first, second, strict=True)]
