"""What happens in a session. Each stored event is one row of its table, field for column.

`t_us` is microseconds since the session began. Fields that hold JSON are text.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from labconsole.power.readings import Layout


@dataclass(frozen=True, slots=True)
class Stored:
    table: ClassVar[str]
    t_us: int

    def row(self) -> list[object]:
        return [getattr(self, name) for name in self.__match_args__]


@dataclass(frozen=True, slots=True)
class SessionOpened(Stored):
    """The recording began, or was resumed."""

    table = "openings"
    unix_us: int
    host: str
    environment: str  # JSON: hardware, governor, library versions


@dataclass(frozen=True, slots=True)
class Heartbeat(Stored):
    """One for each commit. The CPU seconds are totals since the latest opening."""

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


@dataclass(frozen=True, slots=True)
class SamplesLost(Stored):
    """A gap in the samples, from `start_us` to `t_us`."""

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
    classes: int
    segments: int
    row_order: str
    preprocess: str
    summary: str  # JSON: every field of data.stream.Summary


@dataclass(frozen=True, slots=True)
class RunQueued(Stored):
    table = "runs"
    run_id: int
    uid: str  # tells a run from its copy in another file
    kind: str  # stream, tune or measure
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
class RunStarted(Stored):
    """An attempt at a run. It supersedes what earlier attempts did from `first_segment` on."""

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
    status: str  # done, failed, cancelled or interrupted
    error: str | None = None


@dataclass(frozen=True, slots=True)
class PhaseStarted(Stored):
    table = "phase_starts"
    phase_id: int
    meter_id: int
    phase: str  # idle, train, infer, tune, or a name of the user's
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
    """A phase's energy, once the samples have passed its end. `t_us` is that end."""

    table = "phase_energy"
    phase_id: int
    joules: float | None
    cpu_joules: float | None
    gpu_joules: float | None
    coverage: float
    samples: int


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
    balanced_accuracy: float
    f1_macro: float
    log_loss: float
    auc_roc: float | None
    prequential_accuracy: float | None  # on this segment's rows, before training on them
    backward_transfer: float | None
    forgetting: float | None
    state_bytes: int | None
    retention: list[float | None]  # accuracy on each segment's test rows


@dataclass(frozen=True, slots=True)
class TrialFinished(Stored):
    table = "trial_scores"
    run_id: int
    trial: int
    state: str  # complete, pruned or failed
    value: float | None  # 1 - validation balanced accuracy
    settings: str  # JSON


@dataclass(frozen=True, slots=True)
class Warned(Stored):
    """Something that makes a figure doubtful: about a run, a dataset, or else the session."""

    table = "notices"
    kind: str
    message: str
    run_id: int | None = None
    dataset_id: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class PowerSamples:
    """Samples in watts. A new `stretch_id` means that a gap or another meter came before."""

    meter_id: int
    stretch_id: int
    layout: Layout
    t_us: NDArray[np.int64]
    watts: NDArray[np.float64]  # samples by channels


@dataclass(frozen=True, slots=True)
class MeterSilent:
    """Live only: the meter has sent nothing since `since_us`."""

    t_us: int
    since_us: int
    reason: str


@dataclass(frozen=True, slots=True)
class Activity:
    """Live only: what the runner is busy with outside a run, such as loading or warming up."""

    message: str
    fraction: float | None = None


@dataclass(frozen=True, slots=True)
class QueueEmptied:
    """Live only: every run has ended, and is on disk."""


@dataclass(frozen=True, slots=True)
class RecordingFailed:
    """Live only: the file cannot be written, so the runs have stopped."""

    message: str


Event = Stored | PowerSamples | MeterSilent | Activity | QueueEmptied | RecordingFailed

# In the order in which events of one instant are played back.
STORED_EVENTS: tuple[type[Stored], ...] = (
    SessionOpened,
    MeterOpened,
    PlanAdded,
    DatasetAdded,
    RunQueued,
    RunStarted,
    PhaseStarted,
    EpochFinished,
    PhaseEnded,
    PhaseMeasured,
    SegmentFinished,
    TrialFinished,
    SamplesLost,
    Warned,
    RunEnded,
    Heartbeat,
)
