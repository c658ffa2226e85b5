"""Decides which runs are of the same dataset and of the same model, and what to call each."""

import json
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from labconsole.data.catalogue import find_task

# These change what a model is asked to do. Runs that differ in one are never averaged.
PROTOCOL = {"row_order": "{} order", "preprocess": "preprocess {}", "decision": "decision {}"}
# These change what a run costs. The same run made again under another is kept apart.
CONDITIONS = {
    "energy_source": "meter {}",
    "meter_settings": "meter settings {}",
    "device": "{}",
    "threads": "threads {:g}",
}


def identify_datasets(loaded: pd.DataFrame) -> pd.DataFrame:
    """The rows of the `datasets` tables, with a `label` that is shared by the same stream."""
    sizes = [tuple(json.loads(summary).get("segment_sizes", ())) for summary in loaded["summary"]]
    tasks = [_task(row) for row in loaded.to_dict("records")]
    streams = list(zip(loaded["fingerprint"], loaded["segments"], sizes, strict=True))
    # A renamed copy of a task is that task, but two tasks stay two, as they are in the study.
    known = {stream: task for stream, task in zip(streams, tasks, strict=True) if task is not None}
    keys = [(*s, known.get(s) if t is None else t) for s, t in zip(streams, tasks, strict=True)]
    names: dict[tuple, str] = {}
    for key, name in zip(keys, loaded["dataset"], strict=True):
        names.setdefault(key, name)
    labels = dict(zip(names, _tell_apart(list(names.values()), list(names)), strict=True))
    return loaded.assign(
        label=pd.Series([labels[key] for key in keys], loaded.index, "str"),
        task_id=pd.array([key[-1] for key in keys], "Int64"),
    )


def label_models(runs: pd.DataFrame) -> pd.Series:
    """For each run, what must follow its variant's name to keep unlike runs apart."""
    tags: list[list[str]] = [[] for _ in range(len(runs))]

    def tag(column: str, wording: str, chosen: Sequence[bool]) -> None:
        for found, value, wanted in zip(tags, runs[column], chosen, strict=True):
            if wanted and not pd.isna(value):
                found.append(wording.format(value))

    for column, wording in PROTOCOL.items():
        differs = (runs.groupby("dataset")[column].nunique() > 1).any()
        tag(column, wording, [differs] * len(runs))
    repeats = runs.groupby(["dataset", "variant", "seed", *PROTOCOL], dropna=False)
    for column, wording in CONDITIONS.items():
        repeated = runs["variant"][repeats[column].transform("nunique") > 1]
        tag(column, wording, runs["variant"].isin(repeated).tolist())
    return pd.Series([f" [{', '.join(t)}]" if t else "" for t in tags], runs.index, "str")


def _task(dataset: dict) -> int | None:
    if not pd.isna(dataset["task_id"]):
        return int(dataset["task_id"])
    if dataset["generated"]:
        return None
    task = find_task(dataset["dataset"], dataset["rows"], dataset["classes"])
    return task.task_id if task else None


def _tell_apart(names: list[str], keys: list[tuple]) -> list[str]:
    labels = []
    for name, key in zip(names, keys, strict=True):
        namesakes = [k for other, k in zip(names, keys, strict=True) if other == name]
        details = []
        if len({k[0] for k in namesakes}) > 1:
            details.append(key[0][:8])
        if len({k[1] for k in namesakes if k[0] == key[0]}) > 1:
            details.append(f"{key[1]} segments")
        labels.append(f"{name} [{', '.join(details)}]" if details else name)
    return numbered(labels)


def numbered(labels: Sequence[str]) -> list[str]:
    """The same labels, with a number after any that is already taken."""
    taken = Counter(labels)
    seen: set[str] = set()
    unique = []
    for label in labels:
        candidate, number = label, 1
        while candidate in seen or (number > 1 and candidate in taken):
            number += 1
            candidate = f"{label} #{number}"
        seen.add(candidate)
        unique.append(candidate)
    return unique
