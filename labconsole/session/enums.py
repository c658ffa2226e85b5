"""A session stores these words. Each member equals the text that is stored."""

from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    EXCLUDED = "excluded"  # The user's annotation gives this, in place of any other status.


class Annotation(StrEnum):
    NOTE = "note"
    TAG = "tag"
    RENAME = "rename"  # of the run's variant
    EXCLUDE = "exclude"
    UNDO = "undo"


class RunKind(StrEnum):
    STREAM = "stream"
    TUNE = "tune"  # a search
    MEASURE = "measure"  # a user's own code


class Unseen(StrEnum):
    """The condition `unseen` says why a run's joules may lack some of its work."""

    DEVICE = "device"  # The meter misses the CPU or a GPU.
    SERVER = "server"  # Other processes worked while the run waited.
    DAEMON = "daemon"  # The command left a process running.
    MACHINE = "machine"  # The reference of `--against` ran on other hardware. It is not stored.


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
    START_UP = "start-up"  # of a job's process
    AUDIT = "audit"  # of leakage


TRAINING_PHASES = (PhaseName.TRAIN, PhaseName.WATCH)
