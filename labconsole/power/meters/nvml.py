"""`nvml`: NVIDIA GPUs' own energy counters, or their power readings where they have none."""

import contextlib
import os
import time
from dataclasses import dataclass
from typing import Any

from labconsole.notices.base import Notice
from labconsole.notices.meters import MeterCoverage
from labconsole.power.meter import MeterUnusable, Output, Request, device_root
from labconsole.power.meters.counters import CounterGroup, Discontinuity, EnergySensor
from labconsole.power.meters.gpu_energy import MEAN_SECONDS, STEP_SECONDS, GpuEnergy
from labconsole.power.readings import monotonic_us

COUNT_SECONDS = 1.0  # the least time between two reads of a counter
_DRIVER_SIGNS = ("dev/nvidiactl", "proc/driver/nvidia", "dev/dxg")
_GA100 = (8, 0)  # cards of a higher compute capability report a mean, not the present power
_LONGEST_UNREAD_US = 1_000_000


@dataclass(frozen=True)
class _Device:
    index: int  # NVML's, which is the one that nvidia-smi shows
    handle: Any
    model: str
    uuid: str
    bus: tuple[int, int, int]


class Gpu(EnergySensor):
    """Call `start` once `COUNT_SECONDS` have passed since it was made."""

    role = "gpu"
    step_seconds = STEP_SECONDS
    delay_seconds = COUNT_SECONDS + MEAN_SECONDS / 2

    def __init__(self, nvml: Any, device: _Device, *, ignored: bool) -> None:
        self.name, self.model = f"gpu{device.index}", device.model
        self._nvml, self._handle, self._ignored = nvml, device.handle, ignored
        capability = _if_supported(nvml, nvml.nvmlDeviceGetCudaComputeCapability, device.handle)
        self._mean_seconds = MEAN_SECONDS if capability and tuple(capability) > _GA100 else 0.0
        self.has_power = bool(_if_supported(nvml, self.watts))
        self._joules = _if_supported(nvml, self.joules)

    def start(self) -> None:
        """Some virtual machines show a counter that never moves, which would pass for 0 J."""
        before, self._joules = self._joules, _if_supported(self._nvml, self.joules)
        self.has_counter = before is not None and self._joules not in (None, before)
        if not (self.has_counter or self.has_power):
            raise MeterUnusable(
                f"The GPU {self.model} reports neither energy nor power",
                "Measure its cables with a PMD, or hide it with CUDA_VISIBLE_DEVICES",
            )
        self.method = "energy counter" if self.has_counter else "integrated power"
        self._counted_us = self._polled_us = monotonic_us()
        self._energy = GpuEnergy(self.name, self._mean_seconds, self._counted_us)

    def watts(self) -> float:
        """Unlike the field for the present power, this call takes nothing from the counter."""
        return self._nvml.nvmlDeviceGetPowerUsage(self._handle) / 1e3

    def joules(self) -> float:
        return self._nvml.nvmlDeviceGetTotalEnergyConsumption(self._handle) / 1e3

    def rises(self, now_us: int) -> list[tuple[int, float]]:
        unread_us, self._polled_us = now_us - self._polled_us, now_us
        if not self.has_counter and unread_us > _LONGEST_UNREAD_US:
            raise self._broken_off(f"The power of {self.name} went unread for too long")
        if self.has_power:
            self._energy.add_reading(now_us, self.watts())
        if now_us - self._counted_us >= COUNT_SECONDS * 1e6:
            self._counted_us = now_us
            self._count(now_us)
        return self._energy.take()

    def known_us(self, now_us: int) -> int:
        return self._energy.known_us

    def doubts(self) -> list[Output]:
        doubts, self._energy.doubts = self._energy.doubts, []
        return [] if self._ignored else doubts

    def close(self) -> None:
        with contextlib.suppress(self._nvml.NVMLError):
            self._nvml.nvmlShutdown()

    def _count(self, now_us: int) -> None:
        if not self.has_counter:
            self._energy.add_count(now_us, None)
            return
        before, self._joules = self._joules, self.joules()
        if self._joules < before:
            raise self._broken_off(f"The counter of {self.name} fell, as after a driver reload")
        if self._joules > before:
            self._energy.add_count(now_us, self._joules - before)

    def _broken_off(self, reason: str) -> Discontinuity:
        self._counted_us = self._polled_us
        self._energy = GpuEnergy(self.name, self._mean_seconds, self._polled_us)
        return Discontinuity(reason)


def _if_supported(nvml: Any, function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except nvml.NVMLError:
        return None


def open_counters(request: Request, alone: bool) -> CounterGroup:
    """Opens the counters of the GPUs that this job may use."""
    if not any((device_root() / sign).exists() for sign in _DRIVER_SIGNS):
        raise MeterUnusable(
            "No NVIDIA driver is loaded",
            "If there is an NVIDIA GPU, install its driver; in Docker, add --gpus all",
            absent=True,
        )
    request.stop_if_only_looking()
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
            roles = {name.casefold(): role for name, role in request.settings.roles.items()}
            gpus = [
                Gpu(pynvml, d, ignored=roles.get(f"gpu{d.index}") == "ignored") for d in devices
            ]
            time.sleep(COUNT_SECONDS)
            for gpu in gpus:
                gpu.start()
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
    for device in chosen:  # with MIG on, CUDA takes a slice however the GPU is named
        modes = _if_supported(nvml, nvml.nvmlDeviceGetMigMode, device.handle)  # now, and pending
        if modes and modes[0]:
            caveats.append(MeterCoverage("MIG slice", f"gpu{device.index}"))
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
