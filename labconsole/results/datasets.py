"""Decides which loaded datasets are the same one, and what to call them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from labconsole.data.sources.catalogue import find_task
from labconsole.results.labels import numbered
from labconsole.results.run import grouped
from labconsole.statistics.intervals import DEFAULT_TEST_SIZE

_USUAL_SCORING = f"test size {DEFAULT_TEST_SIZE}"


class _DatasetKey(NamedTuple):
    """Two loads with equal keys are the same dataset, whatever their names."""

    fingerprint: str
    segments: int
    segment_sizes: str
    scoring: str
    regression: bool
    task_id: int | None = None


def identify_datasets(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Takes rows of the table `datasets`, in the order of their loading.

    In the result, `dataset` is a label that only the same dataset shares, `name` is what the user
    called it, and `summary` is parsed.
    """
    loads = [{**row, "summary": stored_json(row["summary"])} for row in rows]
    keys = _keys(loads)
    names: dict[_DatasetKey, str] = {}
    for key, load in zip(keys, loads, strict=True):
        names.setdefault(key, load["dataset"])
    namesakes = grouped(names, names.__getitem__)
    unique = numbered([_label(name, key, namesakes[name]) for key, name in names.items()])
    labels = dict(zip(names, unique, strict=True))
    return [
        load | {"name": load["dataset"], "dataset": labels[key], "task_id": key.task_id}
        for key, load in zip(keys, loads, strict=True)
    ]


def stored_json(text: object) -> dict[str, Any]:
    """A damaged text gives an empty dict, so that the other results can still be shown."""
    try:
        parsed = json.loads(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {}


def _keys(loads: list[dict[str, Any]]) -> list[_DatasetKey]:
    keys, first_splits = [], {}
    for load in loads:
        sizes, scoring = str(load["summary"].get("segment_sizes")), _scoring(load)
        regression = not load["classes"] and load["row_order"] != "own"
        key = _DatasetKey(load["fingerprint"], load["segments"], sizes, scoring, regression)
        # Another split may move rows between segments, and is still the same dataset.
        plan = (load.get("session"), load["plan_id"], load["dataset"], key.fingerprint, scoring)
        if not load["summary"].get("split"):
            first_splits[plan] = key
        keys.append(first_splits.get(plan, key))
    # A renamed copy of a task is that task, but two tasks stay two, as they are in the study.
    pairs = list(zip(keys, map(_task_id, loads), strict=True))
    known = {key: task for key, task in pairs if task is not None}
    return [key._replace(task_id=known.get(key) if task is None else task) for key, task in pairs]


def _scoring(load: dict[str, Any]) -> str:
    if load["row_order"] == "own":  # The user gave `record` only a name.
        return "your own"
    if load["summary"].get("protocol") == "temporal":
        return "temporal"
    size = f"test size {load['summary'].get('test_size', DEFAULT_TEST_SIZE)}"
    if scenario := load["summary"].get("scenario"):
        return str(scenario) if size == _USUAL_SCORING else f"{scenario}, {size}"
    return size


def _task_id(load: dict[str, Any]) -> int | None:
    if load["task_id"] is not None or load["generated"]:
        return load["task_id"]
    task = find_task(load["dataset"], load["rows"], load["classes"])
    return task.task_id if task else None


def _label(name: str, key: _DatasetKey, namesakes: list[_DatasetKey]) -> str:
    """The name, followed by what tells this dataset from others of that name."""
    alike = [k for k in namesakes if (k.scoring, k.regression) == (key.scoring, key.regression)]
    details = []
    if any(k.fingerprint != key.fingerprint for k in alike):
        details.append(str(key.fingerprint)[:8])
    if key.scoring != _USUAL_SCORING and any(k.scoring != key.scoring for k in namesakes):
        details.append(key.scoring)
    if key.regression and not all(k.regression for k in namesakes):
        details.append("regression")
    if any(k.fingerprint == key.fingerprint and k.segments != key.segments for k in alike):
        details.append(f"{key.segments} segments")
    return f"{name} [{', '.join(details)}]" if details else name
