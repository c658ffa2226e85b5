"""`execute_job` records one attempt at a job, and survives whatever its model raises."""

import logging
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from labconsole import text
from labconsole.errors import Cancelled, LabError
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.recording.control import Control, timed_out
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.run import Ending
from labconsole.experiment.supervisor import supervised
from labconsole.files import made_from
from labconsole.privacy.masking import without_cells
from labconsole.session.enums import Status

_LONGEST_ERROR = 2_000
_LONGEST_TRACEBACK = 20_000

_logger = logging.getLogger(__name__)


def execute_job(job: Job, recording: Recording, control: Control) -> Status:
    run_id, timeout = job.run.run_id, job.plan.timeout
    sources = job.stream.summary.source, job.plan.data.labels
    device, unusable = "cpu", None
    try:
        device = job.device()
    except LabError as error:
        unusable = error
    with recording.run(run_id, device, job.attempt, job.first_segment) as run:
        try:
            if unusable:
                raise unusable
            # The start must be on disk, or a model that crashes at once leaves no attempt to blame.
            run.recorder.sync()
            with made_from(*sources), _restoring_directory(), supervised.running(run_id, timeout):
                try:
                    job.work(RunContext(run, control, job.context(device), timeout))
                    if control.is_late():
                        control.check()
                finally:
                    control.allow(None)
        except BaseException as error:  # A model may raise anything, even KeyboardInterrupt.
            if run.recorder.forked:
                _exit_child(error)
            run.ending = _ending_of(error, job, control)
    assert run.ending
    return run.ending.status


def _ending_of(error: BaseException, job: Job, control: Control) -> Ending:
    # Some libraries replace what a callback raises with an error of theirs, so the control decides.
    raised = Status.CANCELLED if isinstance(error, Cancelled) else Status.FAILED
    if (status := control.stopped_as or raised) != Status.FAILED:
        return Ending(status)
    trace = text.printable_lines("".join(traceback.format_exception(error))[-_LONGEST_TRACEBACK:])
    cells = [cell for _, cell in getattr(job.stream.x, "levels", ())]
    trace = without_cells(trace, cells)
    _logger.debug("Run %d failed:\n%s", job.run.run_id, trace)
    cause = timed_out(job.plan.timeout or 0) if control.stopped_as else _one_line(error)
    return Ending(status, without_cells(cause, cells), trace)


def _one_line(error: BaseException) -> str:
    described = str(error) if isinstance(error, LabError) else None
    # A SyntaxError's location comes first, and is indented.
    lines = (line for line in traceback.format_exception_only(error) if not line.startswith(" "))
    first = described or next(lines, repr(error)).strip()
    return first.encode(errors="backslashreplace").decode()[:_LONGEST_ERROR]


def _exit_child(error: BaseException) -> NoReturn:
    """End a process that a model forked, without the parent's exit handlers or its plan."""
    status = error.code if isinstance(error, SystemExit) else 1
    try:
        if not isinstance(error, SystemExit):
            traceback.print_exception(error)
    finally:
        os._exit(status if isinstance(status, int) else int(status is not None))


@contextmanager
def _restoring_directory() -> Iterator[None]:
    """Undo a model's `os.chdir`."""
    folder = os.open(".", os.O_PATH)
    try:
        yield
    finally:
        os.fchdir(folder)
        os.close(folder)
