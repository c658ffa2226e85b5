"""Warnings about work that a run's joules may lack, and about runs that were measured again."""

from labconsole import text
from labconsole.notices.base import Notice


class DaemonLeft(Notice, kind="daemon"):
    programs: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"The command left {text.listed(self.programs)} running but idle, so the wait ended. "
            "Any later work is not in its joules."
        )


class NotStarted(Notice, kind="not-started"):
    status: int
    missing = True
    wording = "A job's start-up was not measured: its process ended with status {status}."


class WorkElsewhere(Notice, kind="unseen-work"):
    source: str
    wording = (
        "Other processes worked while this run waited, as when a server does its work. {source} "
        "counts only the processes that labconsole starts, so use a real meter."
    )


class MeasuredAgain(Notice, kind="measured-again"):
    wording = "Other processes disturbed an attempt, so the run was measured again in its place."
