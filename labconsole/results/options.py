"""What a user can choose about a report and about advice."""

import math
from dataclasses import dataclass, replace

from labconsole.errors import LabError
from labconsole.metrics import is_function, named
from labconsole.option_kinds import MetricName, Number, Text, Whole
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
    metric: str | None = None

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
        Number("Give a score, such as 0.85.", lambda value: abs(value) <= _LARGEST),
        None,
        "At least",
        "The score that a model must reach, in the session's metric or in --metric.",
        unset="a tie with the best",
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
    at_most: float | None = option(
        None,
        _amount("50"),
        None,
        "At most",
        "The largest error that will do: in the session's metric, or else RMSE or log loss.",
        unset="any",
        metavar="ERROR",
    )
    metric: str | None = option(
        None,
        MetricName(),
        None,
        "Metric",
        "The score that ranks models and that a limit is on, such as auc_roc or mae.",
        unset="the session's own",
        metavar="NAME",
    )
    current: str | None = option(
        None,
        Text(),
        None,
        "Current",
        "The variant that you run now. Others must then be as good as it, instead of the best.",
        metavar="VARIANT",
    )
    tolerance: float | None = option(
        None,
        _amount("0.005"),
        None,
        "Tolerance",
        "The most that a variant may score worse than the current one, or than the best.",
        unset="the noise",
        metavar="SCORE",
    )
    jobs_per_day: float | None = option(
        None,
        _amount("1"),
        None,
        "Jobs a day",
        "How often a process starts to update the model; 0 if one stays running.",
        unset="one for each segment",
        metavar="N",
    )

    def __post_init__(self) -> None:
        check_fields(self)
        if self.at_least is not None and self.at_most is not None:
            raise LabError("Advice takes one limit. Give --at-least or --at-most, not both.")
        if (
            self.at_least is not None
            and not is_function(self.metric)
            and not 0 <= self.at_least <= 1
        ):
            raise LabError(
                f"--at-least cannot be {self.at_least:g}. Give a score from 0 to 1, such as 0.85, "
                "or name a function of yours with --metric."
            )
        if self.metric:
            higher = named(self.metric).higher_is_better
            if (self.at_most if higher else self.at_least) is not None:
                better, flag = ("higher", "--at-least") if higher else ("lower", "--at-most")
                raise LabError(f"A {better} {self.metric} is better. Give its limit to {flag}.")
