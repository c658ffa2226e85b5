"""A dataset's tuning file is YAML, and holds the best settings of each model that was searched."""

import math
import re
import reprlib
import shlex
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, count
from pathlib import Path
from typing import Any

from labconsole import metrics, text
from labconsole.data.sources.names import resolve
from labconsole.data.streams.splitting import HELD_OUT_SHARE
from labconsole.data.streams.stream import Summary
from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.options import DATA_OPTIONS, changed_options, option_words
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.tuning.spaces import SPACES
from labconsole.files import keep_as_private, read_text, write_whole
from labconsole.learners.info import ModelInfo, Setting
from labconsole.learners.registry import checked_settings, imported_info, is_built_in, list_models
from labconsole.learners.settings import show
from labconsole.notices.base import Notice
from labconsole.notices.runs import (
    TunedBeforeEdit,
    TunedOnOtherStream,
    TuningReplaced,
)
from labconsole.tasks import Classification, Regression

FORMAT_VERSION = 2

_FILE_KEYS = {"format": int, "dataset": str, "fingerprint": str, "task": str, "models": dict}
_ENTRY_KEYS = {
    "objective": str,
    "trials": int,
    "validation_balanced_accuracy": int | float,
    "search": str,
    "stream": str,
    "fixed": dict,
    "settings": dict,
    "first_rows": int,
    "code": str,
    "validation_r2": int | float,
    "metric": str,
    "validation_score": int | float,
}
_SCORE_NAMES = {Classification.name: "balanced accuracy", Regression.name: "R squared"}


@dataclass(frozen=True)
class Tuned:
    settings: dict[str, Setting]
    fixed: dict[str, Setting]  # what the user had set, so the search can claim no credit for it
    search: str | None  # the uid of the run that found them
    warnings: tuple[Notice, ...]
    seen_segments: int = 0  # the first segment of a temporal stream that the search did not see


def stream_terms(summary: Summary) -> str:
    segments = text.plural(len(summary.segment_sizes), "segment")
    terms = f"{summary.order} order, {segments}, preprocess {summary.preprocess}"
    if summary.test_size not in (None, HELD_OUT_SHARE):
        terms += f", test size {summary.test_size:g}"
    if summary.scenario:
        terms += f", scenario {summary.scenario}"
    return f"{terms}, time {summary.time}" if summary.time else terms


def score_key(task: str) -> str:
    """Return the key under which an entry has its best trial's score."""
    return f"validation_{metrics.headline(task).key}"


def scored(task: str, metric: str | None, error: float) -> dict[str, Any]:
    """Return the keys in which an entry has the score of a trial with this error."""
    if metric is None:
        return {score_key(task): round(1 - error, 6)}
    return {"metric": metric, "validation_score": round(metrics.named(metric).as_error(error), 6)}


def file_stem(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:100]


def tuning_path(plan: Plan, summary: Summary) -> Path:
    """Name the file for the dataset, and for its fingerprint if other data has that name."""
    plain = _plain_path(plan, summary)
    fingerprinted = plain.with_stem(f"{plain.stem}-{summary.fingerprint[:8]}")
    if fingerprinted.exists():
        return fingerprinted
    taken = _read(plain).get("fingerprint", summary.fingerprint) != summary.fingerprint
    return fingerprinted if taken else plain


def _plain_path(plan: Plan, summary: Summary) -> Path:
    name = file_stem(_own_name(summary)) or "dataset"
    if summary.protocol == "temporal":  # either protocol's search has seen the other's scored rows
        name += ".temporal"
    return Path(plan.tuning_dir).expanduser() / f"{name}.yaml"


def tuned_settings(plan: Plan, summary: Summary, model: ModelInfo) -> Tuned | None:
    """Return a search's result for this model if the plan uses one. Refuse a missing one."""
    if not model.tuned_from and not plan.tuned:
        return None
    path = tuning_path(plan, summary)
    content = _read(path)
    entries = content["models"] if content.get("fingerprint") == summary.fingerprint else {}
    if entries and (task := _task_of(content) or summary.task) != summary.task:
        raise LabError(
            f"{path} was tuned for {task}, and this run is {summary.task}. "
            f"Move it away, and run: {_tune_command(plan, summary, model)}"
        )
    # imlp-c takes what was searched on the MLP, unless it has had a search of its own.
    entry = entries.get(model.name) or (entries.get("mlp-c") if model.tuned_from else None)
    if entry is None and model.name not in SPACES:
        return None
    if entry is None:
        plain = _plain_path(plan, summary)
        other_task = _task_of(_read(plain)) not in (None, summary.task)
        as_task = f" as {summary.task}" if other_task else ""
        raise LabError(
            f"{model.name} has not been tuned for this {summary.name} data{as_task} "
            f"(looked in {path}). Run: {_tune_command(plan, summary, model)}"
        )
    try:
        settings, fixed = (
            checked_settings(model.name, entry[part]) for part in ("settings", "fixed")
        )
    except LabError as error:
        raise LabError(f"{path}: {error}") from error
    terms = (entry.get("stream") or stream_terms(summary), stream_terms(summary))
    if summary.split or len({tuple(re.findall(r"test size [^,]+", text)) for text in terms}) > 1:
        raise LabError(
            f"The search for {model.name} trained on rows that this run would test on. Leave out "
            "--splits, and give the search's --test-size, or fix the settings with --set."
        )
    return Tuned(
        settings=settings,
        fixed=fixed,
        search=entry.get("search"),
        warnings=tuple(_warnings(entry, summary, model.name)),
        seen_segments=_seen_segments(entry, summary, path),
    )


def save_tuned(plan: Plan, summary: Summary, model: str, entry: dict[str, Any]) -> Notice | None:
    """Replace one model's entry. Return a warning if that replaces other settings."""
    path = tuning_path(plan, summary)
    others = _read(path)["models"]
    models = others | {model: entry}
    content = {
        "format": FORMAT_VERSION,
        "dataset": _own_name(summary),
        "fingerprint": summary.fingerprint,
        "task": summary.task,
        "models": models,
    }
    note = None
    if model in others and any(others[model][key] != entry[key] for key in ("settings", "fixed")):
        names = (f"{path.name}.previous{f'-{n}' if n > 1 else ''}" for n in count(1))
        kept = next(free for name in names if not (free := path.with_name(name)).exists())
        write_whole(kept, read_text(path))
        keep_as_private(kept, path)
        note = TuningReplaced(model, str(path), str(kept))
    import yaml

    write_whole(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
    return note


def describe_tuned(plan: Plan, summary: Summary, model: str) -> str | None:
    path = tuning_path(plan, summary)
    entry = _read(path)["models"].get(model)
    if entry is None:
        return None
    settings = ", ".join(f"{key}={_brief(value)}" for key, value in entry["settings"].items())
    rows = entry.get("first_rows")
    score = f"{_SCORE_NAMES[summary.task]} {text.score(entry.get(score_key(summary.task)))}"
    if "metric" in entry:
        score = f"{entry['metric']} {text.amount(entry.get('validation_score'))}"
    score = f"{score} on the first {rows:,} rows" if rows else f"validation {score}"
    return f"{path} has for {model}: {settings} ({score})."


def _task_of(content: dict[str, Any]) -> str | None:
    """Return the task that the file states or its scores show. A typed file may have neither."""
    keys = {key for entry in content["models"].values() for key in entry}
    return content.get("task") or next(
        (task for task in _SCORE_NAMES if score_key(task) in keys), None
    )


def _warnings(entry: dict[str, Any], summary: Summary, model: str) -> Iterator[Notice]:
    if (theirs := entry.get("stream")) and theirs != (ours := stream_terms(summary)):
        yield TunedOnOtherStream(theirs, ours)
    if "code" in entry and entry["code"] != imported_info(model).code:
        yield TunedBeforeEdit(model)


def _seen_segments(entry: dict[str, Any], summary: Summary, path: Path) -> int:
    """Count the first segments, which hold the rows of the search."""
    if summary.protocol != "temporal" or "first_rows" not in entry:
        return 0
    starts = [0, *accumulate(summary.segment_sizes[:-1])]
    first = bisect_left(starts, entry["first_rows"])
    if first >= len(starts):
        raise LabError(
            f"The search in {path} leaves no segment to judge it on. "
            "Cut the stream as the search did, or tune again with a lower --tune-share."
        )
    return first


def _own_name(summary: Summary) -> str:
    """A plan calls two files of one name by their paths, and each must find its tuning still."""
    return resolve(summary.source).name if "/" in summary.name and summary.source else summary.name


def _brief(value: Setting) -> str:
    return f"{value:.3g}" if isinstance(value, float) else show(value)


def _tune_command(plan: Plan, summary: Summary, model: ModelInfo) -> str:
    kept = (*DATA_OPTIONS, "tuning_dir", "targets", "metric", "positive", "delay")
    options = {name: value for name, value in changed_options(plan).items() if name in kept}
    named = [] if model.tuned_from else ["--model", model.name]
    return shlex.join(["labconsole", "tune", summary.source, *option_words(options), *named])


def _read(path: Path) -> dict[str, Any]:
    """Read and check a tuning file. One that does not exist has no models."""
    if not path.exists():
        return {"models": {}}
    from labconsole.experiment.tuning.bounded_yaml import read_yaml

    content = read_yaml(path)
    try:
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise LabError(
                f"It has format {version}, and this labconsole reads up to {FORMAT_VERSION}. "
                "Upgrade labconsole."
            )
        _check_keys(content, "The file", _FILE_KEYS, needed=("fingerprint", "models"))
        if content.get("task", Classification.name) not in _SCORE_NAMES:
            raise LabError(f"The key 'task' must be {' or '.join(_SCORE_NAMES)}. Correct it.")
        for model, entry in content["models"].items():
            _check_entry(model, entry)
    except LabError as error:
        raise LabError(f"{path}: {error}") from error
    return content


def _check_entry(model: Any, entry: Any) -> None:
    names = [info.name for info in list_models()] if not is_built_in(model) else [model]
    if not isinstance(model, str) or (":" not in model and model not in names):
        raise LabError(f"There is no model {model!r}. {suggest(str(model), names)}")
    _check_keys(entry, f"The entry {model!r}", _ENTRY_KEYS, needed=("settings",))
    accuracy, r2 = (entry.get(score_key(task), 0) for task in _SCORE_NAMES)
    if not (0 <= accuracy <= 1 and -math.inf < r2 <= 1 and entry.get("first_rows", 0) >= 0):
        raise LabError(f"The entry {model!r} has an impossible figure. Correct it, or tune again.")
    for part in ("settings", "fixed"):
        entry.setdefault(part, {})
        # A file never decides what is imported: an outside model is checked when a plan names it.
        if is_built_in(model):
            entry[part] = checked_settings(model, entry[part])


def _check_keys(table: Any, what: str, kinds: dict[str, Any], needed: tuple[str, ...]) -> None:
    if not isinstance(table, dict):
        raise LabError(f"{what} must hold the keys {', '.join(needed)}. Tune again to remake it.")
    for key, value in table.items():
        if key not in kinds:
            raise LabError(f"{what} has an unknown key {key!r}. {suggest(str(key), kinds)}")
        if not isinstance(value, kinds[key]):
            raise LabError(
                f"The key {key!r} cannot hold {reprlib.repr(value)}. Correct it, or tune again."
            )
    for key in needed:
        if key not in table:
            raise LabError(f"{what} lacks the key {key!r}. Add it, or tune again.")
