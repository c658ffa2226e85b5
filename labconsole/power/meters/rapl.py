"""`rapl`: the CPU's own energy counters, through Linux's powercap files."""

import os
import re
from pathlib import Path

from labconsole.power.meter import Meter, MeterUnusable, Request, device_root
from labconsole.power.meters.counters import (
    Counter,
    CounterMeter,
    Discontinuity,
    stands_still,
    wait_for_movement,
)
from labconsole.power.readings import Role

_PACKAGE = re.compile(r"(package-\d+)(-die-\d+)?")
_MIRROR_MICROJOULES = 1_000_000
_PERMISSION_FIX = (
    "Run `sudo chmod a+r /sys/class/powercap/intel-rapl*/energy_uj`, which lasts until a reboot; "
    "a udev rule makes it permanent"
)


class Zone(Counter):
    step_seconds = 0.001

    def __init__(self, folder: Path, name: str, role: Role) -> None:
        self.name = name
        self.role = role
        self.always_moves = not name.startswith("dram")
        self._file = os.fspath(folder / "energy_uj")
        self._last = self.microjoules()
        try:
            self._range = int((folder / "max_energy_range_uj").read_text())
        except (OSError, ValueError):
            self._range = 0

    def microjoules(self) -> int:
        descriptor = os.open(self._file, os.O_RDONLY)
        try:
            return int(os.read(descriptor, 32))
        finally:
            os.close(descriptor)

    def joules_since_last(self, now_us: int) -> float:
        before, self._last = self._last, self.microjoules()
        if self._last >= before:
            return (self._last - before) / 1e6
        if self._range < before:
            raise Discontinuity(f"The counter {self.name} wrapped, and its range cannot be read")
        return (self._last - before + self._range) / 1e6

    def mirrors(self, other: "Zone") -> bool:
        before, theirs, after = self.microjoules(), other.microjoules(), self.microjoules()
        return before - _MIRROR_MICROJOULES <= theirs <= after + _MIRROR_MICROJOULES


def open_meter(request: Request) -> Meter:
    zones, caveats = open_zones(allow_platform=True)
    return CounterMeter("rapl", describe(zones), zones, caveats)


def describe(zones: list[Zone]) -> str:
    return f"RAPL counters {', '.join(zone.name for zone in zones)}"


def open_zones(*, allow_platform: bool) -> tuple[list[Zone], list[str]]:
    """The zones that count each joule once, and what they leave out."""
    routes = _routes()
    packages = [name for name in routes if _PACKAGE.fullmatch(name)]
    if not packages and "psys" in routes:
        if not allow_platform:
            raise MeterUnusable(
                "RAPL has only its whole-platform counter here, which may include the GPU",
                "Use --meter rapl or --meter nvml alone",
            )
        packages = ["psys"]
    if not packages:
        raise MeterUnusable(
            "This machine shows no RAPL counters, as is usual in virtual machines, WSL and Docker",
            "On Intel or AMD hardware run `sudo modprobe intel_rapl_msr`; in Docker, mount "
            "/sys/devices/virtual/powercap",
            absent=True,
        )
    zones: list[Zone] = []
    caveats = []
    for name in packages:
        zone = _first_readable(routes[name], name, "cpu")
        if not wait_for_movement(zone):
            raise stands_still(name)
        socket = name.partition("-die-")[0]
        if any(z.name.startswith(f"{socket}-die-") and z.mirrors(zone) for z in zones):
            continue  # on some AMD sockets every die repeats the whole socket's counter
        zones.append(zone)
        if (memory := name.replace("package", "dram")) != name and memory in routes:
            try:
                zones.append(_first_readable(routes[memory], memory, "other"))
            except MeterUnusable as error:
                caveats.append(f"Memory goes unmeasured. {error}")
    if packages == ["psys"]:
        caveats.append(
            "RAPL has only its whole-platform counter here, which is wrong on some laptops."
        )
    return zones, caveats


def _routes() -> dict[str, list[Path]]:
    """Each zone's folders, the direct route before the one through mmio. Numbers mean nothing."""
    powercap = device_root() / "sys/class/powercap"
    names = {}
    for folder in sorted(powercap.glob("intel-rapl:*")) + sorted(
        powercap.glob("intel-rapl-mmio:*")
    ):
        try:
            names[folder] = (folder / "name").read_text().strip()
        except OSError:
            continue
    routes: dict[str, list[Path]] = {}
    for folder, name in names.items():
        if name == "dram":  # one for each package, and listed under it
            package = names.get(folder.with_name(folder.name.rpartition(":")[0]), "")
            name = package.replace("package", "dram") if _PACKAGE.fullmatch(package) else name
        routes.setdefault(name, []).append(folder)
    return routes


def _first_readable(folders: list[Path], name: str, role: Role) -> Zone:
    errors = []
    for folder in folders:
        try:
            return Zone(folder, name, role)
        except (OSError, ValueError) as error:
            errors.append(error)
    if any(isinstance(error, PermissionError) for error in errors):
        raise MeterUnusable(f"Only root can read the RAPL counter {name}", _PERMISSION_FIX)
    raise MeterUnusable(
        f"The RAPL counter {name} cannot be read ({errors[0]})",
        "Check the kernel's log, or choose another meter",
    )
