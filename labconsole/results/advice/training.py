"""A run's recorded fits say what the fits of the year that follows it will cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.experiment.plan.policies import ALL_HISTORY, Policy, Trigger
from labconsole.results.run import Run, grouped
from labconsole.session.reading.reader import Sessions
from labconsole.statistics.intervals import t_quantile

FEWEST_FITS = 4
_LEAST_SPAN = 2.0  # The largest fit must have this many times the rows of the smallest.
_NEAR = 1.25  # A fit within this factor of the recorded sizes needs no curve.
_MOST_PRICED_FITS = 2000  # With more, each priced fit stands for several.
_POWERS = np.linspace(1, 3, 21)

# The last axis of a cost holds joules, and then CPU seconds.
Costs = NDArray[np.float64]

_SEGMENTS = """
SELECT
    s.session, s.run_id, s.segment, s.retrained::INT * (s.train_rows + s.validation_rows),
    CASE WHEN s.train_joules IS NOT NULL THEN coalesce(sum(p.joules) FILTER (fits), 0) END,
    coalesce(sum(p.cpu_seconds) FILTER (fits), 0),
    coalesce(sum(p.joules) FILTER (NOT fits), 0), coalesce(sum(p.cpu_seconds) FILTER (NOT fits), 0)
FROM segments AS s
LEFT JOIN (
    SELECT *, phase = 'train' AS fits FROM counted_phases WHERE trains
) AS p USING (session, run_id, segment)
GROUP BY s.session, s.run_id, s.segment, s.retrained, s.train_rows, s.validation_rows,
    s.train_joules
ORDER BY s.segment
"""


class Pace(NamedTuple):
    """The year brings this many segments of this many rows."""

    segments: float
    rows: float


class Forecast(NamedTuple):
    cost: Costs
    is_bound: bool = False  # The fits were too few for a curve, so the year costs at least this.
    reach: float = 1.0  # This is the rows of the year's largest fit over the largest recorded.


@dataclass(frozen=True)
class Training:
    """This is one run's record. The arrays have an entry for each fit."""

    segments: int
    fitted_at: NDArray[np.float64]
    rows: NDArray[np.float64]
    costs: Costs
    watching: Costs  # for drift, over the whole stream

    def forecast(self, run: Run, pace: Pace, stream_rows: int) -> Forecast:
        if run.get("retrain") is None:
            return Forecast(pace.segments * self._an_update(pace.rows))
        policy = Policy(run["retrain"], run["history"])
        if policy.trigger is Trigger.ONCE:
            return Forecast(self.costs[0])
        rows, times = self._coming_fits(policy, pace)
        watching = self.watching * pace.segments * pace.rows / stream_rows
        least, most = self.rows.min(), self.rows.max()
        enough = len(self.rows) >= FEWEST_FITS
        near = ((rows >= least / _NEAR) & (rows <= most * _NEAR)).all()
        has_curve = near or (enough and most >= _LEAST_SPAN * least)
        if not has_curve or (policy.trigger is Trigger.DRIFT and not enough):
            largest = self.costs[self.rows.argmax()]
            return Forecast(watching + largest * (times @ np.minimum(rows / most, 1)), True)
        fits = [times @ _curve(self.rows / most, cost, rows / most) for cost in self.costs.T]
        return Forecast(watching + fits, reach=rows.max(initial=most) / most)

    def _an_update(self, size: float) -> Costs:
        """Price an incremental model's update by its later ones, as the first are atypical."""
        rows, costs = (values[len(values) // 2 :] for values in (self.rows, self.costs))
        if len(rows) < FEWEST_FITS or rows.max() < _LEAST_SPAN * rows.min() or not size:
            return costs.sum(axis=0) * size / rows.sum()
        return np.array([_curve(rows / size, cost, np.ones(1))[0] for cost in costs.T])

    def _coming_fits(self, policy: Policy, pace: Pace) -> tuple[Costs, Costs]:
        """Return the rows of the year's fits, and for how many fits each stands."""
        window = math.inf if policy.history == ALL_HISTORY else int(policy.history) * pace.rows
        last = at = self.fitted_at[-1] + 1 - self.segments  # The year starts at 0.
        # A policy counts every row that has come, whatever its history keeps.
        known = self.rows[-1] if math.isinf(window) else self._rows_by_last_fit(policy)
        rows, times = [], []
        while pace.rows:
            gap = self._gap(policy, (known + (at - last) * pace.rows) / pace.rows)
            step = max(gap, pace.segments / _MOST_PRICED_FITS)
            if (at := at + step) > pace.segments:
                break
            rows.append(min(known + (at - last) * pace.rows, window))
            times.append(step / gap)
        return np.array(rows), np.array(times)

    def _rows_by_last_fit(self, policy: Policy) -> float:
        segments = self.fitted_at[-1] - self.fitted_at[0] + 1
        return self.rows[-1] * max(segments / int(policy.history), 1)

    def _gap(self, policy: Policy, segments_known: float) -> float:
        """Return the segments from one fit to the next. Drift keeps its recorded rate."""
        match policy.trigger:
            case Trigger.EVERY:
                return float(policy.amount)
            case Trigger.GROWTH:
                return max(math.ceil(policy.amount * segments_known), 1)
            case Trigger.DRIFT:
                refits = len(self.rows) - 1
                return (self.segments - self.fitted_at[0]) / refits if refits else math.inf
        return 1.0


def read_training(sessions: Sessions) -> dict[tuple[str, int], Training]:
    """Return the record of each run that has a fit, by its session and its number."""
    by_run = grouped(sessions.query(_SEGMENTS).rows, lambda row: (row[0], row[1]))
    records = {key: _training([row[2:] for row in rows]) for key, rows in by_run.items()}
    return {key: record for key, record in records.items() if len(record.rows)}


def _training(segments: Sequence[Sequence[float | None]]) -> Training:
    table = np.array(segments, dtype=np.float64)
    fits = table[table[:, 1] > 0]
    return Training(len(table), fits[:, 0], fits[:, 1], fits[:, 2:4], table[:, 4:].sum(axis=0))


def rising_line(x: Costs, y: Costs) -> tuple[float, float]:
    """Return the intercept and slope of least squares, neither below 0. No `x` or `y` is negative.

    SciPy's `nnls` gives the same, but importing it would be a third of `advise`'s time.
    """
    if np.ptp(x):
        centred = x - x.mean()
        slope = max(float(centred @ (y - y.mean()) / (centred @ centred)), 0.0)
        if (intercept := float(y.mean() - slope * x.mean())) >= 0:
            return intercept, slope
    return (0.0, float(x @ y / (x @ x))) if x.any() else (float(y.mean()), 0.0)


def _curve(rows: Costs, costs: Costs, coming: Costs) -> Costs:
    """Fit a fixed cost plus a power of the rows, and price the coming fits.

    The power is 1 unless an F test finds a higher one, since noise in it would be magnified.
    """

    def fitted(power: float) -> tuple[float, Costs]:
        fixed, factor = rising_line(rows**power, costs)
        errors = fixed + factor * rows**power - costs
        return float(errors @ errors), fixed + factor * coming**power

    line, bent = fitted(1), min(map(fitted, _POWERS), key=lambda fit: fit[0])
    degrees = len(rows) - 3
    is_bent = degrees > 0 and (line[0] - bent[0]) * degrees > t_quantile(degrees) ** 2 * bent[0]
    return (bent if is_bent else line)[1]
