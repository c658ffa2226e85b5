"""The finished and the unfinished runs, one by one."""

from collections.abc import Iterator

import pandas as pd

from labconsole import conditions, text
from labconsole.analysis.comparison import REPORTED, Comparison
from labconsole.analysis.recordings import as_records
from labconsole.analysis.tables.table import (
    ReportTable,
    lay_out,
    text_columns,
)
from labconsole.metrics import ENERGY, TIME
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.options import ReportOptions
from labconsole.results.table import Column

_CONDITIONS = [
    *("row_order", "preprocess", "decision", "device", "threads", "host"),
    *(condition.name for condition in conditions.STORED),
]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    builders = (_excluded, _annotations, _unfinished, _runs)
    return (table for build in builders if not (table := build(comparison)).frame.empty)


def _excluded(comparison: Comparison) -> ReportTable:
    runs, keys = comparison.recordings.runs, ["session", "run_id", "dataset", "variant", "seed"]
    frame = runs.loc[runs["status"] == "excluded", [*keys, "exclusion"]].reset_index(drop=True)
    columns = [*text_columns(*keys), Column("Reason", "exclusion")]
    parts = [lay_out(frame.astype({"seed": "Int64"}), columns)]
    note = "None of them is in any mean, rank or curve."
    return ReportTable("excluded", "setup", "Runs that were excluded", note, frame, parts)


def _annotations(comparison: Comparison) -> ReportTable:
    keys = ["session", "written", "run_id", "kind", "text"]
    frame = comparison.recordings.annotations[keys].query("kind != 'exclude'")
    parts = [lay_out(frame.astype({"run_id": "Int64"}), text_columns(*keys))]
    note = "One without a run is about its whole session."
    return ReportTable("annotations", "setup", "Notes, tags and new names", note, frame, parts)


def _unfinished(comparison: Comparison) -> ReportTable:
    runs = comparison.recordings.runs
    keys = ["session", "run_id", "kind", "dataset", "variant", "seed", "status", "segments"]
    frame = runs.loc[
        ~runs["status"].isin(["done", "excluded"]), [*keys, "planned_segments", "error"]
    ]
    columns = [
        *text_columns("session", "dataset", "variant", "seed", "status"),
        Column("Segments", _progress),
        Column("Error", "error"),
    ]
    return ReportTable(
        "unfinished",
        "change",
        "Runs that did not finish",
        "None of them is in any mean, rank or curve.",
        frame.reset_index(drop=True),
        [lay_out(frame.astype({"seed": "Int64"}), columns)],
        folded=len(frame) > 20,
    )


def spent_tables(comparison: Comparison, intensity: float | None) -> Iterator[ReportTable]:
    frame = comparison.recordings.spent.dropna(subset="kwh").reset_index(drop=True)
    if frame.empty:
        return
    columns = [
        *text_columns("session", "energy_source"),
        Column("Time", "seconds", text.duration),
        Column("Energy (kWh)", "kwh", text.number),
        Column("Phases without joules", "unknown_phases", wording.whole),
    ]
    note = "All phases of each session, with idle baselines and the runs that no mean includes."
    if intensity is not None:
        frame = frame.assign(g_co2e=frame["kwh"] * intensity)
        columns.append(Column(f"CO2e (g) at {intensity:g} g a kWh", "g_co2e", text.number))
    origin = wording.energy_note(sources_in(frame["energy_source"]), ReportOptions())
    parts = [lay_out(frame, columns)]
    yield ReportTable("spent", "setup", "Energy spent", note, frame, parts, origin)


def _progress(run: dict) -> str:
    if run["kind"] != "stream":
        return f"({run['kind']})"
    return f"{run['segments']} of {run['planned_segments']}"


def _runs(comparison: Comparison) -> ReportTable:
    keys = ["session", "run_id", "uid", "dataset", "model", "seed", *_CONDITIONS, "tags"]
    keys += [*(metric.key for metric in REPORTED), "energy_source", "energy_note"]
    frame = pd.concat(part.runs.assign(model=part.runs["label"]) for part in comparison.parts)[keys]
    records = as_records(frame)
    named = ("protocol", "delay", "delay_unit", "labelled_at", "scenario", "split", "repeat")
    among = map(conditions.BY_NAME.__getitem__, named)
    scores = {m.key: m for part in comparison.parts for m in part.measures.scores()}.values()
    shown = frame.astype({"seed": "Int64"}).assign(flags=list(map(wording.doubts, records)))
    columns = [
        *text_columns("dataset", "model", "seed"),
        *text_columns(*(condition.name for condition in conditions.differing(records, among))),
        Column("Source", "energy_source"),
        *(Column(comparison.title_of(m), m.key, m.show) for m in (*scores, ENERGY, TIME)),
        Column("Flags", "flags"),
    ]
    return ReportTable(
        "runs",
        "setup",
        "Finished runs",
        "Every run behind the other tables.",
        frame.reset_index(drop=True),
        [lay_out(shown, columns)],
        comparison.energy_note,
        folded=True,
    )
