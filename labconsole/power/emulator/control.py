"""Starts an emulator in a process of its own, and makes things go wrong with it."""

from pathlib import Path
from typing import Any, Self

from labconsole.helper_process import Child
from labconsole.power.emulator.faults import Fault
from labconsole.power.emulator.firmware import EmulatorSettings, FirmwareState
from labconsole.power.meter import MeterUnusable


class Emulator:
    """It ends with the process that made it. `link` names the port even after a replug."""

    def __init__(self, settings: EmulatorSettings, link: Path | None = None) -> None:
        self._child = Child("labconsole.power.emulator.terminal", (settings, link))
        self.pid = self._child.process.pid
        self.port: str = self._answer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._child.stop(1.0)

    def status(self) -> FirmwareState:
        return self._call("status")

    def slip(self, count: int) -> None:
        """Adds this many bytes to the stream, or loses as many if it is negative."""
        self._call("slip", count)

    def inject(self, fault: Fault) -> None:
        self._call("inject", fault)

    def stop_streaming(self) -> None:
        """Stops the stream, as if the meter had reset itself."""
        self._call("stop_streaming")

    def unplug(self) -> None:
        self._call("unplug")

    def plug(self) -> None:
        self._call("plug")
        self.port = self._call("port")

    def _call(self, method: str, *arguments: object) -> Any:
        self._child.pipe.send((method, arguments))
        return self._answer()

    def _answer(self) -> Any:
        answers = self._child.pipe.wait_for_messages(30)
        if not answers:
            self.close()
            raise MeterUnusable(
                "The emulator has stopped, perhaps for want of a pseudo-terminal",
                "Check that /dev/ptmx can be opened, or use --meter estimate",
            )
        return answers[0]
