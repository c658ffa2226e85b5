"""A plan: datasets by models by seeds, with their settings."""

from dataclasses import dataclass, field

from labconsole.data.options import DataOptions
from labconsole.learners.info import Setting
from labconsole.power.settings import MeterSettings

DEFAULT_MODELS = ("imlp", "lightgbm")
DEVICES = ("auto", "cpu", "cuda")
DECISIONS = ("argmax", "balanced")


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
