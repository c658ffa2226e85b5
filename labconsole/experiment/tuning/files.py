"""Tuning files: one YAML file a dataset, with the best settings of each model searched."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from labconsole import text
from labconsole.data.stream import Summary
from labconsole.errors import LabError, suggest
from labconsole.experiment.command_line import option_words
from labconsole.experiment.options import DATA_OPTIONS, changed_options
from labconsole.experiment.plan import Plan
from labconsole.experiment.tuning.spaces import SPACES
from labconsole.files import read_text, write_whole
from labconsole.learners.info import ModelInfo, Setting
from labconsole.learners.registry import check_setting
from labconsole.learners.settings import show

FORMAT_VERSION = 1

_FILE_KEYS = {"format": int, "dataset": str, "fingerprint": str, "models": dict}
_ENTRY_KEYS = {
    "objective": str,
    "trials": int,
    "validation_balanced_accuracy": int | float,
    "search": str,
    "settings": dict,
}


@dataclass(frozen=True)
class Tuned:
    settings: dict[str, Setting]
    search: str | None  # the uid of the run that found them


def tuning_path(plan: Plan, summary: Summary) -> Path:
    """Named for the dataset, and for its fingerprint too if other data has taken that name."""
    folder = Path(plan.tuning_dir).expanduser()
    name = re.sub(r"[^\w.-]+", "-", Path(summary.name).name).strip(".-")[:100] or "dataset"
    plain, marked = folder / f"{name}.yaml", folder / f"{name}-{summary.fingerprint[:8]}.yaml"
    if marked.exists() or (plain.exists() and _read(plain)["fingerprint"] != summary.fingerprint):
        return marked
    return plain


def tuned_settings(plan: Plan, summary: Summary, model: ModelInfo) -> Tuned | None:
    """What a search found for this model, if the plan calls for that. Refuses if there is none."""
    if not model.tuned_from and not (plan.tuned and model.name in SPACES):
        return None
    path = tuning_path(plan, summary)
    content = _read(path) if path.exists() else {}
    entries = content.get("models", {}) if content.get("fingerprint") == summary.fingerprint else {}
    # imlp-c takes what was searched on the MLP, unless it has had a search of its own.
    entry = entries.get(model.name) or (entries.get("mlp-c") if model.tuned_from else None)
    if entry is None:
        raise LabError(
            f"{model.name} has not been tuned for this {summary.name} data (looked in {path}). "
            f"Run: {_tune_command(plan, summary, model)}"
        )
    return Tuned(entry["settings"], entry.get("search"))


def save_tuned(plan: Plan, summary: Summary, model: str, entry: dict[str, Any]) -> Path:
    """Replace one model's entry, and keep the others."""
    path = tuning_path(plan, summary)
    others = _read(path)["models"] if path.exists() else {}
    content = {
        "format": FORMAT_VERSION,
        "dataset": summary.name,
        "fingerprint": summary.fingerprint,
        "models": others | {model: entry},
    }
    write_whole(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
    return path


def describe_tuned(plan: Plan, summary: Summary, model: str) -> str | None:
    path = tuning_path(plan, summary)
    entry = _read(path)["models"].get(model) if path.exists() else None
    if entry is None:
        return None
    settings = ", ".join(f"{key}={_brief(value)}" for key, value in entry["settings"].items())
    accuracy = text.score(entry.get("validation_balanced_accuracy"))
    return f"{path} has for {model}: {settings} (validation balanced accuracy {accuracy})."


def _brief(value: Setting) -> str:
    return f"{value:.3g}" if isinstance(value, float) else show(value)


def _tune_command(plan: Plan, summary: Summary, model: ModelInfo) -> str:
    kept = (*DATA_OPTIONS, "tuning_dir")
    options = {name: value for name, value in changed_options(plan).items() if name in kept}
    options |= {} if model.tuned_from else {"model": model.name}
    return shlex.join(["labconsole", "tune", summary.source, *option_words(options)])


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise LabError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}. Correct that line."
        ) from error
    try:
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise LabError(
                f"It has format {version}, and this labconsole reads up to {FORMAT_VERSION}. "
                "Upgrade labconsole."
            )
        _check_keys(content, "The file", _FILE_KEYS, needed=("fingerprint", "models"))
        for model, entry in content["models"].items():
            if model not in SPACES:
                raise LabError(f"{model!r} cannot be tuned. {suggest(str(model), SPACES)}")
            _check_keys(entry, f"The entry {model!r}", _ENTRY_KEYS, needed=("settings",))
            entry["settings"] = {
                key: check_setting(model, str(key), value)
                for key, value in entry["settings"].items()
            }
    except LabError as error:
        raise LabError(f"{path}: {error}") from error
    return content


def _check_keys(table: Any, what: str, kinds: dict[str, Any], needed: tuple[str, ...]) -> None:
    if not isinstance(table, dict):
        raise LabError(f"{what} must hold the keys {', '.join(needed)}. Tune again to remake it.")
    for key, value in table.items():
        if key not in kinds:
            raise LabError(f"{what} has an unknown key {key!r}. {suggest(str(key), kinds)}")
        if not isinstance(value, kinds[key]):
            raise LabError(f"The key {key!r} cannot hold {value!r}. Correct it, or tune again.")
    for key in needed:
        if key not in table:
            raise LabError(f"{what} lacks the key {key!r}. Add it, or tune again.")
