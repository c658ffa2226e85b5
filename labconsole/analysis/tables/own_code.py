"""What `measure`, `compare` and `record` stored: commands, and recorded runs with their scores."""

from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.recordings import as_records
from labconsole.analysis.tables.table import (
    DATASET,
    ReportTable,
    lay_out,
    mean_column,
    text_columns,
)
from labconsole.metrics import ENERGY, TIME
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.commands import measured_rows, why_unranked
from labconsole.results.labels import numbered
from labconsole.results.options import ReportOptions
from labconsole.results.run import grouped
from labconsole.results.table import Column, interval_at
from labconsole.results.variant import VariantResult
from labconsole.session.enums import RunKind
from labconsole.statistics.intervals import Sample, score_interval


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    runs = comparison.recordings.runs
    runs = runs[runs["kind"] == RunKind.MEASURE]
    rows = measured_rows(comparison.own_runs)
    streams = [row for row in comparison.rows.values() if row.first.kind == RunKind.STREAM]
    if runs.empty:
        yield from _logged(comparison, streams)
        return
    note = wording.energy_note(sources_in(runs["energy_source"]), ReportOptions())
    repeated = any(len(row.runs) > 1 for row in rows)
    if repeated:
        yield _means(comparison, rows)
    yield from _phases(comparison, rows, note)
    yield from _logged(comparison, rows + streams)
    yield _commands(runs, note, folded=repeated)


def _commands(runs: pd.DataFrame, energy_note: str, *, folded: bool) -> ReportTable:
    keys = ["session", "run_id", "variant", "status", "seconds", "joules", "net_joules"]
    keys += ["energy_source", "energy_note", "dataset", "tags", "commit", "disturbed"]
    frame = runs[keys].rename(columns={"variant": "command"}).reset_index(drop=True)
    columns = [
        *text_columns("command", "dataset", "tags", "commit", "status"),
        Column("Source", "energy_source"),
        Column("Time (s)", "seconds", text.number),
        Column("Gross energy (J)", "joules", text.number),
        Column("Net energy (J)", "net_joules", text.number),
        Column("Flags", "flags"),
    ]
    shown = frame.assign(flags=[wording.doubts(run) for run in as_records(frame)])
    return ReportTable(
        "commands",
        "commands",
        "Measured commands and recorded runs",
        "Your own code, run by run. Those that name a dataset are also ranked with the models.",
        frame,
        [lay_out(shown, columns)],
        energy_note,
        folded=folded,
    )


def _means(comparison: Comparison, rows: list[VariantResult]) -> ReportTable:
    records = []
    for row in rows:
        record = {"dataset": row.first["dataset"], "command": row.label, "runs": len(row.runs)}
        for metric in (TIME, ENERGY):
            record |= wording.interval_columns(metric.key, row.interval(metric))
        meter = {"stated_error": wording.stated_error(row.first), "disturbed": row.disturbed}
        line = None if row.label.startswith(row.first["variant"]) else row.first["variant"]
        record |= meter | {"energy_source": row.first["energy_source"], "line": line}
        records.append(record | {"unranked": why_unranked(row, comparison.own_runs) or None})
    frame = pd.DataFrame(records)
    options, sources = comparison.options, frame["energy_source"][frame["joules"].notna()]
    energy = wording.capitalised(wording.labelled(ENERGY, sources_in(sources), net=options.net))
    columns = [
        Column("Command", "command"),
        mean_column(ENERGY, f"{energy} (J)"),
        mean_column(TIME),
        *text_columns("line", "dataset"),
        Column("Runs", "runs", wording.whole),
        Column("Disturbed", lambda row: row["disturbed"] or None, wording.whole),
        Column("Meter's stated error", "stated_error"),
        Column("Not ranked, since", "unranked", optional=True),
    ]
    return ReportTable(
        "command_means",
        "commands",
        "Means of your own code",
        f"{'Net' if options.net else 'Gross'} energy over the finished runs, with 95% intervals.",
        frame,
        [lay_out(frame, columns)],
        wording.energy_note(sources_in(sources), options.unweighted),
    )


def _phases(
    comparison: Comparison, rows: list[VariantResult], energy_note: str
) -> Iterator[ReportTable]:
    frame = of_finished_runs(comparison.recordings.phases, rows)
    if frame.empty:
        return
    frame = frame.drop(columns=["uid", "energy_flags"])
    columns: list[Column] = [
        Column("Run", "run"),
        Column("Phase", "phase"),
        Column("Times", "times", wording.whole),
        Column("Time (s)", "seconds", text.number),
        Column("Gross energy (J)", "joules", text.number),
        Column("Flags", "energy_note", optional=True),
    ]
    note = "Each row adds up a run's phases of one name. A phase includes those that lie inside it."
    parts = [lay_out(frame, columns)]
    yield ReportTable("phases", "commands", "Energy by phase", note, frame, parts, energy_note)


def of_finished_runs(frame: pd.DataFrame, rows: list[VariantResult]) -> pd.DataFrame:
    """Keep the frame's rows of these variants' runs, and name each in the column `run`."""
    labels = {run.uid: row.label for row in rows for run in row.runs}
    names = dict(zip(labels, numbered(list(labels.values())), strict=True))
    return frame.assign(run=frame["uid"].map(names)).dropna(subset="run").reset_index(drop=True)


def _logged(comparison: Comparison, rows: list[VariantResult]) -> Iterator[ReportTable]:
    by_run = grouped(as_records(comparison.recordings.logged), lambda score: score["uid"])
    records = []
    for row in rows:
        scores = [(run, score) for run in row.runs for score in by_run.get(run["uid"], ())]
        for name, pairs in sorted(grouped(scores, lambda pair: pair[1]["name"]).items(), key=str):
            samples = (Sample(score["value"], run["seed"], run["split"]) for run, score in pairs)
            mean = score_interval(samples)
            head = {"dataset": row.first["dataset"], "model": row.label, "score": name}
            records.append(head | {"runs": mean.runs} | wording.interval_columns("mean", mean))
    if not records:
        return
    frame = pd.DataFrame(records)
    columns = [
        Column("Run", "model"),
        DATASET,
        Column("Score", "score"),
        Column("Runs", "runs", wording.whole),
        Column("Mean", interval_at("mean"), text.number),
    ]
    note = "The last value that each run logged under each name, with a 95% interval over seeds."
    parts = [lay_out(frame, columns)]
    yield ReportTable("logged_scores", "commands", "Scores that you logged", note, frame, parts)
