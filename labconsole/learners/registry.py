"""Finds models by name. Listing and checking the built-in ones imports no ML library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from labconsole.errors import LabError, suggest
from labconsole.learners import outside, settings
from labconsole.learners.catalogue import baselines, deep, lean, networks, plus, streams
from labconsole.learners.families import family_of
from labconsole.learners.info import ModelInfo, Setting

if TYPE_CHECKING:
    from labconsole.learners.base import Context, Learner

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

_BUILT_IN = {
    info.name: replace(info, family=family_of(info))
    for catalogue in (networks, plus, lean, baselines, deep, streams)
    for info in catalogue.MODELS
}
_RESERVED = frozenset((*_BUILT_IN, "all"))


def list_models() -> list[ModelInfo]:
    """The study's models, then the other built-in ones, then those of installed packages."""
    study = [_BUILT_IN[name] for name in STUDY_MODELS if name in _BUILT_IN]
    others = [info for info in _BUILT_IN.values() if info.name not in STUDY_MODELS]
    return [*study, *others, *outside.plugins(_RESERVED).models.values()]


def plugin_warnings() -> list[str]:
    """One line for each entry point that `list_models` had to leave out."""
    return list(outside.plugins(_RESERVED).problems.values())


def model_info(name: str) -> ModelInfo:
    """A model by its name, or by `package.module:Class`, which is then imported."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if ":" in name:
        return outside.describe(name, name)
    plugins = outside.plugins(_RESERVED)
    if name in plugins.models:
        return plugins.models[name]
    if name in plugins.problems:
        raise LabError(plugins.problems[name])
    if "." in name:
        module, _, attribute = name.rpartition(".")
        raise LabError(f"There is no model {name!r}. For a class, write {module}:{attribute}.")
    names = [info.name for info in list_models()]
    raise LabError(f"There is no model {name!r}. {suggest(name, names)}")


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


def imported_info(name: str) -> ModelInfo:
    """`model_info` for a model about to run, with what only an outside model's class can tell."""
    info = model_info(name)
    if name in _BUILT_IN:
        return info
    found = outside.describe(name, info.target)
    return replace(
        info,
        savable=found.savable,
        max_classes=found.max_classes,
        code=found.code,
        notice=info.notice or found.notice,
    )


def missing_extra(info: ModelInfo) -> str | None:
    """Why the model cannot run here, if its optional library is not installed."""
    package = info.package or info.extra
    if package is None or find_spec(package):
        return None
    return (
        f"{info.name} needs the package {package}, which is not installed. "
        f"In labconsole's folder, run: .venv/bin/pip install -e '.[{info.extra}]'"
    )


def check_classes(name: str, classes: int, dataset: str) -> None:
    """Refuses a dataset with more classes than the model can tell apart."""
    most = imported_info(name).max_classes
    if most is not None and classes > most:
        raise LabError(
            f"{name} tells only {most} classes apart, and {dataset} has {classes}. "
            "Choose another model for it."
        )


def expand_models(names: Iterable[str]) -> list[str]:
    """The names checked, each once, with `all` standing for the study's 15."""
    expanded = [model for name in names for model in (STUDY_MODELS if name == "all" else (name,))]
    return [_installed(name).name for name in dict.fromkeys(expanded)]


def check_setting(model: str, name: str, value: Setting) -> Setting:
    """`value`, which may be text such as "on" or "1e-3", in the setting's own type."""
    parameters = model_info(model).parameters
    if name not in parameters:
        raise LabError(f"{model} has no setting {name!r}. {suggest(name, parameters)}")
    return settings.parse(f"{model}.{name}", parameters[name], value)


def full_settings(model: str, changed: Mapping[str, Setting]) -> dict[str, Setting]:
    """Every setting of the model: its defaults, with the checked changes."""
    defaults = {name: each.default for name, each in model_info(model).parameters.items()}
    chosen = defaults | {name: check_setting(model, name, value) for name, value in changed.items()}
    if changed and model not in _BUILT_IN:
        learner_class(model).check_settings(chosen)
    return chosen


def learner_class(name: str) -> type[Learner]:
    """Imports the model, and with it its library."""
    return outside.as_learner(_installed(name).target)


def create_learner(
    name: str, context: Context, changed: Mapping[str, Setting] | None = None
) -> Learner:
    return learner_class(name)(context, full_settings(name, changed or {}))


def _installed(name: str) -> ModelInfo:
    info = model_info(name)
    if problem := missing_extra(info):
        raise LabError(problem)
    return info
