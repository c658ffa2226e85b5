"""`store_crash` records, in the session left behind, that a run crashed the process."""

from dataclasses import dataclass
from pathlib import Path

from labconsole.notices.runs import Crashed
from labconsole.session.enums import Status
from labconsole.session.events import RunEnded
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.start import bookmark_of, continue_recording


@dataclass(frozen=True)
class Crash:
    session: Path
    run_id: int
    cause: str
    traceback: str | None
    may_retry: bool  # a resume tries it once more, unless it has crashed before


def store_crash(crash: Crash) -> str | None:
    """Return a line that says how the run was stored, or None if it had already ended."""
    with open_sessions([crash.session]) as sessions:
        rows = sessions.query(
            "SELECT attempts, variant, dataset, "
            "(SELECT count(*) FROM warnings WHERE run_id = $1 AND kind = $2) "
            "FROM queue WHERE run_id = $1 AND status = $3",
            [crash.run_id, Crashed.KIND, str(Status.INTERRUPTED)],
        ).rows
        bookmark = bookmark_of(sessions)
    if not rows:
        return None
    [(attempt, variant, dataset, earlier_crashes)] = rows
    status = Status.INTERRUPTED if crash.may_retry and not earlier_crashes else Status.FAILED
    recorder = continue_recording(crash.session, bookmark, lambda _: None)
    try:
        if status is Status.INTERRUPTED:
            recorder.warn(Crashed(crash.cause), run_id=crash.run_id)
        recorder.emit(
            RunEnded(
                t_us=recorder.now_us(),
                run_id=crash.run_id,
                attempt=attempt,
                status=status,
                error=crash.cause,
                traceback=crash.traceback,
            )
        )
    finally:
        recorder.close()
    return f"Run {crash.run_id} {status}: {variant} on {dataset}: {crash.cause}"
