"""Each variant's year: what training and serving would cost, and whether it is accurate enough."""

from dataclasses import dataclass, replace

from labconsole.metrics import ENERGY
from labconsole.results.advice.requirement import Floor, Requirement
from labconsole.results.serving import ServingCost
from labconsole.results.variant import VariantResult
from labconsole.statistics.combining import mean_of, scaled
from labconsole.statistics.intervals import Interval

DAYS_A_YEAR = 365
JOULES_A_KWH = 3.6e6
TRAINING_ENERGY = replace(ENERGY, key="train_joules", name="training energy")


@dataclass(frozen=True, eq=False)
class Candidate:
    row: VariantResult
    score: Interval  # in the requirement's metric
    floor: Floor
    training: Interval  # kWh a year
    serving: Interval
    serving_slope: Interval  # kWh a year for each daily prediction
    served: ServingCost

    @classmethod
    def of(
        cls,
        row: VariantResult,
        served: ServingCost,
        requirement: Requirement,
        streams_a_year: float,
        predictions_a_day: float,
    ) -> "Candidate":
        """`streams_a_year` is a year's new rows over the rows of the recorded stream."""
        score = row.sampling_interval(requirement.metric)
        times = 1.0 if row.first.get("retrain") == "once" else streams_a_year
        slope = scaled(served.joules, DAYS_A_YEAR / JOULES_A_KWH)
        return cls(
            row=row,
            score=score,
            floor=requirement.judge(score),
            training=scaled(row.interval(TRAINING_ENERGY), times / JOULES_A_KWH),
            serving=scaled(slope, predictions_a_day),
            serving_slope=slope,
            served=served,
        )

    @property
    def label(self) -> str:
        return self.row.label

    @property
    def eligible(self) -> bool:
        return self.floor in (Floor.MET, Floor.BARELY_MET, Floor.UNTESTED)

    @property
    def total(self) -> Interval:
        """It has an interval only if both of its parts have one."""
        return scaled(mean_of([self.training, self.serving], needs_all=True), 2)

    @property
    def kwh(self) -> float:
        return self.total.mean or 0.0

    def meets_at(self, other: "Candidate") -> float | None:
        """The predictions a day at which the two cost the same, if there is such a volume."""
        steeper = (self.serving_slope.mean or 0.0) - (other.serving_slope.mean or 0.0)
        head_start = (other.training.mean or 0.0) - (self.training.mean or 0.0)
        return head_start / steeper if steeper and head_start / steeper > 0 else None
