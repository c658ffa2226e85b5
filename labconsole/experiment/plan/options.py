"""These functions treat a plan as flat options, under the keys of plan files and flags."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.options import declared_by

OPTIONS = {option.key: option for option in declared_by(Plan)}
DATA_OPTIONS = tuple(key for key, option in OPTIONS.items() if option.part == "data")
METER_OPTIONS = tuple(key for key, option in OPTIONS.items() if option.part == "meter")

# A new choice of one of these replaces a plan's choice of another.
_SEGMENTING = ("segment_size", "segment_by", "period")
# A new choice of one of these uses other values of the data, so a plan's fingerprints lapse.
_CHOOSING = {*DATA_OPTIONS, "targets"} - {"segment_size", "test_size", "preprocess"}


def options_of(plan: Plan) -> dict[str, Any]:
    return {key: attrgetter(option.path)(plan) for key, option in OPTIONS.items()}


def changed_options(plan: Plan) -> dict[str, Any]:
    """Return the options that differ from their defaults, without any password."""
    safe = options_of(replace(plan, meter=plan.meter.stored()))
    return {key: value for key, value in safe.items() if value != OPTIONS[key].default}


def with_options(plan: Plan, options: Mapping[str, Any], *, add: bool = True) -> Plan:
    """Return the plan with these options replaced. With `add`, tables are merged instead."""
    if any(key in options for key in _SEGMENTING):
        options = dict.fromkeys(_SEGMENTING) | dict(options)
    before = options_of(plan)
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in options.items():
        option = OPTIONS[key]
        joined = add and isinstance(value, dict)
        parts[option.part][option.attribute] = before[key] | value if joined else value
    top_level = parts.pop("", {})
    held = {part: replace(getattr(plan, part), **values) for part, values in parts.items()}
    top_level["per_dataset"] = {
        dataset: {key: value for key, value in table.items() if key not in options}
        for dataset, table in plan.per_dataset.items()
    }
    if any(key in _CHOOSING and value != before[key] for key, value in options.items()):
        top_level["fingerprints"] = {}
    return replace(plan, **top_level, **held)


def data_options_from(stored: Any) -> dict[str, Any]:
    """Read a table of data options, as a plan or a session stores it for one dataset."""
    if not isinstance(stored, dict) or stored.keys() - set(DATA_OPTIONS):
        raise LabError(f"A dataset's table takes only {', '.join(DATA_OPTIONS)}. Correct it.")
    return {key: OPTIONS[key].from_plan(value) for key, value in stored.items()}


def command_line(plan: Plan) -> str:
    """Return the `labconsole run` line that runs the plan."""
    options = {"models": plan.models} | changed_options(plan)
    options.pop("datasets", None)
    datasets = [f"./{name}" if name.startswith("-") else name for name in plan.datasets]
    return shlex.join(["labconsole", "run", *datasets, *option_words(options)])


def option_words(options: Mapping[str, Any]) -> list[str]:
    words = []
    for key, value in options.items():
        option = OPTIONS[key]
        if isinstance(value, bool):
            words.append(option.flag if value else f"--no-{option.flag[2:]}")
        else:
            words += [
                word
                for value_word in option.kind.to_words(value)
                for word in (option.flag, value_word)
            ]
    return words
