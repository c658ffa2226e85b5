"""The machines, datasets and models that the runs used."""

from collections.abc import Iterator
from datetime import UTC, datetime

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    DATASET,
    ReportTable,
    lay_out,
    text_columns,
)
from labconsole.learners.settings import show
from labconsole.results import wording
from labconsole.results.datasets import stored_json
from labconsole.results.run import grouped
from labconsole.results.table import Column

_OF_A_MODEL = ["decision", "device", "threads", "retrain", "history", "implementation", "code"]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    builders = (_machines, _datasets, _models)
    return (table for build in builders if not (table := build(comparison)).frame.empty)


def _machines(comparison: Comparison) -> ReportTable:
    recordings = comparison.recordings
    facts: list[tuple[str, str, str]] = []
    for opening in recordings.openings.itertuples():
        began = datetime.fromtimestamp(opening.unix_us / 1e6, UTC)
        facts.append((opening.host, "session", f"{opening.session} ({began:%Y-%m-%d %H:%M} UTC)"))
        facts += [(opening.host, *fact) for fact in _flatten(stored_json(opening.environment))]
    for meter in recordings.meters.itertuples():
        rate = f", {meter.sample_rate:g} samples a second" if meter.sample_rate else ""
        facts.append((meter.host, "meter", f"{meter.source}: {meter.description}{rate}"))
        if isinstance(meter.environment, str):
            facts += [(meter.host, *fact) for fact in _flatten(stored_json(meter.environment))]
    frame = pd.DataFrame(facts, columns=["host", "item", "value"]).drop_duplicates()
    frame = frame.groupby(["host", "item"], sort=False, as_index=False).agg("; ".join)
    frame = frame.sort_values(
        "item", key=lambda items: ~items.isin(["session", "meter"]), kind="stable"
    )
    columns = text_columns("item", "value")
    parts = [lay_out(rows, columns, f"Host {host}") for host, rows in frame.groupby("host")]
    note = "As each session recorded them."
    frame = frame.reset_index(drop=True)
    return ReportTable("machines", "setup", "Hardware, meters and versions", note, frame, parts)


def _flatten(environment: dict) -> Iterator[tuple[str, str]]:
    for key, value in environment.items():
        if isinstance(value, dict):
            value = [f"{name} {part}" for name, part in value.items() if part is not None]
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        if key.endswith("_bytes") and isinstance(value, int):
            key, value = key.removesuffix("_bytes"), text.size(value)
        if value not in (None, ""):
            yield key.replace("_", " "), str(value)


def _datasets(comparison: Comparison) -> ReportTable:
    keys = ["dataset", "fingerprint", "task_id", "generated", "row_order", "preprocess"]
    sizes = ["rows", "features", "classes", "segments"]
    loaded = comparison.recordings.datasets
    scoring = {
        name: [summary.get(name, default) for summary in loaded["summary"]]
        for name, default in (("protocol", "holdout"), ("time", None), ("period", None))
    }
    frame = loaded[[*keys, *sizes]].assign(**scoring).drop_duplicates()
    frame["task"] = frame["dataset"].map(
        comparison.recordings.runs.groupby("dataset")["task"].first()
    )
    shown = frame.assign(
        fingerprint=frame["fingerprint"].astype("string").str[:8],
        classes=frame["classes"].where(frame["classes"] > 0),
    )
    columns = [
        DATASET,
        Column("Origin", _origin),
        *text_columns("task", "fingerprint", "row_order", "preprocess", *scoring),
        *(Column(key.title(), key, wording.whole, optional=True) for key in sizes),
    ]
    return ReportTable(
        "datasets",
        "setup",
        "Datasets",
        "Rows include the test set, and features are counted after one-hot encoding.",
        frame.reset_index(drop=True),
        [lay_out(shown, columns)],
    )


def _origin(dataset: dict) -> str:
    if dataset["generated"] is True:
        return "generated"
    return "" if pd.isna(dataset["task_id"]) else f"task {dataset['task_id']:.0f}"


def _models(comparison: Comparison) -> ReportTable:
    rows = []
    shown = ["seed", "row_order", "preprocess", "host", *_OF_A_MODEL]
    records = comparison.runs[["label", "kind", "settings", *shown]].to_dict("records")
    by_model = grouped(records, lambda run: run["label"])
    for model, incremental in comparison.kinds["incremental"].items():
        runs = by_model[model]
        values = {
            column: ", ".join(map(show, sorted({r[column] for r in runs if pd.notna(r[column])})))
            for column in shown
        }
        settings = list(map(stored_json, dict.fromkeys(run["settings"] for run in runs)))
        names = dict.fromkeys(name for stored in settings for name in stored)
        taken = {n: dict.fromkeys(show(s[n]) for s in settings if n in s) for n in names}
        rows.append(
            {
                "model": model,
                "training": _training(runs[0]["kind"], incremental),
                **values,
                "settings": ", ".join(
                    f"{name}={next(iter(used)) if len(used) == 1 else 'varies'}"
                    for name, used in taken.items()
                ),
            }
        )
    frame = pd.DataFrame(rows).rename(columns={"seed": "seeds"})
    parts = [lay_out(frame, text_columns("model", "training", "seeds", *_OF_A_MODEL))]
    if rows and frame["settings"].any():
        parts.append(lay_out(frame, text_columns("model", "settings"), "Settings"))
    return ReportTable(
        "models",
        "setup",
        "Models",
        "An incremental model sees each segment once; a cumulative one is rebuilt on its history "
        "whenever its policy says.",
        frame,
        parts,
    )


def _training(kind: str, incremental: bool) -> str:
    return "your own" if kind != "stream" else "incremental" if incremental else "cumulative"
