"""`attack` measures how well a low loss separates members from non-members, with intervals.

Each row has a stratum, such as its segment and class. Rows are weighted so that both sides have the
same mix of strata, and a loss that depends on the stratum alone then tells nothing.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from labconsole.statistics.intervals import NORMAL_QUANTILE
from labconsole.tasks import Indices

Numbers = NDArray[np.float64]

FALSE_ALARMS = 0.01
# With fewer, one false alarm is already over that rate.
FEWEST_FOR_RATE = round(1 / FALSE_ALARMS)
FEWEST_FOR_AUC = 10
_TAIL = 0.025


class Estimate(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Side:
    """A side holds either the members or the non-members."""

    losses: Numbers
    strata: Indices
    weights: Numbers  # how many rows each stands for

    def __len__(self) -> int:
        return len(self.losses)

    def take(self, rows: NDArray[np.bool_]) -> "Side":
        return Side(self.losses[rows], self.strata[rows], self.weights[rows])

    @property
    def effective_rows(self) -> float:
        """Return Kish's effective sample size: how many equally weighted rows would say as much."""
        return round(float(self.weights.sum() ** 2 / np.square(self.weights).sum()), 6)


class Attack(NamedTuple):
    members: int  # those that had a counterpart on the other side
    non_members: int
    auc: Estimate
    detected: Estimate  # the share of the members, at FALSE_ALARMS


def attack(members: Side, others: Side) -> Attack:
    members, others = _matched(members, others)
    auc = detected = Estimate()
    if min(len(members), len(others)) >= FEWEST_FOR_AUC:
        auc = _auc(members, others)
        if others.effective_rows >= FEWEST_FOR_RATE:
            detected = _detection_rate(members, others)
    return Attack(len(members), len(others), auc, detected)


def gain(members: Side, others: Side) -> Estimate:
    """Return the share by which the members' mean loss is lower, with a delta-method interval."""
    members, others = _matched(members, others)
    if min(len(members), len(others)) < FEWEST_FOR_AUC or not others.losses.any():
        return Estimate()
    usual = float(others.weights @ others.losses)
    ratio = round(float(members.weights @ members.losses) / usual, 9)
    first, second = (_variance_of_mean(side.losses, side) for side in (members, others))
    half = round(NORMAL_QUANTILE * math.sqrt(first + ratio**2 * second) / usual, 9)
    return Estimate(1 - ratio, 1 - ratio - half, min(1 - ratio + half, 1.0))


def _matched(members: Side, others: Side) -> tuple[Side, Side]:
    """Weight both sides to sum to 1, and to have the same sum in each stratum.

    A stratum of m and n rows weighs mn / (m + n), which leaves the scarcer side nearly even.
    """
    shared = np.intersect1d(members.strata, others.strata)
    sides = [side.take(np.isin(side.strata, shared)) for side in (members, others)]
    places = [np.searchsorted(shared, side.strata) for side in sides]
    totals = [np.bincount(at, side.weights) for at, side in zip(places, sides, strict=True)]
    mass = totals[0] * totals[1] / (totals[0] + totals[1])
    first, second = (
        Side(side.losses, at, side.weights * (mass / total)[at] / mass.sum())
        for side, at, total in zip(sides, places, totals, strict=True)
    )
    return first, second


def _placed(losses: Numbers, among: Side) -> tuple[Numbers, Numbers]:
    """Return, for each loss, the shares of that side with a lower loss and an equal one."""
    order = np.argsort(among.losses)
    ordered, shares = among.losses[order], np.append(0.0, np.cumsum(among.weights[order]))
    lower = shares[np.searchsorted(ordered, losses, side="left")]
    return lower, shares[np.searchsorted(ordered, losses, side="right")] - lower


def _auc(members: Side, others: Side) -> Estimate:
    """A tie counts half. The variance is DeLong's, from each row's place on the other side."""
    fewer = min(members.effective_rows, others.effective_rows)
    variance = (0.5 / fewer) ** 2  # one row that was not drawn might have broken a tie
    for side, opposite in ((members, others), (others, members)):
        lower, tied = _placed(side.losses, opposite)
        places = lower + tied / 2
        variance += _variance_of_mean(places, side)
    auc = round(float(others.weights @ places), 12)
    return Estimate(auc, *_wilson(auc, max(fewer, auc * (1 - auc) / variance)))


def _variance_of_mean(values: Numbers, side: Side) -> float:
    """Take the variance within strata. A lone row is compared with all the other rows."""
    counts = np.bincount(side.strata)[side.strata]
    means = np.bincount(side.strata, side.weights * values) / np.bincount(side.strata, side.weights)
    gaps = values - np.where(counts > 1, means[side.strata], side.weights @ values)
    return float((np.square(side.weights * gaps) * counts / np.maximum(counts - 1, 1)).sum())


def _detection_rate(members: Side, others: Side) -> Estimate:
    """Return the detection rate. Its interval covers the threshold's and the sample's error."""
    rows = others.effective_rows
    lower, tied = _placed(members.losses, others)

    def up_to(rank: float) -> float:
        # A member takes a random place among its ties, and among n non-members it has one of n + 1
        # ranks. So a model that gives nothing away scores 1%, however few the non-members are.
        chances = np.clip((rank - lower * rows) / (tied * rows + 1), 0, 1)
        return min(float(members.weights @ chances), 1.0)

    detected = round(up_to(FALSE_ALARMS * (rows + 1)), 12)
    fewest, most = binom.ppf([_TAIL, 1 - _TAIL], int(rows), FALSE_ALARMS)
    low, high = _wilson(detected, members.effective_rows)
    return Estimate(
        detected,
        max(0.0, detected - math.hypot(detected - up_to(fewest), detected - low)),
        min(1.0, detected + math.hypot(up_to(most + 1) - detected, high - detected)),
    )


def _wilson(share: float, rows: float) -> tuple[float, float]:
    pull = NORMAL_QUANTILE**2 / rows
    centre, half = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((centre + sign * half) / (1 + pull) for sign in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))
