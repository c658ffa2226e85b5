"""Finds models by name. Listing and checking the built-in ones imports no ML library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from labconsole.errors import LabError, suggest
from labconsole.learners import settings
from labconsole.learners.catalogue import baselines, deep, lean, modern, networks, plus, streams
from labconsole.learners.catalogue.groups import STUDY_MODELS, groups_of
from labconsole.learners.info import Limits, ModelInfo, Setting
from labconsole.learners.plugins import importing
from labconsole.libraries import missing
from labconsole.spinning import stop_spinning

if TYPE_CHECKING:
    from labconsole.learners.base import Context, Learner

_BUILT_IN = {
    info.name: info
    for catalogue in (networks, plus, lean, baselines, deep, modern, streams)
    for info in catalogue.MODELS
}
_GROUPS = groups_of(_BUILT_IN.values())
_RESERVED = frozenset((*_BUILT_IN, *_GROUPS))  # No plug-in may take these names.
_COUNTERPARTS = {"majority": "mean", "mean": "majority"}


def list_models() -> list[ModelInfo]:
    """List the study's models, then the other built-in ones, then those of installed packages."""
    names = dict.fromkeys((*STUDY_MODELS, *_BUILT_IN))
    built_in = [_BUILT_IN[name] for name in names]
    return [*built_in, *importing.plugins(_RESERVED).models.values()]


def list_groups() -> dict[str, tuple[str, ...]]:
    """Return the models of each group, by the group's name."""
    return dict(_GROUPS)


def plugin_warnings() -> list[str]:
    """Return one line for each entry point that is left out."""
    return list(importing.plugins(_RESERVED).problems.values())


def model_info(name: str) -> ModelInfo:
    """Look a model up by its name, or by `package.module:Class`, which is then imported."""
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
    return name in _BUILT_IN


def imported_info(name: str) -> ModelInfo:
    """Add to `model_info` what is known only once an outside model's class is imported."""
    info = model_info(name)
    if is_built_in(name):
        return info
    imported = importing.describe(name, info.target)
    return replace(
        info,
        savable=imported.savable,
        code=imported.code,
        notice=info.notice or imported.notice,
        tasks=imported.tasks,
        limits=imported.limits if info.limits == Limits() else info.limits,
        pretrained=imported.pretrained,
    )


def counterpart(name: str) -> str | None:
    """Name the model that does for the other task what this one does for its own."""
    if is_built_in(name):
        return _COUNTERPARTS.get(name)
    return importing.counterpart(model_info(name).target)


def missing_extra(info: ModelInfo) -> str | None:
    """Say why the model cannot run here, if its optional library is not installed."""
    on_torch = "torch" if info.network and not info.compiled else None
    packages = filter(None, (info.package or info.extra, on_torch))
    return next(filter(None, (missing(name, info.name, info.extra) for name in packages)), None)


def ungrouped(names: Iterable[str]) -> list[str]:
    """Replace each group by its models, and drop repeated names."""
    return list(dict.fromkeys(model for name in names for model in _GROUPS.get(name, (name,))))


def expand_models(names: Iterable[str]) -> list[str]:
    """Replace each group by its models, and check that they can all run."""
    return [_installed(name).name for name in ungrouped(names)]


def check_setting(model: str, name: str, value: Setting) -> Setting:
    """Convert `value`, which may be text such as "on" or "1e-3", to the setting's type."""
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


def defaults_of(model: str) -> dict[str, Setting]:
    return {name: parameter.default for name, parameter in model_info(model).parameters.items()}


def full_settings(model: str, changed: Mapping[str, Setting]) -> dict[str, Setting]:
    """Return every setting of the model: its defaults, with the checked changes."""
    chosen = defaults_of(model) | checked_settings(model, changed)
    if changed and not is_built_in(model):
        learner_class(model).check_settings(chosen)
    return chosen


def learner_class(name: str) -> type[Learner]:
    """Imports the model, and with it its library."""
    stop_spinning()  # A cluster's worker and a user's program do not pass through `main`.
    return importing.as_learner(_installed(name).target)


def needs_raw_rows(name: str) -> bool:
    """Tell whether the model needs the raw columns, as a pipeline and a private model do."""
    return _BUILT_IN[name].private if is_built_in(name) else learner_class(name).takes == "frame"


def create_learner(
    name: str, context: Context, changed: Mapping[str, Setting] | None = None
) -> Learner:
    from labconsole.learners.encoded import new_learner

    return new_learner(learner_class(name), context, full_settings(name, changed or {}))


def _installed(name: str) -> ModelInfo:
    info = model_info(name)
    if problem := missing_extra(info):
        raise LabError(problem)
    return info
