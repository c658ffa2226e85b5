"""What a user can choose about a report."""

import math
from dataclasses import dataclass, replace

from labconsole.errors import LabError


@dataclass(frozen=True)
class ReportOptions:
    """Each field is the option of `labconsole report` with the same name."""

    reference: str | None = None
    alpha: float = 1.0
    net: bool = False
    datasets: tuple[str, ...] = ()
    models: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not math.isfinite(self.alpha) or self.alpha < 0:
            raise LabError(
                f"Inference energy cannot be weighted by {self.alpha:g}. "
                "Give --alpha a number of 0 or more, such as 1 or 10."
            )

    @property
    def unweighted(self) -> "ReportOptions":
        """For energy that is neither training nor inference."""
        return replace(self, alpha=1.0)
