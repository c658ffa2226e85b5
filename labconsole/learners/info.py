"""What is known of a model without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Setting = bool | int | float | str | None

BOTH_TASKS = ("classification", "regression")


@dataclass(frozen=True)
class Parameter:
    """One setting of a model, which `--set` can change and `labconsole tune` can search.

    Parameters
    ----------
    default : bool, int, float, str or None
        The value when none is set. Any other value must be of the same type.
    help : str
        What the setting does, as `labconsole models NAME` shows it.
    low, high : float, optional
        The smallest and the largest number allowed. A search keeps within them.
    choices : tuple of str, optional
        The only words allowed.
    any_type : bool, default False
        Accept a value of any type, as a default of None does. The model checks it itself.

    Examples
    --------
    >>> from labconsole import Parameter
    >>> Parameter(0.1, "step size", low=1e-4, high=1).default
    0.1
    """

    default: Setting
    help: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    any_type: bool = False


@dataclass(frozen=True)
class ModelInfo:
    """A model's entry in the list of models. Only `target` leads to its code."""

    name: str
    target: str  # "package.module:Class"
    summary: str
    incremental: bool = False
    network: bool = False  # runs on torch, and so on CUDA where there is one
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    quick: Mapping[str, Setting] = field(default_factory=dict)  # cheap settings for the warm-up
    tuned_from: str | None = None  # the model whose tuning file it cannot run without
    tasks: tuple[str, ...] = ("classification",)
    trivial: bool = False  # a baseline that ignores the features, and that models should beat
    extra: str | None = None  # the optional extra that it needs, named as its package is
    # For an outside model, `registry.imported_info` reads the rest from its class.
    savable: bool = True
    max_classes: int | None = None
    code: str | None = None  # the fingerprint of its source
    notice: str | None = None  # what to tell the user before it runs
