"""These functions choose a fit's noise, and add up what fits spend, with Opacus's Rényi accountant.

A cost is a Rényi divergence at each of `_ORDERS`. The costs of releases of the same row add up.
"""

import logging
import math
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

# On import, Opacus makes the root logger write to the terminal unless that has a handler.
logging.root.addHandler(_silent := logging.NullHandler())
from opacus.accountants.analysis.rdp import compute_rdp, get_privacy_spent  # noqa: E402

logging.root.removeHandler(_silent)

Cost = NDArray[np.float64]

_ORDERS = [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 128, 256]
# The scaling and the memory each get this share of the cost. The gradients get the rest.
_SCALING_SHARE, _MEMORY_SHARE = 0.25, 0.05
_TOLERANCE = 1e-3


class Noise(NamedTuple):
    """Each release's noise is this multiple of the most that one row can change it by."""

    scaling: float
    gradients: float
    memory: float
    cost: Cost


@lru_cache(maxsize=1024)
def calibrate(
    epsilon: float, delta: float, rate: float, steps: int, *, scales: bool, remembers: bool
) -> Noise:
    """Return the least noise with which `steps` on a `rate` of the rows stay within `epsilon`."""

    def least(earlier: Cost, rate: float, steps: int) -> float:
        def excess(log_noise: float) -> float:
            return epsilon_of(earlier + _cost(math.exp(log_noise), rate, steps), delta) - epsilon

        return math.exp(brentq(excess, -10, 20, xtol=_TOLERANCE) + 2 * _TOLERANCE)

    whole = least(np.zeros(len(_ORDERS)), 1, 1)
    scaling, memory = (whole / math.sqrt(share) for share in (_SCALING_SHARE, _MEMORY_SHARE))
    besides = scales * _cost(scaling) + remembers * _cost(memory)
    gradients = least(besides, rate, steps)
    return Noise(scaling, gradients, memory, besides + _cost(gradients, rate, steps))


def worst_epsilon(spans: Sequence[slice], costs: Sequence[Cost], delta: float) -> float:
    """Return the most that a row paid, where each cost is that of a fit on that span of rows."""
    starts, stops = np.array([(span.start, span.stop) for span in spans]).T
    covers = (starts <= starts[:, None]) & (starts[:, None] < stops)
    return max(epsilon_of(cost, delta) for cost in covers @ np.array(costs))


def epsilon_of(cost: Cost, delta: float) -> float:
    with warnings.catch_warnings(action="ignore"):  # More orders might give a smaller bound.
        return float(get_privacy_spent(orders=_ORDERS, rdp=cost, delta=delta)[0])


def _cost(noise: float, rate: float = 1, steps: int = 1) -> Cost:
    return compute_rdp(q=rate, noise_multiplier=noise, steps=steps, orders=_ORDERS)
