"""Runs a command in a real pseudo-terminal, and watches what it writes."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

_ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=$ ]*[a-zA-Z]")


class Terminal:
    def __init__(
        self, command: Sequence[str], size: tuple[int, int], environment: Mapping[str, str]
    ) -> None:
        self.output = b""  # since the last key
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.modes_before = termios.tcgetattr(self.slave)
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.since = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor", **environment},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            with suppress(TimeoutError):
                self.wait_for_exit(10)
            self.process.kill()
            self.process.wait()
        self.hang_up()
        os.close(self.slave)

    def hang_up(self) -> None:
        """As when an SSH line drops."""
        if self.master >= 0:
            os.close(self.master)
            self.master = -1

    def press(self, keys: str) -> None:
        while self._read(0):
            pass
        self.output, self.since = b"", time.perf_counter()
        os.write(self.master, keys.encode())

    def wait_for(self, pattern: str, timeout: float = 120) -> float:
        """Seconds from the last key, or the start, until matching text was written."""
        wanted, searched = re.compile(pattern.encode()), 0
        deadline = time.perf_counter() + timeout
        while not wanted.search(_ESCAPES.sub(b"", self.output[searched:])):
            searched = max(0, len(self.output) - 2000)
            if time.perf_counter() > deadline or self.process.poll() is not None:
                tail = _ESCAPES.sub(b"", self.output)[-3000:].decode(errors="replace")
                raise TimeoutError(f"{pattern!r} never came. The last output:\n{tail}")
            self._read(0.1)
        return time.perf_counter() - self.since

    def wait_for_silence(self, seconds: float) -> float:
        """Seconds from the last key until the last output before such a silence."""
        last = time.perf_counter()
        while self._read(seconds):
            last = time.perf_counter()
        return last - self.since

    def watch(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def wait_for_exit(self, timeout: float = 120) -> int:
        deadline = time.perf_counter() + timeout
        while self.process.poll() is None:
            if time.perf_counter() > deadline:
                raise TimeoutError("The command did not end.")
            self._read(0.05)
        while self._read(0):
            pass
        return self.process.returncode

    def _read(self, timeout: float) -> bool:
        watched = [self.master] if self.master >= 0 else []
        if not select.select(watched, [], [], timeout)[0]:
            return False
        self.output += os.read(self.master, 1 << 16)
        return True
