"""The names that stand for several built-in models."""

from collections.abc import Iterable

from labconsole.learners.info import ModelInfo

ALL = "all"

STUDY_MODELS = (
    "imlp",
    "mlp",
    "lightgbm",
    "xgboost",
    "catboost",
    "knn",
    "svm",
    "decision-tree",
    "random-forest",
    "linear",
    "tabnet",
    "danet",
    "resnet",
    "stg",
    "vime",
)

_BY_FAMILY = {
    "modern": "modern network",
    "private": "private network",
    "boosters": "booster",
    "classic": "classic",
    "online-trees": "online tree",
    "baselines": "baseline",
}
_IMLPS = ("imlp", "imlp-plus", "imlp-lean")


def groups_of(models: Iterable[ModelInfo]) -> dict[str, tuple[str, ...]]:
    """Models that cannot run without a tuning file have a group to themselves."""
    models = list(models)
    untuned = [info for info in models if not info.tuned_from]

    def family(name: str) -> tuple[str, ...]:
        return tuple(info.name for info in untuned if info.family == name)

    return {
        ALL: STUDY_MODELS,
        "imlps": _IMLPS,
        "continual": tuple(name for name in family("incremental network") if name not in _IMLPS),
        **{group: family(name) for group, name in _BY_FAMILY.items()},
        "regularised": tuple(info.name for info in models if info.tuned_from),
    }
