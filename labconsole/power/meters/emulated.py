"""`emulated`: the real PMD-USB driver, talking to an emulator whose load follows CPU use."""

from labconsole.power.cpu_time import CpuClock
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.emulator.loads import FollowsCpu
from labconsole.power.meter import Meter, Output, Request
from labconsole.power.pmd.detect import open_port
from labconsole.power.pmd.ports import Port
from labconsole.power.settings import USUAL_CORE_WATTS


class Emulated(Meter):
    source = "emulated"
    blind_to = frozenset({"gpu"})

    def __init__(self, request: Request) -> None:
        load = FollowsCpu(request.measured_pid, request.settings.core_watts or USUAL_CORE_WATTS)
        self._emulator = Emulator(EmulatorSettings(load))
        try:
            self._cpu = CpuClock(self._emulator.pid, include_children=False)
            self._driver = open_port(Port(self._emulator.port), request)
        except BaseException:
            self._emulator.close()
            raise
        self.description = f"{self._driver.description}; its load follows CPU use"
        self.layout = self._driver.layout
        self.sound = self._driver.sound
        self.sample_rate = self._driver.sample_rate
        self.poll_seconds = self._driver.poll_seconds

    def read(self) -> list[Output]:
        outputs = self._driver.read()
        self.poll_seconds = self._driver.poll_seconds
        return outputs

    def hurry(self) -> bool:
        return self._driver.hurry()

    def close(self) -> list[Output]:
        try:
            return self._driver.close()
        finally:
            self._emulator.close()

    def cpu_seconds(self) -> float:
        return self._cpu.seconds()


def open_meter(request: Request) -> Meter:
    return Emulated(request)
