"""`hwmon[:CHIP]`: Linux's power sensors, as on AMD GPUs and Jetson boards.

Without a chip's name it reads each discrete AMD GPU, or else a Jetson's rails, or else an MI300A's
whole socket. A Jetson without an input rail (AGX Xavier, Orin, Thor) has its rails added up.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from labconsole.errors import suggest
from labconsole.notices.base import Notice
from labconsole.notices.meters import MeterCoverage
from labconsole.power.meter import MeterUnusable, Request, device_root
from labconsole.power.meters.counters import Counter, CounterGroup, Discontinuity
from labconsole.power.readings import Role, monotonic_us

_LONGEST_SECONDS = 1.0
_INA3221_CHANNELS = (1, 2, 3)  # its higher numbers are shunt voltages and their sum
_GPU_CHIPS = ("amdgpu", "radeon", "nouveau", "i915", "xe")
_MI300A = "0x74a0"  # the PCI id of the one APU that reports no northbridge voltage
_UNCONNECTED = "NC"
# A Jetson's rails by label. A module's input includes all its other rails.
_JETSON_RAILS: dict[str, Role] = {
    **dict.fromkeys(("VDD_IN", "POM_5V_IN"), "system"),
    **dict.fromkeys(("VDD_CPU_CV", "VDD_CPU_SOC_MSS", "CPU", "POM_5V_CPU"), "cpu"),
    **dict.fromkeys(("VDD_GPU_SOC", "VDD_GPU", "GPU", "POM_5V_GPU"), "gpu"),
    **dict.fromkeys(("VIN_SYS_5V0", "SOC", "CV", "VDDRQ", "SYS5V"), "other"),
    **dict.fromkeys(("VDD_CPU_GPU_CV", "VDD_SOC"), "other"),
    "VDDQ_VDD2_1V8AO": "ignored",  # fed from VIN_SYS_5V0
}


class Sensor(Counter):
    """A sensor has one file in microwatts, or two in millivolts and milliamps to multiply."""

    step_seconds = 0.1
    always_moves = False

    def __init__(self, name: str, role: Role, files: list[Path]) -> None:
        self.name, self.role, self._files = name, role, files
        self.may_rest = role not in ("cpu", "system")
        try:
            self._last_watts, self._read_us = self._watts(), monotonic_us()
        except (OSError, ValueError) as error:
            fix = "Check the kernel's log, or choose another meter"
            if isinstance(error, PermissionError):
                fix = f"Run `sudo chmod a+r {' '.join(map(str, files))}`"
            raise MeterUnusable(f"The sensor {name} cannot be read ({error})", fix) from error

    def joules_since_last(self, now_us: int) -> float:
        before, seconds = self._last_watts, (now_us - self._read_us) / 1e6
        self._last_watts, self._read_us = self._watts(), now_us
        if seconds > _LONGEST_SECONDS:
            raise Discontinuity(f"The power of {self.name} went unread for too long")
        return (before + self._last_watts) / 2 * seconds

    def _watts(self) -> float:
        # Reading a GPU that is powered down would fail, or wake it.
        if _text(self._files[0].parent / "device/power/runtime_status") == "suspended":
            return 0.0
        return math.prod(int(file.read_text()) for file in self._files) / 1e6


def open_counters(request: Request, alone: bool) -> CounterGroup:
    folders = (device_root() / "sys/class/hwmon").glob("hwmon*")
    # By the device's address, since the folders' numbers change from boot to boot.
    chips = {f: _text(f / "name") for f in sorted(folders, key=lambda f: (f.resolve().parent, f))}
    if {"amdgpu", "ina3221"} & {*chips.values()}:
        request.stop_if_only_looking()
    caveats: list[Notice] = []
    if request.argument:
        sensors = _of_chip(chips, request.argument)
        if len(sensors) > 1:
            caveats.append(
                MeterCoverage("sensors", sensors[-1].name, len(sensors), request.argument)
            )
    else:
        sensors = _amd_gpus(chips)
        if len(sensors) > 1:
            caveats.append(MeterCoverage("AMD GPUs", sensors[-1].name, len(sensors)))
        if alone and not sensors:
            sensors, caveats = _jetson_rails(chips)
        if alone and not sensors and any(map(_is_mi300a, chips)):  # no other meter sees its GPU
            sensors = _of_chip(chips, "amdgpu")
    if not sensors:
        raise MeterUnusable(
            "hwmon shows no discrete AMD GPU" + (" and no Jetson's rails" if alone else ""),
            "To read another chip with a power sensor, name it: --meter hwmon:CHIP",
            absent=True,
        )
    names = ", ".join(sensor.name for sensor in sensors if sensor.role != "ignored")
    return CounterGroup(
        sensors, f"{'' if alone else 'GPU measured by '}hwmon sensors {names}", caveats
    )


def _is_mi300a(folder: Path) -> bool:
    return _text(folder / "name") == "amdgpu" and _text(folder / "device/device") == _MI300A


def _is_apu(folder: Path) -> bool:
    """An APU's reading includes the CPU."""
    has_northbridge = _text(folder / "name") == "amdgpu" and (folder / "in1_input").exists()
    return has_northbridge or _is_mi300a(folder)


def _amd_gpus(chips: dict[Path, str]) -> list[Sensor]:
    cards = [folder for folder, name in chips.items() if name == "amdgpu" and not _is_apu(folder)]
    files = [labelled[0][1] for card in cards if (labelled := list(_power_files(card)))]
    return [Sensor(f"gpu{index}", "gpu", paths) for index, paths in enumerate(files)]


def _jetson_rails(chips: dict[Path, str]) -> tuple[list[Sensor], list[Notice]]:
    rails = {
        _channel_name(label): files
        for folder, name in chips.items()
        if name == "ina3221"
        for label, files in _rail_files(folder)
        if label != _UNCONNECTED
    }
    unknown = [label for label in rails if label not in _JETSON_RAILS]
    if len(unknown) == len(rails):  # this is some other board
        return [], []
    roles = {label: _JETSON_RAILS.get(label, "other") for label in rails}
    if "system" in roles.values():
        roles = {label: role if role == "system" else "ignored" for label, role in roles.items()}
    return (
        [Sensor(label, roles[label], files) for label, files in rails.items()],
        [MeterCoverage("unknown rail", label) for label in unknown if roles[label] != "ignored"],
    )


def _channel_name(label: str) -> str:
    """--roles must be able to name a channel."""
    return re.sub(r"[^\w.+-]+", "-", label)


def _of_chip(chips: dict[Path, str], wanted: str) -> list[Sensor]:
    files = {f: [*_power_files(f)] or [*_rail_files(f)] for f in chips}
    folders = [folder for folder, name in chips.items() if name == wanted and files[folder]]
    # Channels that name no part cover every device, which is true of an APU without a card.
    names_parts = wanted in _GPU_CHIPS and not all(map(_is_apu, folders))
    sensors: dict[str, Sensor] = {}
    for folder in folders:
        role: Role = "other" if not names_parts else "cpu" if _is_apu(folder) else "gpu"
        for label, paths in files[folder]:
            name = _channel_name(label)
            name = f"{name}-{len(sensors)}" if name in sensors else name
            sensors[name] = Sensor(name, role, paths)
    if not sensors:
        choices = {name for folder, name in chips.items() if files[folder]}
        raise MeterUnusable(
            f"hwmon has no chip {wanted!r} with a power sensor",
            suggest(wanted, sorted(choices)).rstrip("."),
        )
    return list(sensors.values())


def _power_files(folder: Path) -> Iterator[tuple[str, list[Path]]]:
    for stem in sorted({file.name.partition("_")[0] for file in folder.glob("power[0-9]*_*")}):
        files = [folder / f"{stem}_{kind}" for kind in ("average", "input")]
        # Some cards list both and fail to read one.
        if present := sorted(filter(Path.exists, files), key=lambda file: not _text(file)):
            yield _text(folder / f"{stem}_label") or stem, present[:1]


def _rail_files(folder: Path) -> Iterator[tuple[str, list[Path]]]:
    for number in _INA3221_CHANNELS:
        files = [folder / f"in{number}_input", folder / f"curr{number}_input"]
        if all(map(Path.exists, files)) and _text(folder / f"in{number}_enable") != "0":
            yield _text(folder / f"in{number}_label") or f"rail{number}", files


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""
