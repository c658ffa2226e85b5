"""Reads a setting as the user typed it, and checks it against its parameter."""

import math
import reprlib
from contextlib import suppress

from labconsole.errors import LabError, suggest
from labconsole.learners.info import Parameter, Setting

_SWITCHES = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}
_LARGEST_WHOLE = 2**31 - 1  # the libraries count in 32 bits


def parse(label: str, parameter: Parameter, value: Setting) -> Setting:
    """Convert `value` to the parameter's type. `label` names the setting in a refusal."""
    if not isinstance(value, Setting):
        raise LabError(f"{label} cannot be {reprlib.repr(value)}. Give one number, word or switch.")
    if parameter.choices:
        return _choice(label, parameter, value)
    if parameter.any_type or parameter.default is None:
        return _guess(value, parameter.default)
    if isinstance(parameter.default, bool):
        return _switch(label, value)
    if isinstance(parameter.default, str):
        return str(value)
    return _number(label, parameter, value)


def show(value: Setting) -> str:
    """Return a setting as it would be typed."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value is None else str(value)


def allowed(parameter: Parameter) -> str:
    """Return the values that a parameter takes, in a few words."""
    if parameter.choices:
        return ", ".join(parameter.choices)
    if parameter.any_type or parameter.default is None:
        return "any value"
    if isinstance(parameter.default, bool):
        return "on or off"
    if isinstance(parameter.default, str):
        return "text"
    kind = "a whole number" if isinstance(parameter.default, int) else "a number"
    low, high = parameter.low, parameter.high
    if low is None:
        return kind if high is None else f"{kind} up to {high:g}"
    return f"{kind} from {low:g}" if high is None else f"{kind} from {low:g} to {high:g}"


def _choice(label: str, parameter: Parameter, value: Setting) -> str:
    for choice in parameter.choices:
        if choice.casefold() == show(value).strip().casefold():
            return choice
    raise LabError(f"{label} cannot be {value!r}. {suggest(show(value), parameter.choices)}")


def _switch(label: str, value: Setting) -> bool:
    state = {**_SWITCHES, "1": True, "0": False}.get(str(value).strip().lower())
    if state is None:
        raise LabError(f"{label} cannot be {value!r}. Give on or off.")
    return state


def _number(label: str, parameter: Parameter, value: Setting) -> int | float:
    number = math.nan
    if value is not None and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            number = float(value)
    whole = isinstance(parameter.default, int)
    if (
        not math.isfinite(number)
        or (whole and not number.is_integer())
        or (parameter.low is not None and number < parameter.low)
        or (parameter.high is not None and number > parameter.high)
    ):
        raise LabError(f"{label} cannot be {value!r}. Give {allowed(parameter)}.")
    if whole and abs(number) > _LARGEST_WHOLE:
        raise LabError(f"{label} cannot be {value!r}. Give at most {_LARGEST_WHOLE}.")
    return int(number) if whole else number


def _guess(value: Setting, default: Setting) -> Setting:
    """Convert text to the type that it looks like, for a parameter of no fixed type."""
    if not isinstance(value, str) or value == default:
        return value
    word = value.strip().lower()
    if word == "none":
        return None
    if word in _SWITCHES:
        return _SWITCHES[word]
    with suppress(ValueError):
        return int(word)
    with suppress(ValueError):
        if math.isfinite(float(word)):
            return float(word)
    return value
