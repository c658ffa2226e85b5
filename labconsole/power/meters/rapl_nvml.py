"""`rapl+nvml`: the CPU's counters and the GPUs', which cover different parts."""

from labconsole.power.meter import Meter, Request
from labconsole.power.meters import nvml, rapl
from labconsole.power.meters.counters import CounterMeter


def open_meter(request: Request) -> Meter:
    zones, cpu_caveats = rapl.open_zones(allow_platform=False)
    gpus, gpu_caveats = nvml.open_gpus()
    description = f"{rapl.describe(zones)}; {nvml.describe(gpus)}"
    return CounterMeter("rapl+nvml", description, [*zones, *gpus], cpu_caveats + gpu_caveats)
