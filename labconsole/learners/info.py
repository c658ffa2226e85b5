"""What is known of a model without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Setting = bool | int | float | str | None


@dataclass(frozen=True)
class Parameter:
    """One setting. A value must be of the default's type, and within the bounds or choices."""

    default: Setting
    help: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    any_type: bool = False  # as for a default of None: the model checks the value itself


@dataclass(frozen=True)
class ModelInfo:
    name: str
    target: str  # "package.module:Class"
    summary: str
    incremental: bool = False
    network: bool = False  # runs on torch, and so on CUDA where there is one
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    quick: Mapping[str, Setting] = field(default_factory=dict)  # cheap settings for the warm-up
    tuned_from: str | None = None  # the model whose tuning file it cannot run without
