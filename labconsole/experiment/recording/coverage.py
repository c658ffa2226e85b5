"""A meter may not see the device that a run uses. These functions say when, and why."""

from labconsole.power.identity import kind_of
from labconsole.power.readings import MeterInfo
from labconsole.session.writing.environment import gpu_names

UNKNOWN_DEVICE = "unknown"  # Users' own code may use the CPU, a GPU or both.


def sees(meter: MeterInfo, device: str) -> bool:
    if device == UNKNOWN_DEVICE:
        return meter.sees_cpu or meter.sees_gpu
    return meter.sees_gpu if device == "cuda" else meter.sees_cpu


def blind_spot(meter: MeterInfo, device: str) -> str | None:
    """Return a warning if this meter misses some or all of the work on this device."""
    if not kind_of(meter.source).has_readings or (meter.sees_cpu and meter.sees_gpu):
        return None
    if device != UNKNOWN_DEVICE:
        if sees(meter, device):
            return None
        part, fix = ("GPU", ", or --device cpu") if device == "cuda" else ("CPU", "")
        return (
            f"This run is on the {part}, which {meter.source} cannot see, so its joules are "
            f"unknown. Use a meter that can (`labconsole meter` lists them){fix}."
        )
    if meter.sees_gpu:
        return f"{meter.source} covers only the GPU: work on a CPU is not in these joules."
    if not meter.sees_cpu:
        return (
            f"No channel of {meter.source} feeds the CPU or a GPU, so the joules are unknown. "
            "If one feeds the whole machine, say so with --roles CHANNEL=system."
        )
    if gpu_names():
        return f"{meter.source} covers only the CPU: work on a GPU is not in these joules."
    return None
