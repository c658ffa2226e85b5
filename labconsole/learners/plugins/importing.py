"""Imports models: by `package.module:Class`, and through the `labconsole.models` entry points."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from labconsole.errors import LabError, suggest
from labconsole.learners.catalogue.families import OUTSIDE
from labconsole.learners.info import BOTH_TASKS, Limits, ModelInfo
from labconsole.text import printable

if TYPE_CHECKING:
    from labconsole.learners.base import Learner

ENTRY_POINT_GROUP = "labconsole.models"
PARTIAL_FIT, FRAME = ":partial_fit", ":frame"  # These may follow a model's name.

_COUNTERPARTS = (("Classifier", "Regressor"), ("SVC", "SVR"))


class Plugins(NamedTuple):
    models: dict[str, ModelInfo]
    problems: dict[str, str]  # by name, why it was left out


@cache
def plugins(reserved: frozenset[str]) -> Plugins:
    """Import the models of installed packages. A broken one spoils no other."""
    from importlib.metadata import entry_points

    installed = Plugins({}, {})
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            if entry.name in reserved or entry.name in installed.models:
                raise LabError("Its name is taken. Rename the entry point.")
            offered = import_named(entry.value)
            installed.models[entry.name] = (
                replace(offered, name=entry.name, family=offered.family or OUTSIDE)
                if isinstance(offered, ModelInfo)
                else describe(entry.name, entry.value)
            )
        except LabError as error:
            installed.problems[entry.name] = (
                f"The plug-in model {entry.name!r} is left out. {error}"
            )
    return installed


def describe(name: str, target: str) -> ModelInfo:
    from labconsole.learners.base import Learner
    from labconsole.learners.plugins.pretrained import PretrainedLearner

    learner = as_learner(target)
    limits = getattr(learner, "limits", None)
    notice = None
    if getattr(learner, "could_be_incremental", False):
        notice = (
            f"{name} runs as a cumulative model, rebuilt by its fit. "
            f"To update it by partial_fit instead, name it {target}{PARTIAL_FIT}."
        )
    return ModelInfo(
        name,
        target,
        (learner.__doc__ or target).strip().partition("\n")[0].rstrip("."),
        incremental=learner.incremental,
        network=getattr(learner, "network", False) is True,
        parameters=getattr(learner, "parameters", {}),
        quick=getattr(learner, "quick", {}),
        savable=getattr(learner, "savable", learner.state is not Learner.state),
        code=_fingerprint(getattr(learner, "wrapped", learner)),
        notice=notice,
        tasks=_tasks_of(learner),
        family=OUTSIDE,
        limits=limits if isinstance(limits, Limits) else Limits(),
        pretrained=issubclass(learner, PretrainedLearner),
    )


def counterpart(target: str) -> str | None:
    """Name the class beside this one that has the other task, as SVR is to SVC."""
    module, name, *suffix = target.split(":")
    for pair in _COUNTERPARTS:
        for ending, other in (pair, pair[::-1]):
            other_name = name.removesuffix(ending) + other
            if name.endswith(ending) and hasattr(sys.modules.get(module), other_name):
                return ":".join((module, other_name, *suffix))
    return None


def _tasks_of(learner: type[Learner]) -> tuple[str, ...]:
    """Return the tasks that the class declares, and refuse anything else in `tasks`."""
    name, declared = learner.__name__, learner.tasks
    is_list = isinstance(declared, tuple | list | set | frozenset)
    if not (is_list and declared and all(task in BOTH_TASKS for task in declared)):
        raise LabError(
            f'{name}.tasks must be a tuple of "classification", "regression" or both. '
            "If it means something else, rename it."
        )
    return tuple(task for task in BOTH_TASKS if task in declared)


@cache
def as_learner(target: str) -> type[Learner]:
    """Import a class, function or instance. Wrap it if it has scikit-learn's or River's methods."""
    from labconsole.learners.base import Learner

    name, suffixes = target, set()
    while name.count(":") > 1 and name.endswith((PARTIAL_FIT, FRAME)):
        name, _, suffix = name.rpartition(":")
        suffixes.add(f":{suffix}")
    partial_fit, imported = PARTIAL_FIT in suffixes, import_named(name)
    frame = FRAME in suffixes or not isinstance(imported, type)
    model = imported
    if not isinstance(imported, type):
        from labconsole.learners.adapters.arguments import built_plainly

        imported = _factory(imported, name)
        model = built_plainly(imported, target)
    elif issubclass(imported, Learner):
        if partial_fit:
            raise LabError(f"{imported.__name__} is a Learner. Name it without {PARTIAL_FIT}.")
        missing, tasks = sorted(imported.__abstractmethods__), _tasks_of(imported)
        if "classification" in tasks and imported.predict_proba is Learner.predict_proba:
            missing.append('predict_proba, or predict with tasks = ("regression",)')
        if "regression" in tasks and not callable(getattr(imported, "predict", None)):
            missing.append('predict, since its tasks include "regression"')
        if missing:
            raise LabError(f"{target} is not a whole Learner. Give it {' and '.join(missing)}.")
        if frame:
            kept = {"__module__": imported.__module__, "__doc__": imported.__doc__}
            return type(imported.__name__, (imported,), kept | {"takes": "frame"})
        return imported
    if hasattr(model, "learn_one") and not hasattr(model, "fit") and not partial_fit:
        from labconsole.learners.adapters import river

        return river.adapt(imported, target, frame=frame)
    from labconsole.learners.adapters import scikit

    return scikit.adapt(imported, target, partial_fit=partial_fit, frame=frame)


def _factory(imported: Any, name: str) -> Callable[..., Any]:
    """Return a function that gives a fresh estimator: the user's own, or one that copies theirs."""
    if inspect.isfunction(imported):
        return imported
    if not any(hasattr(imported, method) for method in ("fit", "partial_fit", "learn_one")):
        raise LabError(f"{name} is not a model. Name a class, an estimator or a function for one.")

    def copy() -> Any:
        if not hasattr(imported, "__sklearn_clone__"):
            return deepcopy(imported)
        return imported.__sklearn_clone__()  # This forgets any earlier fit.

    copy.__module__, _, copy.__name__ = name.partition(":")
    copy.__qualname__ = copy.__name__
    return copy


@cache
def _fingerprint(imported: Any) -> str:
    """This is cached, since an edit after the import does not change the class that runs."""
    from labconsole.learners.plugins.fingerprint import source_fingerprint

    return source_fingerprint(imported)


def import_named(target: str) -> Any:
    module_name, _, attribute = (part.strip() for part in target.partition(":"))
    if not all(part.isidentifier() for part in (*module_name.split("."), attribute)):
        raise LabError(
            f"{target!r} does not name a class. "
            f"Write it as package.module:Class, or package.module:Class{PARTIAL_FIT}."
        )
    try:
        _reach_current_folder(module_name.partition(".")[0])
        module = importlib.import_module(module_name)
        if hasattr(module, attribute):
            return getattr(module, attribute)
    except (Exception, SystemExit) as error:
        cause = printable(f"{type(error).__name__}: {error}")
        raise LabError(
            f"{module_name} cannot be imported ({cause}). "
            "Install or mend it, or start labconsole in the folder that holds it."
        ) from error
    classes = [
        name for name, value in vars(module).items() if callable(value) or hasattr(value, "fit")
    ]
    raise LabError(f"{module_name} has no {attribute!r}. {suggest(attribute, classes)}")


def _reach_current_folder(package: str) -> None:
    """Puts the current folder last on the path, and only if the package is nowhere else."""
    if package in sys.modules or find_spec(package) is not None:
        return
    importlib.invalidate_caches()
    folder = str(Path.cwd())
    if folder not in sys.path and PathFinder.find_spec(package, [folder]) is not None:
        sys.path.append(folder)
