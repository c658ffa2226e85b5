"""Reads runs from sessions in the form that `standings.py` takes."""

from typing import Any

from labconsole.session.reading.reader import Sessions

_SUMS = """
SELECT session, run_id, list(sums ORDER BY segment) FROM block_sums GROUP BY session, run_id
"""


def read_block_sums(sessions: Sessions) -> dict[tuple[str, int], list[str]]:
    """The stored texts of each run's sums, by session and run."""
    return {(session, run): texts for session, run, texts in sessions.query(_SUMS).rows}


def read_runs(sessions: Sessions) -> list[dict[str, Any]]:
    """The rows of the view `results`, each with its `block_sums`."""
    sums = read_block_sums(sessions)
    runs = sessions.query("SELECT * FROM results ORDER BY session, run_id").records()
    return [run | {"block_sums": sums.get((run["session"], run["run_id"]))} for run in runs]
