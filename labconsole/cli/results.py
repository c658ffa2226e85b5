"""Prints a session's results for `run`, `measure` and `--replay`."""

import os
import sys
from collections.abc import Mapping
from typing import Any, TextIO

from labconsole import text
from labconsole.cli.output import print_rows, print_text_table
from labconsole.exits import say
from labconsole.power.identity import format_joules, kind_of
from labconsole.results.groups import Results
from labconsole.results.printout import printout, ranking_warnings, read_results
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
) -> Results:
    """Returns what it has printed."""
    results = read_results(sessions, metric)
    if output_format != "table":
        view = sessions.query("SELECT * FROM results ORDER BY run_id")
        print_rows(view.columns, view.rows, output_format)
        for line in ranking_warnings(results):
            say(line)
        return results
    file = file or sys.stdout
    width = os.get_terminal_size(file.fileno()).columns if file.isatty() else 0
    for item in printout(sessions, results, width, intensity):
        if isinstance(item, str):
            print(text.printable(item), file=file)
        else:
            print_text_table(item, file)
    return results


def say_unmeasured(sessions: Sessions) -> None:
    """Says that joules are not measured, for output that may lack the column `energy_source`."""
    for (source,) in sessions.query("SELECT DISTINCT source FROM meters ORDER BY source").rows:
        if label := kind_of(source).label:
            say(f"Note: figures with energy_source '{source}' are {label.word}, not measured.")


def warning_line(warning: Record) -> str:
    about = ", ".join(filter(None, (warning["dataset"], warning["variant"])))
    return f"Warning{f' ({about})' if about else ''}: {warning['message']}"
