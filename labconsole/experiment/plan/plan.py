"""A plan: datasets by models by seeds, with their settings."""

import math
from dataclasses import dataclass, field

from labconsole.data.options import DataOptions
from labconsole.errors import LabError, suggest
from labconsole.learners.info import Setting
from labconsole.power.settings import MeterSettings

DEFAULT_MODELS = ("imlp", "lightgbm")
DEVICES = ("auto", "cpu", "cuda")
DECISIONS = ("argmax", "balanced")

_LARGEST_SEED = 2**31 - 1  # the boosters take 32 bits
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Plan:
    datasets: tuple[str, ...]
    models: tuple[str, ...] = DEFAULT_MODELS
    seeds: tuple[int, ...] = (42,)
    # By "MODEL.PARAM". Several values make a variant each.
    settings: dict[str, tuple[Setting, ...]] = field(default_factory=dict)
    data: DataOptions = field(default_factory=DataOptions)
    meter: MeterSettings = field(default_factory=MeterSettings)
    decision: str = "argmax"
    threads: int = 1
    device: str = "auto"
    idle: float | None = None  # seconds; None suits it to the meter
    session: str | None = None
    save_models: str | None = None
    tuned: bool = False
    tuning_dir: str = "tuning"
    cluster: str | None = None
    workers: int | None = None  # of a local cluster

    def __post_init__(self) -> None:
        for flag, value, choices in (
            ("--decision", self.decision, DECISIONS),
            ("--device", self.device, DEVICES),
        ):
            if value not in choices:
                raise LabError(f"{flag} cannot be {value!r}. {suggest(value, choices)}")
        for flag, count in (("--threads", self.threads), ("--workers", self.workers)):
            if count is not None and not 1 <= count <= _MOST_THREADS:
                raise LabError(f"{flag} cannot be {count}. Give 1 to {_MOST_THREADS}.")
        for seed in self.seeds:
            if not 0 <= seed <= _LARGEST_SEED:
                raise LabError(f"A seed cannot be {seed}. Give --seeds from 0 to {_LARGEST_SEED}.")
        check_idle(self.idle)


def check_idle(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < math.inf:
        raise LabError(f"--idle cannot be {seconds}. Give a number of seconds, or 0 for none.")
