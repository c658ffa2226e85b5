"""These detectors decide when `--retrain drift` fits a model again."""

import math
from array import array
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from labconsole.tasks import Regression, Task

_FALSE_ALARM_CHANCE = 0.002  # ADWIN's usual delta
_FEWEST_ROWS = 16  # on either side of a cut
_CUT_RATIO = 1.25
_LARGE_QUANTILE = 0.75


class Detector(Protocol):
    def update(self, errors: NDArray[Any], /) -> bool:
        """Take the `Task.errors` of the next rows. Return True if the model has got worse."""


def detector_for(task: Task) -> Detector:
    return LargeErrorDetector() if isinstance(task, Regression) else DriftDetector()


class DriftDetector:
    """Fires when a model's recent error rate is surely above its earlier one.

    This is ADWIN's test (Bifet and Gavalda 2007) for a rise alone, on cuts that are spaced
    geometrically back from the newest row.
    """

    def __init__(self) -> None:
        self._errors_before = array("q", [0])  # each row

    def update(self, wrong: NDArray[np.bool_]) -> bool:
        counts = self._errors_before
        counts.extend((np.cumsum(wrong) + counts[-1]).tolist())
        rows, errors = len(counts) - 1, counts[-1]
        if rows < 2 * _FEWEST_ROWS:
            return False
        variance = errors / rows * (1 - errors / rows)
        confidence = math.log(2 * math.log(rows) / _FALSE_ALARM_CHANCE)
        recent = _FEWEST_ROWS
        while (earlier := rows - recent) >= _FEWEST_ROWS:
            rise = (errors - counts[earlier]) / recent - counts[earlier] / earlier
            scale = confidence * (1 / earlier + 1 / recent)
            if rise > math.sqrt(2 * variance * scale) + 2 * scale / 3:
                return True
            recent = math.ceil(recent * _CUT_RATIO)
        return False


class LargeErrorDetector:
    """This applies the same test to regression, on how often the errors are large.

    ADWIN's bound holds only for bounded values. So an error counts as large or not, by the upper
    quartile of the first errors that are seen. That needs no units, and no outlier can sway it.
    """

    def __init__(self) -> None:
        self._first = np.empty(0)
        self._large: float | None = None
        self._rate = DriftDetector()

    def update(self, errors: NDArray[np.float64]) -> bool:
        if self._large is None:
            errors = self._first = np.concatenate([self._first, errors])
            if len(errors) < 2 * _FEWEST_ROWS:
                return False
            self._large = float(np.quantile(errors, _LARGE_QUANTILE, method="lower"))
        return self._rate.update(errors > self._large)
