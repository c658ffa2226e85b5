"""Combines a GPU's energy counter with its power readings.

On some cards each read of the counter loses about 10 ms of energy, so it is read only once a
second. The counter decides how much energy there was, and the readings decide when. NVIDIA does
not document the loss, so no card is assumed to have it or to be free of it.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labconsole.notices.meters import CounterDisagrees
from labconsole.power.meter import Output
from labconsole.power.readings import Blur, Flagged

STEP_SECONDS = 0.1  # the counter and the readings move about this often
MEAN_SECONDS = 1.0  # a newer card reports its mean power over this long
_OLDEST_COUNT_SECONDS = 1.1 * STEP_SECONDS
_COMPARED_INTERVALS = 10
_RATIO_INTERVALS = 60
_DISAGREEMENT = 0.05  # the sensor's published error; sound cards have been seen 2 to 4% apart


class _Interval(NamedTuple):
    start_us: int
    counted: float
    integrated: float
    slack: float  # the joules by which timing alone can set those two apart


def _ratio(intervals: Sequence[_Interval]) -> float:
    """Returns the counter's ratio to the readings, as near to 1 as their timing allows."""
    counted = sum(interval.counted for interval in intervals)
    integrated = sum(interval.integrated for interval in intervals)
    slack = max(intervals[0].slack, intervals[-1].slack)
    return min(max(integrated, counted - slack), counted + slack) / integrated if integrated else 1


class GpuEnergy:
    """Spreads the joules between two reads of the counter over the time between them."""

    def __init__(self, name: str, mean_seconds: float, start_us: int) -> None:
        self.known_us = start_us  # the energy up to this time has been handed over
        self.doubts: list[Output] = []
        self._name, self._mean_seconds = name, mean_seconds
        # A reading describes the middle of its mean, and is half a step old when it is polled.
        self._lag_us = round((mean_seconds + STEP_SECONDS) / 2 * 1e6)
        self._readings: deque[tuple[int, float]] = deque()
        self._counts: deque[tuple[int, float | None]] = deque()
        self._compared: deque[_Interval] = deque(maxlen=_RATIO_INTERVALS)
        # These bound the joules that are recorded, but that the counter has yet to show.
        self._uncounted: tuple[float, float] | None = None
        self._last_watts = 0.0

    def add_reading(self, t_us: int, watts: float) -> None:
        self._readings.append((t_us - self._lag_us, watts))

    def add_count(self, t_us: int, joules: float | None) -> None:
        """Ends an interval. `joules` is the counter's rise, or None without a counter."""
        self._counts.append((t_us, joules))

    def take(self) -> list[tuple[int, float]]:
        """Returns the end and the joules of each step that the readings have now passed."""
        steps: list[tuple[int, float]] = []
        while self._counts and (not self._readings or self._readings[-1][0] >= self._counts[0][0]):
            steps += self._spread(*self._counts.popleft())
        return steps

    def _spread(self, end_us: int, counted: float | None) -> list[tuple[int, float]]:
        start_us, self.known_us = self.known_us, end_us
        seconds = (end_us - start_us) / 1e6
        edges = np.linspace(start_us, end_us, max(round(seconds / STEP_SECONDS), 1) + 1)
        if self._readings:
            shape, total = self._shaped(edges, counted)
        else:
            shape, total = np.diff(edges), counted or 0.0
            watts = total / seconds
            step, change = watts * STEP_SECONDS, abs(watts - self._last_watts) * seconds
            self.doubts.append(Blur(start_us, end_us, step + change, 0.0))
            self._last_watts = watts
        shares = shape / shape.sum() if shape.any() else np.full(len(shape), 1 / len(shape))
        return [(round(t), total * share) for t, share in zip(edges[1:], shares, strict=True)]

    def _shaped(self, edges: np.ndarray, counted: float | None) -> tuple[np.ndarray, float]:
        """Returns the readings' joules in each step, and the total to record."""
        start_us, end_us = round(edges[0]), round(edges[-1])
        while len(self._readings) > 1 and self._readings[1][0] < start_us - STEP_SECONDS * 1e6:
            self._readings.popleft()
        times, watts = np.array(self._readings).T
        shape = np.interp((edges[:-1] + edges[1:]) / 2, times, watts) * np.diff(edges) / 1e6
        total = expected = float(shape.sum())
        swing = float(np.ptp(watts))
        mistimed = swing * (STEP_SECONDS / 2 + float(np.diff(times).max(initial=0)) / 1e6)
        if counted is not None:
            most_watts = max(float(watts.max()), counted / (end_us - start_us) * 1e6)
            one_step = most_watts * _OLDEST_COUNT_SECONDS
            # Whether a card averages also depends on its driver, so the slack assumes that it does.
            slack = one_step + mistimed + swing * MEAN_SECONDS
            expected *= self._compare(_Interval(start_us, counted, expected, slack))
            total = self._held_to_counter(expected, counted, one_step)
        mistimed += abs(total - expected)
        smoothed = swing * self._mean_seconds / 8  # the most that a mean misplaces of a step
        self.doubts.append(Blur(start_us, end_us, mistimed + smoothed, mistimed))
        return shape, total

    def _compare(self, latest: _Interval) -> float:
        """Returns the counter's ratio to the readings, and flags a recent one far from 1."""
        self._compared.append(latest)
        recent = list(self._compared)[-_COMPARED_INTERVALS:]
        if abs(_ratio(recent) - 1) <= _DISAGREEMENT:
            return _ratio(self._compared)
        starts_us, counted, integrated, _ = zip(*recent, strict=True)
        notice = CounterDisagrees(self._name, sum(counted), sum(integrated))
        self.doubts.append(Flagged(starts_us[0], self.known_us, notice))
        self._compared.clear()
        return _ratio(recent)

    def _held_to_counter(self, expected: float, counted: float, one_step: float) -> float:
        """Returns the joules nearest to `expected` that keep within a step of the counter.

        A read finds 10 or 11 new steps, so the bare rise would make a steady load swing by 10%.
        """
        least, most = self._uncounted or (0.0, one_step)
        total = min(max(expected, counted - most), counted - least + one_step)
        total = max(total, counted * STEP_SECONDS)  # 0 W would pass for a counter that has stopped
        least, most = (min(max(end + total - counted, 0), one_step) for end in (least, most))
        self._uncounted = least, most
        return total
