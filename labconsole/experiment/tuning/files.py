"""Tuning files: one YAML file a dataset, with the best settings of each model searched."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from labconsole import text
from labconsole.data.sources import resolve
from labconsole.data.stream import Summary
from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.options import DATA_OPTIONS, changed_options
from labconsole.experiment.plan.parsing import option_words
from labconsole.experiment.plan.plan import Plan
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
    "stream": str,
    "fixed": dict,
    "settings": dict,
}


@dataclass(frozen=True)
class Tuned:
    settings: dict[str, Setting]
    fixed: dict[str, Setting]  # what the user had set, so the search can claim no credit for it
    search: str | None  # the uid of the run that found them
    doubt: str | None


def stream_terms(summary: Summary) -> str:
    segments = text.plural(len(summary.segment_sizes), "segment")
    return f"{summary.order} order, {segments}, preprocess {summary.preprocess}"


def tuning_path(plan: Plan, summary: Summary) -> Path:
    """Named for the dataset, and for its fingerprint too if other data has taken that name."""
    folder = Path(plan.tuning_dir).expanduser()
    name = re.sub(r"[^\w.-]+", "-", _own_name(summary)).strip(".-")[:100] or "dataset"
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
    doubt = None
    if (theirs := entry.get("stream")) and theirs != (ours := stream_terms(summary)):
        doubt = f"These settings were tuned with {theirs}, and this run has {ours}."
    return Tuned(entry["settings"], entry["fixed"], entry.get("search"), doubt)


def save_tuned(plan: Plan, summary: Summary, model: str, entry: dict[str, Any]) -> str | None:
    """Replace one model's entry and keep the others. Says so if other settings were there."""
    path = tuning_path(plan, summary)
    others = _read(path)["models"] if path.exists() else {}
    content = {
        "format": FORMAT_VERSION,
        "dataset": summary.name,
        "fingerprint": summary.fingerprint,
        "models": others | {model: entry},
    }
    note = None
    if model in others and any(others[model][key] != entry[key] for key in ("settings", "fixed")):
        kept = path.with_name(f"{path.name}.previous")
        write_whole(kept, read_text(path))
        note = f"This replaces the settings that {path} had for {model}. They are kept in {kept}."
    write_whole(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
    return note


def describe_tuned(plan: Plan, summary: Summary, model: str) -> str | None:
    path = tuning_path(plan, summary)
    entry = _read(path)["models"].get(model) if path.exists() else None
    if entry is None:
        return None
    settings = ", ".join(f"{key}={_brief(value)}" for key, value in entry["settings"].items())
    accuracy = text.score(entry.get("validation_balanced_accuracy"))
    return f"{path} has for {model}: {settings} (validation balanced accuracy {accuracy})."


def _own_name(summary: Summary) -> str:
    """A plan calls two files of one name by their paths, and each must find its tuning still."""
    return resolve(summary.source).name if summary.name == summary.source else summary.name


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
            for part in ("settings", "fixed"):
                values = entry.get(part, {}).items()
                entry[part] = {key: check_setting(model, str(key), each) for key, each in values}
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
