"""Whether two variants differ beyond the noise, and by which test."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from weakref import WeakKeyDictionary

from labconsole.metrics import R2, RMSE, Metric
from labconsole.results.doubts import Doubt, measuring_doubt, ratio_error
from labconsole.results.variant import VariantResult, is_measured
from labconsole.statistics.combining import difference_of, mean_of
from labconsole.statistics.intervals import (
    ROUNDING,
    Interval,
    Verdict,
    paired_ratio,
    unpaired_ratio,
    verdict_of,
)
from labconsole.statistics.levels import LEVEL

_SAME_GAP_DECIMALS = 9


class Method(StrEnum):
    """The tests, by the names that sentences give them."""

    SIGN = "sign test"
    BOOTSTRAP = "paired bootstrap"
    RUNS = "t interval over runs"
    ROUNDS = "t interval over rounds"


@dataclass(frozen=True)
class Evidence:
    """What speaks for a difference between one variant and another."""

    differ: bool | None  # None if nothing says how large the noise is, or there is a doubt
    method: Method | None  # None if no test applies, or the two are equal
    lead: Interval
    agreeing: int = 0  # the datasets on which the lead has the sign of its mean
    datasets: int = 0
    p: float = 1.0  # of the sign test
    ratio: Interval | None = None  # of the other's cost to this one's, for measured commands
    doubt: Doubt | None = None  # why a difference in energy beyond the noise is not sure

    @property
    def exact(self) -> bool:
        """Whether the two means are equal."""
        return self.differ is False and self.method is None


# The ranking, its tables and its sentences all ask about the same pairs.
_KNOWN: WeakKeyDictionary[VariantResult, WeakKeyDictionary[VariantResult, dict[str, Evidence]]] = (
    WeakKeyDictionary()
)


def differ(one: VariantResult, other: VariantResult, metric: Metric) -> bool | None:
    """Whether the two differ beyond the noise. None if nothing says how large the noise is."""
    return evidence(one, other, metric).differ


def evidence(one: VariantResult, other: VariantResult, metric: Metric) -> Evidence:
    known = _KNOWN.setdefault(one, WeakKeyDictionary()).setdefault(other, {})
    if metric.key not in known:
        known[metric.key] = _doubted(_evidence(one, other, metric), one, other, metric)
    return known[metric.key]


def _doubted(test: Evidence, one: VariantResult, other: VariantResult, metric: Metric) -> Evidence:
    """A difference in energy is sure only if the meter saw it, or it holds on any machine."""
    if not (test.differ and metric.uses_energy):
        return test
    if doubt := measuring_doubt(one, other):
        return replace(test, differ=None, doubt=doubt)
    if not is_measured(metric):
        return test
    if test.ratio:
        test = replace(test, ratio=on_any_machine(test.ratio, other, one))
        holds = verdict_of(test.ratio or Interval()) is not Verdict.UNCLEAR
    else:
        ends = (test.lead.mean,) if test.method is Method.SIGN else (test.lead.low, test.lead.high)
        shifts = [(1 - error) * (other.mean(metric) or 0.0) for error in ratio_error(other, one)]
        holds = len({(end or 0.0) + shift > 0 for end in ends for shift in shifts}) == 1
    return test if holds else replace(test, differ=None, doubt=Doubt.WATTS)


def on_any_machine(ratio: Interval, one: VariantResult, reference: VariantResult) -> Interval:
    """Widen the interval of a ratio of estimates, until it holds for all plausible watts."""
    least, most = ratio_error(one, reference)
    low, high = ratio.low and ratio.low * least, ratio.high and ratio.high * most
    return replace(ratio, low=low, high=high)


def _evidence(one: VariantResult, other: VariantResult, metric: Metric) -> Evidence:
    """The sign test comes first, since only it speaks of datasets besides these."""
    found = lead(one, other, metric)
    if found.mean is None:
        return Evidence(None, None, found)
    if abs(found.mean) <= ROUNDING * abs(one.mean(metric) or 0.0):
        return Evidence(False, None, found)
    pairs = _pairs(one, other)
    gaps = [(ours.mean(metric) or 0.0) - (theirs.mean(metric) or 0.0) for ours, theirs in pairs]
    agreeing = sum(gap * found.mean > 0 for gap in gaps)
    against = sum(gap * found.mean < 0 for gap in gaps)
    tail = sum(math.comb(agreeing + against, k) for k in range(against + 1))
    p = min(1.0, 2 * tail / 2 ** (agreeing + against))
    if p <= LEVEL:
        return Evidence(True, Method.SIGN, found, agreeing, len(pairs), p)
    if one.first.dataset is None and is_measured(metric):
        ratio, method = cost_ratio(other, one, metric)
        if ratio.low is not None and ratio.high is not None:
            sure = ratio.low > 1 if found.mean < 0 else ratio.high < 1
            return Evidence(sure, method, found, agreeing, len(pairs), p, ratio)
    if found.low is None or found.high is None:
        return Evidence(None, None, found, agreeing, len(pairs), p)
    paired = all(row.resampled(metric) for pair in pairs for row in pair)
    method = Method.BOOTSTRAP if paired else Method.RUNS
    return Evidence(found.low > 0 or found.high < 0, method, found, agreeing, len(pairs), p)


def lead(one: VariantResult, other: VariantResult, metric: Metric) -> Interval:
    """The mean of `one` less that of `other` on the datasets that they share, with its interval.

    A score is compared by the paired block bootstrap where there are block sums. Otherwise the
    two means' own intervals are combined.
    """
    pairs = _pairs(one, other)
    if len(pairs) > 1 and metric.in_target_units:
        return Interval()
    if len(one.datasets) == len(other.datasets) == len(pairs) == 1:
        return mean_of([_lead_on_a_dataset(one, other, metric)], needs_all=True)
    return mean_of([evidence(*pair, metric).lead for pair in pairs], needs_all=True)


def _lead_on_a_dataset(one: VariantResult, other: VariantResult, metric: Metric) -> Interval:
    if metric is R2 and (paired := _lead_in_r2(one, other)):
        return paired
    if (first := one.resampled(metric)) and (second := other.resampled(metric)):
        from labconsole.statistics.bootstrap import difference

        if found := difference(first, second, test_size=one.test_size):
            # The bootstrap sees only the splits that both have, and the means may be over more.
            # The interval then holds both gaps, so a lead is sure only if they agree.
            gap = (one.mean(metric) or 0.0) - (other.mean(metric) or 0.0)
            shift = round(gap - found.value, _SAME_GAP_DECIMALS)
            low, high = found.low + min(shift, 0), found.high + max(shift, 0)
            return Interval(found.value + shift, low, high, len(one.runs) + len(other.runs))
    intervals = one.interval(metric), other.interval(metric)
    return difference_of(
        *intervals, needs_both=not (one.may_be_exact(metric) and other.may_be_exact(metric))
    )


def cost_ratio(
    one: VariantResult, reference: VariantResult, metric: Metric
) -> tuple[Interval, Method]:
    """The ratio of two commands' costs. Runs that took turns in the same rounds are paired."""
    rows = (one, reference)
    ours, theirs = (
        {(run.get("session"), run.get("repeat")): run.get(metric.key) for run in row.runs}
        for row in rows
    )
    one_run_a_round = len(ours) == len(one.runs) and len(theirs) == len(reference.runs)
    if one_run_a_round and {key[0] for key in ours} == {key[0] for key in theirs}:
        return paired_ratio(list(ours.values()), list(map(theirs.get, ours))), Method.ROUNDS
    return unpaired_ratio(*([run.get(metric.key) for run in row.runs] for row in rows)), Method.RUNS


def _lead_in_r2(one: VariantResult, other: VariantResult) -> Interval | None:
    """From the lead in RMSE, since on the same rows the two scores put models in the same order.

    Resampling R squared itself also redraws the targets' variance. That cannot change who leads,
    yet under drift it widens the interval until every lead is a tie.
    """
    ours, theirs = one.mean(R2), other.mean(R2)
    errors = [row.mean(RMSE) or 0.0 for row in (one, other)]
    if ours is None or theirs is None or not any(errors) or not (one.sums and other.sums):
        return None
    found = _lead_on_a_dataset(one, other, RMSE)
    if found.mean is None or found.low is None or found.high is None:
        return None
    # R squared is 1 - RMSE² / variance, so a gap in it is the gap in RMSE times this.
    size = math.hypot(*errors)
    rate = (2 - ours - theirs) * (sum(errors) / size) / size
    gap, down, up = ours - theirs, found.high - found.mean, found.mean - found.low
    return Interval(gap, gap - rate * down, gap + rate * up, found.runs)


def _pairs(one: VariantResult, other: VariantResult) -> list[tuple[VariantResult, VariantResult]]:
    theirs = other.datasets
    return [(own, theirs[key]) for key, own in one.datasets.items() if key in theirs]
