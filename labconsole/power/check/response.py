"""Measures how a meter's channels follow a load that goes on and off. Times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from labconsole.power.readings import SampleBatch
from labconsole.power.sampling.sliding import Floats, Mask

_SIGNIFICANCE = 4  # standard errors
_LEAST_RISE_WATTS = 0.3
_LEAST_SHARE = 0.05  # of the largest rise on any channel
_SETTLED = 0.55  # the share of a pulse, or of a pause, after which the level is read
_SEARCH_POINTS = 800
_NOISE_BLOCK_SECONDS = 0.1


class Pulse(NamedTuple):
    """The load is off from `start`, on from `on`, and off again from `off` until `end`."""

    start: float
    on: float
    off: float
    end: float


@dataclass(frozen=True)
class Response:
    rises: Floats  # in watts, by channel
    follows: Mask
    lag: float | None  # from a change of the load until the meter is half way there
    blur: float | None  # from a quarter of the way to three quarters

    @property
    def rise(self) -> float:
        return float(self.rises[self.follows].sum())


class PowerSeries:
    """Holds every channel's power during the check. Gaps are interpolated linearly."""

    def __init__(self, batches: Sequence[SampleBatch]) -> None:
        self.layout = layout = batches[-1].layout
        self.times = np.concatenate([batch.t_us for batch in batches]) / 1e6
        self.watts = np.concatenate(
            [b.layout.channel_watts(b.readings, b.voltages) for b in batches]
        )
        volts = batches[-1].volts()
        self.volts = None if volts is None else volts.mean(axis=0)
        self.interval = float(np.median(np.diff(self.times)))
        if layout.averaged:  # the first sample of a stretch has no power of its own
            firsts = np.cumsum([0, *(len(batch.t_us) for batch in batches[:-1])])
            for first in firsts[[True, *(batch.after_gap for batch in batches[1:])]]:
                self.watts[first] = self.watts[min(first + 1, len(self.times) - 1)]
        steps = self.watts[1:] if layout.averaged else (self.watts[1:] + self.watts[:-1]) / 2
        self._joules = np.zeros_like(self.watts)
        np.cumsum(steps * np.diff(self.times)[:, None], axis=0, out=self._joules[1:])

    def joules_until(self, times: Floats) -> Floats:
        """Returns one row for each time and one column for each channel."""
        return np.column_stack([np.interp(times, self.times, column) for column in self._joules.T])

    def mean(self, start: float, end: float) -> Floats:
        start, end = np.clip([start, end], self.times[0], self.times[-1])
        before, after = self.joules_until(np.array([start, end]))
        return (after - before) / max(end - start, 1e-9)

    def noise(self, start: float, end: float) -> float:
        """Returns the standard deviation of one sample of the total."""
        totals = self.watts[(self.times >= start) & (self.times <= end)] @ self.layout.weights()
        return float(totals.std()) if len(totals) else 0.0

    def noise_in_a_second(self, start: float, end: float) -> float:
        """Returns the noise of a second's mean. Blocks allow for correlated samples."""
        block = max(_NOISE_BLOCK_SECONDS, self.interval)
        joules = np.diff(self.joules_until(np.arange(start, end, block)) @ self.layout.weights())
        return float((joules / block).std() * np.sqrt(block)) if len(joules) > 1 else 0.0

    def level_before(self, edge: float, since: float) -> Floats:
        """Returns the power before the edge, less the last sample, which may already show it."""
        length = edge - since
        return self.mean(since + _SETTLED * length, edge - min(self.interval, 0.25 * length))


def response_to(series: PowerSeries, pulses: Sequence[Pulse]) -> Response:
    levels = np.array(
        [[series.level_before(edge, since) for since, edge in pairwise(pulse)] for pulse in pulses]
    )
    per_pulse = levels[:, 1] - (levels[:, 0] + levels[:, 2]) / 2
    rises = per_pulse.mean(axis=0)
    errors = per_pulse.std(axis=0, ddof=1) / np.sqrt(len(pulses))
    follows = rises > np.maximum(_SIGNIFICANCE * errors, _LEAST_RISE_WATTS)
    if not follows.any():
        return Response(rises, follows, None, None)
    follows &= rises >= _LEAST_SHARE * rises[follows].max()
    totals = levels @ follows
    edges = [
        _Edge(series, follows, pulse[side - 1 : side + 2], *level[side - 1 : side + 1])
        for pulse, level in zip(pulses, totals, strict=True)
        for side in (1, 2)
        if level[1] > level[2 * side - 2]
    ]
    early, middle, late = np.median([[e.crossing(s) for s in (0.25, 0.5, 0.75)] for e in edges], 0)
    blur = max(float(late - early), 0.0)
    reach = max(2 * blur, 1.5 * series.interval, 0.02)
    lag = float(np.median([edge.delay(middle, reach) for edge in edges]))
    return Response(rises, follows, lag, blur)


class _Edge:
    """Holds one change of the load, with the meter's response scaled to go from 0 to 1."""

    def __init__(
        self,
        series: PowerSeries,
        channels: Mask,
        times: Sequence[float],
        before: float,
        after: float,
    ) -> None:
        previous, at, following = times
        times_around = np.linspace(at - 0.3 * (at - previous), following, _SEARCH_POINTS)
        self._offsets = times_around - at
        joules = series.joules_until(times_around) @ channels
        self._area = (joules - joules[0] - before * self._offsets) / (after - before)

    def crossing(self, share: float) -> float:
        """Returns the moment that best divides the time under this share from that over it."""
        return float(self._offsets[np.argmax(share * self._offsets - self._area)])

    def delay(self, guess: float, reach: float) -> float:
        """Returns when a sharp step of equal energy would come. This is finer than one sample."""
        ends = np.clip([guess - reach, guess + reach], self._offsets[0], self._offsets[-1])
        return float(ends[1] - np.diff(np.interp(ends, self._offsets, self._area))[0])
