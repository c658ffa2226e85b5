"""Tests whether reading an NVIDIA GPU's energy counter takes energy from it."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from labconsole.power.meter import Request
from labconsole.power.meters.nvml import COUNT_SECONDS, Gpu, open_counters
from labconsole.power.settings import MeterSettings

_SPELL_SECONDS = 2.0
_POLL_SECONDS = 0.04
_PAIRS = 2
_LEAST_SHARE = 0.1  # the counter's steps alone can change a spell by 5%
_MOST_LOSS = 0.02  # of the energy of a run


def measure_read_loss(tick: Callable[[], None]) -> float | None:
    """Returns the seconds of energy that a read loses, on the GPU that loses most.

    Spells without a read alternate with spells of many. No sampler may run meanwhile. The result
    is None if no GPU has both a counter and power readings.
    """
    with closing(open_counters(Request(MeterSettings("nvml")), alone=True)) as group:
        gpus = [g for g in group.counters if isinstance(g, Gpu) and g.has_counter and g.has_power]
        if not gpus:
            return None
        spells = [_spell(gpus, tick, reading=reading) for reading in (False, True) * _PAIRS]
    shares, intervals = zip(*spells, strict=True)
    lost = float((1 - np.sum(shares[1::2], axis=0) / np.sum(shares[::2], axis=0)).max())
    return round(lost * float(np.mean(intervals[1::2])), 3) if lost > _LEAST_SHARE else 0.0


def describe_read_loss(seconds: float) -> str:
    if not seconds:
        return "Reading the GPU's energy counter takes no energy from it that this test can see."
    return (
        f"Each read of the GPU's energy counter loses about {seconds * 1000:.0f} ms of energy, so "
        f"its joules are about {seconds / COUNT_SECONDS:.0%} low. They are not corrected. Close "
        "other programs that poll the GPU, since their reads count too."
    )


def is_serious(seconds: float) -> bool:
    return seconds / COUNT_SECONDS > _MOST_LOSS


def _spell(
    gpus: Sequence[Gpu], tick: Callable[[], None], *, reading: bool
) -> tuple[np.ndarray, float]:
    """Returns each counter's share of its readings' joules, and the seconds between two polls."""
    before, began, watts = [gpu.joules() for gpu in gpus], time.monotonic(), []
    while time.monotonic() - began < _SPELL_SECONDS:
        time.sleep(_POLL_SECONDS)
        tick()
        watts.append([gpu.watts() for gpu in gpus])
        for gpu in gpus if reading else ():
            gpu.joules()
    counted, seconds = np.array([gpu.joules() for gpu in gpus]) - before, time.monotonic() - began
    return counted / (np.mean(watts, axis=0) * seconds), seconds / len(watts)
