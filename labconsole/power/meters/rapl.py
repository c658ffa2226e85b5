"""`rapl`: the CPU's own energy counters, through Linux's powercap files.

Each package and its memory count once, so `core`, `uncore`, the `mmio` twins and mirrored dies are
left out. `psys` serves only where there is no package counter, and never beside a GPU's meter.
"""

import contextlib
import os
import re
from pathlib import Path

from labconsole.notices.base import Notice
from labconsole.notices.meters import MeterCoverage
from labconsole.power.meter import MeterUnusable, Request, device_root
from labconsole.power.meters.counters import (
    Counter,
    CounterGroup,
    Discontinuity,
    moves,
    stands_still,
)
from labconsole.power.readings import Role

_PACKAGE = re.compile(r"(package-\d+)(-die-\d+)?")
_MIRROR_MICROJOULES = 1_000_000
_FOLDER_VARIABLE = "LABCONSOLE_POWERCAP"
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


def open_counters(request: Request, alone: bool) -> CounterGroup:
    """Opens a set of zones that counts each joule once."""
    routes = _routes()
    packages = [name for name in routes if _PACKAGE.fullmatch(name)]
    if not packages and "psys" in routes:
        if not alone:
            raise MeterUnusable(
                "RAPL has only its whole-platform counter here, which may include the GPU",
                "Use --meter rapl or --meter nvml alone",
            )
        packages = ["psys"]
    if not packages:
        raise MeterUnusable(
            "This machine shows no RAPL counters, as is usual in virtual machines, WSL and Docker",
            "On Intel or AMD hardware run `sudo modprobe intel_rapl_msr`; in Docker, add "
            f"-v /sys/devices/virtual/powercap:/powercap:ro -e {_FOLDER_VARIABLE}=/powercap",
            absent=True,
        )
    zones: list[Zone] = []
    caveats: list[Notice] = []
    for name in packages:
        zone = _first_readable(routes[name], name, "cpu")
        request.stop_if_only_looking()
        if not moves(zone):
            raise stands_still(name)
        socket = name.partition("-die-")[0]
        if any(z.name.startswith(f"{socket}-die-") and z.mirrors(zone) for z in zones):
            continue  # on some AMD sockets every die repeats the whole socket's counter
        zones.append(zone)
        if (memory := name.replace("package", "dram")) != name and memory in routes:
            zones += _memory(routes[memory], memory, caveats)
    if packages == ["psys"]:
        caveats.append(MeterCoverage("platform"))
    elif len([zone for zone in zones if zone.role == "other"]) < len(zones) / 2:
        zones += _top_level_memory(routes.get("dram", []), zones, caveats)
    return CounterGroup(zones, f"RAPL counters {', '.join(zone.name for zone in zones)}", caveats)


def _memory(folders: list[Path], name: str, caveats: list[Notice]) -> list[Zone]:
    try:
        zone = _first_readable(folders, name, "other")
    except MeterUnusable as error:
        caveats.append(MeterCoverage("memory unreadable", error=str(error)))
        return []
    if not zone.microjoules():
        caveats.append(MeterCoverage("memory still", name))
        return []
    return [zone]


def _top_level_memory(
    folders: list[Path], counted: list[Zone], caveats: list[Notice]
) -> list[Zone]:
    """Some kernels list memory beside the packages, not under them."""
    direct = [folder for folder in folders if "mmio" not in folder.name]
    known = [zone for zone in counted if zone.role == "other"]
    zones: list[Zone] = []
    for folder in direct or folders:
        memory = _memory([folder], f"dram.{len(zones)}" if zones else "dram", caveats)
        zones += [zone for zone in memory if not any(map(zone.mirrors, known))]
    return zones


def _routes() -> dict[str, list[Path]]:
    """Returns each zone's folders, with the direct one before the one through mmio."""
    powercap = Path(os.environ.get(_FOLDER_VARIABLE) or device_root() / "sys/class/powercap")
    folders: dict[str, Path] = {}
    # /sys/class lists every zone at the top. /sys/devices, which Docker can mount, nests them.
    for parents in ("", "intel-rapl*/", "intel-rapl*/intel-rapl*/"):
        for folder in powercap.glob(f"{parents}intel-rapl*:*"):
            folders.setdefault(folder.name, folder)
    names = {}
    for key in sorted(folders, key=lambda key: ("mmio" in key, key)):
        with contextlib.suppress(OSError):
            names[key] = (folders[key] / "name").read_text().strip()
    routes: dict[str, list[Path]] = {}
    for key, name in names.items():
        package = names.get(key.rpartition(":")[0], "")
        if name == "dram" and _PACKAGE.fullmatch(package):
            name = package.replace("package", "dram")
        routes.setdefault(name, []).append(folders[key])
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
