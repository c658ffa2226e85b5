"""Looks for signs that rows are in time order, and suggests the options that respect it."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.data.checks.target_signs import Signs
from labconsole.data.columns.dates import AmbiguousDates
from labconsole.data.columns.times import Times, read_times
from labconsole.data.options import PERIODS, DataOptions
from labconsole.data.streams.periods import period_ranks
from labconsole.data.streams.splitting import segment_sizes
from labconsole.data.table import Categories, Column, Numbers
from labconsole.errors import LabError
from labconsole.notices.data import LooksTimed

_SAMPLED_ROWS = 2_000
_STRETCHES = 10
_FEWEST_TIMES = 5
_TIME_NAME = re.compile(
    r"(?<![a-z])(date|time|timestamp|datetime|ts|epoch|year|month|week|day)(?![a-z])"
)
# The advised period is the shortest that gives a model this much to learn from.
_ADVISED_ROWS, _FEWEST_SEGMENTS, _MOST_SEGMENTS = 100, 4, 400
_SEGMENTS_OF_A_SMALL_FILE = 10


class DateColumn(NamedTuple):
    name: str
    direction: int  # 1 oldest first, -1 newest first, 0 neither
    options: str  # that stream the rows by it


def date_column(name: str, column: Categories, options: DataOptions) -> DateColumn | None:
    """Returns None if --time could not read it. It tries a sample, as dates parse slowly."""
    try:
        times, orders = sampled_times(name, column, options.date_order)
    except LabError:
        return None
    date_order = " --date-order {} (or {})".format(*orders) if orders else ""
    rows = int(np.count_nonzero(column.codes >= 0))
    period = advised_period(name, times, rows)
    cut = f" --period {period}" if period else ""
    advice = _advice(f"--time {shlex.quote(name)}", rows, options, cut) + date_order
    return DateColumn(name, direction_of(times.instants), advice + _contradicting(options, cut))


def sampled_times(name: str, column: Column, date_order: str | None) -> tuple[Times, list[str]]:
    """Parses some rows' dates. For ambiguous ones it adds both date orders, the likelier first."""
    present = np.flatnonzero(
        ~np.isnan(column.values) if isinstance(column, Numbers) else column.codes >= 0
    )
    sample = column.take(present[:: max(1, len(present) // _SAMPLED_ROWS)])
    try:
        return read_times(name, sample, date_order, calendar=True), []
    except AmbiguousDates as ambiguous:
        readings = {
            order: read_times(name, sample, order, calendar=True) for order in ambiguous.orders
        }
        orders = sorted(readings, key=lambda candidate: np.ptp(readings[candidate].instants))
        return readings[orders[0]], orders


def time_order_sign(
    dated: list[DateColumn],
    features: Mapping[str, Column],
    signs: Signs | None,
    options: DataOptions,
    *,
    segments_are_dates: bool,
) -> LooksTimed | None:
    """Returns why the rows look ordered in time, and the options to give."""
    for column in dated:
        if column.direction:
            return LooksTimed("column", column.name, column.options)
    rows = len(next(iter(features.values())))
    if options.segment_by is not None and segments_are_dates:
        advice = f"--time {shlex.quote(options.segment_by)} too"
        return LooksTimed("column", options.segment_by, advice + _contradicting(options))
    by_file = _advice("--protocol temporal", rows, options) + _contradicting(options)
    for name, feature in features.items():
        if isinstance(feature, Numbers) and counts_time(name, feature):
            advice = _advice(f"--time {shlex.quote(name)}", rows, options)
            steps = np.diff(feature.values)
            if (steps < 0).any() and (steps > 0).any():  # the odd row may be the column's fault
                advice += f" to sort by it, or {_advice('--protocol temporal', rows, options)}"
            return LooksTimed("column", name, advice + _contradicting(options))
    if signs is not None and signs.persist():
        advice = f"{by_file}, or --time if a column has the time"
        return LooksTimed(signs.persistence, None, advice)
    return None


def counts_time(name: str, column: Numbers) -> bool:
    """Returns whether the numbers are named as a time, and rise or fall along the rows."""
    named = _TIME_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return bool(named and direction_of(column.values))


def direction_of(values: NDArray[np.int64] | NDArray[np.float64]) -> int:
    """Compares the medians of stretches of rows, so times may be locally out of order."""
    values = values[~np.isnan(values)]
    if len(values) < _STRETCHES:
        return 0
    steps = np.diff([np.median(stretch) for stretch in np.array_split(values, _STRETCHES)])
    up, down = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    if (up and down) or up + down + 1 < _FEWEST_TIMES:
        return 0
    return 1 if up else -1


def advised_period(name: str, times: Times, rows: int) -> str | None:
    times = times.take(np.argsort(times.instants, kind="stable"))
    most = min(_MOST_SEGMENTS, rows // _ADVISED_ROWS)
    for period in PERIODS:
        segments = len(period_ranks(name, times, period)[1])
        # Rows that are a day apart fill as many quarters of an hour as days.
        longer = PERIODS[PERIODS.index(period) + 1 :][:1]
        if longer and len(period_ranks(name, times, longer[0])[1]) == segments:
            continue
        if _FEWEST_SEGMENTS <= segments <= most:
            return period
    return None


def advised_segment_size(rows: int, given: int | None) -> int | None:
    """Returns None unless the rows would otherwise make a single segment."""
    single = len(segment_sizes(rows, given)) < 2
    return max(1, rows // _SEGMENTS_OF_A_SMALL_FILE) if single else None


def _advice(start: str, rows: int, options: DataOptions, cut: str = "") -> str:
    size = advised_segment_size(rows, options.segment_size)
    if size and not cut and options.segment_by is None:
        cut = f" --segment-size {size}"
    return start + cut


def _contradicting(options: DataOptions, cut: str = "") -> str:
    given = {
        "--protocol holdout": options.protocol == "holdout",
        "--order shuffled": options.order == "shuffled",
        "--test-size": options.test_size is not None,
        "--segment-size": bool(cut) and options.segment_size is not None,
        "--segment-by": bool(cut) and options.segment_by is not None,
    }
    flags = [flag for flag, is_given in given.items() if is_given]
    return f", without {' and '.join(flags)}" if flags else ""
