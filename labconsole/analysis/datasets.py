"""Decides which runs are of the same dataset and what to call each dataset."""

import json
from typing import Any

import pandas as pd

from labconsole.data.sources.catalogue import find_task
from labconsole.results.labels import numbered
from labconsole.results.measures import REGRESSION
from labconsole.statistics.intervals import DEFAULT_TEST_SIZE

_USUAL_SCORING = (f"test size {DEFAULT_TEST_SIZE}", "")


def identify_datasets(loaded: pd.DataFrame) -> pd.DataFrame:
    """The rows of the `datasets` tables, with a `label` that is shared by the same stream."""
    summaries = [stored_json(summary) for summary in loaded["summary"]]
    tasks = [_task(row) for row in loaded.to_dict("records")]
    streams = _streams(loaded, summaries)
    # A renamed copy of a task is that task, but two tasks stay two, as they are in the study.
    known = {stream: task for stream, task in zip(streams, tasks, strict=True) if task is not None}
    keys = [(*s, known.get(s) if t is None else t) for s, t in zip(streams, tasks, strict=True)]
    names: dict[tuple, str] = {}
    for key, name in zip(keys, loaded["dataset"], strict=True):
        names.setdefault(key, name)
    labels = dict(zip(names, _tell_apart(list(names.values()), list(names)), strict=True))
    return loaded.assign(
        summary=pd.Series(summaries, loaded.index, object),
        label=pd.Series([labels[key] for key in keys], loaded.index, "str"),
        task_id=pd.array([key[-1] for key in keys], "Int64"),
    )


def stored_json(text: object) -> dict[str, Any]:
    """Empty if it is damaged: the rest of the report does not depend on it."""
    try:
        found = json.loads(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        found = None
    return found if isinstance(found, dict) else {}


def _streams(loaded: pd.DataFrame, summaries: list[dict[str, Any]]) -> list[tuple]:
    """For each: its fingerprint, segments, their sizes, and how its rows are scored."""
    streams, firsts = [], {}
    for row, summary in zip(loaded.itertuples(), summaries, strict=True):
        scoring = _scoring(row.row_order, row.classes, summary)
        stream = (row.fingerprint, row.segments, str(summary.get("segment_sizes")), scoring)
        # Another split may move rows between segments, and is still the same dataset.
        siblings = (row.session, row.plan_id, row.dataset, row.fingerprint, scoring)
        if not summary.get("split"):
            firsts[siblings] = stream
        streams.append(firsts.get(siblings, stream))
    return streams


def _scoring(row_order: str, classes: int, summary: dict[str, Any]) -> tuple[str, str]:
    """The protocol, and the task unless it is classification."""
    if row_order == "own":  # only a name, which a user gave to `record`
        return "your own", ""
    task = "" if classes else REGRESSION.task
    if summary.get("protocol") == "temporal":
        return "temporal", task
    return f"test size {summary.get('test_size', DEFAULT_TEST_SIZE)}", task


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
        if len({k[0] for k in namesakes if k[3] == key[3]}) > 1:
            details.append(str(key[0])[:8])
        for place, usual in enumerate(_USUAL_SCORING):
            if len({k[3][place] for k in namesakes}) > 1 and key[3][place] != usual:
                details.append(key[3][place])
        if len({k[1] for k in namesakes if (k[0], k[3]) == (key[0], key[3])}) > 1:
            details.append(f"{key[1]} segments")
        labels.append(f"{name} [{', '.join(details)}]" if details else name)
    return numbered(labels)
