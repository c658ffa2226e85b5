"""A session's results, as `run`, `measure` and `--replay` print them."""

import os
import sys
from collections.abc import Callable
from typing import Any, TextIO

from labconsole import text
from labconsole.cli.exits import say
from labconsole.cli.output import print_rows, print_table
from labconsole.session.reader import Sessions

Record = dict[str, Any]

_NAMES = ("run", "dataset", "model", "order", "status")
_COLUMNS: dict[str, Callable[[Record], str | None]] = {
    "run": lambda run: str(run["run_id"]),
    "dataset": lambda run: run["dataset"] and run["dataset"] + " (generated)" * run["generated"],
    "model": lambda run: run["model" if run["kind"] == "measure" else "variant"],
    "seed": lambda run: None if run["seed"] is None else str(run["seed"]),
    "order": lambda run: run["row_order"],
    "status": lambda run: run["status"],
    "segs": lambda run: _of_streams(run, f"{run['segments']}/{run['planned_segments']}"),
    "bal.acc": lambda run: _of_streams(run, text.score(run["balanced_accuracy"])),
    "F1": lambda run: _of_streams(run, text.score(run["f1_macro"])),
    "log loss": lambda run: _of_streams(run, text.score(run["log_loss"])),
    "AUC": lambda run: _of_streams(run, text.score(run["auc_roc"])),
    "time": lambda run: text.duration(run["seconds"]),
    "energy": lambda run: energy(run, "joules"),
    "net": lambda run: None if run["net_joules"] is None else energy(run, "net_joules"),
    "NS-BA": lambda run: _of_streams(run, text.number(run["netscore_ba"])),
    "NS-LL": lambda run: _of_streams(run, text.number(run["netscore_ll"])),
}


def energy(row: Record, column: str) -> str:
    return text.joules(row[column], row["energy_source"], row["energy_note"])


def print_results(sessions: Sessions, output_format: str, file: TextIO | None = None) -> None:
    results = sessions.query("SELECT * FROM results ORDER BY run_id")
    if output_format != "table":
        print_rows(results.columns, results.rows, output_format)
        return
    runs = results.records()
    if not runs:
        print("No run has started in this session.", file=file)
        return
    cells = {name: [cell(run) for run in runs] for name, cell in _COLUMNS.items()}
    shown = {name: values for name, values in cells.items() if any(values)}
    common = _narrowed(shown, file or sys.stdout)
    right = [index for index, name in enumerate(shown) if name not in _NAMES]
    print_table(list(shown), zip(*shown.values(), strict=True), right=right, file=file)
    unsaved = sessions.query("SELECT * FROM warnings WHERE kind = 'not-saved'").records()
    notes = _footnotes(runs, scored="NS-BA" in shown)
    for line in ("", *common, *notes, *map(warning_line, unsaved)):
        print(text.printable(line), file=file)


def say_unmeasured(sessions: Sessions) -> None:
    """For output that may hold joules without the column that says what they are."""
    for (source,) in sessions.query("SELECT DISTINCT source FROM meters ORDER BY source").rows:
        if word := text.UNMEASURED_SOURCES.get(source):
            say(f"Note: figures with energy_source '{source}' are {word}, not measured.")


def _narrowed(table: dict[str, list[str | None]], file: TextIO) -> list[str]:
    """Takes columns out until the table fits a terminal, and gives the lines that say so."""
    room = os.get_terminal_size(file.fileno()).columns if file.isatty() else 0

    def too_wide() -> bool:
        widths = (max(len(cell or "") for cell in (name, *cells)) for name, cells in table.items())
        return 0 < room < sum(width + 2 for width in widths) - 2

    shared, hidden = [], []
    for name in ("order", "seed", "segs", "status", "dataset"):
        if too_wide() and len(set(table.get(name, ()))) == 1:
            shared.append(f"{name} {table.pop(name)[0]}")
    for name in ("NS-LL", "NS-BA", "F1", "AUC", "net", "run"):
        if too_wide() and name in table:
            del table[name]
            hidden.append(name)
    lines = [f"Every run: {', '.join(reversed(shared))}."] if shared else []
    return lines + [f"A wider terminal, or --format csv, adds {', '.join(hidden)}."] * bool(hidden)


def _of_streams(run: Record, cell: str) -> str | None:
    return cell if run["kind"] == "stream" else None


def _footnotes(runs: list[Record], *, scored: bool) -> list[str]:
    sources = sorted({run["energy_source"] for run in runs if run["energy_source"]})
    unmeasured = text.UNMEASURED_SOURCES
    named = [f"{s} ({unmeasured[s]}, not measured)" if s in unmeasured else s for s in sources]
    lines = [f"Energy source: {', '.join(named)}."]
    if scored:
        lines.append("NS-BA, NS-LL: NetScore-T from balanced accuracy and from log loss.")
    if len(set(sources) - {"none"}) > 1:
        lines.append("Warning: joules and NetScore-T from different kinds of meter do not compare.")
    if any(run["energy_note"] and run["joules"] is not None for run in runs):
        lines.append("* A phase was under-sampled or partly covered: see energy_note in `phases`.")
    if any(run["decision"] == "balanced" for run in runs):
        lines.append("With --decision balanced where the `decision` column of `results` says so.")
    return lines + [f"Run {run['run_id']} failed: {run['error']}" for run in runs if run["error"]]


def warning_line(warning: Record) -> str:
    about = ", ".join(filter(None, (warning["dataset"], warning["variant"])))
    return f"Warning{f' ({about})' if about else ''}: {warning['message']}"
