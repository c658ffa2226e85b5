"""A running meter, as the rest of labconsole sees it."""

from labconsole.power.cpu_time import work_seconds
from labconsole.power.meter import SoundReadings
from labconsole.power.readings import MeterInfo, Reading, monotonic_us


def closing_seconds(sample_rate: float) -> float:
    """How long a sampler that is closing waits for one more sample."""
    return min(1 + 1.5 / max(sample_rate, 0.1), 10.0)


class Sampler:
    """Hands over a meter's readings. As it stands it is `none`, which has no readings."""

    info = MeterInfo("none", "no meter, so every joule figure is unknown", "", 0.0, False, False)

    sound = SoundReadings()

    def drain(self) -> list[Reading]:
        """Everything since the last call. It never blocks; call it from one thread."""
        return []

    def hurry(self) -> None:
        """Asks for the latest samples sooner than they would come. Call it before each `drain`."""

    def mark(self) -> int:
        """The time of a phase's edge, from any thread."""
        return monotonic_us()

    def mark_start(self) -> tuple[int, float]:
        """A `mark`, and `work_seconds` as read outside the phase that starts there."""
        spent = work_seconds()
        return self.mark(), spent

    def mark_end(self) -> tuple[int, float]:
        return self.mark(), work_seconds()

    def cpu_seconds(self) -> float:
        """The CPU time so far of the processes that this sampler started."""
        return 0.0

    def close(self) -> list[Reading]:
        """The last readings, which reach past this moment. It leaves the meter idle."""
        return []
