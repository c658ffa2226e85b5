"""The detector behind `--retrain drift`."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

_FALSE_ALARM_CHANCE = 0.002  # ADWIN's usual delta
_FEWEST_ROWS = 16  # on either side of a cut
_CUT_RATIO = 1.25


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
