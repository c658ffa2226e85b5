"""A plan: datasets by models by seeds, with every option of a run."""

from dataclasses import dataclass, field

from labconsole.data.options import DataOptions
from labconsole.experiment.plan.model_settings import ModelSettings
from labconsole.learners.info import Setting
from labconsole.option_kinds import Columns, Number, OneOf, Several, Switch, Text, Whole
from labconsole.options import Group, check_fields, option
from labconsole.power.settings import MeterSettings

DEFAULT_MODELS = ("imlp", "lightgbm")
DEVICES = ("auto", "cpu", "cuda")
DECISIONS = ("argmax", "balanced")

_LARGEST_SEED = 2**31 - 1  # the boosters take 32 bits
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Plan:
    datasets: tuple[str, ...] = option((), Columns(), None, "Datasets", "What is streamed.")
    models: tuple[str, ...] = option(
        DEFAULT_MODELS,
        Several(Text()),
        None,
        "Models",
        "Names, package.module:Class, or all for the study's 15.",
        metavar="A,B",
        tunes=False,
    )
    seeds: tuple[int, ...] = option(
        (42,),
        Several(Whole(0, _LARGEST_SEED)),
        Group.COMPARISON,
        "Seeds",
        "Each seed is a run of every model.",
        metavar="0,1,2",
        tunes=False,
    )
    settings: dict[str, tuple[Setting, ...]] = option(
        {},
        ModelSettings(),
        None,
        "Settings",
        "Change a model's setting. In a run, a list of values makes variants.",
        key="set",
    )
    data: DataOptions = field(default_factory=DataOptions)
    meter: MeterSettings = field(default_factory=MeterSettings)
    decision: str = option(
        "argmax",
        OneOf(DECISIONS),
        Group.COMPARISON,
        "Decision",
        "balanced divides probabilities by the class shares seen so far, for every model.",
    )
    threads: tuple[int, ...] = option(
        (1,),
        Several(Whole(1, _MOST_THREADS), least=1),
        Group.COMPARISON,
        "Threads",
        "For every library. A list makes variants.",
        metavar="N[,N]",
    )
    device: str = option("auto", OneOf(DEVICES), Group.COMPARISON, "Device", "Where networks run.")
    idle: float | None = option(
        None,
        Number("Give a number of seconds, or 0 for none.", lambda seconds: seconds >= 0),
        Group.METER,
        "Idle seconds",
        "Recorded before the runs, as the baseline of net joules.",
        unset="60 on a real meter",
        metavar="SECONDS",
    )
    session: str | None = option(
        None,
        Text(),
        Group.OUTPUT,
        "Session file",
        "The new session. A file is never overwritten.",
        unset="a new file in sessions/",
        metavar="FILE",
    )
    save_models: str | None = option(
        None,
        Text(),
        Group.OUTPUT,
        "Save models in",
        "A folder for each run's final model.",
        unset="not saved",
        metavar="DIR",
        tunes=False,
    )
    tuned: bool = option(
        False,
        Switch(),
        Group.OUTPUT,
        "Use tuning",
        "Use the settings that `labconsole tune` found.",
        tunes=False,
    )
    tuning_dir: str = option(
        "tuning",
        Text(),
        Group.OUTPUT,
        "Tuning folder",
        "Where tuning files are kept.",
        metavar="DIR",
    )
    cluster: str | None = option(
        None,
        Text(),
        Group.OUTPUT,
        "Cluster",
        "Spread the work over Dask workers: local, or a scheduler's address.",
        unset="this machine",
        metavar="local|ADDRESS",
    )
    workers: int | None = option(
        None,
        Whole(1, _MOST_THREADS),
        Group.OUTPUT,
        "Workers",
        "The size of a local cluster.",
        unset="all cores",
    )

    def __post_init__(self) -> None:
        check_fields(self)


def check_idle(seconds: float | None) -> None:
    Plan(idle=seconds)
