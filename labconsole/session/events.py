"""These events happen in a session. A stored one is a row of its table, field for column.

A segment's scores are the exception: each is a row of `score_values`.

`t_us` is microseconds since the session began. Fields that hold JSON are text.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar

from labconsole.notices.base import Notice, restore

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from labconsole.power.readings import Layout

Scores = Mapping[str, float | None]  # by the keys of labconsole.metrics, or a user's own names


def finite(score: float | None) -> float | None:
    """Return a score as it is stored, with NaN and infinity as unknown."""
    return float(score) if score is not None and math.isfinite(score) else None


@dataclass(frozen=True, slots=True)
class Stored:
    table: ClassVar[str]
    t_us: int

    @classmethod
    def rows_of(cls, events: Iterable[Any]) -> Iterable[Sequence[object]]:
        """Return the rows that store these events of this kind."""
        return map(attrgetter(*cls.__match_args__), events)


@dataclass(frozen=True, slots=True)
class SessionOpened(Stored):
    """The recording began, or was resumed."""

    table = "openings"
    unix_us: int
    host: str
    environment: str  # JSON: hardware, governor, library versions


@dataclass(frozen=True, slots=True)
class Heartbeat(Stored):
    """Each commit has a heartbeat. The CPU seconds are totals since the latest opening."""

    table = "heartbeats"
    unix_us: int
    recorder_cpu_seconds: float
    sampler_cpu_seconds: float
    closed: bool


@dataclass(frozen=True, slots=True)
class MeterOpened(Stored):
    table = "meters"
    meter_id: int
    host: str
    source: str
    description: str
    reason: str
    sample_rate: float
    environment: str | None = None  # JSON, for a meter on a cluster's worker
    settings: str = ""  # the roles and watts that are not the defaults
    measured: bool | None = None  # false if any part is estimated or emulated; None in format 1
    stated_error: str | None = None  # as its maker words it
    shortest_phase: float | None = None  # in seconds, as `meter --check` found it
    check_outcome: str | None = None  # JSON
    beside_meter_id: int | None = None  # set for a second meter: the one that gives the joules


@dataclass(frozen=True, slots=True)
class SamplesLost(Stored):
    """Samples are missing from `start_us` to `t_us`."""

    table = "sample_gaps"
    meter_id: int
    start_us: int
    reason: str


@dataclass(frozen=True, slots=True)
class PlanAdded(Stored):
    table = "plans"
    plan_id: int
    plan: str  # TOML, as in a plan file


@dataclass(frozen=True, slots=True)
class DatasetAdded(Stored):
    table = "datasets"
    dataset_id: int
    plan_id: int
    dataset: str
    source: str
    fingerprint: str
    task_id: int | None
    generated: bool
    rows: int
    features: int
    classes: int  # 0 for regression
    segments: int
    row_order: str
    preprocess: str
    summary: str  # JSON: every field of data.stream.Summary


@dataclass(frozen=True, slots=True)
class RunQueued(Stored):
    table = "runs"
    run_id: int
    uid: str  # tells a run from its copy in another file
    kind: str  # a RunKind
    model: str
    variant: str
    settings: str = "{}"  # JSON: every value used, defaults included
    dataset_id: int | None = None
    seed: int | None = None
    decision: str | None = None
    threads: int | None = None
    incremental: bool | None = None
    network: bool | None = None
    tuning_uid: str | None = None  # the search, a run of kind tune, that gave its settings


@dataclass(frozen=True, slots=True)
class ConditionSet(Stored):
    """A run got a condition (see labconsole.conditions). The latest value of a name holds."""

    table = "run_conditions"
    run_id: int
    name: str
    value: str


@dataclass(frozen=True, slots=True)
class RunStarted(Stored):
    """An attempt at a run began. It supersedes earlier attempts from `first_segment` on."""

    table = "attempts"
    run_id: int
    attempt: int
    first_segment: int
    meter_id: int
    device: str


@dataclass(frozen=True, slots=True)
class RunEnded(Stored):
    """Attempts count from 1; attempt 0 ends a run that was cancelled while it waited."""

    table = "endings"
    run_id: int
    attempt: int
    status: str  # a Status
    error: str | None = None
    traceback: str | None = None


@dataclass(frozen=True, slots=True)
class PhaseStarted(Stored):
    table = "phase_starts"
    phase_id: int
    meter_id: int
    phase: str  # a PhaseName, or a name of the user's
    run_id: int | None = None
    attempt: int | None = None
    segment: int | None = None
    billed: bool = False  # counts toward its run's seconds and joules
    metered: bool = True  # false when the meter cannot see the device that did the work


@dataclass(frozen=True, slots=True)
class PhaseEnded(Stored):
    table = "phase_ends"
    phase_id: int
    cpu_seconds: float


@dataclass(frozen=True, slots=True)
class PhaseMeasured(Stored):
    """A phase's energy is known, since the samples have passed its end, which is `t_us`."""

    table = "phase_energy"
    phase_id: int
    joules: float | None
    cpu_joules: float | None
    gpu_joules: float | None
    coverage: float
    samples: int


@dataclass(frozen=True, slots=True)
class SecondMeasured(Stored):
    """The second meter measured a phase. These joules are never added to anything."""

    table = "second_energy"
    phase_id: int
    meter_id: int
    joules: float | None
    cpu_joules: float | None
    gpu_joules: float | None
    coverage: float
    samples: int


@dataclass(frozen=True, slots=True)
class PhaseMarked(Stored):
    """A phase's joules on one meter were flagged. This may come after the phase's energy."""

    table = "phase_marks"
    phase_id: int
    meter_id: int
    mark: str  # a Flag; the column keeps the name that it had in format 2


@dataclass(frozen=True, slots=True)
class EpochFinished(Stored):
    table = "epoch_scores"
    run_id: int
    attempt: int
    segment: int
    epoch: int
    train_loss: float | None
    validation_loss: float | None
    validation_score: float | None


@dataclass(frozen=True, slots=True)
class SegmentFinished(Stored):
    """Listeners get it after the `PhaseMeasured` of its phases, and once it is on disk."""

    table = "segment_scores"
    run_id: int
    attempt: int
    segment: int
    train_rows: int
    validation_rows: int
    epochs: int | None
    retention: list[float | None] = field(default_factory=list)  # on each segment's test rows
    retrained: bool = True  # whether the model was fitted or updated in this segment
    note: str | None = None  # such as "constant prediction"
    scores: Scores = field(default_factory=dict)  # empty if nothing was predicted
    pooled: Scores = field(default_factory=dict)  # of all rows so far, where that differs

    @classmethod
    def rows_of(cls, events: Iterable[Any]) -> Iterable[Sequence[object]]:
        """The store writes the scores apart."""
        return map(attrgetter(*cls.__match_args__[:-2]), events)


@dataclass(frozen=True, slots=True)
class ScoreLogged(Stored):
    """A whole run got a score, which overrides what its segments give."""

    table = "score_values"
    run_id: int
    attempt: int
    name: str
    value: float | None

    @classmethod
    def rows_of(cls, events: Iterable[Any]) -> Iterable[Sequence[object]]:
        return [(e.t_us, e.run_id, e.attempt, None, True, e.name, finite(e.value)) for e in events]


@dataclass(frozen=True, slots=True)
class BlocksSummed(Stored):
    """These sums over fixed blocks of scored rows count once their segment has finished."""

    table = "segment_blocks"
    run_id: int
    attempt: int
    segment: int
    sums: str  # JSON, from statistics.blocks


@dataclass(frozen=True, slots=True)
class ServingMeasured(Stored):
    """A run's final model predicted for one round. The energy is that of the round's phase."""

    table = "serving_rounds"
    run_id: int
    attempt: int
    phase_id: int
    batch: int  # rows in one call
    calls: int
    median_seconds: float  # of one call
    p99_seconds: float


@dataclass(frozen=True, slots=True)
class LeakageMeasured(Stored):
    """A run's final model gives this much away of rows of these ages, or of all rows."""

    table = "leakage_figures"
    run_id: int
    attempt: int
    age_from: int | None  # in segments; the stream's last has age 0
    age_to: int | None
    members: int
    non_members: int
    membership_auc: float | None
    membership_auc_low: float | None
    membership_auc_high: float | None
    membership_tpr: float | None
    membership_tpr_low: float | None
    membership_tpr_high: float | None
    kept_rows_share: float | None
    kept_exactly_share: float | None
    kept_by_chance_share: float | None
    kept_rows: int | None  # validation rows included
    note: str | None = None
    rebuilt_rows: int | None = None
    reconstruction_gain: float | None = None
    reconstruction_gain_low: float | None = None
    reconstruction_gain_high: float | None = None


@dataclass(frozen=True, slots=True)
class TrialFinished(Stored):
    table = "trial_scores"
    run_id: int
    trial: int
    state: str  # complete, pruned or failed
    value: float | None  # 1 - validation balanced accuracy, or 1 - R squared
    settings: str  # JSON


@dataclass(frozen=True, slots=True)
class Warned(Stored):
    """A warning was given about a run, a dataset or, with neither, the whole session."""

    table = "notices"
    kind: str
    message: str
    run_id: int | None = None
    dataset_id: int | None = None
    details: str | None = None  # JSON: the record's type and fields; None before format 3

    @classmethod
    def of(
        cls, t_us: int, notice: Notice, run_id: int | None = None, dataset_id: int | None = None
    ) -> Warned:
        return cls(t_us, notice.kind, str(notice), run_id, dataset_id, notice.details())

    @property
    def notice(self) -> Notice:
        return restore(self.kind, self.message, self.details)


@dataclass(frozen=True, slots=True)
class Annotated(Stored):
    """The user annotated a run or the session. An undo repeats the id of what it takes back."""

    table = "annotation_events"
    unix_us: int
    annotation_id: int
    run_id: int | None
    kind: str  # an Annotation
    text: str


@dataclass(frozen=True, slots=True, eq=False)
class PowerSamples:
    """These samples are in watts. A new `stretch_id` follows a gap or another meter."""

    meter_id: int
    stretch_id: int
    layout: Layout
    t_us: NDArray[np.int64]
    watts: NDArray[np.float64]  # samples by channels
    second: bool = False  # from the meter that `--also` records beside the first


@dataclass(frozen=True, slots=True)
class MeterSilent:
    """Live only: the meter has sent nothing since `since_us`."""

    t_us: int
    since_us: int
    reason: str


@dataclass(frozen=True, slots=True)
class Activity:
    """Live only: the runner is busy outside a run, as when it loads data or warms up."""

    message: str
    fraction: float | None = None
    in_line: bool = False  # It waits for another measurement on this machine.


@dataclass(frozen=True, slots=True)
class QueueEmptied:
    """Live only: every run has ended, and is on disk."""


@dataclass(frozen=True, slots=True)
class RecordingFailed:
    """Live only: the file cannot be written, so the runs have stopped."""

    message: str


Event = Stored | PowerSamples | MeterSilent | Activity | QueueEmptied | RecordingFailed

# Listeners get these at once. They get all others only when those are safe on disk.
PROGRESS = (RunStarted, PhaseStarted, PhaseEnded, EpochFinished)

# In the order in which events of one instant are played back.
STORED_EVENTS: tuple[type[Stored], ...] = (
    SessionOpened,
    MeterOpened,
    PlanAdded,
    DatasetAdded,
    RunQueued,
    ConditionSet,
    RunStarted,
    PhaseStarted,
    EpochFinished,
    PhaseEnded,
    PhaseMeasured,
    SecondMeasured,
    PhaseMarked,
    BlocksSummed,
    SegmentFinished,
    ScoreLogged,
    ServingMeasured,
    LeakageMeasured,
    TrialFinished,
    SamplesLost,
    Warned,
    RunEnded,
    Annotated,
    Heartbeat,
)
