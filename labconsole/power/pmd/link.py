"""Opens a serial port exclusively, and gives each of its errors a cause and a fix."""

import contextlib
import errno
import fcntl
import grp
import os
import select
import stat
import termios
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import serial

from labconsole.power.meter import MeterHeld, MeterUnusable
from labconsole.power.pmd.holder import other_labconsole
from labconsole.power.pmd.ports import Port
from labconsole.power.pmd.protocol import START_BAUD

_LIST_PORTS = "Check the name under /dev/serial/by-path, or use --meter pmd to search"


class Link(ABC):
    """Connects a driver to its meter, and is its clock too, so captures can be replayed."""

    port: Port

    @property
    @abstractmethod
    def baud(self) -> int: ...

    @abstractmethod
    def switch(self, baud: int) -> None: ...

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self, timeout: float = 0.0) -> bytes:
        """Returns all waiting bytes, or else the first to come within `timeout`."""

    @abstractmethod
    def close(self) -> None: ...

    def now(self) -> float:
        return time.monotonic()

    def now_us(self) -> int:
        return int(self.now() * 1e6)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def ask(self, command: bytes, reply_bytes: int, timeout: float) -> bytes:
        """Returns the reply as it came, which may be too short or too long."""
        self.send(command)
        reply = b""
        deadline = self.now() + timeout
        while len(reply) < reply_bytes and (left := deadline - self.now()) > 0:
            reply += self.receive(left)
        return reply

    def receive_until_quiet(self, quiet_seconds: float, at_most_seconds: float) -> bytes:
        data = b""
        deadline = self.now() + at_most_seconds
        while self.now() < deadline and (more := self.receive(quiet_seconds)):
            data += more
        return data


class SerialLink(Link):
    def __init__(self, port: Port) -> None:
        self.port = port
        try:
            if not stat.S_ISCHR(Path(port.path).stat().st_mode):
                raise OSError(errno.ENOTTY, "not a device")
            self._serial = serial.Serial(port.path, START_BAUD, exclusive=True, write_timeout=1)
        except (OSError, termios.error) as error:
            raise _refusal(port.path, error) from error
        self._descriptor = self._serial.fileno()
        if not port.is_pseudo_terminal:  # on those the flag would outlive a killed sampler
            # pyserial's lock only binds programs that ask for it; this keeps out the others.
            with contextlib.suppress(OSError):
                fcntl.ioctl(self._descriptor, termios.TIOCEXCL)

    @property
    def baud(self) -> int:
        return self._serial.baudrate

    def switch(self, baud: int) -> None:
        with self._connected():
            self._serial.baudrate = baud

    def send(self, data: bytes) -> None:
        with self._connected():
            self._serial.write(data)

    def receive(self, timeout: float = 0.0) -> bytes:
        data = b""
        try:
            while select.select([self._descriptor], [], [], 0 if data else timeout)[0]:
                chunk = os.read(self._descriptor, 1 << 16)
                if not chunk:  # readable but empty is how a hung-up port looks
                    raise OSError(errno.EIO, "hung up")
                data += chunk
                if len(data) > 1 << 20:
                    break
        except OSError as error:
            if not data:
                raise self._unplugged() from error
        return data

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._serial.close()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, termios.error) as error:
            raise self._unplugged() from error

    def _unplugged(self) -> MeterUnusable:
        return MeterUnusable(f"The meter on {self.port.path} was unplugged", "Plug it in again")


def _refusal(path: str, error: Exception) -> MeterUnusable:
    code = getattr(error, "errno", None)
    if code in (errno.ENOENT, errno.ENOTDIR):
        return MeterUnusable(f"There is no port {path!r}", _LIST_PORTS)
    if code in (errno.EACCES, errno.EPERM):
        return MeterUnusable(
            f"You have no permission to open the meter's port {path}",
            f"Run `sudo usermod -aG {_group_of(path)} $USER`, then log out and in again",
        )
    if code in (errno.EAGAIN, errno.EBUSY):
        if holder := other_labconsole(path):
            return MeterHeld(
                f"The meter on {path} is held by {holder}, as a console holds it even when idle",
                "Quit that or choose another meter in it, or give --meter estimate here",
            )
        return MeterUnusable(
            f"The meter's port {path} is in use by another labconsole or another program",
            f"Close that program; `fuser -v {path}` names it",
        )
    return MeterUnusable(f"{path!r} is not a working serial port", _LIST_PORTS)


def _group_of(path: str) -> str:
    with contextlib.suppress(OSError, KeyError):
        if group_id := Path(path).stat().st_gid:  # never advise joining root's group
            return grp.getgrgid(group_id).gr_name
    return "dialout"
