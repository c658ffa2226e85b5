"""Keeps every byte that passes a serial link, and plays such a recording back to the driver.

A recording is lines of JSON. Those that matter here have a time `t` in seconds, and one of `port`,
`sent` or `received`. Bytes are in hexadecimal. Other lines are skipped.
"""

import json
from collections import deque
from pathlib import Path

from labconsole.errors import LabError
from labconsole.files import read_text
from labconsole.power.meter import MeterUnusable
from labconsole.power.pmd.link import Link, SerialLink
from labconsole.power.pmd.ports import Port
from labconsole.power.pmd.protocol import START_BAUD


class CapturingLink(SerialLink):
    def __init__(self, port: Port, path: Path) -> None:
        super().__init__(port)
        self._file = path.open("a", buffering=1)
        self._write(port=port.path, usb_id=port.usb_id)

    def switch(self, baud: int) -> None:
        super().switch(baud)
        self._write(baud=baud)

    def send(self, data: bytes) -> None:
        self._write(sent=data.hex())
        super().send(data)

    def receive(self, timeout: float = 0.0) -> bytes:
        data = super().receive(timeout)
        if data:
            self._write(received=data.hex())
        return data

    def close(self) -> None:
        super().close()
        self._file.close()

    def _write(self, **entry: object) -> None:
        self._file.write(json.dumps({"t": round(self.now(), 6), **entry}) + "\n")


class RecordedLink(Link):
    """Replays recorded bytes at their recorded times, on a simulated clock that never waits.

    Bytes that followed a command are held until the driver sends that command. At the end of the
    recording the meter is unplugged.
    """

    def __init__(self, path: Path) -> None:
        self._baud = START_BAUD
        try:
            entries = [json.loads(line) for line in read_text(path).splitlines()]
            # Ports that were tried before the meter's come first, and reopenings after it.
            starts = [place for place, entry in enumerate(entries) if "port" in entry]
            parts = [entries[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
            opening, *traffic = max(parts, key=len)
            self.port, self._now = Port(opening["port"], opening["usb_id"]), float(opening["t"])
            self._traffic = deque(
                (float(entry["t"]), way == "sent", bytes.fromhex(entry[way]))
                for entry in traffic
                for way in ("sent", "received")
                if way in entry
            )
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise LabError(
                f"{path} holds no bytes of a PMD. Make one with `labconsole meter --check --save`."
            ) from error

    @property
    def baud(self) -> int:
        return self._baud

    def switch(self, baud: int) -> None:
        self._baud = baud

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        """Wakes when the recorded driver did, or the bytes would seem to come late or early."""
        t, sent, _ = self._traffic[0] if self._traffic else (0.0, True, b"")
        woke = not sent and self._now < t <= self._now + 2 * seconds
        self._now = t if woke else self._now + seconds

    def send(self, data: bytes) -> None:
        self._check_not_ended()
        upcoming = ((place, entry) for place, entry in enumerate(self._traffic) if entry[1])
        place, (t, _, sent) = next(upcoming, (0, (0.0, True, b"")))
        if sent == data:  # any other command is one that the meter never heard
            del self._traffic[place]
            self._now = max(self._now, t) if place == 0 else self._now

    def receive(self, timeout: float = 0.0) -> bytes:
        self._check_not_ended()
        traffic = self._traffic
        if not traffic[0][1] and traffic[0][0] <= self._now + timeout:
            self._now = max(self._now, traffic[0][0])
        else:
            self._now += timeout
        data = b""
        while traffic and not traffic[0][1] and traffic[0][0] <= self._now:
            data += traffic.popleft()[2]
        return data

    def close(self) -> None:
        self._traffic.clear()

    def _check_not_ended(self) -> None:
        if not self._traffic:
            raise MeterUnusable("The recording has ended", "Record for longer")
