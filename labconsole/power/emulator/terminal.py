"""This process connects the emulated firmware to a pseudo-terminal."""

import contextlib
import os
import select
import termios
import time
import tty
from pathlib import Path

from labconsole.helper_process import Parent
from labconsole.power.emulator.faults import Fault
from labconsole.power.emulator.firmware import EmulatorSettings, Firmware, FirmwareState
from labconsole.power.pmd.protocol import EVERY_BAUD

_STEP_SECONDS = 0.02
# After a stall of its own the emulator has more to write than the terminal takes at once, which is
# no fault of the host's. So bytes are dropped only when the host has taken none for this long.
_OVERFLOW_SECONDS = 0.25
_BAUD_BY_CODE = {getattr(termios, f"B{baud}", baud): baud for baud in EVERY_BAUD}


class Terminal:
    """`control.Emulator` calls these public methods from the parent process."""

    def __init__(self, settings: EmulatorSettings, link: Path | None) -> None:
        self._settings = settings
        self._link = link
        self.descriptor: int | None = None
        self.plug()

    def plug(self) -> None:
        self.unplug()
        # Our copy of the host's end stays open, or the terminal would hang up between hosts.
        self.descriptor, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        os.set_blocking(self.descriptor, False)
        self._firmware = Firmware(self._settings, time.monotonic())
        self._unwritten = b""
        self._written_at = time.monotonic()
        if self._link:
            self._link.symlink_to(os.ttyname(self._host_end))

    def unplug(self) -> None:
        if self.descriptor is None:
            return
        if self._link:
            self._link.unlink(missing_ok=True)
        os.close(self.descriptor)
        os.close(self._host_end)
        self.descriptor = None

    def port(self) -> str:
        return str(self._link or os.ttyname(self._host_end))

    def status(self) -> FirmwareState:
        self.step()
        return self._firmware.status

    def slip(self, count: int) -> None:
        self._firmware.slip(count)

    def inject(self, fault: Fault) -> None:
        self._firmware.inject(fault)

    def pause_seconds(self) -> float:
        """Returns the time until the next step, which comes early for delayed bytes."""
        if self.descriptor is None:
            return _STEP_SECONDS
        return min(max(self._firmware.link.next_due() - time.monotonic(), 0), _STEP_SECONDS)

    def stop_streaming(self) -> None:
        self._firmware.stop_streaming()

    def step(self) -> None:
        if self.descriptor is None:
            return
        host_baud = _BAUD_BY_CODE.get(termios.tcgetattr(self._host_end)[tty.OSPEED], 9600)
        with contextlib.suppress(BlockingIOError):
            self._firmware.receive(os.read(self.descriptor, 4096), host_baud, time.monotonic())
        now = time.monotonic()
        self._unwritten += self._firmware.output(host_baud, now)
        try:
            if self._unwritten:
                self._unwritten = self._unwritten[os.write(self.descriptor, self._unwritten) :]
            self._written_at = now
        except BlockingIOError:
            if now - self._written_at > _OVERFLOW_SECONDS:
                self._firmware.status.bytes_dropped += len(self._unwritten)
                self._unwritten = b""


def main() -> None:
    parent = Parent()
    terminal = Terminal(*parent.job)
    try:
        parent.pipe.send(terminal.port())
        while parent.connected:
            watched = [d for d in (parent.pipe.fileno(), terminal.descriptor) if d is not None]
            if parent.pipe.fileno() in select.select(watched, [], [], terminal.pause_seconds())[0]:
                for method, arguments in parent.pipe.receive():
                    parent.pipe.send(getattr(terminal, method)(*arguments))
            terminal.step()
    finally:
        terminal.unplug()


if __name__ == "__main__":
    main()
