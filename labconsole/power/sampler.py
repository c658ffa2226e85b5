"""A sampler is a running meter, as the rest of labconsole sees it."""

from collections.abc import Sequence

from labconsole.power.cpu_time import work_seconds
from labconsole.power.meter import SoundReadings
from labconsole.power.readings import MeterInfo, Reading, monotonic_us


def closing_seconds(sample_rate: float) -> float:
    """Returns how long a closing sampler waits for one more sample. NVML's take up to 2 s."""
    return min(2 + 1.5 / max(sample_rate, 0.1), 10.0)


class Sampler:
    """Returns a meter's readings. This base class is the meter `none`, which has no readings."""

    info = MeterInfo("none", "no meter, so every joule figure is unknown", "", 0.0, False, False)

    sound = SoundReadings()

    def drain(self) -> list[Reading]:
        """Returns everything since the last call. It never blocks; call it from one thread."""
        return []

    def hurry(self) -> None:
        """Asks for the latest samples sooner than they would come. Call it before each `drain`."""

    def mark(self) -> int:
        """Returns the time of a phase's edge. Any thread may call it."""
        return monotonic_us()

    def mark_start(self) -> tuple[int, float]:
        """Returns the time of a phase's start, and `work_seconds` as read just before it."""
        spent = work_seconds()
        return self.mark(), spent

    def mark_end(self) -> tuple[int, float]:
        return self.mark(), work_seconds()

    def follow(self, edges_us: Sequence[int]) -> None:
        """Take a growing list of the edges of phases that are too short to be marked."""

    def cpu_seconds(self) -> float:
        """Returns the CPU time so far of the processes that this sampler started."""
        return 0.0

    def close(self) -> list[Reading]:
        """Leaves the meter idle, and returns the last readings, which reach past this moment."""
        return []
