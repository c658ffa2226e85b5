"""Keeps libraries off the terminal while the console has it, and always gives it back."""

import os
import signal
import sys
import termios
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import FrameType
from typing import Self, TextIO

from labconsole import logs
from labconsole.experiment.supervisor import supervised
from labconsole.text import TERMINAL_RESET, printable

_EXIT_SECONDS = 4.0

_silenced: tuple[TextIO, TextIO] | None = None


def say(line: str) -> None:
    with suppress(OSError):  # the terminal may have hung up
        os.write(2, f"{printable(line)}\n".encode(errors="backslashreplace"))


def use_real_streams() -> None:
    """Restores `sys.stdout` and `sys.stderr`: Textual's lack the descriptor that spawning needs."""
    if _silenced:
        sys.stdout, sys.stderr = _silenced


class TerminalGuard:
    """Inside it, descriptors 1 and 2 lead to the log and Textual draws on a copy of the terminal's.

    SIGTERM, SIGHUP and SIGINT call `flush` and then `leave`, from another thread. If that has not
    ended the process in time, as when the terminal is gone, the guard does.
    """

    def __init__(self, flush: Callable[[], object], leave: Callable[[], object]) -> None:
        self.status = 0
        self._flush, self._leave = flush, leave
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        global _silenced
        self._modes = termios.tcgetattr(0)
        self._terminal = os.dup(2)
        _silenced = (sys.stdout, sys.stderr)
        screen = os.fdopen(os.dup(2), "w", encoding="utf-8", errors="replace")
        self._undo.callback(_close_quietly, screen)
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
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            self._undo.callback(signal.signal, number, signal.signal(number, self._signalled))
        return self

    def __exit__(self, *_: object) -> None:
        global _silenced
        _silenced = None
        self._undo.close()

    def _signalled(self, number: int, frame: FrameType | None) -> None:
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


def _close_quietly(stream: TextIO) -> None:
    with suppress(OSError):
        stream.close()
