"""What a search may try for each model."""

from dataclasses import dataclass

from labconsole.learners.info import Setting


@dataclass(frozen=True)
class Dimension:
    name: str
    low: float = 0
    high: float = 0
    log: bool = False
    whole: bool = False
    choices: tuple[Setting, ...] = ()
    only_when: tuple[str, Setting] | None = None  # an earlier setting, and its value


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
        Dimension("min_data_in_leaf", 2, 100, log=True, whole=True),
        Dimension("lambda_l1", 1e-6, 10, log=True),
        Dimension("lambda_l2", 1e-6, 10, log=True),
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
}
OBJECTIVES = ("whole", "stream")
