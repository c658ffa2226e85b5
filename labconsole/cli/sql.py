"""`labconsole sql` runs a read-only query over sessions."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import click

from labconsole.cli import options
from labconsole.cli.output import print_rows
from labconsole.exits import say
from labconsole.session.files import SESSIONS_FOLDER, list_sessions

_SOURCES = "FROM meters"  # what `say_unmeasured` reads


@click.command("sql", short_help="Query sessions with SQL.")
@click.argument("query")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@options.output_format
@options.alpha
def command(query: str, files: tuple[str, ...], output_format: str, alpha: float) -> None:
    """Run a read-only QUERY over session files or folders (by default, all in sessions/).

    The views are results, means, baselines, segments, scores, phases, phase_totals, spent, power,
    phase_power, serving, leakage, queue, conditions, annotations, epochs, retention, trials,
    block_sums, side_by_side, second_power, warnings and gaps. Each is the union over the files,
    and its column `session` names the file.
    """
    from labconsole.cli.results import say_unmeasured
    from labconsole.session.reading.reader import open_sessions

    named = [Path(file).expanduser() for file in files]
    paths = [each for path in named for each in (list_sessions(path) if path.is_dir() else [path])]
    # A mistyped name is refused. A bad file among several is skipped, and named.
    skip_bad = all(path.exists() for path in named)
    paths = paths if files else list_sessions(SESSIONS_FOLDER)
    with open_sessions(
        paths, alpha=alpha, skip_bad=skip_bad, only_for=[query, _SOURCES]
    ) as sessions:
        for _, reason in sessions.skipped:
            say(f"Skipped: {reason}")
        for file in (file for file in sessions.files if file.loss):
            say(f"Warning ({file.name}): {file.loss}")
        with _ended_by_ctrl_c(), sessions.execute(query) as result:
            rows = iter(result.iter_rows())
            first = list(islice(rows, 1))  # so that a failing query prints no header
            print_rows(result.columns, chain(first, rows), output_format)
        if output_format == "table":
            say_unmeasured(sessions)


@contextmanager
def _ended_by_ctrl_c() -> Iterator[None]:
    """Python's handler waits for DuckDB to return, and a reader has nothing to clean up."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
