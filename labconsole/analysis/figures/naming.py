"""What a figure of a score beside its cost calls the two."""

from dataclasses import dataclass

from labconsole.analysis.comparison import Comparison
from labconsole.metrics import Metric


@dataclass(frozen=True)
class Naming:
    """Unlike a comparison, this is small enough to hand to the process that draws."""

    score: Metric
    cost: Metric
    cost_name: str  # such as "estimated energy"
    note: str

    @classmethod
    def of(cls, comparison: Comparison) -> "Naming":
        cost = comparison.cost
        note = comparison.energy_note if cost.uses_energy else ""
        return cls(comparison.measures.headline, cost, comparison.name_of(cost), note)
