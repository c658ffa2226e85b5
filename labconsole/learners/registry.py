"""Finds models by name. Listing and checking the built-in ones imports no ML library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from labconsole.errors import LabError, suggest
from labconsole.learners import settings
from labconsole.learners.catalogue import baselines, deep, lean, modern, networks, plus, streams
from labconsole.learners.catalogue.families import family_of
from labconsole.learners.catalogue.groups import ALL, STUDY_MODELS, groups_of
from labconsole.learners.info import Limits, ModelInfo, Setting
from labconsole.learners.plugins import importing

if TYPE_CHECKING:
    from labconsole.learners.base import Context, Learner

_BUILT_IN = {
    info.name: replace(info, family=family_of(info))
    for catalogue in (networks, plus, lean, baselines, deep, modern, streams)
    for info in catalogue.MODELS
}
_GROUPS = groups_of(_BUILT_IN.values())
# The names of the first release. A plug-in may be older than any other name, and so keeps it.
_RESERVED = frozenset(
    (
        *(ALL, *STUDY_MODELS, "imlp-plus", "imlp-c", "mlp-c", "lightgbm-warm"),
        *("finetune", "replay", "ewc", "lwf", "agem"),
    )
)
_COUNTERPARTS = {"majority": "mean", "mean": "majority"}


def list_models() -> list[ModelInfo]:
    """The study's models, then the other built-in ones, then those of installed packages."""
    names = dict.fromkeys((*STUDY_MODELS, *_BUILT_IN))
    built_in = [_BUILT_IN[name] for name in names if is_built_in(name)]
    return [*built_in, *importing.plugins(_RESERVED).models.values()]


def list_groups() -> dict[str, tuple[str, ...]]:
    """The models of each name that stands for several."""
    return {name: models for name, models in _GROUPS.items() if _is_ours(name)}


def plugin_warnings() -> list[str]:
    """One line for each entry point that is left out, or that hides a name of labconsole's."""
    plugins = importing.plugins(_RESERVED)
    return [*plugins.problems.values(), *filter(None, map(_hiding, plugins.models))]


def model_info(name: str) -> ModelInfo:
    """A model by its name, or by `package.module:Class`, which is then imported."""
    if is_built_in(name):
        return _BUILT_IN[name]
    if ":" in name:
        return importing.describe(name, name)
    plugins = importing.plugins(_RESERVED)
    if name in plugins.models:
        return plugins.models[name]
    if name in plugins.problems:
        raise LabError(plugins.problems[name])
    if "." in name:
        module, _, attribute = name.rpartition(".")
        raise LabError(f"There is no model {name!r}. For a class, write {module}:{attribute}.")
    if name in _GROUPS:
        raise LabError(f"{name} is a group of models. Name one of {', '.join(_GROUPS[name])}.")
    names = [*(info.name for info in list_models()), *_GROUPS]
    raise LabError(f"There is no model {name!r}. {suggest(name, names)}")


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN and _is_ours(name)


def imported_info(name: str) -> ModelInfo:
    """`model_info` for a model about to run, with what only an outside model's class can tell."""
    info = model_info(name)
    if is_built_in(name):
        return info
    found = importing.describe(name, info.target)
    return replace(
        info,
        savable=found.savable,
        code=found.code,
        notice=_hiding(name) or info.notice or found.notice,
        tasks=found.tasks,
        limits=found.limits if info.limits == Limits() else info.limits,
        pretrained=found.pretrained,
    )


def counterpart(name: str) -> str | None:
    """The model that does for the other task what this one does for its own."""
    if is_built_in(name):
        return _COUNTERPARTS.get(name)
    return importing.counterpart(model_info(name).target)


def missing_extra(info: ModelInfo) -> str | None:
    """Why the model cannot run here, if its optional library is not installed."""
    package = info.package or info.extra
    if package is None or find_spec(package):
        return None
    return (
        f"{info.name} needs the package {package}, which is not installed. "
        f"In labconsole's folder, run: .venv/bin/pip install -e '.[{info.extra}]'"
    )


def ungrouped(names: Iterable[str]) -> list[str]:
    """Each name once, with a group's models in its place."""
    groups = (_GROUPS[name] if name in _GROUPS and _is_ours(name) else (name,) for name in names)
    return list(dict.fromkeys(model for group in groups for model in group))


def expand_models(names: Iterable[str]) -> list[str]:
    """`ungrouped`, with each model checked."""
    return [_installed(name).name for name in ungrouped(names)]


def check_setting(model: str, name: str, value: Setting) -> Setting:
    """`value`, which may be text such as "on" or "1e-3", in the setting's own type."""
    parameters = model_info(model).parameters
    if name not in parameters:
        raise LabError(f"{model} has no setting {name!r}. {suggest(name, parameters)}")
    return settings.parse(f"{model}.{name}", parameters[name], value)


def is_retired(model: str, name: str) -> bool:
    """Tell whether stored files may have a setting that the model has lost, and that is ignored.

    Up to 0.1.0, `autograd` turned off a hand-written backward pass.
    """
    info = _BUILT_IN.get(model)
    return name == "autograd" and bool(info and info.network and name not in info.parameters)


def checked_settings(model: str, values: Mapping[str, Setting]) -> dict[str, Setting]:
    """Check each setting with `check_setting`, and leave out the retired ones."""
    current = (name for name in values if not is_retired(model, name))
    return {name: check_setting(model, str(name), values[name]) for name in current}


def full_settings(model: str, changed: Mapping[str, Setting]) -> dict[str, Setting]:
    """Every setting of the model: its defaults, with the checked changes."""
    defaults = {name: each.default for name, each in model_info(model).parameters.items()}
    chosen = defaults | checked_settings(model, changed)
    if changed and not is_built_in(model):
        learner_class(model).check_settings(chosen)
    return chosen


def learner_class(name: str) -> type[Learner]:
    """Imports the model, and with it its library."""
    return importing.as_learner(_installed(name).target)


def create_learner(
    name: str, context: Context, changed: Mapping[str, Setting] | None = None
) -> Learner:
    return learner_class(name)(context, full_settings(name, changed or {}))


def _is_ours(name: str) -> bool:
    return name in _RESERVED or name not in importing.plugin_names()


def _hiding(plugin: str) -> str | None:
    if plugin not in _BUILT_IN and plugin not in _GROUPS:
        return None
    return (
        f"{plugin} is a plug-in's model, which hides labconsole's own {plugin}. "
        "To have both, rename the entry point."
    )


def _installed(name: str) -> ModelInfo:
    info = model_info(name)
    if problem := missing_extra(info):
        raise LabError(problem)
    return info
