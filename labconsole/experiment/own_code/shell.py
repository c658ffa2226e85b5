"""`Shell` starts the user's programs, and stops them."""

import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.own_code.masking import masked_text
from labconsole.experiment.own_code.session import ProgramFailed
from labconsole.experiment.supervisor.child_processes import adopt_orphans

GRACE_SECONDS = 3.0
_ERROR_BYTES = 2000
_ERROR_CHARACTERS = 200


@contextmanager
def adopting_orphans() -> Iterator[None]:
    """Keep orphaned processes among our descendants, so that their CPU time is counted."""
    adopt_orphans()
    try:
        yield
    finally:
        adopt_orphans(enabled=False)


def shell_status(return_code: int) -> int:
    """Return the status as a shell does: 128 plus the signal for a program that was killed."""
    return return_code if return_code >= 0 else 128 - return_code


class Shell:
    """Runs command lines with `sh -c`, with no input, and by default no output."""

    def __init__(self, *, show_output: bool, timeout: float | None) -> None:
        self._show_output = show_output
        self._timeout = timeout
        self._errors = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.last_words = ""  # the last line on stderr of the latest command that failed
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def stop(self) -> None:
        """Call this from another thread to end the command. Its `run` then raises `Cancelled`."""
        self._stopped = True
        if (child := self._child) and child.returncode is None:
            _stop_process_tree(child.pid)

    def close(self) -> None:
        self._errors.close()

    def run(self, line: str) -> None:
        """Raises `ProgramFailed` unless the command exits with 0 in time."""
        self.last_words = ""
        self._errors.seek(0)
        self._errors.truncate()
        try:
            child = self._child = subprocess.Popen(
                line,
                shell=True,
                stdin=subprocess.DEVNULL,
                stdout=2 if self._show_output else subprocess.DEVNULL,
                stderr=None if self._show_output else self._errors,
            )
        except (OSError, ValueError) as error:
            raise LabError(f"Cannot start the shell: {error}. Check the command.") from error
        late = threading.Event()

        def time_out() -> None:
            late.set()
            _stop_process_tree(child.pid)

        # `wait(timeout)` polls, and would add up to 50 ms to the measured time.
        timer = threading.Timer(min(self._timeout or 0, threading.TIMEOUT_MAX), time_out)
        timer.daemon = True
        try:
            if self._stopped:
                raise Cancelled
            if self._timeout:
                timer.start()
            status = shell_status(child.wait())
        except BaseException:
            _stop_process_tree(child.pid)
            child.poll()
            raise
        finally:
            timer.cancel()
        if self._stopped:
            raise Cancelled
        if late.is_set():
            timer.join()
        if status or late.is_set():
            self.last_words = self._last_error_line()
            late_by = f"not finished within {self._timeout or 0:g} s"
            raise ProgramFailed(late_by if late.is_set() else f"exit status {status}")

    def _last_error_line(self) -> str:
        self._errors.seek(max(self._errors.seek(0, 2) - _ERROR_BYTES, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return masked_text(lines[-1])[:_ERROR_CHARACTERS] if lines else ""


def _stop_process_tree(pid: int) -> None:
    """A shell passes no signal on, so each descendant is asked to end, and then made to."""
    try:
        shell = psutil.Process(pid)
        family = [shell, *shell.children(recursive=True)]
    except psutil.Error:
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        for process in family:
            with suppress(psutil.Error):
                process.send_signal(number)
        _, family = psutil.wait_procs(family, timeout=GRACE_SECONDS)
