"""Plans as TOML. The keys are the options of `labconsole run`."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.options import changed_options, options_of, with_options
from labconsole.experiment.plan.parsing import split_list
from labconsole.experiment.plan.plan import Plan
from labconsole.files import read_text, write_whole
from labconsole.learners.info import Setting

FORMAT_VERSION = 1

_LISTS = {"datasets": str, "models": str, "drop": str, "categorical": str, "seeds": int}
# Any other key holds text.
_KINDS: dict[str, type] = {
    **dict.fromkeys(("threads", "workers", "segment_size", "skip_rows", "baud", "format"), int),
    **dict.fromkeys(("idle", "core_watts"), float),
    **dict.fromkeys(("tuned", "header"), bool),
    **dict.fromkeys(("set", "roles"), dict),
}
_KIND_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text in quotes",
    dict: "a table",
}


def read_plan(path: str | Path) -> Plan:
    """Dataset files are looked for beside the plan first, then from the current folder."""
    path = Path(path).expanduser()
    text = read_text(path)
    try:
        plan = plan_from_toml(text)
    except LabError as error:
        raise LabError(f"{path}: {error}") from error
    beside = {name: path.parent / name for name in plan.datasets}
    datasets = (str(file) if _is_file(name, file) else name for name, file in beside.items())
    return replace(plan, datasets=tuple(datasets))


def write_plan(plan: Plan, path: str | Path) -> None:
    path = Path(path).expanduser()
    if path.parent.resolve() != Path.cwd():
        files = {name: Path(name).absolute() for name in plan.datasets}
        datasets = (str(file) if _is_file(name, file) else name for name, file in files.items())
        plan = replace(plan, datasets=tuple(datasets))
    write_whole(path, plan_to_toml(plan))


def plan_to_toml(plan: Plan) -> str:
    always = {"datasets": plan.datasets, "models": plan.models, "seeds": plan.seeds}
    options: dict[str, Any] = {"format": FORMAT_VERSION} | always | changed_options(plan)
    if "set" in options:  # TOML has no null
        options["set"] = {
            key: ["none" if value is None else value for value in values]
            for key, values in plan.settings.items()
        }
    return tomli_w.dumps(options)


def plan_from_toml(text: str) -> Plan:
    try:
        entries = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
    except tomllib.TOMLDecodeError as error:
        raise LabError(f"This is not valid TOML: {error}. Correct that line.") from error
    if (version := _checked("format", entries.pop("format", 1))) > FORMAT_VERSION:
        raise LabError(
            f"This plan has format {version}, and this labconsole reads up to {FORMAT_VERSION}. "
            "Upgrade labconsole."
        )
    known = options_of(Plan(()))
    for key in entries.keys() - known.keys():
        raise LabError(f"A plan has no key {key!r}. {suggest(key, known)}")
    options = {key: _checked(key, value) for key, value in entries.items()}
    if "set" in options:
        options["set"] = _settings(options["set"])
    return with_options(Plan(()), options)


def _is_file(name: str, file: Path) -> bool:
    """A bare name such as `digits` is never taken for a file that happens to lie there."""
    return bool(Path(name).suffix) and file.is_file()


def _checked(key: str, value: Any) -> Any:
    if key not in _LISTS:
        return _of_kind(key, value, _KINDS.get(key, str))
    if key == "models" and isinstance(value, str):
        return split_list(value)
    items = value if isinstance(value, list) else [value]
    return tuple(_of_kind(key, item, _LISTS[key]) for item in items)


def _of_kind(key: str, value: Any, kind: type) -> Any:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise LabError(f"The key {key!r} cannot hold {value!r}. Give {_KIND_NAMES[kind]}.")


def _settings(table: Mapping[str, Any], prefix: str = "") -> dict[str, tuple[Setting, ...]]:
    """Both `"imlp.window" = 5` and `imlp.window = 5`, which TOML reads as a nested table."""
    settings: dict[str, tuple[Setting, ...]] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            settings |= _settings(value, f"{prefix}{name}.")
        else:
            settings[prefix + name] = tuple(value) if isinstance(value, list) else (value,)
    return settings
