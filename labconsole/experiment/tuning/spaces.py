"""A space lists the values that a search may try for a model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from labconsole.errors import LabError, suggest
from labconsole.learners.info import Parameter, Setting
from labconsole.learners.registry import check_setting, is_built_in, learner_class, model_info
from labconsole.option_kinds import split_list

_OPEN_RANGE = 10  # times the default, on a side that has no bound
_LOG_RATIO = 100  # a range this wide is searched on a log scale


@dataclass(frozen=True)
class Dimension:
    name: str
    low: float = 0
    high: float = 0
    log: bool = False
    whole: bool = False
    choices: tuple[Setting, ...] = ()
    only_when: tuple[str, Setting] | None = None  # an earlier setting, and its value

    def allows(self, value: Setting) -> bool:
        if self.choices:
            return value in self.choices
        return isinstance(value, int | float) and self.low <= value <= self.high


def _switch(name: str) -> Dimension:
    return Dimension(name, choices=(False, True))


_REGULARISATION = (
    _switch("use_batch_norm"),
    _switch("use_swa"),
    _switch("use_amp"),
    _switch("use_weight_decay"),
    Dimension("weight_decay", 1e-5, 1e-1, log=True, only_when=("use_weight_decay", True)),
    _switch("use_dropout"),
    Dimension("dropout_rate", 0, 0.8, only_when=("use_dropout", True)),
    Dimension(
        "dropout_shape",
        choices=("funnel", "long_funnel", "diamond", "triangle"),
        only_when=("use_dropout", True),
    ),
    _switch("use_skip"),
    Dimension(
        "skip_type", choices=("Standard", "ShakeShake", "ShakeDrop"), only_when=("use_skip", True)
    ),
    Dimension("shakedrop_prob", 0, 1, only_when=("skip_type", "ShakeDrop")),
    Dimension("augmentation", choices=("None", "MixUp")),
    Dimension("aug_magnitude", 0, 1, only_when=("augmentation", "MixUp")),
    Dimension("max_grad_norm", 0.1, 10, log=True),
)
_SHRINKAGE = Dimension("learning_rate", 0.02, 0.3, log=True)
_LEAF_PENALTIES = (
    Dimension("min_data_in_leaf", 2, 100, log=True, whole=True),
    Dimension("lambda_l1", 1e-6, 10, log=True),
    Dimension("lambda_l2", 1e-6, 10, log=True),
)
_WEIGHT_DECAY = Dimension("weight_decay", 1e-6, 1e-1, log=True)
_DROPOUT = Dimension("dropout", 0, 0.5)
_TOKENS = (Dimension("heads", choices=(2, 4, 8)), Dimension("width", choices=(8, 16, 32, 64)))

SPACES: dict[str, tuple[Dimension, ...]] = {
    "mlp-c": _REGULARISATION,
    "imlp-c": _REGULARISATION,
    "imlp": (
        Dimension("learning_rate", 1e-4, 1e-2, log=True),
        Dimension("weight_decay", 1e-6, 1e-2, log=True),
        Dimension("window", 1, 20, whole=True),
        Dimension("temperature", 0.25, 16, log=True),
        Dimension("hidden", choices=(64, 128, 256)),
        Dimension("batch_size", choices=(32, 64, 128, 256)),
    ),
    "imlp-lean": (
        Dimension("learning_rate", 1e-3, 1e-2, log=True),
        Dimension("hidden", choices=(48, 64, 128)),
        Dimension("epochs", 2, 12, whole=True),
        Dimension("first_trees", 24, 128, log=True, whole=True),
        Dimension("spread", 0.3, 1),
    ),
    "imlp-plus": (
        Dimension("learning_rate", 1e-3, 2e-2, log=True),
        Dimension("hidden", choices=(96, 160, 256)),
        Dimension("bins", choices=(0, 12, 24, 48)),
        Dimension("epochs", 2, 12, whole=True),
        Dimension("average", 0.9, 0.995),
        Dimension("distil", 0, 1),
    ),
    "lightgbm": (
        _SHRINKAGE,
        Dimension("num_leaves", 4, 512, log=True, whole=True),
        *_LEAF_PENALTIES,
    ),
    "lightgbm-lean": (
        _SHRINKAGE,
        Dimension("num_leaves", 4, 64, log=True, whole=True),
        *_LEAF_PENALTIES,
    ),
    "xgboost": (
        _SHRINKAGE,
        Dimension("max_depth", 2, 12, whole=True),
        Dimension("reg_alpha", 1e-6, 10, log=True),
        Dimension("reg_lambda", 1e-6, 10, log=True),
    ),
    "catboost": (
        _SHRINKAGE,
        Dimension("max_depth", 2, 10, whole=True),
        Dimension("l2_leaf_reg", 0.5, 30, log=True),
    ),
    "ft-transformer": (
        Dimension("learning_rate", 1e-4, 1e-2, log=True),
        _WEIGHT_DECAY,
        Dimension("blocks", 1, 4, whole=True),
        Dimension("head_width", choices=(8, 16, 24, 32)),
        Dimension("attention_dropout", 0, 0.5),
        _DROPOUT,
    ),
    "saint": (
        Dimension("learning_rate", 3e-5, 3e-3, log=True),
        Dimension("stages", 1, 3, whole=True),
        *_TOKENS,
        Dimension("dropout", 0, 0.8),
    ),
    "tabtransformer": (
        Dimension("learning_rate", 3e-5, 3e-3, log=True),
        _WEIGHT_DECAY,
        Dimension("blocks", 1, 6, whole=True),
        *_TOKENS,
        _DROPOUT,
    ),
    "node": (
        Dimension("learning_rate", 1e-3, 3e-2, log=True),
        Dimension("layers", choices=(1, 2, 4)),
        Dimension("trees", choices=(256, 512, 1024, 2048)),
        Dimension("depth", 4, 8, whole=True),
    ),
    "tabm": (
        Dimension("learning_rate", 1e-4, 5e-3, log=True),
        _WEIGHT_DECAY,
        Dimension("blocks", 1, 4, whole=True),
        Dimension("width", choices=(128, 256, 512)),
        Dimension("embedding", choices=(0, 8, 16, 32)),
        _DROPOUT,
    ),
    "realmlp": (
        Dimension("learning_rate", 0.02, 0.3, log=True),
        _WEIGHT_DECAY,
        Dimension("depth", 1, 5, whole=True),
        Dimension("width", choices=(128, 256, 512)),
        _DROPOUT,
    ),
    "gem": (
        Dimension("learning_rate", 1e-4, 1e-2, log=True),
        _WEIGHT_DECAY,
        Dimension("hidden", choices=(64, 128, 256)),
        Dimension("memory_rows", 200, 5000, log=True, whole=True),
        Dimension("margin", 0, 1),
    ),
}
# These act on what is kept from earlier segments, and one fit on a whole stream has none.
NEED_SEGMENTS = {"imlp": ("window", "temperature"), "gem": ("memory_rows", "margin")}
OBJECTIVES = ("whole", "stream")
TUNE_SHARE = 0.3  # of a temporal stream's rows


def space_of(model: str, ranges: Iterable[Dimension] = ()) -> tuple[Dimension, ...]:
    """Return a built-in model's space, or one from its `parameters`, with `ranges` on top."""
    space: Iterable[Dimension | None] = SPACES.get(model, ())
    # A wrapped class's arguments state no ranges, and the switch that its wrapper adds is not one.
    if not is_built_in(model) and not hasattr(learner_class(model), "wrapped"):
        space = (_of_parameter(*item) for item in model_info(model).parameters.items())
    dimensions = tuple({d.name: d for d in (*space, *ranges) if d}.values())
    if not dimensions:
        raise LabError(
            f"{model} has no settings with a range to search. Give some, as in "
            f"--space {model}.PARAM=LOW..HIGH, or take one of {', '.join(SPACES)}."
        )
    return dimensions


def parse_ranges(assignments: Iterable[str], models: Iterable[str]) -> dict[str, list[Dimension]]:
    """Parse the values of `--space`, and group them by model."""
    ranges: dict[str, list[Dimension]] = {model: [] for model in models}
    for assignment in assignments:
        key, _, values = assignment.partition("=")
        model, _, name = key.strip().rpartition(".")
        if not model or not split_list(values):
            raise LabError(
                f"--space cannot be {assignment!r}. Write MODEL.PARAM=LOW..HIGH or MODEL.PARAM=A,B."
            )
        if model not in ranges:
            raise LabError(
                f"--space is for {model!r}, which is not searched. {suggest(model, ranges)}"
            )
        if ".." not in values:
            choices = (check_setting(model, name, value) for value in split_list(values))
            ranges[model].append(Dimension(name, choices=tuple(dict.fromkeys(choices))))
            continue
        low, high = (check_setting(model, name, end) for end in values.split("..", 1))
        if not (isinstance(low, int | float) and isinstance(high, int | float) and low < high):
            raise LabError(f"--space cannot be {assignment!r}. Give two numbers, the lower first.")
        default = model_info(model).parameters[name].default
        whole = isinstance(low + high, int) and not isinstance(default, float)
        ranges[model].append(_between(name, low, high, whole=whole))
    return ranges


def _of_parameter(name: str, parameter: Parameter) -> Dimension | None:
    default = parameter.default
    if parameter.choices:
        return Dimension(name, choices=parameter.choices)
    if parameter.any_type or not isinstance(default, int | float):
        return None
    if isinstance(default, bool):
        return _switch(name)
    low, high = parameter.low, parameter.high
    if low is None or high is None:
        near = sorted((default / _OPEN_RANGE, default * _OPEN_RANGE))
        low = near[0] if low is None else max(low, near[0])
        high = near[1] if high is None else min(high, near[1])
    whole = isinstance(default, int)
    if whole:
        low, high = math.ceil(low), math.floor(high)
    return _between(name, low, high, whole=whole) if low < high else None


def _between(name: str, low: float, high: float, *, whole: bool) -> Dimension:
    return Dimension(name, low, high, log=low > 0 and high / low > _LOG_RATIO - 1, whole=whole)
