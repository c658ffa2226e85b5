"""Estimates when a counter that moves in steps really moved.

NVML's counter steps every 100 ms and may be polled only every 50. Dividing a step's joules by the
time between two polls would make a steady 200 W read as anything from 130 to 400 W.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median

_MOST_CORRECTION = 0.025  # of an interval, which is also the error that it puts on that sample
_PERIOD_GAIN = 0.05
_MOST_DRIFT = 0.02  # of the period that was fitted
_TOLERANCE = 0.3  # of a period: a step this near to a poll may have fallen on either side of it
_ALIKE = 0.2  # of a step


class StepClock:
    """Assumes a regular period, and corrects it whenever a step comes early or late."""

    def __init__(self, period_us: float, last_us: float, step_joules: float) -> None:
        self.period_us = self._fitted_us = period_us
        self.last_us = last_us
        self._step_joules = step_joules

    @classmethod
    def fitted(cls, seen_us: Sequence[int], step_joules: float) -> "StepClock":
        """Fits a clock to the times of at least two steps, and to a step's size."""
        intervals = [later - earlier for earlier, later in pairwise(seen_us)]
        usual = median(intervals)
        period = fmean([i for i in intervals if abs(i - usual) <= _TOLERANCE * usual] or [usual])
        return cls(period, seen_us[-1], step_joules)

    def moved(self, joules: float, after_us: int, by_us: int) -> int:
        """Returns the time of the last step, given that two polls differed by `joules`."""
        period = self.period_us
        steps = self._steps(joules, after_us, by_us)
        self._step_joules = joules / steps
        on_beat = self.last_us + steps * period
        error = min(max(on_beat, after_us, by_us - period), by_us) - on_beat
        if abs(error) > period:  # the beat is lost, as after a stall
            self.last_us = max(on_beat + error, self.last_us + 1)
        else:
            most = _MOST_CORRECTION * steps * period
            correction = min(max(error, -most), most)
            self.last_us = on_beat + correction
            share = (period + _PERIOD_GAIN * correction / steps) / self._fitted_us
            self.period_us = self._fitted_us * min(max(share, 1 - _MOST_DRIFT), 1 + _MOST_DRIFT)
        return round(self.last_us)

    def catch_up(self, now_us: int) -> int:
        """Returns the time of the last step, after polls that showed no change."""
        behind = (now_us - self.last_us) / self.period_us
        if behind > 1 + _TOLERANCE:
            self.last_us += math.floor(behind) * self.period_us
        return min(round(self.last_us), now_us)

    def _steps(self, joules: float, after_us: int, by_us: int) -> int:
        beats = (by_us - self.last_us) / self.period_us
        if by_us - after_us < (1 - _TOLERANCE) * self.period_us and beats < 2 + _TOLERANCE:
            return 1
        # Under a steady load the joules tell the number of steps better than the beat does.
        alike = joules / self._step_joules if self._step_joules else 0.0
        steps = round(alike)
        if (
            steps
            and abs(alike - steps) < _ALIKE
            and -2 * _TOLERANCE < beats - steps < 1 + 2 * _TOLERANCE
        ):
            return steps
        return max(math.floor(beats), 1)
