"""A `Year` prices the variants of one dataset: their fits, their jobs and their predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labconsole.data.options import period_minutes
from labconsole.results.advice.candidates import Candidate
from labconsole.results.advice.requirement import Requirement
from labconsole.results.advice.training import Costs, Pace, Training
from labconsole.results.options import AdviceOptions
from labconsole.results.serving import ServingCost
from labconsole.results.variant import VariantResult
from labconsole.session.boundary import span_seconds
from labconsole.session.enums import PhaseName
from labconsole.session.reading.reader import Sessions
from labconsole.statistics.combining import scaled
from labconsole.statistics.intervals import Sample, cost_interval

DAYS_A_YEAR = 365
JOULES_A_KWH = 3.6e6
# A stream that spans less says little about a whole day's rows.
_SHORTEST_SPAN_DAYS = 1.0
_MINUTES_A_DAY = 1440
_DAYS_IN = {"day": 1, "week": 7, "month": 365 / 12, "quarter": 365 / 4, "year": 365}

_START_UPS = f"""
SELECT model, energy_source, avg(joules), avg(cpu_seconds)
FROM (
    SELECT q.model, p.energy_source, p.joules, p.cpu_seconds
    FROM phases AS p
    JOIN queue AS q USING (session, run_id)
    ANTI JOIN (FROM notices WHERE kind = 'not-started') USING (session, run_id)
    WHERE p.phase = '{PhaseName.START_UP}' AND q.kind = 'stream' AND q.status = 'done'
    QUALIFY p.attempt = max(p.attempt) OVER (PARTITION BY session, run_id)
)
WHERE joules IS NOT NULL
GROUP BY ALL
"""


def read_start_ups(sessions: Sessions) -> dict[tuple[str, str], Costs]:
    """Return what starting a job costs, by the model and the source of the energy."""
    return {(row[0], row[1]): np.array(row[2:]) for row in sessions.query(_START_UPS).rows}


@dataclass(frozen=True, eq=False)
class Year:
    options: AdviceOptions
    served: Mapping[VariantResult, ServingCost]
    training: Mapping[tuple[str, int], Training]
    start_ups: Mapping[tuple[str, str], Costs]

    @cached_property
    def _summary(self) -> dict:
        return next(iter(self.served)).first["summary"]

    @cached_property
    def _sizes(self) -> Sequence[int]:
        return self._summary.get("segment_sizes") or [1]

    @property
    def is_dated(self) -> bool:
        return span_seconds(self._summary) / 86_400 >= _SHORTEST_SPAN_DAYS

    @cached_property
    def pace(self) -> Pace:
        """Dates fix the number of segments, and otherwise a segment keeps its size."""
        size, given = sum(self._sizes) / len(self._sizes), self.options.rows_per_day
        if not self.is_dated:
            return Pace(DAYS_A_YEAR * (1 if given is None else given / size), size)
        segments = DAYS_A_YEAR * len(self._sizes) * 86_400 / span_seconds(self._summary)
        # The span ends at the last row, short of its period's end, and so overstates the rate.
        if period := self._summary.get("period"):
            minutes = period_minutes(period) or _DAYS_IN[period] * _MINUTES_A_DAY
            segments = min(segments, DAYS_A_YEAR * _MINUTES_A_DAY / minutes)
        return Pace(segments, size if given is None else DAYS_A_YEAR * given / segments)

    @property
    def jobs(self) -> float:
        given = self.options.jobs_per_day
        return self.pace.segments if given is None else DAYS_A_YEAR * given

    @cached_property
    def counts_start_up(self) -> bool:
        """It is counted for every variant or for none."""
        return all(self._start_up(row) is not None for row in self.served)

    def candidates(self, requirement: Requirement) -> list[Candidate]:
        """Return them with the cheapest first."""
        priced = (self._candidate(row, requirement) for row in self.served)
        return sorted(priced, key=lambda candidate: candidate.kwh)

    def _start_up(self, row: VariantResult) -> Costs | None:
        return self.start_ups.get((row.first.model, row.first["energy_source"]))

    def _candidate(self, row: VariantResult, requirement: Requirement) -> Candidate:
        forecasts = {
            run: record.forecast(run, self.pace, sum(self._sizes))
            for run in row.runs
            if run["train_joules"] is not None
            and (record := self.training[run["session"], run["run_id"]])
        }
        joules = cost_interval(Sample(f.cost[0], r.seed, r.split) for r, f in forecasts.items())
        served, predictions = self.served[row], self.options.predictions_per_day or 0.0
        slope = scaled(served.joules, DAYS_A_YEAR / JOULES_A_KWH)
        start_up = self._start_up(row) if self.counts_start_up else None
        jobs = min(self.jobs, 1) if row.first.get("retrain") == "once" else self.jobs
        job_joules, job_seconds = (0.0, 0.0) if start_up is None else (jobs * start_up).tolist()
        seconds = float(np.mean([forecast.cost[1] for forecast in forecasts.values()]))
        seconds += job_seconds + served.cpu_seconds * predictions * DAYS_A_YEAR
        return Candidate(
            row=row,
            score=row.sampling_interval(requirement.metric),
            floor=requirement.judge(row),
            training=scaled(joules, 1 / JOULES_A_KWH),
            serving=scaled(slope, predictions),
            serving_slope=slope,
            start_up=None if start_up is None else job_joules / JOULES_A_KWH,
            cpu_hours=seconds / 3600,
            is_bound=any(forecast.is_bound for forecast in forecasts.values()),
            reach=max(forecast.reach for forecast in forecasts.values()),
            energy_flags=served.energy_flags,
        )
