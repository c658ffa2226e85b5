"""Prints a session's results for `run`, `measure` and `--replay`."""

import sys
from collections.abc import Collection, Mapping
from typing import Any, TextIO

from labconsole.cli import output
from labconsole.exits import say
from labconsole.power.identity import format_joules, kind_of
from labconsole.results.groups import Results
from labconsole.results.printout import printout, problems, read_results
from labconsole.session.reading.reader import Sessions

Record = dict[str, Any]


def energy(row: Mapping[str, Any], column: str) -> str:
    return format_joules(row[column], row["energy_source"], row["energy_note"])


def print_results(
    sessions: Sessions,
    output_format: str,
    file: TextIO | None = None,
    metric: str | None = None,
    intensity: float | None = None,
    *,
    verbose: bool = False,
    said: Collection[str] = (),
) -> Results:
    """Returns what it has printed. It leaves out the warnings and errors that were `said`."""
    results = read_results(sessions, metric)
    if output_format != "table":
        view = sessions.query("SELECT * FROM results ORDER BY run_id")
        output.print_rows(view.columns, view.rows, output_format)
        output.say_paragraphs(*problems(sessions, results, said, baselines=True))
        return results
    file = file or sys.stdout
    width = output.terminal_width(file)
    for item in printout(sessions, results, width, intensity, verbose=verbose, said=said):
        if isinstance(item, str):
            output.print_paragraphs(item, file=file)
        else:
            output.print_text_table(item, file)
    return results


def say_unmeasured(sessions: Sessions) -> None:
    """Says that joules are not measured, for output that may lack the column `energy_source`."""
    for (source,) in sessions.query("SELECT DISTINCT source FROM meters ORDER BY source").rows:
        if label := kind_of(source).label:
            say(f"Note: figures with energy_source '{source}' are {label.word}, not measured.")


def warning_line(warning: Record) -> str:
    about = ", ".join(filter(None, (warning["dataset"], warning["variant"])))
    return f"Warning{f' ({about})' if about else ''}: {warning['message']}"
