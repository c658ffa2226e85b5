"""Keeps libraries off the terminal while the console has it, and always gives it back."""

import io
import os
import signal
import sys
import termios
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self, TextIO

from labconsole import logs
from labconsole.exits import on_signals
from labconsole.experiment.supervisor import supervised
from labconsole.experiment.supervisor.foreground import TERMINAL_LOST
from labconsole.text import RESTORE_TITLE, SAVE_TITLE, TERMINAL_RESET, printable

_EXIT_SECONDS = 4.0

_silenced: tuple[TextIO, TextIO] | None = None


def say(line: str) -> None:
    with suppress(OSError):  # the terminal may have hung up
        os.write(2, f"{printable(line)}\n".encode(errors="backslashreplace"))


def use_real_streams() -> None:
    """Restores `sys.stdout` and `sys.stderr`: Textual's lack the descriptor that spawning needs."""
    if _silenced:
        sys.stdout, sys.stderr = _silenced


def redraw_only_if_open() -> None:
    """Textual starts again on SIGCONT, which the kernel also sends when a terminal closes."""
    if _silenced and callable(redraw := signal.getsignal(signal.SIGCONT)):
        signal.signal(signal.SIGCONT, lambda *call: os.isatty(0) and redraw(*call))


def forget_job_control() -> None:
    """Textual's handlers outlast its loop, and would raise in whatever runs next."""
    for number in (signal.SIGCONT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


class _Screen(io.FileIO):
    """It drops what a closed terminal refuses. Textual would hang if its writer met an error."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


class TerminalGuard:
    """Inside it, descriptors 1 and 2 lead to the log and Textual draws on a copy of the terminal's.

    SIGTERM and SIGINT call `flush` and then `leave`, from another thread. If that has not ended
    the process in time, the guard does. The loss of the terminal only calls `leave`.
    """

    def __init__(self, flush: Callable[[], object], leave: Callable[[], object]) -> None:
        self.status = 0
        self.lost = False  # whether the terminal has closed
        self._flush, self._leave = flush, leave
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        global _silenced
        self._modes = termios.tcgetattr(0)
        self._terminal = os.dup(2)
        _silenced = (sys.stdout, sys.stderr)
        self._undo.callback(os.close, self._terminal)
        screen = io.TextIOWrapper(io.BufferedWriter(_Screen(os.dup(2), "w")), "utf-8", "replace")
        self._undo.enter_context(screen)
        print(SAVE_TITLE, end="", file=screen, flush=True)
        for name in ("__stdout__", "__stderr__", "stdout", "stderr"):
            self._undo.callback(setattr, sys, name, getattr(sys, name))
            setattr(sys, name, screen)
        logs.start_log()
        log = os.open(logs.log_path() or os.devnull, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        for descriptor, stream in enumerate(_silenced, 1):
            stream.flush()
            self._undo.callback(_restore, descriptor, os.dup(descriptor), stream)
            os.dup2(log, descriptor)
        os.close(log)
        self._undo.callback(print, RESTORE_TITLE, end="", file=screen)
        self._undo.enter_context(on_signals(self._signalled))
        self._undo.callback(signal.signal, TERMINAL_LOST, signal.signal(TERMINAL_LOST, self._lose))
        return self

    def __exit__(self, *_: object) -> None:
        global _silenced
        _silenced = None
        self._undo.close()

    def _lose(self, *_: object) -> None:
        self.lost = True
        threading.Thread(target=self._leave, daemon=True).start()

    def _signalled(self, number: int) -> None:
        if not self.status:
            self.status = 128 + number
            threading.Thread(target=self._shut_down, daemon=True).start()
            threading.Thread(target=self._force_exit, daemon=True).start()

    def _shut_down(self) -> None:
        try:
            self._flush()
        finally:
            self._leave()

    def _force_exit(self) -> None:
        time.sleep(_EXIT_SECONDS)
        with suppress(OSError, termios.error):
            termios.tcsetattr(0, termios.TCSANOW, self._modes)
            os.set_blocking(self._terminal, False)
            try:
                os.write(self._terminal, TERMINAL_RESET.encode())
            finally:
                os.set_blocking(self._terminal, True)
        supervised.announce(exit_status=self.status)
        os._exit(self.status)


def _restore(descriptor: int, saved: int, stream: TextIO) -> None:
    stream.flush()
    os.dup2(saved, descriptor)
    os.close(saved)
