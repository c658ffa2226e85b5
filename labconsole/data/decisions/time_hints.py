"""Judges whether a column gives the rows' time, and advises how to cut such rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.dates import AmbiguousDates
from labconsole.data.columns.times import Times, read_times
from labconsole.data.options import PERIODS
from labconsole.data.streams.periods import period_ranks
from labconsole.data.streams.splitting import LARGEST_SEGMENT, segment_sizes
from labconsole.data.table import Column, Numbers
from labconsole.errors import LabError

_SAMPLED_ROWS = 2_000
_STRETCHES = 10
_FEWEST_TIMES, _FEWEST_ORDERED_TIMES = 5, 3
_FEWEST_ROWS_IN_ORDER = 20
_FILLED_SHARE = 0.9
_STEPS_OF_A_PANEL = 0.85  # This share goes one way, if each shop or patient is in time order.
_YEAR_DIGITS = 10_000
# The advised period is the shortest that gives a model this much to learn from.
_ADVISED_ROWS, _FEWEST_SEGMENTS, _MOST_SEGMENTS = 100, 4, 400
_SEGMENTS_OF_A_SMALL_FILE, _ENOUGH_SEGMENTS, _FEWEST_ROWS_A_SEGMENT = 10, 20, 50
_DAYS_A_MONTH = 365.25 / 12


class TimeColumn(NamedTuple):
    name: str
    direction: int  # This is 1 for oldest first, -1 for newest first, and 0 for neither.
    is_clear: bool  # It holds dates, and its order or its name makes them the rows' time.
    agreement: float  # This share of the steps go the commoner way.
    named: bool
    date_order: str | None  # This is set if only one reading of the dates keeps them in order.
    column: Column
    parts: int = 0  # The dates were joined from this many columns.


def time_column(
    name: str, column: Column, date_order: str | None, *, named: bool
) -> TimeColumn | None:
    """Returns None for a column that cannot order the rows. It reads a sample, for speed."""
    filled = ~np.isnan(column.values) if isinstance(column, Numbers) else column.codes >= 0
    rows = np.flatnonzero(filled)
    if len(rows) < _FILLED_SHARE * len(column):
        return None
    if len(rows) > _SAMPLED_ROWS:  # Stretches of neighbours show both the trend and the steps.
        starts = np.linspace(0, len(rows), _STRETCHES, endpoint=False).astype(np.intp)
        rows = rows[(starts[:, None] + np.arange(_SAMPLED_ROWS // _STRETCHES)).ravel()]
    sample, dated, chosen = column.take(rows), True, None
    try:
        instants = read_times(name, sample, date_order, calendar=True).instants
    except AmbiguousDates as ambiguous:
        readings = {o: read_times(name, sample, o, calendar=True) for o in ambiguous.orders}
        ordered = [order for order in readings if _agreement(readings[order].instants) == 1]
        chosen = ordered[0] if len(ordered) == 1 else None
        instants = max((times.instants for times in readings.values()), key=_agreement)
    except LabError:
        if not isinstance(sample, Numbers):
            return None
        instants, dated = sample.values, False
    direction, agreement, times = _direction(instants), _agreement(instants), np.unique(instants)
    if agreement == 1 and len(times) >= _FEWEST_ORDERED_TIMES:
        direction = 1 if instants[-1] > instants[0] else -1
    elif len(times) < _FEWEST_TIMES:
        return None
    if isinstance(sample, Numbers):  # Years alone may be those in which houses were built.
        dated = dated and sample.values.max() >= _YEAR_DIGITS
        if not direction and not (dated and named):
            return None
    panel = agreement > _STEPS_OF_A_PANEL and len(rows) >= _FEWEST_ROWS_IN_ORDER
    clear = dated and bool(direction or named or panel)
    return TimeColumn(name, direction, clear, agreement, named, chosen, column)


def _agreement(values: NDArray[np.int64] | NDArray[np.float64]) -> float:
    """Returns the share of the steps that go the commoner way."""
    steps = np.diff(values)
    up, down = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    return max(up, down) / max(1, up + down)


def _direction(values: NDArray[np.int64] | NDArray[np.float64]) -> int:
    """Compares the medians of stretches of rows, so times may be locally out of order."""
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


def advised_segment_size(rows: int, days: float) -> int | None:
    """Returns None where the study's rule already gives enough segments.

    Each segment is one chance to update or to retrain, so a few long ones hide the difference.
    """
    wanted = min(max(_ENOUGH_SEGMENTS, int(days / _DAYS_A_MONTH)), rows // _FEWEST_ROWS_A_SEGMENT)
    wanted = max(wanted, _SEGMENTS_OF_A_SMALL_FILE)
    if rows >= _ENOUGH_SEGMENTS * LARGEST_SEGMENT or len(segment_sizes(rows)) >= wanted:
        return None
    return max(1, rows // wanted)
