"""A plan file is TOML, and its keys are the options of `labconsole run`."""

import os
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.options import (
    OPTIONS,
    changed_options,
    data_options_from,
    with_options,
)
from labconsole.experiment.plan.plan import Plan
from labconsole.files import read_text, write_whole
from labconsole.privacy.masking import masked_setting

FORMAT_VERSION = 2

_DEEPEST = 16
_PROVENANCE = ("fingerprints", "versions")


def read_plan(path: str | Path) -> Plan:
    """Dataset files are looked for beside the plan first, then from the current folder."""
    path = Path(path).expanduser()
    text = read_text(path)
    try:
        plan = plan_from_toml(text)
    except LabError as error:
        raise LabError(f"{path}: {error}") from error
    return _with_files(plan, lambda name: path.parent / name)


def write_plan(plan: Plan, path: str | Path) -> None:
    path = Path(path).expanduser()
    folder = path.parent.resolve()
    plan = _with_files(plan, Path, lambda file: os.path.relpath(file, folder))
    settings = {
        key: tuple(masked_setting(key.rpartition(".")[2], value) for value in values)
        for key, values in plan.settings.items()
    }
    write_whole(path, plan_to_toml(replace(plan, settings=settings)))


def plan_to_toml(plan: Plan) -> str:
    always = {"datasets": plan.datasets, "models": plan.models, "seeds": plan.seeds}
    options = always | changed_options(plan)
    dumped = {key: OPTIONS[key].kind.dump(value) for key, value in options.items()}
    tables = {"dataset": plan.per_dataset} | {key: getattr(plan, key) for key in _PROVENANCE}
    tables = {key: table for key, table in tables.items() if table}
    return tomli_w.dumps({"format": FORMAT_VERSION} | dumped | tables)


def plan_from_toml(text: str) -> Plan:
    entries = {key.replace("-", "_"): value for key, value in _parsed(text).items()}
    version = entries.pop("format", FORMAT_VERSION)
    if type(version) is not int:
        raise LabError(f"The key 'format' cannot hold {version!r}. Give a whole number.")
    if version > FORMAT_VERSION:
        raise LabError(
            f"This plan has format {version}, and this labconsole reads up to {FORMAT_VERSION}. "
            "Upgrade labconsole."
        )
    tables = entries.pop("dataset", {})
    if not isinstance(tables, dict):
        raise LabError("The key 'dataset' holds a table for each file. Did you mean 'datasets'?")
    provenance = {key: entries.pop(key, {}) for key in _PROVENANCE}
    for key, table in provenance.items():
        if not (isinstance(table, dict) and all(isinstance(v, str) for v in table.values())):
            raise LabError(f"The key {key!r} holds a table of texts in quotes. Correct it.")
    for key in entries.keys() - OPTIONS.keys():
        raise LabError(f"A plan has no key {key!r}. {suggest(key, OPTIONS)}")
    if version < FORMAT_VERSION:  # Format 1 ran every file as the study does.
        entries.setdefault("study", True)
    options = {key: OPTIONS[key].from_plan(entry) for key, entry in entries.items()}
    per_dataset = {name: data_options_from(table) for name, table in tables.items()}
    return replace(with_options(Plan(), options), per_dataset=per_dataset, **provenance)


def keys_in(path: str | Path) -> set[str]:
    """Return the options that a plan file sets, once `read_plan` has accepted it."""
    return set(_parsed(read_text(Path(path).expanduser())))


def _parsed(text: str) -> dict[str, Any]:
    too_deep = LabError(f"A plan's lists and tables nest at most {_DEEPEST} deep. Flatten them.")
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise LabError(f"This is not valid TOML: {error}. Correct that line.") from error
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise LabError("A number in this plan has thousands of digits. Correct it.") from None
    level: list[Any] = [table]
    for _ in range(_DEEPEST):
        level = [inner for outer in level for inner in _items(outer)]
        if any(type(entry) is int and entry.bit_length() > 64 for entry in level):
            raise LabError("A number in this plan does not fit in 64 bits. Correct it.")
        if any(isinstance(entry, str) and "\0" in entry for entry in level):
            raise LabError("Text in this plan holds a NUL character. Remove it.")
    if level:
        raise too_deep
    return table


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def _with_files(
    plan: Plan, place: Callable[[str], Path], write: Callable[[Path], str] = str
) -> Plan:
    """Return the plan with each of its files looked up through `place`, if it exists there."""

    def moved(name: str) -> str:
        # A bare name such as `digits` is never taken for a file that happens to lie there.
        is_path = Path(name).suffix or "/" in name
        return write(place(name)) if is_path and os.path.exists(place(name)) else name  # noqa: PTH110

    return replace(
        plan,
        datasets=tuple(map(moved, plan.datasets)),
        targets={moved(dataset): target for dataset, target in plan.targets.items()},
        per_dataset={moved(dataset): table for dataset, table in plan.per_dataset.items()},
        fingerprints={moved(dataset): value for dataset, value in plan.fingerprints.items()},
        data=replace(plan.data, labels=plan.data.labels and moved(plan.data.labels)),
    )
