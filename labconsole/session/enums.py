"""A session stores these words. Each member equals the text that is stored."""

from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"


class RunKind(StrEnum):
    STREAM = "stream"
    TUNE = "tune"  # a search
    MEASURE = "measure"  # a user's own code


class PhaseName(StrEnum):
    """labconsole gives its phases these names. A user's phase may have any name."""

    IDLE = "idle"
    TRAIN = "train"
    INFER = "infer"
    WATCH = "watch"  # looking for drift, which counts as training
    RESTORE = "restore"
    TUNE = "tune"
    TOTAL = "total"
    SERVE = "serve"
    AUDIT = "audit"  # of leakage


TRAINING_PHASES = (PhaseName.TRAIN, PhaseName.WATCH)
