"""Opens meters made of counters, alone or joined by `+`, such as `rapl` and `estimate+nvml`.

Each part is a module of this folder with `open_counters(request, alone)`.
"""

import importlib

from labconsole.power.meter import Meter, MeterUnusable, Request
from labconsole.power.meters.counters import CounterGroup, CounterMeter


class PartUnusable(MeterUnusable):
    def __init__(self, part: str, error: MeterUnusable) -> None:
        super().__init__(error.cause, error.fix, absent=error.absent)
        self.part = part


def open_meter(request: Request) -> Meter:
    source = request.settings.spec.partition(":")[0]
    parts = source.split("+")
    groups: list[CounterGroup] = []
    try:
        for part in parts:
            driver = importlib.import_module(f"{__package__}.{part}")
            try:
                groups.append(driver.open_counters(request, alone=len(parts) == 1))
            except MeterUnusable as error:
                raise PartUnusable(part, error) from error
    except BaseException:
        for group in groups:
            group.close()
        raise
    return CounterMeter(source, groups)
