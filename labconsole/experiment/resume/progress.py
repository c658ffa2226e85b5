"""What a resumed run needs to know of the segments that it finished earlier."""

from typing import NamedTuple

from labconsole.session.reading.reader import Sessions


class FinishedSegment(NamedTuple):
    retrained: bool
    retention: list[float | None]


def finished_segments(sessions: Sessions) -> dict[int, list[FinishedSegment]]:
    """For each interrupted run, the `earlier` of its `StreamJob`."""
    rows = sessions.query(
        "SELECT run_id, s.retrained, s.retention "
        "FROM segment_scores AS s JOIN segments USING (run_id, attempt, segment) "
        "JOIN queue USING (run_id) WHERE status = 'interrupted' ORDER BY run_id, segment"
    ).rows
    finished: dict[int, list[FinishedSegment]] = {}
    for run_id, retrained, retention in rows:
        finished.setdefault(run_id, []).append(FinishedSegment(retrained, retention))
    return finished
