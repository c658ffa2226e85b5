"""`nvml`: NVIDIA GPUs' own energy counters, or their power readings where they have none."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any

from labconsole.power.meter import Meter, MeterUnusable, Request, device_root
from labconsole.power.meters.counters import Counter, CounterMeter, Discontinuity, wait_for_movement
from labconsole.power.readings import monotonic_us

_DRIVER_SIGNS = ("dev/nvidiactl", "proc/driver/nvidia", "dev/dxg")
_COMPARISON_US = 10_000_000
_DISAGREEMENT = 0.2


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
        self._warnings: list[str] = []
        self._last_us = self._compared_us = monotonic_us()
        self._counted = self._integrated = 0.0
        self._watts = self._read("nvmlDeviceGetPowerUsage")
        self._joules = self._read("nvmlDeviceGetTotalEnergyConsumption")
        if self._joules is not None and not wait_for_movement(self):
            self._joules = None
        if self._joules is None and not self._watts:
            raise MeterUnusable(
                f"The GPU {device.model} reports neither energy nor power",
                "Measure its cables with a PMD, or hide it with CUDA_VISIBLE_DEVICES",
            )
        self.method = "integrated power" if self._joules is None else "energy counter"

    def joules_since_last(self, now_us: int) -> float:
        seconds, self._last_us = (now_us - self._last_us) / 1e6, now_us
        integrated = 0.0
        if self._watts is not None:
            before, self._watts = (
                self._watts,
                self._nvml.nvmlDeviceGetPowerUsage(self._handle) / 1e3,
            )
            integrated = (before + self._watts) / 2 * seconds
        if self._joules is None:
            if seconds > 10 * self.step_seconds:
                raise Discontinuity(f"The power of {self.name} went unread for too long")
            return integrated
        before = self._joules
        self._joules = self._nvml.nvmlDeviceGetTotalEnergyConsumption(self._handle) / 1e3
        if self._joules < before:
            raise Discontinuity(f"The counter of {self.name} fell, as after a driver reload")
        if self._watts:
            self._compare(self._joules - before, integrated, now_us)
        return self._joules - before

    def warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def close(self) -> None:
        with contextlib.suppress(self._nvml.NVMLError):
            self._nvml.nvmlShutdown()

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
            self._warnings.append(
                f"The energy counter of {self.name} says {self._counted:.0f} J where its power "
                f"readings add up to {self._integrated:.0f} J. The counter is what is recorded."
            )
        self._compared_us, self._counted, self._integrated = now_us, 0.0, 0.0


def open_meter(request: Request) -> Meter:
    gpus, caveats = open_gpus()
    return CounterMeter("nvml", describe(gpus), gpus, caveats)


def describe(gpus: list[Gpu]) -> str:
    return f"NVML {', '.join(f'{gpu.name} ({gpu.model}, {gpu.method})' for gpu in gpus)}"


def open_gpus() -> tuple[list[Gpu], list[str]]:
    """The GPUs that this job may use, and what to know about their figures."""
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
            return [Gpu(pynvml, device) for device in devices], caveats
        except BaseException:
            pynvml.nvmlShutdown()
            raise
    except pynvml.NVMLError as error:
        raise MeterUnusable(
            f"NVML cannot be used ({error})",
            "Check that `nvidia-smi` works; after a driver update, reboot",
        ) from error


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


def _visible(nvml: Any) -> tuple[list[_Device], list[str]]:
    """NVML ignores CUDA_VISIBLE_DEVICES, and would charge a job for every GPU in the machine."""
    devices = _devices(nvml)
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    entries = [entry.strip() for entry in (wanted or "").split(",")]
    chosen = devices if wanted is None else []
    caveats = []
    for entry in entries if wanted else ():
        device = _named(nvml, devices, entry)
        if device is None:  # CUDA ends the list at the first entry that is no GPU
            break
        if entry.startswith("MIG-"):
            caveats.append(
                f"A MIG slice has no reading of its own: gpu{device.index} is the whole GPU."
            )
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
        caveats.append(
            f"{len(chosen)} GPUs are visible and all are counted, busy or not. "
            "Set CUDA_VISIBLE_DEVICES to those in use."
        )
    if any("GH200" in device.model for device in chosen):
        caveats.append("On Grace Hopper the GPU's reading may include the CPU.")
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
