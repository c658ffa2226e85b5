"""A `Candidate` is a variant's year: what it would cost, and whether it is accurate enough."""

from dataclasses import dataclass

from labconsole.results.advice.requirement import Floor
from labconsole.results.variant import VariantResult
from labconsole.statistics.combining import mean_of, scaled
from labconsole.statistics.intervals import Interval


@dataclass(frozen=True, eq=False)
class Candidate:
    row: VariantResult
    score: Interval  # in the requirement's metric
    floor: Floor
    training: Interval  # kWh a year
    serving: Interval
    serving_slope: Interval  # kWh a year for each daily prediction
    start_up: float | None  # kWh a year
    cpu_hours: float
    is_bound: bool  # Its year costs at least these figures.
    reach: float  # as in `Forecast`
    energy_flags: list[str]  # of serving

    @property
    def label(self) -> str:
        return self.row.label

    @property
    def good_enough(self) -> bool:
        return self.floor in (Floor.MET, Floor.BARELY_MET, Floor.UNTESTED)

    @property
    def eligible(self) -> bool:
        return self.good_enough and not self.is_bound

    @property
    def total(self) -> Interval:
        """It has an interval only if training and serving both have one."""
        exact = self.start_up or 0.0
        start_up = Interval(exact, exact, exact)
        return scaled(mean_of([self.training, self.serving, start_up], needs_all=True), 3)

    @property
    def kwh(self) -> float:
        return self.total.mean or 0.0

    def meets_at(self, other: "Candidate") -> float | None:
        """Return the predictions a day at which the two cost the same, if there are any."""
        steeper = (self.serving_slope.mean or 0.0) - (other.serving_slope.mean or 0.0)
        ours, theirs = ((c.training.mean or 0.0) + (c.start_up or 0.0) for c in (self, other))
        return at if steeper and (at := (theirs - ours) / steeper) > 0 else None
