"""These functions cut a file's new rows into the steps that a backtest would have taken."""

import math

import numpy as np
from numpy.typing import NDArray

from labconsole.data.encoding.scales import Values
from labconsole.data.streams import periods
from labconsole.deployment.records import State, Terms
from labconsole.tasks import Indices


def periods_of(terms: Terms, times: Values) -> NDArray[np.int64]:
    """Return the start of the period of each time that is known."""
    known = times[~np.isnan(times)].astype(np.int64)
    return periods.period_starts(known, terms.period) if terms.period else known[:0]


def period_name(terms: Terms, time: float) -> str | None:
    """Without `--period`, a time is named by its day."""
    if math.isnan(time) or not terms.time or terms.time.kind != "date":
        return None
    period = terms.period or "day"
    [start] = periods.period_starts(np.array([time], np.int64), period).astype("datetime64[us]")
    return periods.name_of(start, period)


def cut(terms: Terms, state: State, times: Values, labelled: Values) -> list[Indices]:
    """Return the rows of each step. Each period that gets its first labels is a step.

    A label belongs to the step by whose end it had come. So late labels of earlier periods join
    the first step, unless they say when they came.
    """
    starts = np.setdiff1d(periods_of(terms, times), state.labelled_periods)
    steps = np.searchsorted(starts[1:], labelled, "right")
    order = np.argsort(steps, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(steps[order])) + 1)


def begins_period(terms: Terms, state: State, times: Values, seen: Values) -> bool:
    """Note the periods of labelled rows and of all `seen` times. Return True if any is new."""
    before = len(state.labelled_periods) + len(state.seen_periods)
    state.labelled_periods = sorted({*state.labelled_periods, *periods_of(terms, times).tolist()})
    state.seen_periods = sorted({*state.seen_periods, *periods_of(terms, seen).tolist()})
    is_dated = bool(terms.period) and not np.isnan(times).all()
    return not is_dated or len(state.labelled_periods) + len(state.seen_periods) > before
