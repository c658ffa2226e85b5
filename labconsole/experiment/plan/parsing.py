"""Options as they are typed, to and from a plan."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from labconsole.errors import LabError
from labconsole.experiment.plan.options import changed_options
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.info import Setting
from labconsole.learners.settings import show


def split_list(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())


def parse_seeds(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in split_list(text))
    except ValueError:
        raise LabError(f"--seeds cannot be {text!r}. Give whole numbers, such as 0,1,2.") from None


def parse_settings(assignments: Iterable[str]) -> dict[str, tuple[Setting, ...]]:
    settings: dict[str, tuple[Setting, ...]] = {}
    for assignment in assignments:
        key, _, values = assignment.partition("=")
        if "." not in key or not split_list(values):
            raise LabError(
                f"--set cannot be {assignment!r}. Write MODEL.PARAM=VALUE, such as imlp.window=5."
            )
        settings[key.strip()] = settings.get(key.strip(), ()) + split_list(values)
    return settings


def parse_roles(assignments: Iterable[str]) -> dict[str, str]:
    roles = {}
    for assignment in (part for text in assignments for part in split_list(text)):
        channel, _, role = (part.strip() for part in assignment.partition("="))
        if not channel or not role:
            raise LabError(f"--roles cannot be {assignment!r}. Write CHANNEL=ROLE, as in EPS1=gpu.")
        roles[channel] = role.lower()
    return roles


def command_line(plan: Plan) -> str:
    """The `labconsole run` line that carries out the plan."""
    options = {"models": plan.models} | changed_options(plan)
    options.pop("datasets", None)
    words = ["labconsole", "run"]
    words += [f"./{name}" if name.startswith("-") else name for name in plan.datasets]
    return shlex.join(words + option_words(options))


def option_words(options: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "set":
            for key, values in value.items():
                words += [flag, f"{key}={','.join(map(show, values))}"]
        elif name == "roles":
            words += [flag, ",".join(f"{channel}={role}" for channel, role in value.items())]
        elif name in ("drop", "categorical"):  # a column's name may hold a comma
            words += [word for column in value for word in (flag, column)]
        elif isinstance(value, bool):
            words.append(flag if value else f"--no-{name}")
        else:
            words += [flag, ",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
    return words
