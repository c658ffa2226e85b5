"""Fits the meter's clock, which runs about 2% off its nominal rate, to the host's.

A sighting pairs a frame's tick with the host's time when it was read. A frame can be read late but
never early, so the fit is the closest line under all the sightings: an edge of their lower convex
hull. Delays, however long, do not move it.
"""

from collections import deque
from itertools import pairwise

from labconsole.power.pmd.protocol import NOMINAL_TICKS_PER_US

_NOMINAL_US_PER_TICK = 1 / NOMINAL_TICKS_PER_US
_LARGEST_ERROR = 0.05
_SIGHTING_ERROR_US = 2_000
_SIGHTINGS = 160  # about half a minute, so that the fit follows a warming oscillator
_YOUNG_SIGHTINGS = 40  # until then every sighting is kept, and fitted at once
_BUCKET_TICKS = 600_000
_REFIT_TICKS = 3_000_000
_CLOSE_US = 3_000
_PARTS = 4
_EARLY_US = 200  # a sighting this far under the line proves it wrong


class ClockFit:
    def __init__(self) -> None:
        self.us_per_tick = _NOMINAL_US_PER_TICK
        self._sightings: deque[tuple[int, float]] = deque(maxlen=_SIGHTINGS)
        self._anchor = (0, 0.0)
        self._fitted_at_tick = 0

    @property
    def span_us(self) -> float:
        if not self._sightings:
            return 0.0
        return (self._sightings[-1][0] - self._sightings[0][0]) * self.us_per_tick

    def host_us(self, tick: int) -> float:
        return self._anchor[1] + (tick - self._anchor[0]) * self.us_per_tick

    def delay_us(self, tick: int, seen_us: float) -> float:
        return seen_us - self.host_us(tick)

    def uncertainty_us(self, tick: int) -> float:
        """Returns how far the fitted line may be off at a tick beyond its observations."""
        rate_error = min(_LARGEST_ERROR, _SIGHTING_ERROR_US / max(self.span_us, 1.0))
        return rate_error * (tick - self._sightings[-1][0]) * self.us_per_tick

    def is_straight(self) -> bool:
        """Returns whether all observations lie near the line, as they do unless time was lost."""
        first, last = self._sightings[0][0], self._sightings[-1][0]
        close = [tick for tick, us in self._sightings if self.delay_us(tick, us) < _CLOSE_US]
        return len({_PARTS * (tick - first) // (last - first + 1) for tick in close}) == _PARTS

    def move(self, by_us: float) -> None:
        """Shifts the line and keeps its slope."""
        self._sightings = deque(((t, us + by_us) for t, us in self._sightings), maxlen=_SIGHTINGS)
        self._anchor = (self._anchor[0], self._anchor[1] + by_us)

    def observe(self, tick: int, seen_us: float) -> None:
        young = len(self._sightings) < _YOUNG_SIGHTINGS
        if young or tick // _BUCKET_TICKS != self._sightings[-1][0] // _BUCKET_TICKS:
            self._sightings.append((tick, seen_us))
        elif self.delay_us(tick, seen_us) < self.delay_us(*self._sightings[-1]):
            self._sightings[-1] = (tick, seen_us)
        early = self.delay_us(tick, seen_us) < -_EARLY_US
        if young or early or tick - self._fitted_at_tick >= _REFIT_TICKS:
            self._fitted_at_tick = tick
            self._fit()

    def _fit(self) -> None:
        hull: list[tuple[int, float]] = []
        for tick, us in self._sightings:
            while len(hull) > 1:
                (tick0, us0), (tick1, us1) = hull[-2:]
                if (us1 - us0) * (tick - tick0) < (us - us0) * (tick1 - tick0):
                    break
                hull.pop()
            hull.append((tick, us))
        middle = (hull[0][0] + hull[-1][0]) / 2
        for (tick0, us0), (tick1, us1) in pairwise(hull):
            if tick1 >= middle:
                error = (us1 - us0) / (tick1 - tick0) / _NOMINAL_US_PER_TICK - 1
                error = min(max(error, -_LARGEST_ERROR), _LARGEST_ERROR)
                self.us_per_tick = _NOMINAL_US_PER_TICK * (1 + error)
                break
        self._anchor = min(hull, key=lambda point: point[1] - point[0] * self.us_per_tick)
