"""`labconsole sql`: a read-only query over sessions."""

import threading
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import click

from labconsole.cli import options
from labconsole.cli.exits import Signalled, on_signals, say, stop
from labconsole.cli.output import print_rows
from labconsole.session.files import SESSIONS_FOLDER, list_sessions

_FETCH_ROWS = 10_000


@click.command("sql", short_help="Query sessions with SQL.")
@click.argument("query")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@options.output_format
@options.alpha
def command(query: str, files: tuple[str, ...], output_format: str, alpha: float) -> None:
    """Run a read-only QUERY over session files or folders (by default, all in sessions/).

    The views are results, segments, phases, power, queue, epochs, retention, trials, warnings and
    gaps. Each is the union over the files, and its column `session` names the file.
    """
    from labconsole.cli.results import say_unmeasured
    from labconsole.session.reader import open_sessions

    named = [Path(file).expanduser() for file in files]
    paths = [each for path in named for each in (list_sessions(path) if path.is_dir() else [path])]
    # A mistyped name is refused. A bad file among several is skipped, and named.
    skip_bad = all(path.exists() for path in named)
    paths = paths if files else list_sessions(SESSIONS_FOLDER)
    with open_sessions(paths, alpha=alpha, skip_bad=skip_bad) as sessions:

        def answer() -> None:
            with sessions.execute(query) as result:
                batches = iter(lambda: result.fetchmany(_FETCH_ROWS), [])
                first = next(batches, [])  # so that a failing query prints no header
                print_rows(
                    result.columns, chain(first, chain.from_iterable(batches)), output_format
                )

        for _, reason in sessions.skipped:
            say(f"Skipped: {reason}")
        _cancellably(answer, sessions.interrupt)
        if output_format == "table":
            say_unmeasured(sessions)


def _cancellably(work: Callable[[], None], interrupt: Callable[[], None]) -> None:
    """Signals reach only the main thread, and only while it is not inside DuckDB."""
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=guarded, daemon=True)
    with on_signals(stop):
        thread.start()
        try:
            thread.join()
        except Signalled:
            interrupt()
            raise
    if errors:
        raise errors[0]
