"""`Shell` starts the user's programs, and stops them."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.own_code.descendants import Descendants
from labconsole.experiment.own_code.session import ProgramFailed
from labconsole.experiment.recording.run import ActiveRun
from labconsole.experiment.supervisor.child_processes import adopt_orphans
from labconsole.notices.commands import DaemonLeft
from labconsole.session.enums import Unseen

_ERROR_BYTES = 2000
_ERROR_CHARACTERS = 200
_PIPE_BYTES = 1 << 16


@contextmanager
def adopting_orphans() -> Iterator[None]:
    """Keep orphaned processes among our descendants, so that their CPU time is counted."""
    adopt_orphans()
    try:
        yield
    finally:
        adopt_orphans(enabled=False)


def wait_for_command(
    child: "subprocess.Popen[bytes]",
    descendants: Descendants,
    run: ActiveRun | None,
    timeout: float | None,
    say: Callable[[str], None],
) -> int:
    """Return the status as a shell does, once the command and all that it started have ended."""
    if not descendants.wait(child, timeout, say):
        descendants.stop()
        raise ProgramFailed(f"not finished within {timeout:g} s")
    if run:
        run.others.starved += descendants.starved.values()
        if descendants.daemons:
            run.flag_unseen(Unseen.DAEMON, DaemonLeft(descendants.daemons))
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


class Shell:
    """It runs command lines with `sh -c` and no input. By default it discards their output."""

    def __init__(self, *, show_output: bool, timeout: float | None) -> None:
        self._show_output = show_output
        self._timeout = timeout
        self._errors = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # The output goes to a pipe, because some programs skip their work for /dev/null.
        reading_end, self._output = os.pipe()
        threading.Thread(target=_discard, args=[reading_end], name="output", daemon=True).start()
        self.last_words = ""  # the last line on stderr of the latest command that failed
        self._daemons: dict[str, tuple[str, ...]] = {}  # what each command line first left
        self._descendants: Descendants | None = None
        self._stopped = False

    def stop(self) -> None:
        """Call this from another thread to end the command. Its `run` then raises `Cancelled`."""
        self._stopped = True
        if self._descendants:
            self._descendants.cancel()

    def close(self) -> None:
        self._errors.close()
        os.close(self._output)

    def run(self, line: str, say: Callable[[str], None], run: ActiveRun | None = None) -> None:
        """Raise `ProgramFailed` unless the command exits with 0 in time."""
        self.last_words = ""
        self._errors.seek(0)
        self._errors.truncate()
        descendants = self._descendants = Descendants(self._daemons.get(line, ()))
        if self._stopped:
            raise Cancelled
        try:
            child = self._start(line)
            if status := wait_for_command(child, descendants, run, self._timeout, say):
                raise ProgramFailed(f"exit status {status}")
        except ProgramFailed:
            self.last_words = self._last_error_line()
            raise
        except BaseException:
            descendants.stop()
            raise
        if descendants.daemons and line not in self._daemons:
            self._daemons[line] = descendants.daemons
            if not run:
                say(str(DaemonLeft(descendants.daemons)))

    def _start(self, line: str) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                line,
                shell=True,
                env=os.environ,
                stdin=subprocess.DEVNULL,
                stdout=2 if self._show_output else self._output,
                stderr=None if self._show_output else self._errors,
            )
        except (OSError, ValueError) as error:
            raise LabError(f"Cannot start the shell: {error}. Check the command.") from error

    def _last_error_line(self) -> str:
        self._errors.seek(max(self._errors.seek(0, 2) - _ERROR_BYTES, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:_ERROR_CHARACTERS] if lines else ""


def _discard(pipe: int) -> None:
    while os.read(pipe, _PIPE_BYTES):
        pass
    os.close(pipe)
