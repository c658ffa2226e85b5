"""An outside class's constructor arguments, as the settings of a model."""

import ast
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np

from labconsole.errors import LabError
from labconsole.learners.adapters import units
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import Parameter, Setting
from labconsole.text import printable

Wrapper = TypeVar("Wrapper")


def built_plainly(outside: Callable[..., Any], target: str) -> Any:
    try:
        with quietly():
            return outside()
    except Exception as error:
        raise LabError(
            f"{target} cannot be built without arguments ({printable(str(error))}). "
            "Name a subclass or a function that supplies them."
        ) from error


def signature_defaults(outside: Callable[..., Any]) -> dict[str, Any]:
    arguments = inspect.signature(outside).parameters.values()
    return {
        argument.name: argument.default
        for argument in arguments
        if argument.default is not argument.empty
    }


def wrapper_of(
    outside: Callable[..., Any],
    base: type[Wrapper],
    defaults: Mapping[str, Any],
    tasks: tuple[str, ...],
    *,
    standardise: bool,
    takes: str,
) -> type[Wrapper]:
    """Make a subclass of `base` that wraps `outside`, with these defaults as its settings.

    `standardise` is whether a regressor gets standardised targets, unless the user says otherwise.
    """
    parameters = {
        name: Parameter(_setting(value), f"see {outside.__name__}", any_type=True)
        for name, value in defaults.items()
    }
    ours = units.parameter(standardise) if tasks == ("regression",) else {}
    members = {
        "wrapped": staticmethod(outside),
        "takes": takes,
        "own_parameters": parameters,
        "parameters": ours | parameters,
        "tasks": tasks,
        "limits": getattr(outside, "limits", None),
        "__doc__": outside.__doc__,
    }
    return type(outside.__name__, (base,), members)


def standardises(settings: Mapping[str, Setting], parameters: Mapping[str, Parameter]) -> bool:
    """Never if the class has an argument of the setting's name, and so does that itself."""
    return bool(settings.get(units.SETTING)) and units.SETTING not in parameters


def changed_arguments(
    settings: Mapping[str, Setting], parameters: Mapping[str, Parameter]
) -> dict[str, Any]:
    return {
        name: _argument(value)
        for name, value in settings.items()
        # By repr, since 1 and 1.0 differ here.
        if name in parameters and repr(value) != repr(parameters[name].default)
    }


@contextmanager
def blaming_settings() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise LabError(f"{printable(str(error)).rstrip('.')}. Change that --set.") from error


def _setting(default: Any) -> Setting:
    """Return a default that can be stored, and is the same in every process."""
    if isinstance(default, np.generic):
        default = default.item()
    if isinstance(default, float) and not math.isfinite(default):
        return repr(default)
    if isinstance(default, Setting):
        return default
    with suppress(ValueError, SyntaxError):
        return repr(ast.literal_eval(repr(default)))
    return f"<{getattr(default, '__name__', type(default).__name__)}>"


def _argument(value: Setting) -> Any:
    """Text such as "(64, 32)" stands for the tuple, list or dict that it spells."""
    if isinstance(value, str) and value.startswith(("(", "[", "{")):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(value)
    return math.inf if value == "inf" else value
