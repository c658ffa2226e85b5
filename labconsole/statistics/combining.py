"""Combines independent means into sums, differences and means. Their errors add in quadrature."""

import math
from collections.abc import Sequence

from labconsole.statistics.intervals import Interval


def mean_of(parts: Sequence[Interval], *, needs_all: bool) -> Interval:
    """Averages independent means. With `needs_all`, the result has an interval only if all do."""
    means = [part.mean for part in parts if part.mean is not None]
    if not means or len(means) < len(parts):
        return Interval()
    mean, runs = math.fsum(means) / len(means), sum(part.runs for part in parts)
    reaches = [reach for part in parts if (reach := _reach(part))]
    # A score that several runs agree on has no interval, and adds nothing to the others'.
    unknown = [part for part in parts if not _reach(part) and (needs_all or part.runs < 2)]
    if unknown or not reaches:
        return Interval(mean, runs=runs)
    down, up = (math.hypot(*side) / len(parts) for side in zip(*reaches, strict=True))
    return Interval(mean, mean - down, mean + up, runs)


def difference_of(first: Interval, second: Interval, *, needs_both: bool = True) -> Interval:
    """Returns `first` minus `second`, for independent means."""
    if second.mean is None:
        return Interval()
    low, high = (None if end is None else -end for end in (second.high, second.low))
    half = mean_of([first, Interval(-second.mean, low, high, second.runs)], needs_all=needs_both)
    return scaled(half, 2)


def scaled(interval: Interval, factor: float) -> Interval:
    """Multiplies by a factor, which must not be negative."""
    mean, low, high = (
        None if value is None else value * factor
        for value in (interval.mean, interval.low, interval.high)
    )
    return Interval(mean, low, high, interval.runs)


def _reach(interval: Interval) -> tuple[float, float] | None:
    """Returns how far the interval reaches down and up."""
    if interval.mean is None or interval.low is None or interval.high is None:
        return None
    return interval.mean - interval.low, interval.high - interval.mean
