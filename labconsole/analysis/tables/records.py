"""The runs one by one, and the set-up that they were made under."""

from collections.abc import Iterator
from datetime import UTC, datetime

import pandas as pd

from labconsole import conditions, text
from labconsole.analysis.comparison import REPORTED, Comparison
from labconsole.analysis.datasets import stored_json
from labconsole.analysis.recordings import as_records
from labconsole.analysis.tables.table import Column, ReportTable, lay_out
from labconsole.learners.settings import show
from labconsole.metrics import ENERGY, TIME
from labconsole.results import wording
from labconsole.results.measures import BY_TASK

_CONDITIONS = ["row_order", "preprocess", "decision", "device", "threads", "host"]
# New columns go after the others, whose places users rely on.
_FIRST_FIGURES = 12
_OF_A_MODEL = ["retrain", "history", "implementation", "code"]
_LATER_CONDITIONS = [*(condition.name for condition in conditions.STORED), "tags"]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    builders = (_unfinished, _runs, _machines, _datasets, _models)
    return (table for build in builders if not (table := build(comparison)).frame.empty)


def _unfinished(comparison: Comparison) -> ReportTable:
    runs = comparison.recordings.runs
    keys = ["session", "run_id", "kind", "dataset", "variant", "seed", "status", "segments"]
    frame = runs.loc[runs["status"] != "done", [*keys, "planned_segments", "error"]]
    columns = [
        *(Column(key.title(), key) for key in ("session", "dataset", "variant", "seed", "status")),
        Column("Segments", "progress"),
        Column("Error", "error", optional=True),
    ]
    progress = [
        f"{run.segments} of {run.planned_segments}" if run.kind == "stream" else f"({run.kind})"
        for run in frame.itertuples()
    ]
    return ReportTable(
        "unfinished",
        "runs",
        "Runs that did not finish",
        "None of them is in any mean, rank or curve.",
        frame.reset_index(drop=True),
        [lay_out(frame.assign(progress=progress).astype({"seed": "Int64"}), columns)],
        folded=len(frame) > 20,
    )


def _runs(comparison: Comparison) -> ReportTable:
    keys = ["session", "run_id", "uid", "dataset", "model", "seed", *_CONDITIONS]
    figures = [metric.key for metric in REPORTED]
    keys += [*figures[:_FIRST_FIGURES], "energy_source", "energy_note", *figures[_FIRST_FIGURES:]]
    frame = pd.concat(p.runs.assign(model=p.runs["label"]) for p in comparison.parts)[
        [*keys, *_LATER_CONDITIONS]
    ]
    records = as_records(frame)
    among = map(conditions.BY_NAME.__getitem__, ("protocol", "delay", "split", "repeat"))
    scores = [
        s for task, own in BY_TASK.items() if task in frame["task"].array for s in own.scores()
    ]
    shown = frame.astype({"seed": "Int64"}).assign(doubt=[wording.doubts(run) for run in records])
    columns = [
        *(Column(key.title(), key) for key in ("dataset", "model", "seed")),
        *(Column(c.name.title(), c.name) for c in conditions.differing(records, among)),
        Column("Source", "energy_source"),
        *(Column(comparison.title_of(m), m.key, m.show) for m in (*scores, ENERGY, TIME)),
        Column("Doubt", "doubt", optional=True),
    ]
    return ReportTable(
        "runs",
        "runs",
        "Finished runs",
        "Every run behind the other tables.",
        frame.reset_index(drop=True),
        [lay_out(shown, columns)],
        comparison.energy_note,
        folded=True,
    )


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
    columns = [Column("Item", "item"), Column("Value", "value")]
    blocks = [lay_out(part, columns, f"Host {host}") for host, part in frame.groupby("host")]
    note = "As each session recorded them."
    frame = frame.reset_index(drop=True)
    return ReportTable("machines", "setup", "Hardware, meters and versions", note, frame, blocks)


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
    origins = [
        "generated"
        if row.generated is True
        else ""
        if pd.isna(row.task_id)
        else f"task {row.task_id}"
        for row in frame.itertuples()
    ]
    frame["task"] = frame["dataset"].map(
        comparison.recordings.runs.groupby("dataset")["task"].first()
    )
    shown = frame.assign(
        origin=origins,
        fingerprint=frame["fingerprint"].astype("string").str[:8],
        classes=frame["classes"].where(frame["classes"] > 0),
    )
    columns = [
        Column("Dataset", "dataset"),
        Column("Origin", "origin", optional=True),
        Column("Task", "task", optional=True),
        Column("Fingerprint", "fingerprint"),
        Column("Row order", "row_order"),
        Column("Preprocess", "preprocess"),
        *(Column(key.title(), key, optional=True) for key in scoring),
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


def _models(comparison: Comparison) -> ReportTable:
    rows = []
    by_model = comparison.runs.groupby("label")
    for model, kind in comparison.kinds.iterrows():
        runs = by_model.get_group(model)
        values = {
            column: ", ".join(show(value) for value in sorted(set(runs[column].dropna())))
            for column in ("seed", *_CONDITIONS, *_OF_A_MODEL)
        }
        settings = [stored_json(stored) for stored in runs["settings"].unique()]
        names = dict.fromkeys(name for each in settings for name in each)
        taken = {n: dict.fromkeys(show(s[n]) for s in settings if n in s) for n in names}
        rows.append(
            {
                "model": model,
                "training": _training(runs["kind"].iloc[0], kind["incremental"]),
                **values,
                "settings": ", ".join(
                    f"{name}={next(iter(found)) if len(found) == 1 else 'varies'}"
                    for name, found in taken.items()
                ),
            }
        )
    frame = pd.DataFrame(
        rows, columns=["model", "training", "seed", *_CONDITIONS, "settings", *_OF_A_MODEL]
    )
    frame = frame.rename(columns={"seed": "seeds"})
    keys = ("model", "training", "seeds", "decision", "device", "threads", *_OF_A_MODEL, "settings")
    return ReportTable(
        "models",
        "setup",
        "Models",
        "An incremental model sees each segment once; a cumulative one is rebuilt on its history "
        "whenever its policy says.",
        frame,
        [lay_out(frame, [Column(key.title(), key, optional=True) for key in keys])],
    )


def _training(kind: str, incremental: bool) -> str:
    return "your own" if kind != "stream" else "incremental" if incremental else "cumulative"
