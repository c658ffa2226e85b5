"""Starts a helper process and exchanges pickled messages with it."""

import contextlib
import logging
import os
import pickle
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, BinaryIO

from labconsole import logs

_LENGTH = struct.Struct("<I")
_RECEIVE_BYTES = 1 << 16


class Pipe:
    """Sending never blocks: what the other end is too busy to take waits in memory.

    Both ends are this package, joined by an unnamed socket, so pickle only ever reads our own data.
    """

    def __init__(self, end: socket.socket) -> None:
        self.ended = False
        self._socket = end
        self._incoming = bytearray()
        self._outgoing = bytearray()

    @property
    def backlog(self) -> int:
        return len(self._outgoing)

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, message: object) -> None:
        body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._outgoing += _LENGTH.pack(len(body)) + body
        self.flush()

    def flush(self, timeout: float = 0.0) -> None:
        self._wait_at_most(timeout)
        try:
            while self._outgoing:
                del self._outgoing[: self._socket.send(self._outgoing)]
        except (BlockingIOError, TimeoutError):
            pass
        except OSError:
            self._outgoing.clear()

    def receive(self, timeout: float = 0.0) -> list[Any]:
        """The whole messages that have come, after waiting up to `timeout` for any bytes."""
        try:
            while not self.ended:
                self._wait_at_most(timeout)
                data = self._socket.recv(_RECEIVE_BYTES)
                self._incoming += data
                self.ended = not data
                if len(data) < _RECEIVE_BYTES:  # that was all, so another call would only fail
                    break
                timeout = 0.0
        except (BlockingIOError, TimeoutError):
            pass
        except OSError:
            self.ended = True
        messages = []
        while len(self._incoming) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._incoming)[0]
            if len(self._incoming) < end:
                break
            messages.append(pickle.loads(self._incoming[_LENGTH.size : end]))
            del self._incoming[:end]
        return messages

    def wait_for_messages(self, timeout: float) -> list[Any]:
        """Empty only if the time ran out or the other end has gone."""
        deadline = time.monotonic() + timeout
        messages: list[Any] = []
        while not messages and not self.ended and (left := deadline - time.monotonic()) > 0:
            messages = self.receive(left)
        return messages

    def close_sending(self) -> None:
        """The other end sees the end of the stream, but can still answer."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.ended = True
        self._socket.close()

    def _wait_at_most(self, seconds: float) -> None:
        if self._socket.gettimeout() != seconds:
            self._socket.settimeout(seconds)


def _log_file() -> BinaryIO:
    with contextlib.suppress(OSError):
        if path := logs.log_path():
            return path.open("ab")
    return Path(os.devnull).open("wb")


class Child:
    """Runs a module, in a session of its own so that Ctrl+C in the terminal does not reach it."""

    def __init__(self, module: str, job: object) -> None:
        ours, theirs = socket.socketpair()
        search_path = [*filter(None, sys.path), str(Path(__file__).parents[1])]
        with theirs, _log_file() as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), str(os.getpid())],
                # Explicit streams: Textual swaps ours for ones that have no descriptor.
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(search_path), "OPENBLAS_NUM_THREADS": "1"}
                | ({logs.DEBUG_VARIABLE: "1"} if logs.debugging() else {}),
            )
        self.pipe = Pipe(ours)
        self.pipe.send(job)

    def stop(self, timeout: float) -> None:
        self.pipe.close_sending()
        self.pipe.close()
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(0.2)


class Parent:
    """The other end of a `Child`, as seen from inside it."""

    def __init__(self) -> None:
        descriptor, self._pid = map(int, sys.argv[1:3])
        os.set_inheritable(descriptor, False)
        self.pipe = Pipe(socket.socket(fileno=descriptor))
        first = self.pipe.wait_for_messages(60)
        if not first:
            sys.exit()
        self.job = first[0]
        logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
        if os.environ.get(logs.DEBUG_VARIABLE, "0") not in ("", "0"):
            logging.getLogger("labconsole").setLevel(logging.DEBUG)

    @property
    def alive(self) -> bool:
        """A fork of the parent can keep the pipe open after its death, so ask the kernel."""
        return os.getppid() == self._pid

    @property
    def connected(self) -> bool:
        return not self.pipe.ended and self.alive
