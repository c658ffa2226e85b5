"""What a user can choose about a report and about advice. Light to import."""

import math
from dataclasses import dataclass, replace

from labconsole.errors import LabError
from labconsole.option_kinds import Number, Whole
from labconsole.options import check_fields, option

_LARGEST = 1e18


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


def _amount(example: str) -> Number:
    fix = f"Give a number of 0 or more, such as {example}."
    return Number(fix, lambda value: 0 <= value <= _LARGEST)


@dataclass(frozen=True)
class AdviceOptions:
    """What `labconsole advise` is asked. Each field is its option with the same name."""

    at_least: float | None = option(
        None,
        Number("Give a balanced accuracy from 0 to 1, such as 0.85.", lambda v: 0 <= v <= 1),
        None,
        "At least",
        "The balanced accuracy that a model must reach.",
        unset="any",
        metavar="SCORE",
    )
    predictions_per_day: float | None = option(
        None,
        _amount("100000"),
        None,
        "Predictions a day",
        "How many rows the model predicts in a day.",
        metavar="N",
    )
    batch: int = option(
        1, Whole(1), None, "Batch", "Rows in one call; a size that --serve measured."
    )
    rows_per_day: float | None = option(
        None,
        _amount("5000"),
        None,
        "Rows a day",
        "How many new labelled rows there are to learn in a day.",
        unset="as the data's own times say, or else one segment",
        metavar="N",
    )
    intensity: float | None = option(
        None,
        _amount("250"),
        None,
        "Grid intensity",
        "Grams of CO2e a kWh on your grid, to add emissions.",
        metavar="GRAMS",
    )
    price: float | None = option(
        None,
        _amount("0.30"),
        None,
        "Price",
        "What a kWh costs you, in any currency, to add money.",
        metavar="AMOUNT",
    )

    def __post_init__(self) -> None:
        check_fields(self)
