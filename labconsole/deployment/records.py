"""A deployment keeps these records in `deployment.json`. None of them holds a cell."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from labconsole.data.encoding.raw_rows import RawColumn
from labconsole.experiment.plan.policies import Policy


class Action(StrEnum):
    UPDATED = "updated"
    REFITTED = "refitted"
    KEPT = "kept"


@dataclass(frozen=True)
class Promise:
    """This is what the backtest scored and cost."""

    metric: str  # a metric's key, or `module:function`
    score: float | None  # over all the scored rows
    usual: float | None  # what one period should score
    spread: float | None  # the deviation of one period's score
    periods: int  # `usual` rests on this many periods.
    degrees: int  # `spread` has these degrees of freedom.
    rows: float  # A period had this many rows.
    joules_per_row: float | None
    energy_source: str | None


@dataclass(frozen=True)
class Terms:
    """These are fixed when the model is deployed."""

    model: str
    variant: str
    dataset: str
    policy: Policy | None  # An incremental model has none.
    decision: str
    threads: int
    positive: str | None
    class_counts: list[int]
    period: str | None
    time: RawColumn | None
    labelled_at: RawColumn | None
    rows_recur: bool  # Equal rows come by chance, so a row is known only by those before it.
    promise: Promise

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "Terms":
        kinds = {"policy": Policy, "time": RawColumn, "labelled_at": RawColumn, "promise": Promise}
        return cls(
            **given | {key: given[key] and kind(**given[key]) for key, kind in kinds.items()}
        )


@dataclass(frozen=True)
class Step:
    """An update takes one step for each new period in its file."""

    period: str
    rows: int
    score: float | None
    action: str
    fitted_rows: int
    joules: float | None
    energy_source: str
    energy_note: str | None
    problems: dict[str, str]  # by column


@dataclass
class State:
    """An update replaces one state by the next."""

    number: int = 0  # This names the files that the update wrote.
    files: dict[str, str] = field(default_factory=dict)  # by their part: model, levels, learnt
    counts: list[list[int]] = field(default_factory=list)  # each batch's labels, by class
    last_fit: int = 0
    learnt_to: str | None = None
    labelled_to: str | None = None
    watch: dict[str, Any] = field(default_factory=dict)
    seen_periods: list[int] = field(default_factory=list)  # These have had rows or labels.
    labelled_periods: list[int] = field(default_factory=list)  # Their rows have had labels.
    bands: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by column and figure
    totals: dict[str, list[float]] = field(default_factory=dict)  # by score: its sum, and rows
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "State":
        state = cls(**given)
        state.steps = [Step(**step) for step in given["steps"]]
        return state
