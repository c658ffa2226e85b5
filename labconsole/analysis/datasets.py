"""Decides which runs are of the same dataset and what to call each dataset."""

import json

import pandas as pd

from labconsole.analysis.labels import numbered
from labconsole.data.catalogue import find_task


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
