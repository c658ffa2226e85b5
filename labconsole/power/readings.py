"""A sampler returns these readings. Times are microseconds on this host's monotonic clock."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from labconsole.notices.base import Notice
from labconsole.power.check.outcome import CheckOutcome

Role = Literal["cpu", "gpu", "other", "system", "ignored"]  # system: the whole machine

MAX_CHANNELS = 12
MAX_VOLTAGE_CHANNELS = 4


def monotonic_us() -> int:
    return time.monotonic_ns() // 1000


@dataclass(frozen=True)
class MeterInfo:
    """Describes the meter that a sampler opened."""

    source: str  # the energy_source of every figure that it gives
    description: str  # such as "PMD-USB on /dev/ttyUSB0, firmware 6, 115200 baud"
    reason: str  # why `auto` took this one; empty when it was asked for by name
    sample_rate: float  # nominal, a second
    sees_cpu: bool
    sees_gpu: bool
    stated_error: str = ""  # what its maker or a study says, such as "about 5%"
    check: CheckOutcome | None = field(default=None, kw_only=True)  # its latest on this machine


@dataclass(frozen=True)
class Channel:
    """Turns one channel's raw integers into watts.

    watts = (reading + offset) * scale, times (voltage + volts_offset) * volts_scale on a channel
    that reports current and voltage. Every role but `ignored` counts toward the total.
    """

    name: str
    role: Role
    scale: float
    offset: int = 0
    volts_scale: float | None = None
    volts_offset: int = 0


@dataclass(frozen=True)
class Layout:
    """Says how to read a batch. Either all of its channels have a voltage or none has."""

    channels: tuple[Channel, ...]
    # True for counters: a sample is the mean power since the sample before it, so the first of
    # an unbroken stretch only marks its start. False: a sample is the power at that instant.
    averaged: bool = False

    def channel_watts(
        self, readings: NDArray[np.integer], voltages: NDArray[np.integer] | None
    ) -> NDArray[np.float64]:
        """Returns watts, with a row for each sample and a column for each channel."""
        offsets, scales, _, _ = self._calibration
        watts = (readings + offsets) * scales
        if voltages is not None:
            watts *= self.channel_volts(voltages)
        return watts

    def channel_volts(self, voltages: NDArray[np.integer]) -> NDArray[np.float64]:
        _, _, offsets, scales = self._calibration
        return (voltages + offsets) * scales

    @cached_property
    def _calibration(self) -> tuple[NDArray[np.float64], ...]:
        rows = [(c.offset, c.scale, c.volts_offset, c.volts_scale) for c in self.channels]
        return tuple(np.array(rows, dtype=np.float64).T.copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_layout, (
            tuple(tuple(vars(c).values()) for c in self.channels),
            self.averaged,
        )

    def weights(self, role: Role | None = None) -> NDArray[np.float64]:
        """Returns 1 for each channel of a role (by default, all that count) and 0 for others."""
        return np.array(
            [float(c.role == role if role else c.role != "ignored") for c in self.channels]
        )


@lru_cache(maxsize=64)
def _shared_layout(channels: tuple[tuple[Any, ...], ...], averaged: bool) -> Layout:
    """Batches arrive pickled many times a second. Sharing their layout keeps its cache warm."""
    return Layout(tuple(Channel(*channel) for channel in channels), averaged)


@dataclass(frozen=True, eq=False)
class SampleBatch:
    """Holds samples with none missing between them. Times rise strictly, across batches too."""

    layout: Layout
    t_us: NDArray[np.int64]
    readings: NDArray[np.int32]  # samples by channels
    voltages: NDArray[np.int16] | None  # samples by channels
    after_gap: bool = False  # samples are missing between the last batch and this one
    # Samples by channels, where the readings are watts already. Only judged, never stored.
    rail_millivolts: NDArray[np.int16] | None = None

    def volts(self) -> NDArray[np.float64] | None:
        if self.voltages is None:
            return None if self.rail_millivolts is None else self.rail_millivolts / 1e3
        return self.layout.channel_volts(self.voltages)

    def amps(self) -> NDArray[np.float64]:
        """Returns the currents. The batch must have `voltages`."""
        return self.layout.channel_watts(self.readings, None)

    def part(self, rows: slice | NDArray[np.bool_]) -> "SampleBatch":
        arrays: dict[str, Any] = {name: array[rows] for name, array in self._arrays().items()}
        return replace(self, **arrays)

    @staticmethod
    def join(batches: Sequence["SampleBatch"]) -> "SampleBatch":
        """Joins consecutive batches that share a layout."""
        if len(batches) == 1:
            return batches[0]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(batch, name) for batch in batches])
            for name in batches[0]._arrays()
        }
        return replace(batches[0], **arrays)

    def _arrays(self) -> dict[str, NDArray[np.integer]]:
        names = ("t_us", "readings", "voltages", "rail_millivolts")
        return {name: array for name in names if (array := getattr(self, name)) is not None}


@dataclass(frozen=True)
class Gap:
    """Samples are missing between two times. The gap comes before the batch that ends it."""

    start_us: int
    end_us: int
    reason: str
    # While the meter is away, an ongoing gap comes each second, with the end that is known so far.
    ongoing: bool = False


@dataclass(frozen=True)
class Flagged:
    """The samples of an interval may be wrong. This can come some seconds after they did."""

    start_us: int
    end_us: int
    notice: Notice  # its kind is the `Flag` that the interval's phases get


@dataclass(frozen=True)
class Blur:
    """A slow meter's energy in an interval is uncertain. This comes before its samples."""

    start_us: int
    end_us: int
    edge_joules: float  # may lie on the wrong side of any moment in the interval
    total_joules: float  # may be missing from the interval's sum, or too much


Reading = SampleBatch | Gap | Notice | Flagged | Blur
