"""`--traceback` prints where a session's runs failed."""

from pathlib import Path

from labconsole.exits import say
from labconsole.session.reading.reader import open_sessions


def say_tracebacks(path: Path) -> None:
    with open_sessions([path]) as sessions:
        failed = sessions.query(
            "SELECT run_id, variant, error, traceback FROM queue "
            "WHERE error IS NOT NULL ORDER BY run_id"
        ).rows
    for run_id, variant, error, traceback in failed:
        say(f"Run {run_id}, {variant}: {error}")
        for line in (traceback or "No traceback was stored.").splitlines():
            say(line)
