"""A `Plan` lists the datasets, models and seeds, and declares every option of a run."""

from dataclasses import dataclass, field
from typing import Any

from labconsole.data.options import DataOptions
from labconsole.experiment.plan.delay import DelayKind
from labconsole.experiment.plan.model_settings import ModelSettings
from labconsole.learners.info import Setting
from labconsole.option_kinds import (
    Columns,
    MetricName,
    Number,
    OneOf,
    Pairs,
    Several,
    Share,
    Switch,
    Text,
    Whole,
)
from labconsole.options import Group, check_fields, option
from labconsole.power.settings import MeterSettings

DEFAULT_MODELS = ("imlp", "lightgbm")
DEFAULT_ROUNDS = 10  # of a comparison of commands
DEVICES = {
    "auto": "an NVIDIA GPU if one works, or else the CPU",
    "cpu": "the CPU, even if there is a GPU",
    "cuda": "an NVIDIA GPU, or else stop",
}
DECISIONS = {
    "argmax": "take the likeliest class",
    "balanced": "favour classes that were rare so far",
}

_LARGEST_SEED = 2**31 - 1  # the boosters take 32 bits
_MOST_THREADS = 1024
_MOST_REPEATS = 10_000
_LARGEST_BATCH = 1_000_000


@dataclass(frozen=True)
class Plan:
    datasets: tuple[str, ...] = option((), Columns(), None, "Datasets", "What is streamed.")
    models: tuple[str, ...] = option(
        DEFAULT_MODELS,
        Several(Text()),
        None,
        "Models",
        "Names, groups such as all (the study's 15), or package.module:Class.",
        unset="imlp-lean,lightgbm-lean for files, else imlp,lightgbm",
        metavar="A,B",
        tunes=False,
    )
    seeds: tuple[int, ...] = option(
        (42,),
        Several(Whole(0, _LARGEST_SEED)),
        Group.COMPARISON,
        "Seeds",
        "Each model runs once for each seed. Several show how much is luck.",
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
    metric: str | None = option(
        None,
        MetricName(),
        Group.COMPARISON,
        "Metric",
        "The score that ranks models, such as auc_roc, average_precision or module:function.",
        unset="balanced accuracy, r2, or AUC for a file's rare class",
        metavar="NAME",
    )
    positive: str | None = option(
        None,
        Text(),
        Group.COMPARISON,
        "Positive class",
        "The class that AUC, average precision and a metric's function look for.",
        unset="the rarer of two",
        metavar="CLASS",
    )
    decision: str = option(
        "argmax",
        OneOf(DECISIONS),
        Group.COMPARISON,
        "Decision",
        "How every model's probabilities become a class.",
    )
    threads: tuple[int, ...] = option(
        (1,),
        Several(Whole(1, _MOST_THREADS), least=1),
        Group.COMPARISON,
        "Threads",
        "The CPU threads that every library may use. A list makes variants.",
        metavar="N[,N]",
    )
    device: str = option(
        "auto", OneOf(DEVICES), Group.COMPARISON, "Device", "Where neural networks run."
    )
    idle: float | None = option(
        None,
        Number("Give a number of seconds, or 0 for none.", lambda seconds: seconds >= 0),
        Group.METER,
        "Idle seconds",
        "Idle power is measured this long first; net joules leave it out.",
        unset="60 on a real meter",
        metavar="SECONDS",
    )
    session: str | None = option(
        None,
        Text(),
        Group.OUTPUT,
        "Session file",
        "The file to record to. One that exists is never overwritten.",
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
    save_predictions: str | None = option(
        None,
        Text(),
        Group.OUTPUT,
        "Save predictions in",
        "A Parquet file for every scored row's number, time, run, truth and answer.",
        unset="not saved",
        metavar="FILE.parquet",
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
    names: dict[str, str] = option(
        {},
        Pairs("MODEL=NAME, as in my.nets:Net=ours"),
        Group.COMPARISON,
        "Display names",
        "What to call a model in results, as in imlp=ours.",
        metavar="MODEL=NAME",
        tunes=False,
    )
    targets: dict[str, str] = option(
        {},
        Pairs("DATASET=COLUMN, as in wine.csv=quality"),
        None,
        "Targets",
        "One dataset's own target, in place of --target.",
        metavar="DATASET=COLUMN",
    )
    delay: int | str = option(
        0,
        DelayKind(),
        Group.TIME,
        "Label delay",
        "The periods or segments, or a time such as 14d, before a label is known.",
    )
    score_from: int = option(
        0,
        Whole(0),
        Group.TIME,
        "Score from",
        "In time order, how many of the first segments are not scored.",
        tunes=False,
    )
    retrain: tuple[str, ...] = option(
        ("always",),
        Several(Text(), least=1),
        Group.TIME,
        "Retrain",
        "When a model that cannot update is fitted anew. A list makes variants.",
        metavar="POLICY,...",
        meanings={
            "always": "at every segment",
            "once": "on the first segment alone",
            "every:K": "at every K-th segment",
            "growth:F": "when the rows have grown by a share F, such as 0.3",
            "drift": "when its loss rises, and until that is back down",
        },
        tunes=False,
    )
    history: tuple[str, ...] = option(
        ("all",),
        Several(Text(), least=1),
        Group.TIME,
        "History",
        "The rows that a model is retrained on. A list makes variants.",
        meanings={"all": "every segment so far", "K": "the last K segments"},
        metavar="all|K,...",
        tunes=False,
    )
    splits: int = option(
        1,
        Whole(1, _MOST_REPEATS),
        Group.CERTAINTY,
        "Splits",
        "How many times the test rows are drawn and the rest shuffled.",
        tunes=False,
    )
    repeats: int = option(
        1,
        Whole(1, _MOST_REPEATS),
        Group.CERTAINTY,
        "Repeats",
        "Times that each run is measured, with the same seed and rows.",
        tunes=False,
    )
    precision: float | None = option(
        None,
        Share(),
        Group.CERTAINTY,
        "Precision",
        "Repeat until the energy's 95% interval is within this share, such as 2%.",
        tunes=False,
    )
    max_repeats: int = option(
        30,
        Whole(2, _MOST_REPEATS),
        Group.CERTAINTY,
        "Most repeats",
        "Where the search for that precision gives up.",
        tunes=False,
    )
    serve: tuple[int, ...] = option(
        (),
        Several(Whole(1, _LARGEST_BATCH)),
        Group.CERTAINTY,
        "Serve",
        "Measure what predicting costs, at these batch sizes. Advice needs it.",
        metavar="1,256",
        tunes=False,
    )
    leakage: bool = option(
        False,
        Switch(),
        Group.CERTAINTY,
        "Leakage",
        "Audit what the final model gives away about its training rows.",
        tunes=False,
    )
    timeout: float | None = option(
        None,
        Number("Give a number of seconds above 0.", lambda seconds: seconds > 0),
        Group.OUTPUT,
        "Time limit",
        "Fail a run that takes more seconds than this.",
        metavar="SECONDS",
        tunes=False,
    )
    # A plan file's tables [dataset."NAME"] hold data options for one dataset each.
    per_dataset: dict[str, dict[str, Any]] = field(default_factory=lambda: {})
    # The plan of a session also says what its data was, by dataset, and what it ran with.
    fingerprints: dict[str, str] = field(default_factory=lambda: {})
    versions: dict[str, str] = field(default_factory=lambda: {})

    def __post_init__(self) -> None:
        check_fields(self)


def check_idle(seconds: float | None) -> None:
    Plan(idle=seconds)
