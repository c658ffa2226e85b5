"""Defines the interface of a meter, which one thread uses inside the sampling process."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.power.readings import Blur, Flagged, Layout, SampleBatch
from labconsole.power.settings import MeterSettings


@dataclass(frozen=True)
class Request:
    """The function that opens a meter gets this as its argument."""

    settings: MeterSettings
    measured_pid: int = field(default_factory=os.getpid)
    judged: bool = True  # False for a check, which wants faulty readings as they are
    capture: Path | None = None  # where a serial driver appends every byte sent and received
    by_auto: bool = False  # the user did not name this meter
    only_looking: bool = False  # `auto` asks whether the machine has any meter

    def stop_if_only_looking(self) -> None:
        """A driver that `auto` tries calls this once it sees a device, and before it uses that."""
        if self.only_looking:
            raise MeterSeen

    @property
    def argument(self) -> str:
        """What follows the meter's name and a colon, such as a port."""
        return self.settings.spec.partition(":")[2]


@dataclass(frozen=True)
class Lost:
    """Samples are missing between the batch before this and the one after it."""

    reason: str


Output = SampleBatch | Lost | Notice | Flagged | Blur


@dataclass(frozen=True)
class SoundReadings:
    """Describes a healthy meter's readings, so that the judge can recognise a fault."""

    nominal_volts: tuple[float, ...] = ()  # of each channel, if batches carry voltages
    zero_watts: float = 0.0  # what a channel without current may read, on average
    most_watts: float = 20_000.0  # on one channel
    noisy: bool = False  # a powered channel never repeats a reading for long
    may_rest: frozenset[str] = frozenset()  # channels whose reading can truly be 0 W


class MeterUnusable(LabError):
    """The meter cannot be opened, or has stopped answering."""

    def __init__(self, cause: str, fix: str, *, absent: bool = False) -> None:
        super().__init__(f"{cause}. {fix}.")
        self.cause = cause
        self.fix = fix
        self.absent = absent  # the machine has no such meter, so nothing is amiss


class MeterSeen(Exception):
    """The machine has a device that only a sampling process may open."""


class MeterHeld(MeterUnusable):
    """Another labconsole has the meter open, as an idle console does."""


class Meter(ABC):
    source: str  # the energy_source of its figures
    description: str
    layout: Layout  # with each channel's usual role
    sample_rate: float
    poll_seconds: float  # the pause between two reads
    blind_to: frozenset[str] = frozenset()  # "cpu" or "gpu", whatever the channels' roles say
    unpowered: frozenset[str] = frozenset()  # channels with no cable in them
    measured: bool = True  # False if its figures come from a model, not a sensor
    stated_error: str = ""  # what its maker or a study says, such as "about 5%"
    sound: SoundReadings = SoundReadings()
    reopen_spec: str | None = None  # finds this very meter again, where the user's spec may not

    @abstractmethod
    def read(self) -> list[Output]:
        """Returns what is new, timed by `monotonic_us`. After an error the meter is reopened."""

    def hurry(self) -> bool:
        """A caller waits for the latest samples. Returns True if a `read` right now would help."""
        return False

    def close(self) -> list[Output]:
        """Leaves the meter idle, even a broken one, and gives any samples it still held."""
        return []

    def cpu_seconds(self) -> float:
        """Returns the CPU time of any running process that the meter started."""
        return 0.0


def device_root() -> Path:
    """Returns the folder that holds `sys` and `dev`. Tests and some containers move it from `/`."""
    return Path(os.environ.get("LABCONSOLE_DEVICE_ROOT") or "/")
