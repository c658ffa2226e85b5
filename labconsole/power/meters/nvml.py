"""`nvml`: NVIDIA GPUs' own energy counters, or their power readings where they have none."""

import contextlib
import os
from dataclasses import dataclass
from statistics import median
from typing import Any

from labconsole.notices.base import Notice
from labconsole.notices.meters import CounterDisagrees, MeterCoverage
from labconsole.power.meter import MeterUnusable, Request, device_root
from labconsole.power.meters.counters import (
    Counter,
    CounterGroup,
    Discontinuity,
    PowerIntegral,
    watch_steps,
)
from labconsole.power.meters.step_clock import StepClock
from labconsole.power.readings import monotonic_us

_DRIVER_SIGNS = ("dev/nvidiactl", "proc/driver/nvidia", "dev/dxg")
_COMPARISON_US = 10_000_000
_DISAGREEMENT = 0.2
_STEPS_TIMED = 4
_FINE_STEP_US = 8_000  # shorter steps cannot be timed, and hardly bend a sample


@dataclass(frozen=True)
class _Device:
    index: int  # NVML's, which is the one that nvidia-smi shows
    handle: Any
    model: str
    uuid: str
    bus: tuple[int, int, int]


class Gpu(Counter):
    role = "gpu"
    step_seconds = 0.1

    def __init__(self, nvml: Any, device: _Device) -> None:
        self.name = f"gpu{device.index}"
        self.model = device.model
        self._nvml = nvml
        self._handle = device.handle
        self._warnings: list[Notice] = []
        self._compared_us = monotonic_us()
        self._counted = self._integrated = 0.0
        watts = self._read("nvmlDeviceGetPowerUsage")
        self._power = PowerIntegral(watts) if watts else None
        self._joules = self._read("nvmlDeviceGetTotalEnergyConsumption")
        if self._joules is not None:
            self._time_steps()
        if self._joules is None and self._power is None:
            raise MeterUnusable(
                f"The GPU {device.model} reports neither energy nor power",
                "Measure its cables with a PMD, or hide it with CUDA_VISIBLE_DEVICES",
            )
        self.method = "integrated power" if self._joules is None else "energy counter"

    def joules_since_last(self, now_us: int) -> float:
        integrated, seconds = 0.0, 0.0
        if self._power:
            watts = self._nvml.nvmlDeviceGetPowerUsage(self._handle) / 1e3
            integrated, seconds = self._power.add(watts, now_us)
        if self._joules is None:
            if seconds > 10 * self.step_seconds:
                raise Discontinuity(f"The power of {self.name} went unread for too long")
            return integrated
        before = self._joules
        self._joules = self._nvml.nvmlDeviceGetTotalEnergyConsumption(self._handle) / 1e3
        if self._joules < before:
            raise Discontinuity(f"The counter of {self.name} fell, as after a driver reload")
        if self._power:
            self._compare(self._joules - before, integrated, now_us)
        return self._joules - before

    def warnings(self) -> list[Notice]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def close(self) -> None:
        with contextlib.suppress(self._nvml.NVMLError):
            self._nvml.nvmlShutdown()

    def _time_steps(self) -> None:
        """Polls quickly for a moment to find the counter's period, or that it never moves."""
        rises: list[float] = []

        def moved(now_us: int) -> bool:
            joules = self._read("nvmlDeviceGetTotalEnergyConsumption")
            if not joules:  # quick polls can give zeros and errors
                return False
            before, self._joules = self._joules, joules
            if joules != before:
                rises.append(joules - (before or 0.0))
            return joules != before

        seen_us = watch_steps(moved, _STEPS_TIMED, _STEPS_TIMED * self.step_seconds)
        if not seen_us:
            self._joules = None
        elif len(seen_us) > 1:
            clock = StepClock.fitted(seen_us, median(rises))
            self.clock = clock if clock.period_us > _FINE_STEP_US else None

    def _read(self, function: str) -> float | None:
        try:
            return getattr(self._nvml, function)(self._handle) / 1e3
        except self._nvml.NVMLError:
            return None

    def _compare(self, counted: float, integrated: float, now_us: int) -> None:
        self._counted += counted
        self._integrated += integrated
        if now_us - self._compared_us < _COMPARISON_US:
            return
        if abs(self._counted - self._integrated) > _DISAGREEMENT * self._integrated:
            self._warnings.append(CounterDisagrees(self.name, self._counted, self._integrated))
        self._compared_us, self._counted, self._integrated = now_us, 0.0, 0.0


def open_counters(request: Request, alone: bool) -> CounterGroup:
    """Opens the counters of the GPUs that this job may use."""
    if not any((device_root() / sign).exists() for sign in _DRIVER_SIGNS):
        raise MeterUnusable(
            "No NVIDIA driver is loaded",
            "If there is an NVIDIA GPU, install its driver; in Docker, add --gpus all",
            absent=True,
        )
    try:
        import pynvml
    except ImportError as error:
        raise MeterUnusable(
            "NVML's bindings are missing", "Run `pip install nvidia-ml-py`"
        ) from error
    try:
        pynvml.nvmlInit()
        try:
            devices, caveats = _visible(pynvml)
            gpus = [Gpu(pynvml, device) for device in devices]
        except BaseException:
            pynvml.nvmlShutdown()
            raise
    except pynvml.NVMLError as error:
        raise MeterUnusable(
            f"NVML cannot be used ({error})",
            "Check that `nvidia-smi` works; after a driver update, reboot",
        ) from error
    names = ", ".join(f"{gpu.name} ({gpu.model}, {gpu.method})" for gpu in gpus)
    return CounterGroup(gpus, f"{'' if alone else 'GPU measured by '}NVML {names}", caveats)


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _devices(nvml: Any) -> list[_Device]:
    devices = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
        except nvml.NVMLError_NoPermission:  # another job's GPU, which CUDA does not count either
            continue
        pci = nvml.nvmlDeviceGetPciInfo(handle)
        model, uuid = _text(nvml.nvmlDeviceGetName(handle)), _text(nvml.nvmlDeviceGetUUID(handle))
        devices.append(_Device(index, handle, model, uuid, (pci.domain, pci.bus, pci.device)))
    return sorted(devices, key=lambda device: device.bus)


def _visible(nvml: Any) -> tuple[list[_Device], list[Notice]]:
    """NVML ignores CUDA_VISIBLE_DEVICES, and would charge a job for every GPU in the machine."""
    devices = _devices(nvml)
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    entries = [entry.strip() for entry in (wanted or "").split(",")]
    chosen = devices if wanted is None else []
    caveats: list[Notice] = []
    for entry in entries if wanted else ():
        device = _named(nvml, devices, entry)
        if device is None:  # CUDA ends the list at the first entry that is no GPU
            break
        if entry.startswith("MIG-"):
            caveats.append(MeterCoverage("MIG slice", f"gpu{device.index}"))
        if device not in chosen:
            chosen.append(device)
    if not chosen:
        raise MeterUnusable(
            "NVML lists no GPU"
            if wanted is None
            else f"CUDA_VISIBLE_DEVICES={wanted!r} names no GPU",
            "Check `nvidia-smi -L`, and CUDA_VISIBLE_DEVICES",
            absent=True,
        )
    if len(chosen) > 1:
        caveats.append(MeterCoverage("NVIDIA GPUs", count=len(chosen)))
    if any("GH200" in device.model for device in chosen):
        caveats.append(MeterCoverage("Grace Hopper"))
    return chosen, caveats


def _named(nvml: Any, devices: list[_Device], entry: str) -> _Device | None:
    if entry.isdecimal():
        if int(entry) >= len(devices):
            return None
        mixed = len({device.model for device in devices}) > 1
        if mixed and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
            raise MeterUnusable(
                f"The GPUs here differ, so it is unknown which one CUDA calls {entry}",
                "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or put its UUID in CUDA_VISIBLE_DEVICES",
            )
        return devices[int(entry)]
    if entry.startswith("MIG-GPU-"):  # older drivers: MIG-GPU-uuid/instance/instance
        entry = entry.removeprefix("MIG-").partition("/")[0]
    elif entry.startswith("MIG-"):
        try:
            piece = nvml.nvmlDeviceGetHandleByUUID(entry)
            whole = nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(piece)
        except nvml.NVMLError:
            return None
        entry = _text(nvml.nvmlDeviceGetUUID(whole))
    matches = [d for d in devices if entry.startswith("GPU-") and d.uuid.startswith(entry)]
    return matches[0] if len(matches) == 1 else None
