"""A meter may not see the device that a run uses. These functions say when, and why."""

import os

from labconsole.notices.base import Notice
from labconsole.notices.meters import DeviceUnseen, PartlySeen
from labconsole.power.identity import kind_of
from labconsole.power.readings import MeterInfo
from labconsole.session.writing.environment import gpu_names

UNKNOWN_DEVICE = "unknown"  # Users' own code may use the CPU, a GPU or both.


def sees(meter: MeterInfo, device: str) -> bool:
    if device == UNKNOWN_DEVICE:
        return meter.sees_cpu or meter.sees_gpu
    return meter.sees_gpu if device == "cuda" else meter.sees_cpu


def blind_spot(meter: MeterInfo, device: str) -> Notice | None:
    """Return a warning if this meter misses some or all of the work on this device."""
    if not kind_of(meter.source).has_readings or (meter.sees_cpu and meter.sees_gpu):
        return None
    if device != UNKNOWN_DEVICE:
        return None if sees(meter, device) else DeviceUnseen(meter.source, device)
    if meter.sees_cpu:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        return PartlySeen(meter.source, "CPU") if gpu_names() and not hidden else None
    return PartlySeen(meter.source, "GPU" if meter.sees_gpu else None)
