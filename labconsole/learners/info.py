"""What is known of a model without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Setting = bool | int | float | str | None

BOTH_TASKS: tuple[str, ...] = ("classification", "regression")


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
    counts : {"segments", "rows"}, optional
        Say that it limits how many earlier segments or rows are kept. All values that hold the
        whole stream then count as one variant.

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
    counts: str | None = None


@dataclass(frozen=True)
class Limits:
    """The most that a model can take. A plan that would give it more is refused before it runs.

    Parameters
    ----------
    rows : int, optional
        The training rows of one fit, which `--history` and the segments' sizes decide.
    features : int, optional
        The columns of the matrix, after one-hot encoding.
    classes : int, optional
        The classes of the whole stream.

    Examples
    --------
    >>> from labconsole import Limits
    >>> str(Limits(rows=10_000, classes=10))
    '10,000 rows, 10 classes'
    """

    rows: int | None = None
    features: int | None = None
    classes: int | None = None

    def __post_init__(self) -> None:
        for name, most in vars(self).items():
            if most is not None and (type(most) is not int or most < 1):
                raise ValueError(f"a limit on {name} is a whole number from 1, not {most!r}")

    def __str__(self) -> str:
        return ", ".join(f"{most:,} {name}" for name, most in vars(self).items() if most)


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
    trivial: bool = False  # a baseline that ignores the features, and that models should beat
    extra: str | None = None  # the optional extra that it needs
    # For an outside model, `registry.imported_info` reads the rest from its class.
    savable: bool = True
    code: str | None = None  # the fingerprint of its source
    notice: str | None = None  # what to tell the user before it runs
    tasks: tuple[str, ...] = ("classification",)
    family: str = ""  # a few words. A plug-in without any is listed as outside.
    limits: Limits = Limits()
    pretrained: bool = False  # its class is a `PretrainedLearner`
    package: str | None = None  # what the extra's library is imported as, if not by that name
    private: bool = False  # it is differentially private, and its class is a `PrivateMLP`
    compiled: bool = False  # its first import after an install compiles it, which takes a while
